package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cistern/engine"
	"cistern/internal/tenant"
	"cistern/internal/transfer/piece"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

func plain(typ string, values ...string) []string { return append(values, typ, "-1") }

func TestBadLineStoresNothing(t *testing.T) {
	into := emptyTenant(t)
	on(t, into).do("RPUSH", "queue", "old")
	const start = `{"key":"a","type":"string","value":"1"}
		{"key":"queue","type":"list","items":["x"],"more":true}
		{"key":"queue","type":"list","items":["y"],"more":true}
		`
	for _, weight := range []int{1, 0} {
		r, err := importAll(t, into, text(start+"{oops"), weight)
		if err == nil || !strings.HasPrefix(err.Error(), "line 4: ") || r.Keys != 0 {
			t.Errorf("%+v, %v", r, err)
		}
		wantContents(t, into, map[string][]string{"queue": plain("list", "old")})
	}
	mustImport(t, into, text(start+`{"key":"queue","type":"list","items":["z"]}`))
	wantContents(t, into, map[string][]string{"a": plain("string", "1"), "queue": plain("list", "x", "y", "z")})
}

func TestRefusedKeysKeepTheirValues(t *testing.T) {
	into := emptyTenant(t)
	on(t, into).do("MSET", "doc", "old", "log", "old")
	r, err := importAll(t, into, text(`{"key":"log","type":"stream","stream":{"entries":[{"id":"2-0","fields":["a","b"]},{"id":"1-0","fields":["a","b"]}]}}
		{"key":"doc","type":"json","value":"{"}
		{"key":"`+strings.Repeat("k", engine.MaxKey+1)+`","type":"set","items":["stray"]}
		{"key":"good","type":"set","items":["a"]}`), 0)
	if err == nil || !strings.Contains(err.Error(), ") was refused: ERR") || r.Keys != 1 || r.NotStored != 3 || r.missed["doc"].Line != 2 {
		t.Errorf("%+v, %v", r.Report, err)
	}
	wantContents(t, into, map[string][]string{"doc": plain("string", "old"), "log": plain("string", "old"), "good": plain("set", "a")})
}

// numbered is n keys of several kinds, each named after its number.
func numbered(n int) Source {
	var lines strings.Builder
	for i := 1; i <= n; i++ {
		value := strings.Repeat("x", i%7*100)
		fmt.Fprintf(&lines, []string{
			`{"key":"%d","type":"string","value":"%s"}`,
			`{"key":"%d","type":"set","items":["%s"]}`,
			`{"key":"%d","type":"list","items":["%s"],"more":true}` + "\n" + `{"key":"%[1]d","type":"list","items":["%s"]}`,
		}[i%3]+"\n", i, value)
	}
	return text(lines.String())
}

// wantReportTrue checks that a tenant has just what a report on 300 numbered keys says, each key whole.
func wantReportTrue(t *testing.T, into *tenant.Tenant, r outcome) {
	t.Helper()
	whole := emptyTenant(t)
	mustImport(t, whole, numbered(300))
	want := on(t, whole).contents()
	for key := range r.missed {
		delete(want, string(key))
	}
	if wantContents(t, into, want); len(want) != int(r.Keys) || r.Keys+r.NotStored != 300 {
		t.Errorf("%d keys, and the report is %+v", len(want), r.Report)
	}
}

func TestFullTenantReportIsExact(t *testing.T) {
	into := newTenant(t, store.NewMemory(), snapshot.Settings{Quota: 40 << 10})
	r, err := importAll(t, into, numbered(300), 20<<10)
	if err == nil || !strings.Contains(err.Error(), "OOM") || r.Keys == 0 || r.NotStored == 0 {
		t.Fatalf("%+v, %v", r, err)
	}
	wantReportTrue(t, into, r)
	if err := into.Configure(t.Context(), func(s *snapshot.Settings) { s.Quota = 0 }); err != nil {
		t.Fatal(err)
	}
	if r = mustImport(t, into, numbered(300)); r.Keys != 300 {
		t.Errorf("the second run stored %d keys", r.Keys)
	}
	wantReportTrue(t, into, r)
}

