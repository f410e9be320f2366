package transfer

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cistern/engine"
	"cistern/internal/tenant"
	"cistern/internal/testenv"
	"cistern/internal/transfer/piece"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

const future = "4102444800000"

func newTenant(t *testing.T, root store.Store, settings snapshot.Settings) *tenant.Tenant {
	t.Helper()
	created, err := tenant.Open(root, "acme", tenant.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(created.Close)
	if err := created.Create(t.Context(), settings); err != nil {
		t.Fatal(err)
	}
	return created
}

func emptyTenant(t *testing.T) *tenant.Tenant {
	return newTenant(t, store.NewMemory(), snapshot.Settings{})
}

// client sends commands to Redis or a tenant, and fails the test on any error.
type client struct {
	t *testing.T
	server
}

func on(t *testing.T, of *tenant.Tenant) client { return client{t, local{tenant: of}} }

func redisAt(t *testing.T, addr string) client {
	conn, err := Redis{Addr: addr}.dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return client{t, newConnection(conn, addr)}
}

func (c client) all(commands ...[]string) []engine.Reply {
	c.t.Helper()
	replies, _, err := c.run(c.t.Context(), commands, 0)
	if err != nil {
		c.t.Fatal(err)
	}
	for i, r := range replies {
		if r.Kind == engine.KindError {
			c.t.Fatalf("%.40q: %s", commands[i], r.Str)
		}
	}
	return replies
}

func (c client) do(args ...string) engine.Reply {
	c.t.Helper()
	return c.all(args)[0]
}

func flat(r engine.Reply) (texts []string) {
	if r.Kind == engine.KindInt {
		return []string{itoa(r.Int)}
	} else if r.Kind < engine.KindArray {
		return []string{r.Str}
	}
	for _, item := range r.Items {
		texts = append(texts, flat(item)...)
	}
	return texts
}

// contents describes every key by commands that the walker does not use, or uses otherwise.
func (c client) contents() map[string][]string {
	c.t.Helper()
	all := map[string][]string{}
	for _, key := range flat(c.do("KEYS", "*")) {
		var value []string
		typ := c.do("TYPE", key).Str
		switch typ {
		case "string":
			value = flat(c.do("GET", key))
		case "list":
			value = flat(c.do("LRANGE", key, "0", "-1"))
		case "set":
			value = slices.Sorted(slices.Values(flat(c.do("SMEMBERS", key))))
		case "zset":
			value = flat(c.do("ZRANGE", key, "0", "-1", "WITHSCORES"))
		case "hash":
			names := slices.Sorted(slices.Values(flat(c.do("HKEYS", key))))
			value = slices.Concat(names, flat(c.do(append([]string{"HMGET", key}, names...)...)),
				flat(c.do(append([]string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(names))}, names...)...)))
		case "stream":
			value = c.streamContents(key)
		default:
			value = flat(c.do("JSON.GET", key))
		}
		all[key] = append(value, typ, itoa(c.do("PEXPIRETIME", key).Int))
	}
	for _, library := range c.do("FUNCTION", "LIST", "WITHCODE").Items {
		all["library "+named(library, "library_name").Str] = flat(named(library, "library_code"))
	}
	return all
}

func (c client) streamContents(key string) (value []string) {
	info := c.do("XINFO", "STREAM", key, "FULL", "COUNT", "0")
	for _, name := range []string{"length", "last-generated-id", "max-deleted-entry-id", "entries-added", "entries"} {
		value = append(value, flat(named(info, name))...)
	}
	for _, group := range named(info, "groups").Items {
		for _, name := range []string{"name", "last-delivered-id", "entries-read"} {
			value = append(value, flat(named(group, name))...)
		}
		for _, p := range named(group, "pending").Items {
			// A live Redis tells only how long ago, so the time is compared to the minute.
			value = append(value, p.Items[0].Str, p.Items[1].Str, itoa(p.Items[2].Int/60000), itoa(p.Items[3].Int))
		}
		for _, consumer := range named(group, "consumers").Items {
			value = append(value, named(consumer, "name").Str)
		}
	}
	return value
}

func wantContents(t *testing.T, got *tenant.Tenant, want map[string][]string) {
	t.Helper()
	have := on(t, got).contents()
	for key := range maps.Keys(have) {
		if want[key] == nil {
			t.Errorf("%q should not be there", key)
		}
	}
	for key, value := range want {
		if !slices.Equal(have[key], value) {
			t.Errorf("%q is %.300s, want %.300s", key, fmt.Sprintf("%.30q", have[key]), fmt.Sprintf("%.30q", value))
		}
	}
}

