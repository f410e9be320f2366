package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cistern/engine"
	"cistern/internal/pubsub"
	"cistern/internal/resp/resptest"
	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/record"
	"cistern/snapshot/store"
	"cistern/snapshot/store/delay"
)

// world is a store, and a clock that its processes share and a test can put forward.
type world struct {
	t     *testing.T
	root  store.Store
	ahead atomic.Int64
}

// process has a hub, and can be frozen.
type process struct {
	*freezer
	*tenant.Tenant
	*pubsub.Hub
	t *testing.T
}

// freezer is a store whose heads are out of reach while it is locked.
type freezer struct {
	store.Store
	frozen sync.RWMutex
}

func (p *freezer) Load(ctx context.Context, name, etag string) (store.Version, error) {
	p.frozen.RLock()
	defer p.frozen.RUnlock()
	return p.Store.Load(ctx, name, etag)
}

func (p *freezer) Swap(ctx context.Context, name, etag string, u store.Update) (store.Version, error) {
	p.frozen.RLock()
	defer p.frozen.RUnlock()
	return p.Store.Swap(ctx, name, etag, u)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWorld(t *testing.T) *world { return &world{t: t, root: store.NewMemory()} }

func (w *world) start(o pubsub.Options) *process {
	p := &process{freezer: &freezer{Store: w.root}, t: w.t}
	var err error
	p.Tenant, err = tenant.Open(p.freezer, "t", tenant.Options{Now: func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }})
	check(w.t, err)
	check(w.t, p.Ensure(w.t.Context(), snapshot.Settings{}))
	p.Hub = pubsub.New(p.Tenant, o)
	w.t.Cleanup(func() {
		p.Hub.Close(context.Background())
		p.Tenant.Close()
	})
	return p
}

func (p *process) do(args ...string) string {
	b := tenant.Batch{Batch: engine.Batch{Commands: [][]string{args}}, Auth: tenant.Trusted}
	if err := p.Do(context.Background(), &b); err != nil {
		return err.Error()
	}
	return resptest.JSON(b.Replies[0])
}

func (p *process) want(line, reply string) {
	p.t.Helper()
	if got := p.do(strings.Fields(line)...); got != reply {
		p.t.Errorf("%s gave %s, want %s", line, got, reply)
	}
}

func (p *process) subscribe(resumable bool, kind engine.TopicKind, names ...string) *pubsub.Subscription {
	s := p.Open(tenant.Trusted, resumable)
	check(p.t, s.Add(p.t.Context(), kind, names...))
	return s
}

// next returns at least n payloads, with "gap" for a gap, and the ID reached.
func next(t *testing.T, s *pubsub.Subscription, n int) (got []string, reached uint64, err error) {
	t.Helper()
	for {
		var messages []pubsub.Message
		messages, reached, err = s.Take()
		for _, m := range messages {
			if got = append(got, m.Payload); m.Gap {
				got[len(got)-1] = "gap"
			}
		}
		if len(got) >= n || err != nil {
			return got, reached, err
		}
		select {
		case <-s.Ready():
		case <-time.After(time.Minute):
			t.Fatalf("got only %q", got)
		}
	}
}

func expect(t *testing.T, s *pubsub.Subscription, want ...string) (reached uint64) {
	t.Helper()
	got, reached, err := next(t, s, len(want))
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %.20q, %v; want %.20q", got, err, want)
	}
	return reached
}

func TestCountsAndMatching(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(pubsub.Options{}), w.start(pubsub.Options{})
	first, second := a.subscribe(false, engine.Channel, "news", "newsletter"), a.subscribe(false, engine.Channel, "news")
	pattern, shard := b.subscribe(false, engine.Pattern, "n[a-e]w?", "*s"), b.subscribe(false, engine.ShardChannel, "news")
	b.want("PUBLISH news one", "4")
	a.want("SPUBLISH news two", "1")
	a.want("PUBLISH newt three", "1")
	a.want("PUBLISH newsletter four", "1")
	b.want("PUBSUB NUMSUB news new", `["news",2,"new",0]`)
	b.want("PUBSUB CHANNELS", `["news","newsletter"]`)
	a.want("PUBSUB NUMPAT", "2")
	expect(t, first, "one", "four")
	expect(t, second, "one")
	expect(t, pattern, "one", "one", "three")
	expect(t, shard, "two")
	check(t, first.Remove(t.Context(), engine.Channel, "news"))
	pattern.Close()
	b.want("PUBLISH news five", "1")
	expect(t, second, "five")
	expect(t, first)
}

