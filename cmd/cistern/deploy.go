package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"cistern/internal/deploy"
	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store/s3store"
	"cistern/snapshot/store/stores"
)

type fleetFlag struct {
	Fleet string `default:"cistern" placeholder:"NAME" help:"The shared stack, whose name starts each tenant stack's (\"cistern\" unless given)."`
}

type deployCmd struct {
	Name string `arg:"" optional:"" help:"The tenant to deploy or upgrade."`
	All  bool   `help:"Upgrade every tenant of the fleet."`
	fleetFlag

	Endpoint       string  `enum:",function-url,http-api" default:"" placeholder:"KIND" help:"function-url (at first) or http-api."`
	Arch           string  `enum:",arm64,x86_64" default:"" placeholder:"ARCH" help:"arm64 (at first) or x86_64."`
	FunctionMemory string  `placeholder:"MB" help:"The function's memory (512 at first)."`
	Timeout        string  `placeholder:"SECONDS" help:"How long a request may last (29 at first)."`
	LogRetention   string  `placeholder:"DAYS" help:"How long logs are kept (30 at first)."`
	Maintenance    string  `placeholder:"SCHEDULE" help:"When an idle tenant is tidied (\"rate(1 hour)\" at first)."`
	Monitoring     *bool   `negatable:"" help:"CloudWatch metrics, alarms and a dashboard, which AWS bills monthly."`
	AlarmTopic     *string `placeholder:"ARN" help:"An SNS topic for those alarms; empty for none."`
	ExpressZone    string  `placeholder:"ZONE" help:"Start the fleet in S3 Express One Zone, in a zone such as use1-az4."`
	Function       string  `placeholder:"ZIP" predictor:"file" help:"The function's zip, if not the one beside this program or built from its checkout."`
}

func (*deployCmd) Help() string {
	return `It uses your AWS login and region, and is safe to interrupt and to repeat. What you do not give stays as it was deployed. Data goes in the fleet's bucket, unless --store names one of yours. Examples:

  cistern deploy acme
  cistern deploy acme --endpoint http-api --function-memory 1024
  cistern deploy --all`
}

// parameters returns those of the template that flags have set.
func (c *deployCmd) parameters() map[string]string {
	given := map[string]string{}
	for name, value := range map[string]string{
		"Endpoint":     map[string]string{"function-url": "FunctionUrl", "http-api": "HttpApi"}[c.Endpoint],
		"Architecture": c.Arch, "MemorySize": c.FunctionMemory, "Timeout": c.Timeout, "LogRetentionDays": c.LogRetention,
		"MaintenanceSchedule": c.Maintenance,
	} {
		if value != "" {
			given[name] = value
		}
	}
	if c.AlarmTopic != nil {
		given["AlarmTopic"] = *c.AlarmTopic
	}
	if c.Monitoring != nil {
		given["Monitoring"] = strconv.FormatBool(*c.Monitoring)
	}
	return given
}

func (c *deployCmd) code(ctx context.Context, architecture string) ([]byte, error) {
	if c.Function != "" {
		return deploy.ReadFunction(c.Function, architecture)
	}
	return deploy.FindFunction(ctx, architecture)
}

func (c *deployCmd) Run(ctx context.Context, a *app) error {
	if c.All == (c.Name != "") {
		return usageError("give either a tenant's name or --all")
	}
	if !c.All {
		if err := tenant.ValidName(c.Name); err != nil {
			return err
		}
	}
	fleet, err := a.fleet(ctx, deploy.Options{Name: c.Fleet, ExpressZone: c.ExpressZone, Code: c.code})
	if err != nil {
		return err
	}
	if !c.All {
		deployed, err := fleet.Deploy(ctx, c.Name, c.parameters())
		if err != nil {
			return err
		}
		return a.handOver(ctx, deployed)
	}
	tenants, failed := fleet.DeployAll(ctx, c.parameters())
	if tenants == nil {
		return failed
	}
	return errors.Join(failed, a.print(tenants, func(w io.Writer) {
		row(w, "NAME", "STACK", "URL")
		for _, t := range tenants {
			row(w, t.Name, t.Change, t.URL)
		}
	}))
}

// handOver makes sure that a deployed tenant exists and has a token, and prints how to reach it.
func (a *app) handOver(ctx context.Context, deployed deploy.Tenant) error {
	a.Store = deployed.Store
	token, err := a.firstToken(ctx, deployed.Name)
	if err != nil {
		return fmt.Errorf("stack %s is ready but its tenant is not, so deploy again once this is mended: %w", deployed.Stack, err)
	}
	if token == "" {
		a.note("Stack %s is %s. The tenant's tokens still work.", deployed.Stack, deployed.Change)
	} else {
		a.note("Stack %s is %s. The tenant's read-write token is shown only now.", deployed.Stack, deployed.Change)
	}
	return a.print(struct {
		deploy.Tenant
		Token string `json:"token,omitempty"`
	}{deployed, token}, func(w io.Writer) {
		row(w, "CISTERN_STORE="+deployed.Store)
		row(w, "UPSTASH_REDIS_REST_URL="+deployed.URL)
		if token != "" {
			row(w, "UPSTASH_REDIS_REST_TOKEN="+token)
		}
	})
}

// firstToken creates a tenant if need be, and returns a new token unless it has one.
func (a *app) firstToken(ctx context.Context, name string) (string, error) {
	t, err := a.open(ctx, name)
	if err != nil {
		return "", err
	}
	head, err := t.Head(ctx)
	if errors.Is(err, tenant.ErrNoTenant) {
		err = t.Create(ctx, snapshot.Settings{})
	}
	if err != nil || len(head.Tokens) > 0 {
		return "", err
	}
	token := tenant.MintToken()
	_, err = t.AddToken(ctx, token, false)
	return token, err
}

func (a *app) inS3() bool { return strings.HasPrefix(a.Store, s3store.Scheme) }

// fleet connects to CloudFormation. A fleet has no use for the default store, which is a directory.
func (a *app) fleet(ctx context.Context, o deploy.Options) (*deploy.Fleet, error) {
	if a.inS3() {
		o.Store = a.Store
	} else if a.Store != ".cistern" {
		return nil, usageError(fmt.Sprintf("a deployed tenant's store is in S3, which %q is not", a.Store))
	}
	cfg, err := stores.AWSConfig(ctx)
	if err != nil {
		return nil, err
	}
	o.Progress = func(stack, step string) { a.note("%s: %s", stack, step) }
	return deploy.New(cfg, o)
}

// stackFlags let "tenant delete" remove what "deploy" made.
type stackFlags struct {
	Stack bool `help:"Delete the tenant's stack on AWS too: its function, endpoint, role and logs."`
	fleetFlag
}

// removeStack reports whether it removed one.
func (f stackFlags) removeStack(ctx context.Context, a *app, name string) (bool, error) {
	if !f.Stack {
		if a.inS3() {
			a.note("If %s was deployed, its stack stays: --stack --yes deletes that too.", name)
		}
		return false, nil
	}
	fleet, err := a.fleet(ctx, deploy.Options{Name: f.Fleet})
	if err != nil {
		return false, err
	}
	removed, err := fleet.Remove(ctx, name)
	if err == nil && !removed {
		a.note("Fleet %s has no stack for %s.", f.Fleet, name)
	}
	return removed, err
}
