package transfer

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cistern/internal/testenv"
	"cistern/internal/transfer/piece"
	"cistern/internal/transfer/piece/piecetest"
)

func TestParseRedis(t *testing.T) {
	for address, want := range map[string]Redis{
		"redis://host":               {Addr: "host:6379"},
		"REDIS://secret@host:1/":     {Addr: "host:1", Password: "secret"},
		"rediss://ann:a%2Fb@[::1]/2": {Addr: "[::1]:6379", User: "ann", Password: "a/b", TLS: true, Database: piece.Database{Number: 2, Chosen: true}},
	} {
		if got, err := ParseRedis(address); got != want || err != nil {
			t.Errorf("%s: %+v, %v", address, got, err)
		}
	}
	for _, address := range []string{"redis://:secret/x@host", "redis://ann:1/secret@host", "redis://ann:1#secret@host", "http://:secret@host", "redis://:secret@", "redis://host?password=secret"} {
		if _, err := ParseRedis(address); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestPasswords(t *testing.T) {
	addr := testenv.Redis(t, "--requirepass", "right")
	redisAt(t, addr).all([]string{"AUTH", "right"}, []string{"SET", "k", "v"},
		[]string{"ACL", "SETUSER", "reader", "on", ">reads", "~*", "+@read"})
	for _, c := range []struct{ user, password, want string }{
		{"", "right", "map[k:string v] 0 <nil>"},
		{"reader", "reads", "map[k:string v] 2 <nil>"}, // it may not ask for databases or functions
		{"", "", "map[] 0 " + addr + " needs a password"},
		{"", "secret", "map[] 0 " + addr + " did not accept the user name and password (WRONGPASS)"},
	} {
		var r piecetest.Recorder
		err := Redis{Addr: addr, User: c.user, Password: c.password}.Read(t.Context(), &r)
		if got := fmt.Sprint(r.ByKey(), len(r.Omissions), err); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	saved, err := os.ReadFile("rdb/testdata/redis-8.8.rdb")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/dump.rdb", saved, 0o600); err != nil {
		t.Fatal(err)
	}
	addr := testenv.Redis(t, "--dir", dir)
	live, file := emptyTenant(t), emptyTenant(t)
	for _, r := range []outcome{mustImport(t, live, Redis{Addr: addr}.Read), mustImport(t, file, File(bytes.NewReader(saved), piece.Database{}))} {
		var got []string
		for _, o := range r.Omitted {
			if !o.Minor {
				got = append(got, fmt.Sprint(o.Count, " ", o.What, o.Keys))
			}
		}
		slices.Sort(got)
		if want := []string{"1 keys in database 3[]", `1 keys of the unsupported type "array"[array]`, `1 keys of the unsupported type "vectorset"[vectors]`}; !slices.Equal(got, want) || r.Keys != 15 {
			t.Errorf("stored %d, and left out %q", r.Keys, got)
		}
	}
	wantContents(t, live, on(t, file).contents())

	saved[len(saved)-1]++
	untouched := emptyTenant(t)
	if _, err := importAll(t, untouched, File(bytes.NewReader(saved), piece.Database{}), 1); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a damaged file gave %v", err)
	}
	wantContents(t, untouched, nil)
}

func TestServerWithoutNewerCommands(t *testing.T) {
	addr := testenv.Redis(t, "--rename-command", "PEXPIRETIME", "", "--rename-command", "HPEXPIRETIME", "", "--rename-command", "FUNCTION", "")
	deadline := time.Now().Add(time.Hour).UnixMilli()
	redisAt(t, addr).all([]string{"HSET", "h", "a", "b"}, []string{"PEXPIREAT", "h", itoa(deadline)})
	var r piecetest.Recorder
	if err := (Redis{Addr: addr}).Read(t.Context(), &r); err != nil || len(r.Pieces) != 1 || len(r.Omissions) > 0 {
		t.Fatalf("%+v, %v", r, err)
	}
	if p := r.Pieces[0]; p.Expires < deadline-1 || p.Expires > deadline+60_000 || len(p.Fields) != 1 {
		t.Errorf("got %+v, want a deadline of %d", p, deadline)
	}
}

// meddler calls a function before each piece goes on.
type meddler struct {
	piece.Receiver
	meddle func()
}

func (m meddler) Put(p *piece.Piece) error {
	m.meddle()
	return m.Receiver.Put(p)
}

func TestKeyDeletedWhileItIsRead(t *testing.T) {
	addr := testenv.Redis(t)
	redis := redisAt(t, addr)
	redis.do(append([]string{"RPUSH", "k"}, slices.Repeat([]string{strings.Repeat("x", 1000)}, 5000)...)...)
	into := emptyTenant(t)
	r := mustImport(t, into, func(ctx context.Context, to piece.Receiver) error {
		return Redis{Addr: addr}.Read(ctx, meddler{to, func() { _, _, _ = redis.run(ctx, [][]string{{"DEL", "k"}}, 0) }})
	})
	if wantContents(t, into, nil); r.Keys != 0 || r.Expired != 1 {
		t.Errorf("%+v", r)
	}
}
