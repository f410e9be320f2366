package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cistern/engine"
	"cistern/internal/tenant"
	"cistern/internal/testenv"
	"cistern/snapshot/store/stores"
)

// operator runs commands on a store of its own.
type operator struct {
	t     *testing.T
	store string
	stdin string
}

// newOperator starts with one tenant, acme.
func newOperator(t *testing.T) operator {
	o := operator{t: t, store: filepath.Join(t.TempDir(), "store")}
	o.ok("tenant", "create", "acme")
	return o
}

func (o operator) typing(stdin string) operator { return operator{o.t, o.store, stdin} }

func (o operator) run(args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = run(o.t.Context(), append([]string{"--store", o.store}, args...), strings.NewReader(o.stdin), &out, &errs)
	return out.String(), errs.String(), status
}

func (o operator) ok(args ...string) string {
	o.t.Helper()
	stdout, stderr, status := o.run(args...)
	if status != 0 {
		o.t.Fatalf("%q ended with %d: %s%s", args, status, stdout, stderr)
	}
	return stdout
}

func (o operator) prints(want string, args ...string) {
	o.t.Helper()
	if got := o.ok(args...); got != want {
		o.t.Errorf("%q printed\n%s\nwant\n%s", args, got, want)
	}
}

// fails checks the status and that the output says something, and returns all of that output.
func (o operator) fails(status int, says string, args ...string) string {
	o.t.Helper()
	stdout, stderr, got := o.run(args...)
	if got != status || !strings.Contains(stdout+stderr, says) {
		o.t.Errorf("%q ended with %d: %s%s\nwant %d and %s", args, got, stdout, stderr, status, says)
	}
	return stdout + stderr
}

func decoded[T any](o operator, args ...string) (data T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.ok(append([]string{"--json"}, args...)...)), &data); err != nil {
		o.t.Fatal(err)
	}
	return data
}

type object = map[string]any

// withToken runs a command as a client with a token would.
func (o operator) withToken(name string, token any, args ...string) (string, error) {
	root, err := stores.Open(o.t.Context(), o.store)
	if err != nil {
		return "", err
	}
	t, err := tenant.Open(root, name, tenant.Options{})
	if err != nil {
		return "", err
	}
	defer t.Close()
	b := tenant.Batch{Batch: engine.Batch{Commands: [][]string{args}}, Auth: tenant.Bearer(token.(string))}
	if err := t.Do(o.t.Context(), &b); err != nil {
		return "", err
	}
	return b.Replies[0].Str, nil
}

func TestTenantLifeCycle(t *testing.T) {
	o := newOperator(t)
	made := decoded[object](o, "tenant", "create", "shop", "--quota", "1MB", "--codec", "lz4")
	if reply, err := o.withToken("shop", made["token"], "SET", "k", "v"); reply != "OK" || made["name"] != "shop" {
		t.Fatalf("%v: %q, %v", made, reply, err)
	}
	o.fails(1, "already exists", "tenant", "create", "shop")
	o.ok("tenant", "set", "shop", "--eviction", "oldest", "--staleness", "250ms", "--notify-keyspace-events", "KEA")
	o.ok("tenant", "clone", "shop", "shop-2")
	o.fails(1, "already exists", "tenant", "clone", "shop", "acme")
	shown := decoded[object](o, "tenant", "show", "shop-2")
	for name, want := range (object{"keys": 1.0, "quota": 1e6, "codec": "lz4", "eviction": "oldest", "staleness_ms": 250.0, "notify_keyspace_events": "AKE", "tokens": 1.0}) {
		if shown[name] != want {
			t.Errorf("the clone's %s is %v, want %v", name, shown[name], want)
		}
	}
	if _, err := o.withToken("shop-2", made["token"], "GET", "k"); !errors.Is(err, tenant.ErrWrongToken) {
		t.Errorf("the original's token on the clone: %v", err)
	}

	o.fails(1, "not confirmed", "tenant", "delete", "shop")
	o.typing("yes\n").fails(1, "not confirmed", "tenant", "delete", "shop")
	o.prints("v\n", "exec", "-t", "shop", "GET", "k")
	o.typing("shop\r\n").prints("Deleted tenant shop.\n", "tenant", "delete", "shop")
	o.fails(1, `no tenant "shop"`, "exec", "-t", "shop", "GET", "k")
	o.fails(1, `no tenant "never"`, "tenant", "delete", "never", "--yes")
	if list := decoded[[]object](o, "tenant", "list"); len(list) != 2 || list[0]["name"] != "acme" || list[1]["name"] != "shop-2" {
		t.Errorf("listed %v", list)
	}
	o.prints("v\n", "exec", "-t", "shop-2", "GET", "k")
}

func TestTokens(t *testing.T) {
	o := newOperator(t)
	made := decoded[object](o, "token", "create", "--tenant", "acme", "--read-only")
	if reply, _ := o.withToken("acme", made["token"], "SET", "k", "v"); !strings.HasPrefix(reply, "NOPERM") {
		t.Errorf("a read-only token got %q", reply)
	}
	id, secret := made["id"].(string), made["token"].(string)
	if list := o.ok("token", "list", "--tenant", "acme"); !strings.Contains(list, id+"  read-only") || strings.Contains(list, secret) {
		t.Errorf("listed\n%s", list)
	}
	if out := o.fails(1, "no token with that id", "token", "revoke", "--tenant", "acme", secret); strings.Contains(out, secret) {
		t.Errorf("the secret was repeated: %s", out)
	}
	o.ok("token", "revoke", "--tenant", "acme", id)
	if _, err := o.withToken("acme", secret, "GET", "k"); !errors.Is(err, tenant.ErrWrongToken) {
		t.Errorf("a revoked token: %v", err)
	}
}