func TestLostDraftIsNotPublished(t *testing.T) {
	into := emptyTenant(t)
	c := on(t, into)
	source := text(strings.Repeat(`{"key":"k","type":"list","items":["x"],"more":true}`+"\n", 2) + `{"key":"k","type":"list","items":["x"]}`)
	batches := 0
	r, err := Importer{Tenant: into, batchWeight: 1, Storing: func(int64, int64) {
		if batches++; batches == 1 {
			draft := c.do("RANDOMKEY").Str
			if ttl := c.do("TTL", draft).Int; !strings.HasPrefix(draft, draftPrefix) || ttl <= 0 {
				t.Errorf("the draft is %q, with a TTL of %d", draft, ttl)
			}
			c.do("FLUSHALL")
		}
	}}.Import(t.Context(), source)
	if err == nil || !strings.Contains(err.Error(), "evicted") || r.Keys != 0 {
		t.Errorf("%+v, %v", r, err)
	}
	wantContents(t, into, nil)
}

func TestEvictionLeavesNoPartOfAKey(t *testing.T) {
	into := newTenant(t, store.NewMemory(), snapshot.Settings{Quota: 20 << 10, Eviction: uint8(engine.EvictOldest)})
	if _, err := importAll(t, into, numbered(300), 0); err == nil || !strings.Contains(err.Error(), "evicted") {
		t.Errorf("got %v", err)
	}
	whole := emptyTenant(t)
	mustImport(t, whole, numbered(300))
	want, have := on(t, whole).contents(), on(t, into).contents()
	maps.DeleteFunc(want, func(key string, _ []string) bool { return have[key] == nil })
	if wantContents(t, into, want); len(want) == 0 || len(want) == 300 {
		t.Errorf("%d keys are left", len(want))
	}
}

func TestExpiredAndRepeatedKeys(t *testing.T) {
	into := emptyTenant(t)
	on(t, into).do("SET", "gone", "kept")
	past := itoa(time.Now().Add(-time.Minute).UnixMilli())
	lines := strings.ReplaceAll(`{"key":"gone","type":"string","value":"x","expires":PAST}
		{"key":"long","type":"set","items":["a"],"more":true}
		{"key":"long","type":"set","items":["b"],"expires":PAST}
		{"key":"lapsed","type":"hash","fields":[{"name":"a","value":"1","expires":PAST}]}
		{"key":"some","type":"hash","fields":[{"name":"a","value":"1","expires":PAST}],"more":true}
		{"key":"some","type":"hash","fields":[{"name":"b","value":"2"}]}
		{"key":"twice","type":"list","items":["a"],"more":true}
		{"key":"twice","type":"list","items":["b"]}
		{"key":"twice","type":"string","value":"last"}`, "PAST", past)
	for _, weight := range []int{1, 0} {
		if r, err := importAll(t, into, text(lines), weight); err != nil || r.Keys != 3 || r.Expired != 3 {
			t.Errorf("%+v, %v", r, err)
		}
		wantContents(t, into, map[string][]string{"gone": plain("string", "kept"), "some": plain("hash", "b", "2", "-1"), "twice": plain("string", "last")})
	}
}

func TestPendingEntryWithoutMessageIsReportedToItsReader(t *testing.T) {
	into := emptyTenant(t)
	mustImport(t, into, text(`{"key":"s","type":"stream","stream":{"groups":[{"name":"g","last_id":"0-0"}],"pending":[{"group":"g","consumer":"c","id":"1-1"}]}}`))
	if deleted := flat(on(t, into).do("XAUTOCLAIM", "s", "g", "d", "0", "0").Items[2]); !slices.Equal(deleted, []string{"1-1"}) {
		t.Errorf("XAUTOCLAIM called %q deleted", deleted)
	}
}

func TestInterruptedReportIsExact(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	into, r := emptyTenant(t), outcome{missed: map[piece.Text]Miss{}}
	var err error
	r.Report, err = Importer{
		Tenant: into, batchWeight: 20 << 10, Storing: func(int64, int64) { interrupt() }, Missed: func(m Miss) { r.missed[m.Key] = m },
	}.Import(ctx, numbered(300))
	if !errors.Is(err, context.Canceled) || r.Keys == 0 || r.NotStored == 0 {
		t.Errorf("%+v, %v", r.Report, err)
	}
	wantReportTrue(t, into, r)
}

// refusing is a store that denies every commit after so many.
type refusing struct {
	store.Store
	commits atomic.Int64
}

func (s *refusing) Swap(ctx context.Context, name, etag string, u store.Update) (store.Version, error) {
	if s.commits.Add(-1) < 0 {
		return store.Version{}, store.ErrDenied
	}
	return s.Store.Swap(ctx, name, etag, u)
}