// A subscription gets everything from the first message that counted it, whatever its hub was doing.
func TestSubscribingAmidMessages(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(pubsub.Options{}), w.start(pubsub.Options{})
	const subscribers = 20
	var subscriptions []*pubsub.Subscription
	var counted [subscribers][]string
	published := make(chan struct{})
	go func() {
		defer close(published)
		for i, n := 0, 0; n < subscribers; i++ {
			n, _ = strconv.Atoi([]*process{a, b}[i%2].do("PUBLISH", "c", strconv.Itoa(i)))
			for j := range n {
				counted[j] = append(counted[j], strconv.Itoa(i))
			}
		}
	}()
	for i := range subscribers {
		subscriptions = append(subscriptions, []*process{a, a, b}[i%3].subscribe(false, engine.Channel, "c"))
	}
	<-published
	for i, s := range subscriptions {
		expect(t, s, counted[i]...)
	}
}

func TestPublishingToNobodyWritesNothing(t *testing.T) {
	w := newWorld(t)
	p := w.start(pubsub.Options{})
	writes := func() bool {
		before := p.Stats().Puts
		p.want("PUBLISH c x", "0")
		return p.Stats().Puts > before
	}
	p.subscribe(false, engine.Channel, "c").Close()
	if writes() {
		t.Error("a message was kept for a subscriber that cannot resume")
	}
	p.subscribe(true, engine.Channel, "c").Close()
	if !writes() {
		t.Error("no message was kept for a subscriber that may resume")
	}
	if w.ahead.Add(int64(engine.Retention)); writes() {
		t.Error("a message was kept for a subscriber that is long gone")
	}
	w.ahead.Add(int64(3 * engine.Retention))
	_, err := p.Maintain(t.Context())
	check(t, err)
	if head, _ := p.Cached(); head.Totals.Bytes[record.System] > 32 {
		t.Errorf("%d bytes were left behind", head.Totals.Bytes[record.System])
	}
}

func TestResuming(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(pubsub.Options{}), w.start(pubsub.Options{})
	resume := func(p *process, after uint64) *pubsub.Subscription {
		s := p.subscribe(true, engine.Channel, "c")
		check(t, s.Rewind(t.Context(), after))
		return s
	}
	s := a.subscribe(true, engine.Channel, "c")
	b.want("PUBLISH c one", "1")
	reached := expect(t, s, "one")
	s.Close()
	b.want("PUBLISH c two", "0")
	s = resume(b, reached)
	a.want("PUBLISH c three", "1")
	reached = expect(t, s, "two", "three")
	s.Close()

	w.ahead.Add(int64(engine.Retention))
	a.want("PUBLISH c lost", "0")
	s = resume(w.start(pubsub.Options{}), reached)
	a.want("PUBLISH c four", "1")
	if got, _, _ := next(t, s, 2); got[0] != "gap" || slices.Contains(got, "lost") {
		t.Errorf("after a long absence: %q", got)
	}
	expect(t, resume(a, 1<<63), "gap")
}

func TestFrozenProcess(t *testing.T) {
	w := newWorld(t)
	const lease = 3 * time.Second
	a, b := w.start(pubsub.Options{Lease: lease}), w.start(pubsub.Options{})
	s := a.subscribe(false, engine.Channel, "c")
	counts := func() bool { return b.do("PUBSUB", "NUMSUB", "c") == `["c",1]` }

	a.frozen.Lock()
	w.ahead.Add(int64(lease))
	b.want("PUBLISH c kept", "0")
	a.frozen.Unlock()
	expect(t, s, "kept")
	resptest.Eventually(t, "the lease is renewed", counts)

	a.frozen.Lock()
	w.ahead.Add(int64(lease + engine.Retention))
	b.want("PUBLISH c lost", "0")
	a.frozen.Unlock()
	expect(t, s, "gap")
	resptest.Eventually(t, "the process is registered anew", counts)
}

