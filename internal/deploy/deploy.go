// Package deploy puts tenants on AWS through CloudFormation.
//
// A fleet is one shared stack, named after it, and a stack for each tenant,
// named <fleet>--<tenant>. The stacks are the only record: a deployment reads
// what exists, waits for whatever is under way, clears away a failed creation,
// and changes only what differs. So it can be interrupted and run again.
package deploy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"golang.org/x/sync/errgroup"

	"cistern"
	"cistern/snapshot/store"
	"cistern/snapshot/store/s3store"
)

// The tags on stacks, which also serve to split AWS's bill.
const (
	fleetTag  = "cistern:fleet"
	tenantTag = "cistern:tenant"
)

// parallelStacks keeps an upgrade within CloudFormation's request rates.
const parallelStacks = 8

var (
	fleetName     = regexp.MustCompile(`^[a-z](-?[a-z0-9]){0,24}$`)
	directoryName = regexp.MustCompile(`--([a-z0-9-]+-az[0-9]+)--x-s3$`)
)

// Options describe a fleet.
type Options struct {
	Name string
	// Store is the s3:// address where new tenants' data lies. Empty means the shared stack's bucket.
	Store string
	// ExpressZone, such as use1-az4, gives a new fleet a bucket in S3 Express One Zone.
	ExpressZone string
	// Code returns the function's zip for an architecture. FindFunction is one.
	Code func(ctx context.Context, architecture string) ([]byte, error)
	// Progress is told each step, one call at a time.
	Progress func(stack, step string)
}

// Fleet deploys tenants in one account and region.
type Fleet struct {
	options Options
	aws     aws.Config
	client  *cloudformation.Client

	progressMu sync.Mutex
	mu         sync.Mutex
	shared     *stack            // nil until deployed
	code       map[string]string // architecture -> s3:// address
}

// Tenant is the outcome of deploying one.
type Tenant struct {
	Name     string `json:"name"`
	Stack    string `json:"stack"`
	URL      string `json:"url,omitempty"`
	Store    string `json:"store,omitempty"`
	Function string `json:"function,omitempty"`
	// Change is "created", "updated", "unchanged" or, in an upgrade of all, "failed".
	Change string `json:"change"`
}

// New returns a fleet. It sends no request.
func New(cfg aws.Config, o Options) (*Fleet, error) {
	if !fleetName.MatchString(o.Name) {
		return nil, fmt.Errorf("fleet name %q must start with a letter, and have at most 25 lower-case letters and digits, with single hyphens between them", o.Name)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region: set AWS_REGION")
	}
	if o.Store != "" && o.ExpressZone != "" {
		return nil, fmt.Errorf("an Express zone is for the fleet's own bucket: leave out either the zone or the store, %s", o.Store)
	}
	client := cloudformation.NewFromConfig(cfg, func(o *cloudformation.Options) { o.RetryMaxAttempts = 10 })
	return &Fleet{options: o, aws: cfg, client: client, code: map[string]string{}}, nil
}

func (f *Fleet) stackName(tenant string) string { return f.options.Name + "--" + tenant }

func (f *Fleet) report(stack, format string, args ...any) {
	f.progressMu.Lock()
	defer f.progressMu.Unlock()
	f.options.Progress(stack, fmt.Sprintf(format, args...))
}

// Deploy creates or upgrades a tenant's stack, and the shared one. settings are
// parameters of template.yaml; one that is left out keeps its deployed value.
func (f *Fleet) Deploy(ctx context.Context, tenant string, settings map[string]string) (Tenant, error) {
	t := Tenant{Name: tenant, Stack: f.stackName(tenant), Change: "failed"}
	wanted := map[string]string{"Tenant": tenant}
	maps.Copy(wanted, settings)
	if err := tenantParameters().check(wanted); err != nil {
		return t, err
	}
	tags := map[string]string{fleetTag: f.options.Name, tenantTag: tenant}
	old, last, err := f.settled(ctx, t.Stack, tags)
	if err != nil {
		return t, err
	}
	parameters := map[string]string{"Architecture": "arm64"}
	if last != nil {
		if err := f.checkStore(last); err != nil {
			return t, err
		}
		parameters = tenantParameters().only(last.parameters)
	}
	maps.Copy(parameters, wanted)
	code, shared, err := f.prepare(ctx, parameters["Architecture"])
	if err != nil {
		return t, err
	}
	if last == nil {
		if err := place(parameters, cmp.Or(f.options.Store, s3store.Scheme+shared.outputs["Bucket"])); err != nil {
			return t, err
		}
	}
	template := strings.Replace(cistern.TenantTemplate, "CodeUri: .", "CodeUri: "+code, 1)
	s, change, err := f.apply(ctx, old, t.Stack, template, parameters, tags)
	if err != nil {
		return t, err
	}
	t.URL, t.Store, t.Function, t.Change = s.outputs["Url"], strings.TrimSuffix(s.outputs["Store"], "/"), s.outputs["Function"], change
	return t, nil
}

