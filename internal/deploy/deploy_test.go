package deploy_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"cistern"
	"cistern/internal/deploy"
	"cistern/internal/deploy/deploytest"
	"cistern/internal/testenv"
	"cistern/snapshot/store/stores"
)

type settings = map[string]string

// account is a stand-in, and an operator who runs commands against it.
type account struct {
	*deploytest.AWS
	t        *testing.T
	config   aws.Config
	options  deploy.Options
	version  string
	progress []string
	onStep   func(step string)
}

func newAccount(t *testing.T) *account {
	a := &account{AWS: deploytest.Start(t), t: t, version: "v1"}
	testenv.SetAWSEnv(t, a.Endpoint)
	var err error
	if a.config, err = stores.AWSConfig(t.Context()); err != nil {
		t.Fatal(err)
	}
	return a
}

// fleet starts afresh, as each run of the command does.
func (a *account) fleet() *deploy.Fleet {
	o := a.options
	o.Name = cmp.Or(o.Name, "cistern")
	o.Code = func(_ context.Context, architecture string) ([]byte, error) {
		return []byte(a.version + " " + architecture), nil
	}
	o.Progress = func(stack, step string) {
		a.progress = append(a.progress, stack+": "+step)
		if a.onStep != nil {
			a.onStep(stack + ": " + step)
		}
	}
	f, err := deploy.New(a.config, o)
	if err != nil {
		a.t.Fatal(err)
	}
	return f
}

func (a *account) deploy(name string, s settings) deploy.Tenant {
	a.t.Helper()
	tenant, err := a.fleet().Deploy(a.t.Context(), name, s)
	if err != nil {
		a.t.Fatal(err)
	}
	return tenant
}

func (a *account) wantRefusal(name string, s settings, words ...string) {
	a.t.Helper()
	_, err := a.fleet().Deploy(a.t.Context(), name, s)
	wantWords(a.t, err, words...)
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error with %q", err, word)
		}
	}
}

func (a *account) wantChanges(want ...string) {
	a.t.Helper()
	if got := a.Changes(); !slices.Equal(got, want) {
		a.t.Errorf("changes %q, want %q", got, want)
	}
}

func (a *account) wantCode(stack, want string) {
	a.t.Helper()
	if got, err := a.Code(a.t.Context(), a.Stack(stack).Resources["Function"]); string(got) != want {
		a.t.Errorf("%s runs %q (%v), want %q", stack, got, err, want)
	}
}

func TestDeployRepeatAndUpgrade(t *testing.T) {
	a := newAccount(t)
	got := a.deploy("acme", settings{"MemorySize": "1024"})
	want := deploy.Tenant{
		Name: "acme", Stack: "cistern--acme", URL: "https://cistern--acme.lambda-url.invalid", Store: "s3://cistern",
		Function: "cistern--acme-Function", Change: "created",
	}
	if got != want {
		t.Errorf("got %+v", got)
	}
	a.wantChanges("CreateStack cistern", "CreateStack cistern--acme")
	a.wantCode("cistern--acme", "v1 arm64")
	if n := strings.Count(strings.Join(a.progress, "\n"), "cistern--acme: Function CREATE_COMPLETE"); n != 1 {
		t.Errorf("the function's event was shown %d times in %q", n, a.progress)
	}

	a.progress, want.Change = nil, "unchanged"
	if got := a.deploy("acme", nil); got != want || strings.Contains(strings.Join(a.progress, ""), "uploading") {
		t.Errorf("a repeat gave %+v after %q", got, a.progress)
	}
	a.wantChanges()

	a.version = "v2"
	got = a.deploy("acme", settings{"Endpoint": "HttpApi", "Architecture": "x86_64"})
	a.wantChanges("UpdateStack cistern--acme")
	a.wantCode("cistern--acme", "v2 x86_64")
	if got.Change != "updated" || !strings.Contains(got.URL, "execute-api") || a.Stack("cistern--acme").Parameters["MemorySize"] != "1024" {
		t.Errorf("an upgrade gave %+v with %v", got, a.Stack("cistern--acme").Parameters)
	}
}

func TestFailedCreationIsExplainedAndClearedAway(t *testing.T) {
	a := newAccount(t)
	a.Fail("cistern--acme", "Cannot exceed quota for RolesPerAccount: 1000")
	a.wantRefusal("acme", nil, "Role: Cannot exceed quota", "rolled back")
	a.Changes()
	a.deploy("acme", nil)
	a.wantChanges("DeleteStack cistern--acme", "CreateStack cistern--acme")
}

func TestFailedUpgrade(t *testing.T) {
	a := newAccount(t)
	a.deploy("acme", nil)
	a.version = "v2"
	a.Fail("cistern--acme", "not authorized")
	a.wantRefusal("acme", nil, "not authorized", "previous version is serving")
	a.wantCode("cistern--acme", "v1 arm64")

	a.Fail("cistern--acme", "throttled", "still throttled")
	a.wantRefusal("acme", nil, "Role: throttled", "rollback failed")
	a.Changes()
	a.deploy("acme", nil)
	a.wantChanges("ContinueUpdateRollback cistern--acme", "UpdateStack cistern--acme")
	a.wantCode("cistern--acme", "v2 arm64")
}

