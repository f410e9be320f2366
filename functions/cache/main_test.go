package main

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"cistern/internal/localtest"
	"cistern/internal/testenv"
	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

var want = localtest.Want

// emulator is the built function under AWS's runtime interface emulator.
type emulator struct {
	t   *testing.T
	url string
	log string
	cmd *exec.Cmd
}

// start gives the function the variables that the template declares, as sam
// local does: empty unless values has them. It also gives it the rest.
func start(t *testing.T, values map[string]string, rest ...string) *emulator {
	t.Helper()
	rie := testenv.Tool(t, "aws-lambda-rie")
	var template struct {
		Resources map[string]struct {
			Properties struct {
				Environment struct {
					Variables map[string]yaml.Node `yaml:"Variables"`
				} `yaml:"Environment"`
			} `yaml:"Properties"`
		} `yaml:"Resources"`
	}
	if err := yaml.Unmarshal([]byte(read(t, testenv.Root(t), "template.yaml")), &template); err != nil {
		t.Fatal(err)
	}
	declared := template.Resources["Function"].Properties.Environment.Variables
	for name := range values {
		if _, ok := declared[name]; !ok {
			t.Fatalf("the template does not declare %s", name)
		}
	}
	address := testenv.FreeAddr(t)
	e := &emulator{t: t, url: "http://" + address, log: filepath.Join(t.TempDir(), "log")}
	e.cmd = exec.Command(rie, "--runtime-interface-emulator-address", address, "--runtime-api-address", testenv.FreeAddr(t),
		testenv.Binary(t, "functions/cache"))
	e.cmd.Env = rest
	e.cmd.Env = append(e.cmd.Env, "AWS_EC2_METADATA_DISABLED=true", "AWS_LAMBDA_FUNCTION_TIMEOUT=29", "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=512",
		"AWS_ACCESS_KEY_ID="+testenv.AccessKey, "AWS_SECRET_ACCESS_KEY="+testenv.SecretKey, "AWS_REGION="+testenv.Region)
	for name := range declared {
		e.cmd.Env = append(e.cmd.Env, name+"="+values[name])
	}
	log, err := os.Create(e.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	e.cmd.Stdout, e.cmd.Stderr = log, log
	testenv.Serve(t, e.cmd, address)
	t.Cleanup(e.stop) // before it is killed, which would leave the function running
	return e
}

// stop shuts the environment down as Lambda does, with SIGTERM to the function.
func (e *emulator) stop() {
	_ = e.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	localtest.Eventually(e.t, func() bool { return e.cmd.Process.Signal(syscall.Signal(0)) != nil })
}

func (e *emulator) invoke(payload string) string {
	return localtest.Client{URL: e.url}.Send(http.MethodPost, "/2015-03-31/functions/function/invocations", payload).Body
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func sample(t *testing.T, name string) string {
	return read(t, testenv.Root(t), "infra", "events", name+".json")
}

func TestSampleEventsUnderSAMLocal(t *testing.T) {
	// A bucket is named, and must not be used. Were it tried, this proxy would take the request.
	trap := storetest.NewServer(store.NewMemory())
	defer trap.Close()
	e := start(t, map[string]string{"CISTERN_STORE": "s3://OwnBucket/", "CISTERN_TENANT": "default"}, "AWS_SAM_LOCAL=true", "HTTPS_PROXY="+trap.Endpoint)
	want(t, e.invoke(sample(t, "commands")), `{"results":[{"result":"OK"},{"result":1},{"result":"hello"}]}`)
	want(t, e.invoke(sample(t, "http-api")), `{"statusCode":200,…"body":"{\"result\":2}"…`)
	want(t, e.invoke(sample(t, "function-url")), `{"statusCode":200,…{\"result\":\"hello\"}]"…`)
	want(t, e.invoke(sample(t, "maintain")), `{…"more":false}`)
	want(t, read(t, e.log), "…scratch store…")
}

func TestDeployedFunctionRefusesOtherStores(t *testing.T) {
	e := start(t, map[string]string{"CISTERN_STORE": t.TempDir(), "CISTERN_TENANT": "acme"})
	want(t, e.invoke(sample(t, "commands")), `{"errorMessage":"CISTERN_STORE must be s3://…`)
}

func TestUnknownInvokeModeIsRefused(t *testing.T) {
	e := start(t, map[string]string{"CISTERN_TENANT": "acme"}, "CISTERN_INVOKE_MODE=buffered")
	want(t, e.invoke(sample(t, "commands")), `{"errorMessage":"CISTERN_INVOKE_MODE must be…`)
}

func TestFunctionBesideAResidentServer(t *testing.T) {
	bucket := testenv.Seaweed(t)
	e := start(t, map[string]string{"CISTERN_STORE": bucket.URL(), "CISTERN_TENANT": "acme", "AWS_ENDPOINT_URL_S3": bucket.Endpoint})
	want(t, e.invoke(sample(t, "commands")), `{"results":[{"result":"OK"},{"result":1},{"result":"hello"}]}`)
	local := localtest.Start(t, localtest.Options{Store: bucket.URL(), Args: []string{"--tenant", "acme"}, Env: testenv.AWSEnv(bucket.Endpoint)})
	want(t, local.Do("INCR", "visits"), `200 {"result":2}`)

	signed := strings.NewReplacer("Bearer TOKEN", "Bearer "+local.Token)
	want(t, e.invoke(signed.Replace(sample(t, "http-api"))), `{"statusCode":200,…"body":"{\"result\":3}"…`)
	want(t, e.invoke(signed.Replace(sample(t, "function-url"))), `{"statusCode":200,…}`+strings.Repeat("\x00", 8)+`[{"result":"OK"},{"result":"hello"}]`)
	want(t, e.invoke(sample(t, "http-api")), `{"statusCode":401,…`)
	want(t, local.Do("GET", "visits"), `200 {"result":"3"}`)

	// Two of the three reads were the function's, which only its shutdown can have stored.
	e.stop()
	var usage struct{ Totals struct{ Reads int } }
	if err := json.Unmarshal([]byte(local.Send(http.MethodGet, "/_/usage", "").Body), &usage); err != nil || usage.Totals.Reads != 3 {
		t.Errorf("%d reads were metered, %v", usage.Totals.Reads, err)
	}
	for line := range strings.Lines(read(t, e.log)) {
		if !strings.Contains(line, "(rapid)") && !strings.Contains(line, " RequestId: ") {
			t.Errorf("the function logged %q", line)
		}
	}
}

func TestShutdownStoresUsageAndLogsMetrics(t *testing.T) {
	s3 := storetest.NewServer(store.NewMemory())
	defer s3.Close()
	e := start(t, map[string]string{"CISTERN_STORE": s3.URL(), "CISTERN_TENANT": "acme", "AWS_ENDPOINT_URL_S3": s3.Endpoint, "CISTERN_METRICS": "true"})
	for range 3 {
		want(t, e.invoke(sample(t, "commands")), `{"results":…`)
	}
	e.stop()
	want(t, read(t, e.log), "…\n"+`{"_aws":{…"Tenant":"acme","Commands":9,"Failures":0,…`)
	local := localtest.Start(t, localtest.Options{Store: s3.URL(), Args: []string{"--tenant", "acme"}, Env: testenv.AWSEnv(s3.Endpoint)})
	want(t, local.Send(http.MethodGet, "/_/usage", ""), `200 …"totals":{…"commands":9,"reads":3,"writes":6,…"lambda_invocations":3,…"name":"Lambda time"…`)
}