func TestCheckpoints(t *testing.T) {
	t.Setenv("CISTERN_TENANT", "acme")
	o := newOperator(t)
	o.ok("exec", "SET", "k", "before")
	o.prints("Created checkpoint safe, of 1 key.\n", "checkpoint", "create", "safe", "--keep", "1h")
	o.ok("exec", "SET", "k", "after")
	if out := o.ok("export", "--checkpoint", "safe", "-"); !strings.Contains(out, `"before"`) {
		t.Errorf("exported %s", out)
	}
	o.fails(1, "not confirmed", "checkpoint", "restore", "safe")
	o.fails(1, `no checkpoint "other"`, "checkpoint", "restore", "other", "--yes")
	o.prints("after\n", "exec", "GET", "k")
	o.ok("checkpoint", "restore", "safe", "--yes")
	o.prints("before\n", "exec", "GET", "k")
	if list := decoded[[]object](o, "checkpoint", "list"); len(list) != 1 || list[0]["expires"] == nil {
		t.Errorf("listed %v", list)
	}
	o.ok("checkpoint", "delete", "safe")
	o.prints("[]\n", "checkpoint", "list", "--json")
}

func TestCare(t *testing.T) {
	t.Setenv("CISTERN_TENANT", "acme")
	o := newOperator(t)
	o.prints("[]\n", "codecs", "--json")
	o.ok("exec", "SET", "k", strings.Repeat("compressible ", 2000))
	o.ok("checkpoint", "create", "flushed")
	if trials := decoded[[]object](o, "codecs"); len(trials) != 2 || trials[0]["ratio"].(float64) < 10 || trials[0]["current"] != true {
		t.Errorf("tried %v", trials)
	}
	if done := decoded[[]object](o, "maintain", "--all"); len(done) != 1 || done[0]["tenant"] != "acme" || done[0]["more"] != false {
		t.Errorf("maintained %v", done)
	}
	if out := o.ok("check"); !strings.HasPrefix(out, "acme is sound") {
		t.Error(out)
	}
	objects, err := filepath.Glob(filepath.Join(o.store, "tenants", "acme", "data", "*"))
	if err != nil || len(objects) == 0 {
		t.Fatal(objects, err)
	}
	if err := os.Truncate(objects[0], 20); err != nil {
		t.Fatal(err)
	}
	o.fails(1, filepath.Base(objects[0]), "check")
	o.fails(1, filepath.Base(objects[0]), "check", "--all", "--json")
}

func TestMistakes(t *testing.T) {
	o := newOperator(t)
	o.fails(2, `"cistern tenant set --help"`, "tenant", "set", "acme", "--quota", "1,5GB")
	o.fails(2, "not a class of keyspace event", "tenant", "set", "acme", "--notify-keyspace-events", "?")
	o.fails(2, "cannot be negative", "tenant", "create", "x", "--staleness=-1s")
	o.fails(2, "at least one of", "tenant", "set", "acme")
	o.fails(2, `did you mean "tenant"`, "tenants")
	o.fails(1, "name", "tenant", "create", "../escape")
	if out := o.fails(1, `\x1b[2J`, "import", "-t", "acme", "\x1b[2J"); strings.Contains(out, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", out)
	}
	o.store += "-mistyped"
	o.fails(1, "there is no store", "tenant", "list")
	if _, err := os.Stat(o.store); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the mistyped store: %v", err)
	}
}

func TestInterruptHasItsOwnStatus(t *testing.T) {
	o := newOperator(t)
	ctx, interrupt := context.WithCancel(t.Context())
	in, typed := io.Pipe()
	go func() {
		_, _ = io.WriteString(typed, "BLPOP queue 0\n") // returns once the command has been read
		interrupt()
	}()
	if status := run(ctx, []string{"exec", "--store", o.store, "-t", "acme"}, in, io.Discard, io.Discard); status != exitInterrupted {
		t.Errorf("ended with %d", status)
	}
}

func TestHelpAndManualCoverEveryCommand(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "cli.md"))
	if err != nil {
		t.Fatal(err)
	}
	o, parser := operator{t: t}, newParser(new(globals), "")
	for _, command := range parser.Model.Leaves(true) {
		words := strings.Fields(command.Path())
		examples := regexp.MustCompile(`(?m)^ .*cistern `+command.Path()+`\b`).FindAllString(o.ok(append(words, "--help")...), -1)
		if len(examples) == 0 {
			t.Errorf("the help of %s has no example", command.Path())
		}
		if !strings.Contains(string(manual), "`"+command.Path()) {
			t.Errorf("the manual lacks %s", command.Path())
		}
		for _, flag := range command.Flags {
			if want := "CISTERN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")); len(flag.Envs) != 1 || flag.Envs[0] != want {
				t.Errorf("--%s of %s is set by %q", flag.Name, command.Path(), flag.Envs)
			}
		}
	}
}

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{"cistern checkpoint r": "restore\n", "cistern tenant set acme --eviction o": "oldest\n", "cistern import --skip": "--skip-unsupported\n"} {
		t.Setenv("COMP_LINE", line)
		operator{t: t}.prints(want)
	}
}