func TestInterruptedDeploymentIsPickedUp(t *testing.T) {
	a := newAccount(t)
	a.deploy("other", nil)
	a.Changes()
	ctx, cancel := context.WithCancel(t.Context())
	a.onStep = func(step string) {
		if strings.Contains(step, "Function CREATE_COMPLETE") {
			cancel()
		}
	}
	if _, err := a.fleet().Deploy(ctx, "acme", nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if got := a.deploy("acme", nil); got.URL == "" {
		t.Errorf("got %+v", got)
	}
	a.wantChanges("CreateStack cistern--acme")
}

func TestDeployAll(t *testing.T) {
	a := newAccount(t)
	_, err := a.fleet().DeployAll(t.Context(), nil)
	wantWords(t, err, "no tenants")
	for _, name := range []string{"a", "a-b", "b"} {
		a.deploy(name, nil)
	}
	a.deploy("intel", settings{"Architecture": "x86_64"})
	a.Fail("cistern--stillborn", "no")
	a.wantRefusal("stillborn", nil, "failed")
	a.options.Name = "cistern-2"
	a.deploy("a", nil)
	a.options.Name, a.version = "", "v2"
	a.Changes()

	a.Fail("cistern--a", "bad build")
	_, err = a.fleet().DeployAll(t.Context(), nil)
	wantWords(t, err, "bad build", "first of 4")
	a.wantChanges("UpdateStack cistern--a")

	a.Fail("cistern--a-b", "bad luck")
	tenants, err := a.fleet().DeployAll(t.Context(), nil)
	wantWords(t, err, "cistern--a-b", "bad luck")
	var outcomes []string
	for _, tenant := range tenants {
		outcomes = append(outcomes, tenant.Name+" "+tenant.Change)
	}
	if !slices.Equal(outcomes, []string{"a updated", "a-b failed", "b updated", "intel updated"}) {
		t.Errorf("got %q", outcomes)
	}
	a.wantCode("cistern--b", "v2 arm64")
	a.wantCode("cistern--intel", "v2 x86_64")
	a.wantCode("cistern-2--a", "v1 arm64")
}

func TestTenantsStayInTheirStore(t *testing.T) {
	a := newAccount(t)
	a.options.ExpressZone = "use1-az4"
	a.deploy("first", nil)
	a.options.ExpressZone = ""
	if got := a.deploy("fast", nil); got.Store != "s3://cistern--use1-az4--x-s3" || a.Stack(got.Stack).Resources["AccessPoint"].Type == "" {
		t.Errorf("got %+v", got)
	}
	a.options.Store = "s3://elsewhere/caches/"
	if got := a.deploy("acme", nil); got.Store != "s3://elsewhere/caches" {
		t.Errorf("got %+v", got)
	}
	a.Changes()
	a.wantRefusal("fast", nil, "keeps its data in s3://cistern--use1-az4--x-s3")
	_, err := a.fleet().Remove(t.Context(), "fast")
	wantWords(t, err, "keeps its data in")
	a.options = deploy.Options{ExpressZone: "use1-az5"}
	a.wantRefusal("fast", nil, "cannot move")
	a.options = deploy.Options{}
	if got := a.deploy("acme", nil); got.Store != "s3://elsewhere/caches" {
		t.Errorf("got %+v", got)
	}
	a.wantChanges()
}

func TestBadRequestsChangeNothing(t *testing.T) {
	a := newAccount(t)
	a.wantRefusal("acme/*", nil, "Tenant must match")
	a.wantRefusal("acme", settings{"MemorySize": "64"}, "from 128 to 10240")
	a.wantRefusal("acme", settings{"LogRetentionDays": "2"}, "one of 1, 3")
	a.wantRefusal("acme", settings{"Colour": "blue"}, "no parameter Colour")
	_, err := deploy.New(a.config, deploy.Options{Name: "a--b"})
	wantWords(t, err, "fleet name")
	a.wantChanges()

	in := &cloudformation.CreateStackInput{StackName: aws.String("cistern"), TemplateBody: &cistern.SharedTemplate}
	if _, err := cloudformation.NewFromConfig(a.config).CreateStack(t.Context(), in); err != nil {
		t.Fatal(err)
	}
	a.wantRefusal("acme", nil, "left alone")
	a.wantChanges("CreateStack cistern")
}

func TestRemove(t *testing.T) {
	a := newAccount(t)
	a.deploy("acme", nil)
	a.Fail("cistern--acme", "in use")
	_, err := a.fleet().Remove(t.Context(), "acme")
	wantWords(t, err, "in use", "DELETE_FAILED")
	for _, want := range []bool{true, false} {
		if removed, err := a.fleet().Remove(t.Context(), "acme"); removed != want || err != nil {
			t.Errorf("got %v, %v; want %v", removed, err, want)
		}
	}
	if a.Stack("cistern--acme").Resources != nil || a.Stack("cistern").Resources == nil {
		t.Error("the tenant's stack should be gone, and the shared one kept")
	}
}

func TestTenantKeepsItsStoreAfterAFailedRemoval(t *testing.T) {
	a := newAccount(t)
	a.options.Store = "s3://elsewhere/caches"
	a.deploy("acme", settings{"MemorySize": "1024"})
	a.Fail("cistern--acme", "in use")
	_, err := a.fleet().Remove(t.Context(), "acme")
	wantWords(t, err, "in use")
	a.options.Store = ""
	if got := a.deploy("acme", nil); got.Store != "s3://elsewhere/caches" || a.Stack(got.Stack).Parameters["MemorySize"] != "1024" {
		t.Errorf("got %+v, with %v", got, a.Stack(got.Stack).Parameters)
	}
}
