package tenant_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

var large = flag.Int("large", 1_000_000, "the number of keys or elements that makes a tenant large")

func sessionKey(i int) string { return fmt.Sprintf("session:%012x", uint64(i)*0x9e3779b97f4a7c15>>16) }

func sessionValue(r *rand.Rand) string {
	user := r.IntN(1e9)
	return fmt.Sprintf(`{"user_id":%d,"email":"user%d@example.com","plan":"%s","roles":["reader"],"seen":%d}`,
		user, user, []string{"free", "team", "business"}[r.IntN(3)], 1_790_000_000+r.IntN(1e6))
}

func (p *process) loadSessions(n int) {
	r := rand.New(rand.NewPCG(1, 2))
	p.load(n, func(i int) []string { return []string{"SET", sessionKey(i), sessionValue(r)} })
}

func (w *world) requestsOf(f func()) storetest.Counts {
	w.store.Reset()
	f()
	return w.store.Reset()
}

func TestAWarmBatchMakesOneRequest(t *testing.T) {
	w := newWorld(t, snapshot.Tuning{})
	p := w.process()
	p.loadSessions(20_000)
	p.do("SET a 1", "GET "+sessionKey(5), "GET absent")
	for _, commands := range [][]string{{"GET a", "GET " + sessionKey(5), "GET absent"}, {"SETNX a 2"}, {"LPOP absent"}, {"NONSENSE"}} {
		if n := w.requestsOf(func() { p.do(commands...) }); n.Gets != 1 || n.Requests() != 1 || n.BytesRead != 0 {
			t.Errorf("%q made %+v", commands, n)
		}
	}
	if n := w.requestsOf(func() { p.do("INCR a", "SET absent 1", "GET a") }); n.Puts != 1 || n.Requests() != 1 {
		t.Errorf("a write made %+v", n)
	}
}

// step is a store in which every request takes one second, so that virtual time counts round trips.
type step struct{ store.Store }

func (s step) Get(ctx context.Context, name string, r store.Range) ([]byte, error) {
	time.Sleep(time.Second)
	return s.Store.Get(ctx, name, r)
}

func (s step) Put(ctx context.Context, name string, body []byte) error {
	time.Sleep(time.Second)
	return s.Store.Put(ctx, name, body)
}

func (s step) Load(ctx context.Context, name, etag string) (store.Version, error) {
	time.Sleep(time.Second)
	return s.Store.Load(ctx, name, etag)
}

func (s step) Swap(ctx context.Context, name, etag string, u store.Update) (store.Version, error) {
	time.Sleep(time.Second)
	return s.Store.Swap(ctx, name, etag, u)
}

// inVirtualTime runs f in a bubble. The codecs must have been used outside one, because they keep channels.
func (w *world) inVirtualTime(f func()) {
	_, err := w.process().TryCodecs(w.Context())
	w.check(err)
	outer := w.T
	defer func() { w.T = outer }()
	synctest.Test(outer, func(t *testing.T) {
		w.T = t
		f()
	})
}

func TestWritesPayLittleForUpkeep(t *testing.T) {
	w := newWorld(t, snapshot.Tuning{})
	w.process().loadSessions(20_000)
	w.inVirtualTime(func() {
		p, r := w.open(step{w.store}, "acme", tenant.Options{}), rand.New(rand.NewPCG(1, 1))
		w.check(p.Hydrate(w.Context()))
		const batches = 3000
		n := w.requestsOf(func() {
			for range batches {
				var value strings.Builder
				for value.Len() < 980 {
					fmt.Fprintf(&value, "%x", r.Uint64())
				}
				p.do("SET " + sessionKey(r.IntN(40_000)) + " " + value.String())
			}
		})
		if w.Logf("%.3f requests a batch: %+v", float64(n.Requests())/batches, n); n.Requests() > 1.35*batches {
			w.Error("that is more than 1.35")
		}
	})
}

// weighed counts the bytes of the plain objects that are written.
type weighed struct {
	store.Store
	bytes *atomic.Int64
}

func (s weighed) Put(ctx context.Context, name string, body []byte) error {
	s.bytes.Add(int64(len(body)))
	return s.Store.Put(ctx, name, body)
}

func TestLargeValuesAreRewrittenLessOnALocalStoreAndEndAsSmall(t *testing.T) {
	const keys, length = 3000, 1000
	valueOf := func(i int) string {
		value := make([]byte, length)
		_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(value) // it never fails
		return string(value)
	}
	rewritten := func(wrap func(store.Store) store.Store) int64 {
		w, bytes := newWorld(t, snapshot.Tuning{TailBytes: 16 << 10}), new(atomic.Int64)
		p := w.open(wrap(weighed{w.memory, bytes}), "acme", tenant.Options{})
		for i := range 2 * keys {
			b := batch("SET " + sessionKey(i%keys))
			b.Commands[0] = append(b.Commands[0], valueOf(i))
			p.run(b)
		}
		busy := bytes.Load()
		_, err := p.Maintain(t.Context())
		w.check(err)
		if _, stored := w.stored(); stored > keys*length*5/3 {
			t.Errorf("%d bytes are stored", stored)
		}
		cold := w.open(wrap(w.memory), "acme", tenant.Options{})
		for i := range keys {
			b := batch("GET " + sessionKey(i))
			if cold.run(b); b.Replies[0].Str != valueOf(keys+i) {
				t.Fatalf("key %d has the wrong value", i)
			}
		}
		return busy
	}
	local, remote := rewritten(func(s store.Store) store.Store { return s }), rewritten(store.Remote)
	if t.Log(local, remote); local > remote*4/5 {
		t.Error("the local store was not written a fifth less")
	}
}