func TestLogAndSlowSubscribersAreBounded(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(pubsub.Options{}), w.start(pubsub.Options{})
	behind, slow, fast := a.subscribe(false, engine.Channel, "c"), b.subscribe(false, engine.Channel, "c"), b.subscribe(false, engine.Channel, "c")
	payload := strings.Repeat("x", 4<<20)
	a.frozen.Lock()
	for range pubsub.MaxWaitingSize/len(payload) + 1 {
		b.do("PUBLISH", "c", payload)
		expect(t, fast, payload)
	}
	a.frozen.Unlock()
	if _, _, err := slow.Take(); !errors.Is(err, pubsub.ErrSlow) {
		t.Errorf("the slow subscriber got %v", err)
	}
	if got, _, err := next(t, behind, 2); err != nil || got[0] != "gap" || len(got) > 1+engine.MaxRetainedSize/len(payload) {
		t.Errorf("the subscriber that fell behind got %.9q, %v", got, err)
	}
}

func TestRevokedTokenGetsNoLaterMessage(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(pubsub.Options{}), w.start(pubsub.Options{})
	secret := tenant.MintToken()
	id, err := b.AddToken(t.Context(), secret, true)
	check(t, err)
	revoked, kept := a.Open(tenant.Bearer(secret), false), a.subscribe(false, engine.Channel, "c")
	check(t, revoked.Add(t.Context(), engine.Channel, "c"))
	check(t, b.RevokeToken(t.Context(), id))
	b.do("PUBLISH", "c", "secret")
	if got, _, err := next(t, revoked, 1); len(got) > 0 || !errors.Is(err, tenant.ErrWrongToken) {
		t.Errorf("got %q, %v", got, err)
	}
	expect(t, kept, "secret")
	if err := a.Open(tenant.Bearer(secret), false).Add(t.Context(), engine.Channel, "c"); !errors.Is(err, tenant.ErrWrongToken) {
		t.Errorf("subscribing gave %v", err)
	}
}

func TestLimitsRefuseAllOfAnAdd(t *testing.T) {
	p := newWorld(t).start(pubsub.Options{})
	var many []string
	for i := range pubsub.MaxPatterns + 1 {
		many = append(many, fmt.Sprint(i, "*"))
	}
	s := p.subscribe(false, engine.Pattern, strings.Repeat("*a", 500)+"b")
	for _, names := range [][]string{many, {"ok", strings.Repeat("?", engine.MaxChannelPattern+1)}} {
		if err := s.Add(t.Context(), engine.Pattern, names...); !errors.Is(err, tenant.ErrRefused) || s.Count(engine.Pattern) != 1 {
			t.Errorf("%v, with %d patterns", err, s.Count(engine.Pattern))
		}
	}
	p.want("PUBLISH "+strings.Repeat("a", engine.MaxChannel)+" x", "0")
	p.want("PUBSUB NUMPAT", "1")
	p.want("register a 1 true", `{"error":"ERR unknown command 'register', with args beginning with: 'a' '1' 'true' "}`)
}

func TestTopicsThatLingeredMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t).start(pubsub.Options{})
		var many []string
		for i := range pubsub.MaxPatterns {
			many = append(many, fmt.Sprint(i, "*"))
		}
		p.subscribe(true, engine.Pattern, many...).Close()
		time.Sleep(engine.Retention + time.Second)
		p.subscribe(false, engine.Pattern, "new*").Close()
	})
}

func TestSubscriptionsShareRegistrations(t *testing.T) {
	w := newWorld(t)
	w.root = delay.Wrap(w.root, delay.Express)
	p := w.start(pubsub.Options{})
	const subscribers = 200
	before := p.Stats().Puts
	var wg sync.WaitGroup
	for i := range subscribers {
		wg.Go(func() { p.subscribe(false, engine.Channel, strconv.Itoa(i%10)) })
	}
	wg.Wait()
	p.want("PUBSUB NUMSUB 3", `["3",20]`)
	if puts := p.Stats().Puts - before; puts > subscribers/10 {
		t.Errorf("%d subscriptions took %d writes", subscribers, puts)
	}
}