// everyType returns commands that make keys of every type that Redis has, small and of many pieces.
func everyType() (commands [][]string) {
	add := func(args ...string) { commands = append(commands, args) }
	for line := range strings.Lines(`SET text hello PXAT ` + future + `
		SETBIT bitmap 50000000 1
		PFADD visitors a b c
		GEOADD places 13.361389 38.115556 Palermo
		RPUSH list a 1 -5000 a
		PEXPIREAT list ` + future + `
		SADD numbers 3 1 2
		ZADD scores inf a -inf b 0.1 c 1e300 d 5e-324 e 9007199254740993 f
		HSET hash z 1 a 2
		HSET fields a 1 b 2
		HPEXPIREAT fields ` + future + ` FIELDS 1 a
		XADD stream 1-1 a b
		XADD stream 2-0 a c
		XADD stream 3-18446744073709551615 d e f g
		XGROUP CREATE stream readers 1-1 ENTRIESREAD 1
		XCLAIM stream readers bo 0 2-0 TIME 1700000070000 RETRYCOUNT 2 FORCE
		XDEL stream 2-0
		XGROUP CREATE stream idle 0
		XGROUP CREATECONSUMER stream idle nobody
		XCLAIM stream readers ann 0 1-1 TIME 1700000010000 RETRYCOUNT 3 FORCE
		PEXPIREAT stream ` + future + `
		XGROUP CREATE unused readers $ MKSTREAM
		XADD drained 7-7 a b
		XGROUP CREATE drained readers 7-7
		XCLAIM drained readers ann 0 7-7 TIME 1700000010000 FORCE
		XTRIM drained MAXLEN 0
		XGROUP CREATE big:stream readers 0 MKSTREAM`) {
		add(strings.Fields(line)...)
	}
	add("SET", "", "")
	add("SET", "\xff\x00\n", "\xfe\x1b")
	add("HSET", "binary", "\x80", "\x81", "", "")
	add("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('one', function() return 1 end)")
	for size := 16375; size < 16385; size++ { // around a step in how a listpack writes sizes
		add("XADD", "sizes", strconv.Itoa(size), "a", strings.Repeat("x", size))
	}
	for i := range 3000 {
		n := strconv.Itoa(i + 1)
		text := n + strings.Repeat(".", 400)
		add("SET", "session:"+n, n)
		add("RPUSH", "big:list", text)
		add("SADD", "big:set", text)
		add("ZADD", "big:zset", n+".5", text)
		add("HSET", "big:hash", n, text)
		add("XADD", "big:stream", n, "n", text)
		if i%10 == 0 {
			add("HPEXPIREAT", "big:hash", future[:9]+fmt.Sprintf("%04d", i), "FIELDS", "1", n)
			add("XCLAIM", "big:stream", "readers", "ann", "0", n, "TIME", "1700000010000", "FORCE", "JUSTID")
		}
	}
	return commands
}

// outcome is a report and what it missed, by key.
type outcome struct {
	Report
	missed map[piece.Text]Miss
}

func importAll(t *testing.T, into *tenant.Tenant, source Source, weight int) (o outcome, err error) {
	o.missed = map[piece.Text]Miss{}
	o.Report, err = Importer{Tenant: into, Missed: func(m Miss) { o.missed[m.Key] = m }, batchWeight: weight}.Import(t.Context(), source)
	return o, err
}

