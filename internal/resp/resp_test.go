package resp_test

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"

	"cistern/internal/fleet"
	"cistern/internal/loop"
	"cistern/internal/resp"
	"cistern/internal/resp/resptest"
	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

// The tenants of a test's store are "main" and "other". Their tokens are these, behind the tenant's name.
const (
	writerToken = "-writer-token-for-tests"
	readerToken = "-reader-token-for-tests"
)

const ok, queued = `"OK"`, `"QUEUED"`

func failed(text string) string { return `{"error":"` + text + `"}` }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t testing.TB) store.Store {
	root := store.NewMemory()
	for _, name := range []string{"main", "other"} {
		admin := must(tenant.Open(root, name, tenant.Options{}))
		check(t, admin.Create(t.Context(), snapshot.Settings{}))
		must(admin.AddToken(t.Context(), name+writerToken, false))
		must(admin.AddToken(t.Context(), name+readerToken, true))
		admin.Close()
	}
	return root
}

// eager makes servers lend a connection to a loop whenever they can.
var eager bool

// Every test runs twice, since a loop must change nothing but speed.
func TestMain(m *testing.M) {
	failed := m.Run()
	eager = true
	os.Exit(max(failed, m.Run()))
}

// process is a server with a fleet of its own.
type process struct {
	*resp.Server
	t        testing.TB
	addr     string
	requests *storetest.Recorder
	loops    *loop.Set
}

func start(t testing.TB, root store.Store, o resp.Options) *process {
	return startOn(t, must(net.Listen("tcp", "127.0.0.1:0")), root, o)
}

func startOn(t testing.TB, l net.Listener, root store.Store, o resp.Options) *process {
	requests := storetest.Record(root)
	f := fleet.New(requests, fleet.Options{Budget: snapshot.NewBudget(256 << 20), Resident: true})
	if o.Tenant = "main"; eager {
		if o.Loops = loop.NewSet(f); o.Loops != nil {
			o.Loops.Streak = 1
		}
	}
	s, served := resp.New(f, o), make(chan error)
	go func() { served <- s.Serve(l) }()
	t.Cleanup(func() {
		s.Shutdown(t.Context())
		if err := <-served; err != nil {
			t.Error(err)
		}
		f.Close(context.Background())
	})
	return &process{s, t, l.Addr().String(), requests, o.Loops}
}

func (p *process) stranger() *resptest.Conn { return resptest.Dial(p.t, p.addr) }

func (p *process) client() *resptest.Conn { return resptest.Dial(p.t, p.addr, "main"+writerToken) }

// await waits until INFO has a line.
func await(t *testing.T, c *resptest.Conn, line string) {
	t.Helper()
	resptest.Eventually(t, line, func() bool { return strings.Contains(c.Do("INFO", "all").Str, "\n"+line+"\r") })
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
