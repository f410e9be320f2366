// Package fleet holds the tenants that one process serves.
//
// A front calls Acquire for a request and Release after it; both are cheap. A
// member that nobody holds is idle, and may be closed to keep the process within
// its memory budget and its count of open tenants. Closing loses nothing, since
// all state is in the store: the next Acquire starts cold. So hold a member only
// while a batch runs or a subscription lasts, not for the life of a connection.
//
// A resident fleet also does the maintenance that its tenants owe, open or not,
// and paces a tenant that floods it while others are active. A Lambda is a
// fleet of one with no goroutine of its own.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"cistern/internal/pause"
	"cistern/internal/tenant"
	"cistern/internal/usage"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

const (
	defaultMaxOpen = 512
	// closers is how many members may be closing at once. An Acquire that needs one more waits.
	closers      = 16
	closeTimeout = 5 * time.Second
	// restBeforeClose keeps a tenant that is only between two requests from being closed for memory.
	restBeforeClose = time.Second
)

var errClosed = fmt.Errorf("%w: the server is shutting down", tenant.ErrTryAgain)

// Options configure a Fleet.
type Options struct {
	// Budget bounds the hydrated data of all members together.
	Budget *snapshot.Budget
	// Resident says that the process runs between requests, so background work is worth starting.
	Resident bool
	// MaxOpen is how many members stay open when idle; 0 is 512.
	MaxOpen int
	// Logger hears of trouble in background work; nil is slog's default.
	Logger *slog.Logger
	// Usage configures the members' meters.
	Usage usage.Options
}

// Fleet is safe for concurrent use.
type Fleet struct {
	root    store.Store
	options Options
	started time.Time

	mu      sync.Mutex
	members map[string]*Member
	roster  map[string]*standing // every tenant known to exist
	closed  bool

	open      atomic.Int64 // len(members)
	ticks     atomic.Int64 // of the maintenance loop: a clock that costs nothing to read
	strangers *rate.Limiter
	listing   listing
	pacing    pacing

	closing    chan struct{} // a semaphore
	crowded    chan struct{} // wakes the loop that closes members for memory
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New returns a fleet of the tenants in root. It makes no request.
func New(root store.Store, o Options) *Fleet {
	o.MaxOpen = cmp.Or(o.MaxOpen, defaultMaxOpen)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	ctx, stop := context.WithCancel(context.Background())
	f := &Fleet{
		root: root, options: o, started: time.Now(), stop: stop,
		members:   map[string]*Member{},
		roster:    map[string]*standing{},
		strangers: rate.NewLimiter(strangersPerSecond, strangerBurst),
		closing:   make(chan struct{}, closers),
		crowded:   make(chan struct{}, 1),
	}
	if o.Resident {
		f.background.Go(func() { f.relieve(ctx) })
		f.background.Go(func() { f.maintain(ctx) })
	}
	return f
}

// Local reports that the store's requests cost microseconds.
func (f *Fleet) Local() bool { return f.root.Local() }

// Acquire returns the member for a tenant, which the caller must Release. It
// does not say whether the tenant exists: its batches do. The error is
// tenant.ErrWrongToken for a name that no tenant can have, or else tenant.ErrTryAgain.
func (f *Fleet) Acquire(name string) (*Member, error) {
	f.mu.Lock()
	m := f.members[name]
	if m != nil {
		m.holders.Add(1)
	}
	f.mu.Unlock()
	if m != nil {
		return m, nil
	}
	if tenant.ValidName(name) != nil {
		return nil, tenant.ErrWrongToken
	}
	if err := f.admit(name); err != nil {
		return nil, err
	}
	return f.hold(name)
}

// hold is Acquire for a name that may be opened.
func (f *Fleet) hold(name string) (*Member, error) {
	f.mu.Lock()
	m, err := f.find(name)
	var surplus *Member
	if err == nil {
		m.holders.Add(1)
		if len(f.members) > f.options.MaxOpen {
			surplus = f.takeIdle(0)
		}
	}
	f.mu.Unlock()
	if surplus != nil {
		f.closing <- struct{}{}
		go func() {
			defer func() { <-f.closing }()
			f.retire(surplus)
		}()
	}
	return m, err
}

// find returns the member for name, opening it if need be. The caller holds mu.
func (f *Fleet) find(name string) (*Member, error) {
	if f.closed {
		return nil, errClosed
	}
	if m := f.members[name]; m != nil {
		return m, nil
	}
	m, err := f.newMember(name)
	if err != nil {
		return nil, err
	}
	f.members[m.Tenant.Name()] = m
	f.open.Add(1)
	return m, nil
}

// takeIdle removes the member that is least missed among those idle for at least
// rest, or returns nil. The caller holds mu, and must retire the member.
func (f *Fleet) takeIdle(rest time.Duration) *Member {
	latest := f.ticks.Load() - int64(rest/tick)
	var idlest *Member
	for _, m := range f.members {
		if m.holders.Load() == 0 && m.usedAt.Load() <= latest && (idlest == nil || m.worth() < idlest.worth()) {
			idlest = m
		}
	}
	if idlest != nil {
		f.remove(idlest)
	}
	return idlest
}

func (f *Fleet) remove(m *Member) {
	delete(f.members, m.Tenant.Name())
	f.open.Add(-1)
}

// retire closes a member that was removed, and remembers what outlives it.
func (f *Fleet) retire(m *Member) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	m.flush(ctx)
	f.remember(m)
	m.close()
}

// relieve closes idle members while the budget is exceeded.
func (f *Fleet) relieve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.crowded:
		}
		for f.options.Budget.Exceeded() && ctx.Err() == nil {
			f.mu.Lock()
			m := f.takeIdle(restBeforeClose)
			f.mu.Unlock()
			if m == nil {
				pause.For(ctx, tick)
			} else {
				f.retire(m)
			}
		}
	}
}

// Close flushes and closes every member, held or not. ctx bounds the flushing.
func (f *Fleet) Close(ctx context.Context) {
	f.mu.Lock()
	members := f.members
	f.members, f.closed = nil, true
	f.open.Store(0)
	f.mu.Unlock()
	f.stop()
	f.background.Wait()
	for _, m := range members {
		f.closing <- struct{}{}
		go func() {
			defer func() { <-f.closing }()
			m.flush(ctx)
			m.close()
		}()
	}
	// Every slot is free only once the last member has closed.
	for range closers {
		f.closing <- struct{}{}
	}
	for range closers {
		<-f.closing
	}
}