// mustImport uses small batches, so that large keys span several.
func mustImport(t *testing.T, into *tenant.Tenant, source Source) outcome {
	t.Helper()
	report, err := importAll(t, into, source, 200<<10)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func mustExport(t *testing.T, from *tenant.Tenant) string {
	t.Helper()
	var out strings.Builder
	if _, err := Export(t.Context(), from, "", &out, nil); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func text(lines string) Source { return File(strings.NewReader(lines), piece.Database{}) }

func TestFromRedisToAFileToAnotherTenant(t *testing.T) {
	dir := t.TempDir()
	addr := testenv.Redis(t, "--dir", dir)
	redis := redisAt(t, addr)
	redis.all(append(everyType(), []string{"SAVE"})...)
	want, keys := redis.contents(), redis.do("DBSIZE").Int
	saved, err := os.ReadFile(filepath.Join(dir, "dump.rdb"))
	if err != nil {
		t.Fatal(err)
	}
	first := emptyTenant(t)
	for _, leg := range []struct {
		name   string
		into   *tenant.Tenant
		source func() Source
	}{
		{"live", first, func() Source { return Redis{Addr: addr}.Read }},
		{"again, from RDB", first, func() Source { return File(bytes.NewReader(saved), piece.Database{}) }},
		{"export", emptyTenant(t), func() Source { return text(mustExport(t, first)) }},
	} {
		t.Run(leg.name, func(t *testing.T) {
			r := mustImport(t, leg.into, leg.source())
			if r.Counts != (Counts{Keys: keys, Functions: 1}) || len(r.Omitted) > 0 {
				t.Errorf("reported %+v of %d keys", r, keys)
			}
			wantContents(t, leg.into, want)
			if n := on(t, leg.into).do("PFCOUNT", "visitors").Int; n != 3 {
				t.Errorf("PFCOUNT gave %d", n)
			}
		})
	}
}

func TestExportHasEverything(t *testing.T) {
	from, into := emptyTenant(t), emptyTenant(t)
	c := on(t, from)
	c.all(everyType()...)
	c.do("JSON.SET", "doc", "$", `{"z":[1.0,2,null],"a":"é"}`)
	c.do("PEXPIREAT", "doc", future)
	sha := c.do("SCRIPT", "LOAD", "return 'kept'").Str
	on(t, into).all([]string{"SET", "doc", "of another type"}, []string{"RPUSH", "big:list", "older"}, []string{"SET", "hash", "x", "EX", "500"})

	exported := mustExport(t, from)
	for line := range strings.Lines(exported) {
		if len(line) > 7*piece.Size { // a zero byte takes six
			t.Errorf("a line has %d bytes: %.60s", len(line), line)
		}
	}
	mustImport(t, into, text(exported))
	wantContents(t, into, c.contents())
	if got := on(t, into).do("EVALSHA", sha, "0").Str; got != "kept" {
		t.Errorf("the script gave %q", got)
	}
	if head, err := from.Head(t.Context()); err != nil || len(head.Pins) > 0 {
		t.Errorf("pins %v, %v", head.Pins, err)
	}
}

func TestExportNamesProducersAndGoesOn(t *testing.T) {
	from, into := emptyTenant(t), emptyTenant(t)
	on(t, from).do("XADD", "events", "IDMP", "shop", "order-1", "*", "a", "b")
	var out strings.Builder
	done, err := Export(t.Context(), from, "", &out, nil)
	if err != nil || fmt.Sprint(done.Omitted) != fmt.Sprint([]piece.Omission{piece.Producers("events")}) {
		t.Fatalf("%+v, %v", done, err)
	}
	mustImport(t, into, text(out.String()))
	wantContents(t, into, on(t, from).contents())
}

// measured is a server that notes the size of its largest answer.
type measured struct {
	server
	largest int
}

func (m *measured) run(ctx context.Context, commands [][]string, limit int) ([]engine.Reply, int64, error) {
	replies, now, err := m.server.run(ctx, commands, limit)
	m.largest = max(m.largest, sizeOf(replies))
	return replies, now, err
}

func TestLargeElementsAreReadAFewAtATime(t *testing.T) {
	from, into := emptyTenant(t), emptyTenant(t)
	c, element := on(t, from), strings.Repeat("x", mostBytes/20)
	for i := range 30 {
		n := strconv.Itoa(i + 1)
		c.all([]string{"RPUSH", "list", n + element}, []string{"HSET", "hash", n, element}, []string{"XADD", "stream", n, "a", element}, []string{"SADD", "set:" + n, n})
	}
	m := &measured{server: local{tenant: from}}
	mustImport(t, into, func(ctx context.Context, to piece.Receiver) error { return walk(ctx, m, to, func(*walker) {}) })
	if wantContents(t, into, c.contents()); m.largest > mostBytes {
		t.Errorf("one round trip brought %d bytes", m.largest)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestExportIsOneMoment(t *testing.T) {
	from, into := emptyTenant(t), emptyTenant(t)
	c := on(t, from)
	c.all(everyType()...)
	want := c.contents()
	var out strings.Builder
	_, err := Export(t.Context(), from, "", writerFunc(func(p []byte) (int, error) {
		if out.Len() == 0 {
			c.all([]string{"FLUSHALL"}, []string{"SET", "later", "1"})
			if _, err := from.Maintain(t.Context()); err != nil {
				return 0, err
			}
		}
		return out.Write(p)
	}), nil)
	if err != nil {
		t.Fatal(err)
	}
	mustImport(t, into, text(out.String()))
	wantContents(t, into, want)
}

func TestInterruptedExportIsNotWholeAndLeavesNoPin(t *testing.T) {
	from := emptyTenant(t)
	on(t, from).all(everyType()...)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var out strings.Builder
	_, err := Export(ctx, from, "", writerFunc(func(p []byte) (int, error) {
		interrupt()
		return out.Write(p)
	}), nil)
	if head, _ := from.Head(t.Context()); err == nil || len(head.Pins) > 0 {
		t.Fatalf("pins %v, %v", head.Pins, err)
	}
	if _, err := importAll(t, emptyTenant(t), text(out.String()), 0); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("importing it gave %v", err)
	}
}
