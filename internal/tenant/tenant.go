package tenant

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cistern/engine"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

// Options configure a Tenant. The zero value suits a short-lived process.
type Options struct {
	// Budget is shared by a process's tenants; nil is 256 MB for this one.
	Budget *snapshot.Budget
	// Resident moves merges and collection from writes to goroutines. It is for a process that is never frozen.
	Resident bool
	// Observe is called on the caller's goroutine with each batch that Do or DoAll has finished with.
	Observe func(*Batch)
	// Logger hears of failed upkeep and of bugs; nil is slog's default.
	Logger *slog.Logger
	// Now is the wall clock, and Seed, unless 0, all randomness. No two live Tenants may have one Seed.
	Now    func() time.Time
	Seed   uint64
	Tuning snapshot.Tuning
}

// Tenant is one writer of one tenant. It is safe for concurrent use.
type Tenant struct {
	name    string
	root    store.Store
	options Options
	client  *snapshot.Client
	writer  uint64 // this Tenant's id in receipts

	cached            atomic.Pointer[cachedHead]
	commits, losses   atomic.Int64
	maintained, asked atomic.Int64 // when Maintain last ran and the head was last validated, in Unix milliseconds
	closing           chan struct{}
	goroutines        sync.WaitGroup

	mu sync.Mutex // guards queue, and the state of the calls in it
	queue

	// The rest belongs to whichever goroutine is leading a round.
	state     *snapshot.State
	engine    *engine.Engine
	rand      *rand.Rand
	clock     clock
	frozen    bool // the state is a checkpoint's
	validated moment
	strangers strangers
	bell      bell
	overtaken int // how many writes in a row have found that another process wrote first
	writes    int // the batches that have changed data
	round     round
}

// cachedHead is what other goroutines may know of the state.
type cachedHead struct {
	head      snapshot.Head
	owes      bool
	nextSweep int64
}

const (
	tenantsDir = "tenants/"
	maxNameLen = 40
)

// ValidName returns an error unless name can be a tenant's, and so part of a path, a bucket's key and a stack's name.
func ValidName(name string) error {
	if name == "" || len(name) > maxNameLen || name[0] == '-' || name[len(name)-1] == '-' ||
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return fmt.Errorf("%.60q is not a tenant name: use 1 to %d lower-case letters, digits and inner hyphens", name, maxNameLen)
	}
	return nil
}

// List returns the names of a store's tenants in order, deleted ones included.
func List(ctx context.Context, root store.Store) ([]string, error) {
	found, err := root.List(ctx, tenantsDir)
	var names []string
	for _, info := range found {
		if name, isDir := strings.CutSuffix(info.Name, "/"); isDir && ValidName(name) == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// Open returns a writer for the tenant with a name, which need not exist. It makes no request.
func Open(root store.Store, name string, o Options) (*Tenant, error) {
	if err := ValidName(name); err != nil {
		return nil, err
	}
	if o.Budget == nil {
		o.Budget = snapshot.NewBudget(256 << 20)
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	source := rand.NewPCG(o.Seed, 0)
	if o.Seed == 0 {
		source.Seed(rand.Uint64(), rand.Uint64())
	}
	t := &Tenant{name: name, root: root, options: o, rand: rand.New(source), closing: make(chan struct{})}
	t.writer, t.clock.wall, t.gathered = t.rand.Uint64(), o.Now, make(chan struct{}, 1)
	config := snapshot.Config{Budget: o.Budget, Tuning: o.Tuning, Rand: t.rand, Logger: o.Logger}
	if o.Resident {
		config.Background = t.installSoon
	}
	t.state = snapshot.NewState(store.Sub(root, tenantsDir+name+"/"), config)
	t.client, t.engine = t.state.Client(), engine.New(t.state.DB)
	return t, nil
}

// Name returns the tenant's name.
func (t *Tenant) Name() string { return t.name }

// Close lets the round in progress end, fails every later batch, stops background work and frees memory.
func (t *Tenant) Close() {
	t.mu.Lock()
	first := !t.closed
	t.closed = true
	t.mu.Unlock()
	if !first {
		return
	}
	close(t.closing)
	t.drain()
	t.state.Close()
	t.goroutines.Wait()
}

// Cached returns the head as this process last saw it, without a request, if it has seen the tenant exist.
func (t *Tenant) Cached() (snapshot.Head, bool) {
	if c := t.cached.Load(); c != nil && !c.head.Deleted {
		return c.head, true
	}
	return snapshot.Head{}, false
}

// publish shows the state's head to other goroutines.
func (t *Tenant) publish() {
	h, c := t.state.Head(), t.cached.Load()
	if h == nil {
		return
	}
	if c == nil || c.head.Commit != h.Commit || t.round.isPrivate() {
		t.cached.Store(&cachedHead{*h, t.state.Owes(), t.state.NextSweep()})
	}
}

// Stats is what one Tenant has done since it was opened.
type Stats struct {
	snapshot.Requests
	Commits, LostRaces int64
}

// Stats returns the counts so far.
func (t *Tenant) Stats() Stats { return Stats{t.client.Requests(), t.commits.Load(), t.losses.Load()} }

// Do runs a batch and returns its Err. It answers by ctx's deadline, or within
// defaultTimeout if there is none; a blocking command waits until its own
// time-out, its WaitUntil, or the end of ctx.
func (t *Tenant) Do(ctx context.Context, b *Batch) error {
	b.call.one[0] = b
	return t.do(ctx, &b.call, b.call.one[:], b.MayWait)
}

// DoAll runs batches in order, in one commit, and returns the first Err. None of them waits.
func (t *Tenant) DoAll(ctx context.Context, batches ...*Batch) error {
	if len(batches) == 0 {
		return nil
	}
	return t.do(ctx, &batches[0].call, batches, false)
}

// DoGathered is DoAll for a caller that has itself gathered all that is ready, so its round starts at once.
func (t *Tenant) DoGathered(batches []*Batch) {
	if len(batches) == 0 {
		return
	}
	c := &batches[0].call
	c.gathered = true
	_ = t.do(context.Background(), c, batches, false) // each batch keeps its error
	c.gathered = false
}

func (t *Tenant) do(ctx context.Context, c *call, batches []*Batch, mayWait bool) (err error) {
	for _, b := range batches {
		b.retry = nil
	}
	c.begin(ctx, batches, mayWait)
	t.submit(ctx, c)
	for _, b := range batches {
		if err == nil {
			err = b.Err
		}
		if t.options.Observe != nil {
			t.options.Observe(b)
		}
	}
	return err
}