// place sets the parameters that put a tenant in the store at url.
func place(parameters map[string]string, url string) error {
	bucket, prefix, err := s3store.Parse(url)
	if err != nil {
		return err
	}
	parameters["Bucket"] = bucket
	if prefix != "" {
		parameters["Prefix"] = prefix + "/"
	}
	if zone := directoryName.FindStringSubmatch(bucket); zone != nil {
		parameters["ExpressZone"] = zone[1]
	}
	return tenantParameters().check(parameters)
}

// checkStore refuses a stack whose data is not in the store that the caller named.
func (f *Fleet) checkStore(s *stack) error {
	url, deployed := f.options.Store, strings.TrimRight(s.outputs["Store"], "/")
	if url != "" && deployed != "" && strings.TrimRight(url, "/") != deployed {
		return fmt.Errorf("stack %s keeps its data in %s, not in %s", s.name, deployed, url)
	}
	return nil
}

// prepare deploys the shared stack and uploads the function, each once, and returns the function's address.
func (f *Fleet) prepare(ctx context.Context, architecture string) (string, *stack, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if url, ok := f.code[architecture]; ok {
		return url, f.shared, nil
	}
	f.report(f.options.Name, "preparing the function for %s", architecture)
	zip, err := f.options.Code(ctx, architecture)
	if err != nil {
		return "", nil, err
	}
	if f.shared == nil {
		if f.shared, err = f.deployShared(ctx); err != nil {
			return "", nil, err
		}
	}
	url, err := f.upload(ctx, s3store.Scheme+f.shared.outputs["CodeBucket"]+"/code", zip)
	if err != nil {
		return "", nil, fmt.Errorf("uploading the function: %w", err)
	}
	f.code[architecture] = url
	return url, f.shared, nil
}

func (f *Fleet) deployShared(ctx context.Context) (*stack, error) {
	name, zone := f.options.Name, f.options.ExpressZone
	tags := map[string]string{fleetTag: name}
	old, _, err := f.settled(ctx, name, tags)
	if err != nil {
		return nil, err
	}
	if old != nil {
		deployed := old.parameters["ExpressZone"]
		if zone != "" && zone != deployed {
			return nil, fmt.Errorf("fleet %s keeps its data in %s and cannot move to %s: start another fleet", name, cmp.Or(deployed, "S3 Standard"), zone)
		}
		zone = deployed
	}
	s, _, err := f.apply(ctx, old, name, cistern.SharedTemplate, map[string]string{"ExpressZone": zone}, tags)
	return s, err
}

// upload names code by its hash, so that new code is a change to a stack and a rollback finds the old.
func (f *Fleet) upload(ctx context.Context, folder string, zip []byte) (string, error) {
	s, err := s3store.New(f.aws, folder)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(zip)
	name := hex.EncodeToString(sum[:]) + ".zip"
	if _, err = s.Get(ctx, name, store.Range{Length: 1}); errors.Is(err, store.ErrNotFound) {
		f.report(f.options.Name, "uploading the function (%.1f MB)", float64(len(zip))/1e6)
		err = s.Put(ctx, name, zip)
	}
	return folder + "/" + name, err
}

// DeployAll upgrades every tenant of the fleet. The first goes alone, so that
// what would fail them all stops there; after it, a failure stops no other.
func (f *Fleet) DeployAll(ctx context.Context, settings map[string]string) ([]Tenant, error) {
	names, err := f.tenants(ctx)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("fleet %s has no tenants in %s", f.options.Name, f.aws.Region)
	}
	tenants, errs := make([]Tenant, len(names)), make([]error, len(names))
	if tenants[0], err = f.Deploy(ctx, names[0], settings); err != nil {
		return tenants[:1], fmt.Errorf("%w\nthat was the first of %d tenants, so no other was tried", err, len(names))
	}
	var group errgroup.Group
	group.SetLimit(parallelStacks)
	for i := 1; i < len(names); i++ {
		group.Go(func() error {
			tenants[i], errs[i] = f.Deploy(ctx, names[i], settings)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return tenants, errors.Join(errs...)
}

func (f *Fleet) tenants(ctx context.Context) ([]string, error) {
	var names []string
	for pages := cloudformation.NewDescribeStacksPaginator(f.client, &cloudformation.DescribeStacksInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing stacks: %w", err)
		}
		for i := range page.Stacks {
			// A stack without outputs never came to be, or is on its way out: it is not brought back.
			s := stackOf(&page.Stacks[i])
			if name := s.tags[tenantTag]; s.name == f.stackName(name) && len(s.outputs) > 0 && !strings.HasPrefix(s.status, "DELETE") {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names, nil
}

// Remove deletes a tenant's stack, though not its data, and reports whether there was one.
func (f *Fleet) Remove(ctx context.Context, tenant string) (bool, error) {
	s, err := f.idle(ctx, f.stackName(tenant), map[string]string{fleetTag: f.options.Name, tenantTag: tenant})
	if err != nil || s == nil {
		return false, err
	}
	if err := f.checkStore(s); err != nil {
		return false, err
	}
	return true, f.delete(ctx, s)
}