// cold runs a command in a new process, and checks its reply, round trips and bytes.
func (w *world) cold(command string, trips int, maxBytes int64, want string) {
	w.Helper()
	w.inVirtualTime(func() {
		start, got := time.Now(), ""
		n := w.requestsOf(func() { got = w.open(step{w.store}, "acme", tenant.Options{}).do(command) })
		took := int(time.Since(start) / time.Second)
		w.Logf("%.30s: %d round trips, %d requests, %d bytes", command, took, n.Requests(), n.BytesRead)
		if took > trips || n.BytesRead > maxBytes || !strings.Contains(got, want) {
			w.Errorf("%.30s gave %.100s", command, got)
		}
	})
}

func TestALargeKeyspace(t *testing.T) {
	w := newWorld(t, snapshot.Tuning{})
	p := w.process()
	p.loadSessions(10_000)
	w.cold("GET "+sessionKey(77), 3, 2e6, "user_id")
	p.loadSessions(*large)
	w.cold("GET "+sessionKey(77), 3, 2e6, "user_id")
	mget := "MGET"
	for i := range 100 {
		mget += " " + sessionKey(i*997%*large)
	}
	w.cold(mget, 3, 20e6, "user_id")
	w.cold("SCAN 0 COUNT 10", 4, 2e6, "session:")

	p.maintain()
	_, settled := w.stored()
	const redisFile = 127 // bytes a key
	if t.Logf("%.1f stored bytes a key", float64(settled)/float64(*large)); settled > redisFile*int64(*large)/4 {
		t.Error("that is more than a quarter of Redis's file")
	}
	r := rand.New(rand.NewPCG(3, 4))
	for range *large / 400 {
		p.load(400, func(int) []string { return []string{"SET", sessionKey(r.IntN(*large)), sessionValue(r)} })
		if size := len(w.headBytes()); size > 128<<10 {
			t.Fatalf("the head has %d bytes", size)
		}
	}
	w.cold("GET "+sessionKey(77), 3, 2e6, "user_id")
	p.maintain()
	if _, stored := w.stored(); stored > 2*settled {
		t.Errorf("%d bytes are stored for what took %d", stored, settled)
	}
	p.want("DBSIZE", fmt.Sprint(*large))
}

func TestLargeValues(t *testing.T) {
	w := newWorld(t, snapshot.Tuning{})
	p, n := w.process(), *large
	for _, command := range []string{"ZADD board # m#", "HSET fields m# v#", "RPUSH queue v#", "SADD tags m#"} {
		words := strings.Fields(command)
		p.load(n/50, func(i int) []string {
			out := words[:2:2]
			for k := range 50 {
				for _, arg := range words[2:] {
					out = append(out, strings.TrimSuffix(arg, "#")+strconv.Itoa((i*50+k)*7919%n))
				}
			}
			return out
		})
	}
	p.load(n/50, func(i int) []string { return []string{"SETBIT", "seen", fmt.Sprint(i * 401), "1"} })
	for command, want := range map[string]string{
		"ZSCORE board m4242": "4242", "ZRANK board m4242": "4242", "ZREVRANGE board 0 9": fmt.Sprint("m", n-10), "HGET fields m4242": "v4242",
		"SISMEMBER tags m4242": "1", "GETBIT seen 4010": "1",
	} {
		w.cold(command, 5, 2e6, want)
	}
	for _, command := range []string{"RENAME tags labels", "DEL labels"} {
		if n := w.requestsOf(func() { w.process().do(command) }); n.BytesRead > 2e6 {
			t.Errorf("%s made %+v", command, n)
		}
	}
	w.cold("LPOP queue", 5, 2e6, "v0")

	turns := []*process{w.process(), w.process()}
	r := rand.New(rand.NewPCG(5, 6))
	const writes = 2000
	used := w.requestsOf(func() {
		for i := range writes {
			turns[i%2].do(fmt.Sprintf("ZINCRBY board %d m%d", r.IntN(n), r.IntN(n)))
		}
	})
	perWrite := (used.BytesRead + used.BytesWritten) / writes
	if t.Logf("in turn: %d bytes and %.1f requests a write", perWrite, float64(used.Requests())/writes); perWrite > 256<<10 {
		t.Error("that is more than 256 KiB")
	}

	_, before := w.stored()
	p.do("DEL board fields queue")
	p.maintain()
	if _, after := w.stored(); after > before/20 {
		t.Errorf("%d of %d bytes remain after deleting nearly everything", after, before)
	}
}

func TestCatchingUpKeepsTheCache(t *testing.T) {
	w := newWorld(t, snapshot.Tuning{})
	writer, reader := w.process(), w.process()
	writer.loadSessions(50_000)
	writer.maintain()
	read := func() {
		for i := range 50 {
			reader.do("GET " + sessionKey(i*1000))
		}
	}
	read()
	writer.load(1000, func(i int) []string { return []string{"SET", sessionKey(i*50 + 1), strings.Repeat("new", 30)} })
	writer.do("SET " + sessionKey(1000) + " changed")
	if n := w.requestsOf(read); n.Requests() > 50+2 || n.BytesRead > 100<<10 {
		t.Errorf("catching up made %+v", n)
	}
	reader.want("GET "+sessionKey(1000), "changed")
}

func TestWrongTokensDoNotBuyRequests(t *testing.T) {
	w := newWorld(t, snapshot.Tuning{})
	w.inVirtualTime(func() {
		p := w.process()
		n := w.requestsOf(func() {
			for i := range 1000 {
				b := batch("SET k v")
				if b.Auth = tenant.Bearer(fmt.Sprint(i)); p.Do(w.Context(), b) == nil {
					w.Fatal("a wrong token was let in")
				}
			}
		})
		if n.Requests() > 6 || n.Puts > 0 {
			w.Errorf("wrong tokens made %+v", n)
		}
	})
}
