package main

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"cistern/internal/deploy/deploytest"
	"cistern/internal/testenv"
)

// armFunction returns the path of a zip whose bootstrap is the bare header of an arm64 program.
func armFunction(t *testing.T) string {
	var buf bytes.Buffer
	archive := zip.NewWriter(&buf)
	w, err := archive.Create("bootstrap")
	if err != nil {
		t.Fatal(err)
	}
	header := elf.Header64{Machine: uint16(elf.EM_AARCH64), Version: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	path := filepath.Join(t.TempDir(), "function.zip")
	if err := errors.Join(binary.Write(w, binary.LittleEndian, header), archive.Close(), os.WriteFile(path, buf.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDeployLifeCycle(t *testing.T) {
	aws := deploytest.Start(t)
	testenv.SetAWSEnv(t, aws.Endpoint)
	t.Setenv("CISTERN_FUNCTION", armFunction(t))
	newcomer := operator{t: t, store: ".cistern"}

	newcomer.fails(2, "either", "deploy")
	newcomer.fails(2, "either", "deploy", "acme", "--all")
	newcomer.fails(1, "not a tenant name", "deploy", "../acme")
	newcomer.fails(1, "from 128 to 10240", "deploy", "acme", "--function-memory", "1GB")
	newcomer.fails(1, "not a Linux program for x86_64", "deploy", "acme", "--arch", "x86_64")
	newcomer.fails(1, "not a valid zip", "deploy", "acme", "--function", "deploy.go")
	operator{t: t, store: t.TempDir()}.fails(2, "is in S3", "deploy", "acme")
	newOperator(t).fails(2, "is in S3", "tenant", "delete", "acme", "--stack")
	if changes := aws.Changes(); changes != nil {
		t.Fatalf("refused commands made %q", changes)
	}

	aws.Fail("cistern--acme", "no more roles")
	newcomer.fails(1, "no more roles", "deploy", "acme")
	made := decoded[object](newcomer, "deploy", "acme", "--monitoring", "--alarm-topic", "arn:topic", "--endpoint", "http-api")
	o := operator{t: t, store: made["store"].(string)}
	if reply, err := o.withToken("acme", made["token"], "SET", "k", "v"); reply != "OK" {
		t.Fatalf("%v: %q, %v", made, reply, err)
	}
	o.prints("CISTERN_STORE=s3://cistern\nUPSTASH_REDIS_REST_URL=https://cistern--acme.execute-api.invalid\n", "deploy", "acme")
	if aws.Stack("cistern--acme").Resources["Dashboard"].Type == "" {
		t.Error("monitoring did not last")
	}
	if topic := aws.Stack("cistern--acme").Parameters["AlarmTopic"]; topic != "arn:topic" {
		t.Errorf("the alarms' topic became %q", topic)
	}
	all := decoded[[]object](o, "deploy", "--all", "--no-monitoring", "--alarm-topic", "")
	if topic := aws.Stack("cistern--acme").Parameters["AlarmTopic"]; topic != "" {
		t.Errorf("the alarms' topic is still %q", topic)
	}
	if len(all) != 1 || all[0]["change"] != "updated" || aws.Stack("cistern--acme").Resources["Dashboard"].Type != "" {
		t.Errorf("an upgrade gave %v", all)
	}

	o.fails(1, "not confirmed", "tenant", "delete", "acme", "--stack")
	aws.Fail("cistern--acme", "in use")
	o.fails(1, "in use", "tenant", "delete", "acme", "--stack", "--yes")
	o.prints("v\n", "exec", "-t", "acme", "GET", "k")
	o.fails(0, "its stack stays", "tenant", "delete", "acme", "--yes")
	o.ok("tenant", "delete", "acme", "--stack", "--yes")
	if aws.Stack("cistern--acme").Resources != nil {
		t.Error("the stack is still there")
	}
	again := decoded[object](newcomer, "deploy", "acme")
	if reply, err := o.withToken("acme", again["token"], "GET", "k"); reply != "" || err != nil {
		t.Errorf("a tenant deployed anew holds %q, %v", reply, err)
	}
}

func TestDoctor(t *testing.T) {
	if verdict := decoded[object](newOperator(t), "doctor"); verdict["ok"] != true || len(verdict["checks"].([]any)) != 7 {
		t.Errorf("a directory: %v", verdict)
	}
	bucket := testenv.MinIO(t)
	testenv.SetAWSEnv(t, bucket.Endpoint)
	operator{t: t, store: bucket.URL()}.fails(1, "If-Match on a missing object", "doctor")
}

func TestDeletedDataLeavesTheDisk(t *testing.T) {
	o := newOperator(t)
	onDisk := func() (found bool) {
		logs, _ := filepath.Glob(filepath.Join(o.store, "tenants", "acme", "*", "*"))
		for _, path := range logs {
			content, _ := os.ReadFile(path)
			found = found || bytes.Contains(content, []byte("a secret"))
		}
		return found
	}
	o.ok("exec", "-t", "acme", "SET", "k", "a secret")
	before := onDisk()
	o.ok("tenant", "delete", "acme", "--yes")
	if !before || onDisk() {
		t.Errorf("on disk before: %v; after: %v", before, onDisk())
	}
}