func TestFailingStoreReportIsExact(t *testing.T) {
	for commits := range int64(5) {
		root := &refusing{Store: store.NewMemory()}
		root.commits.Store(1 + commits)
		into := newTenant(t, root, snapshot.Settings{})
		r, err := importAll(t, into, numbered(300), 20<<10)
		if !errors.Is(err, store.ErrDenied) {
			t.Fatalf("%+v, %v", r.Report, err)
		}
		root.commits.Store(1000)
		for _, draft := range flat(on(t, into).do("KEYS", draftPrefix+"*")) {
			if ttl := on(t, into).all([]string{"TTL", draft}, []string{"DEL", draft})[0].Int; ttl <= 0 {
				t.Errorf("%s would never expire", draft)
			}
		}
		wantReportTrue(t, into, r)
	}
}

// An import many times the size of the cache must not read what it has stored again for each batch.
func TestReadsGrowWithTheSource(t *testing.T) {
	for typ, add := range map[piece.Type]func(b *piece.Builder, name, value string){
		piece.String: func(b *piece.Builder, name, value string) {
			b.Begin(name, piece.String, 0)
			b.Value(value)
			_ = b.End()
			b.Begin("k", piece.String, 0)
		},
		piece.Hash: func(b *piece.Builder, name, value string) { b.Field(name, value, 0) },
	} {
		into, err := tenant.Open(store.NewMemory(), "acme", tenant.Options{Budget: snapshot.NewBudget(1 << 20)})
		if err != nil {
			t.Fatal(err)
		}
		defer into.Close()
		if err := into.Create(t.Context(), snapshot.Settings{}); err != nil {
			t.Fatal(err)
		}
		random := rand.New(rand.NewPCG(1, 2))
		mustImport(t, into, func(_ context.Context, to piece.Receiver) error {
			b := &piece.Builder{To: to}
			b.Begin("k", typ, 0)
			for range 30000 {
				add(b, itoa(random.Int64()), fmt.Sprint(random.Perm(30)))
			}
			return b.End()
		})
		if stats := into.Stats(); stats.BytesIn > 2*stats.BytesOut {
			t.Errorf("%s: read %d bytes to write %d", typ, stats.BytesIn, stats.BytesOut)
		}
	}
}

func TestLastOfARepeatedMemberCounts(t *testing.T) {
	into := emptyTenant(t)
	many := strings.Repeat(`{"name":"a","score":9},`, 6000)
	mustImport(t, into, text(`{"key":"z","type":"zset","members":[`+many+`{"name":"b","score":2},{"name":"a","score":1}]}`))
	wantContents(t, into, map[string][]string{"z": plain("zset", "a", "1", "b", "2")})
}

func TestLargeValueAloneArrivesWhole(t *testing.T) {
	into := emptyTenant(t)
	r := mustImport(t, into, func(_ context.Context, to piece.Receiver) error {
		b := &piece.Builder{To: to}
		b.Begin("k", piece.Set, 0)
		for i := range int64(20000) {
			b.Item(itoa(i))
		}
		return b.End()
	})
	if n := on(t, into).do("SCARD", "k").Int; n != 20000 || r.Keys != 1 {
		t.Errorf("%d members in %d keys", n, r.Keys)
	}
}

// silent is a store that, once armed, takes a commit, loses its answer, and denies all after it.
type silent struct {
	store.Store
	armed, gone atomic.Bool
}

func (s *silent) Swap(ctx context.Context, name, etag string, u store.Update) (store.Version, error) {
	if s.gone.Load() {
		return store.Version{}, store.ErrDenied
	}
	v, err := s.Store.Swap(ctx, name, etag, u)
	if s.armed.Load() {
		s.gone.Store(true)
		return store.Version{}, io.ErrUnexpectedEOF
	}
	return v, err
}

func (s *silent) Load(ctx context.Context, name, etag string) (store.Version, error) {
	if s.gone.Load() {
		return store.Version{}, store.ErrDenied
	}
	return s.Store.Load(ctx, name, etag)
}

func TestLostAnswerIsReportedAsUnsure(t *testing.T) {
	root := &silent{Store: store.NewMemory()}
	into := newTenant(t, root, snapshot.Settings{})
	root.armed.Store(true)
	r, err := importAll(t, into, numbered(3), 0)
	if !errors.Is(err, tenant.ErrUnknown) || r.Keys != 0 || r.Unsure != 2 || !r.missed["1"].Unsure || r.NotStored != 1 || r.missed["2"].Unsure {
		t.Errorf("%+v, %v", r, err)
	}
}
