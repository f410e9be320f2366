package simulation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"cistern/internal/pause"
	"cistern/snapshot/store"
)

// faults are the chances, for each request, of each thing that can go wrong.
type faults struct{ refused, hung, lost, late, freeze, death float64 }

// network is the store and what lies between it and the processes.
type network struct {
	seed   uint64
	traced bool
	store  store.Store
	start  time.Time
	late   sync.WaitGroup
	ending chan struct{} // closed to drop the requests that have yet to land

	mu     sync.Mutex
	faults faults
	trace  []string
}

func (n *network) note(format string, args ...any) {
	if !n.traced {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.trace = append(n.trace, fmt.Sprintf("%016d ", time.Since(n.start))+fmt.Sprintf(format, args...))
}

// link is one process's connection. It implements store.Store.
type link struct {
	*network
	process string

	// Under the network's lock.
	stops []stop
}

// stop is a time in which a process does not run. Other requests made at its
// first instant still get through, since which came first would be a race.
type stop struct{ from, until time.Time }

var (
	errBusy = errors.New("409 or 503")
	errLost = errors.New("connection reset")
)

// dice returns a request's own randomness. It depends on the request and the
// time, not on the order in which goroutines happen to make theirs.
func (l *link) dice(request string) (*rand.Rand, faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return rand.New(rand.NewPCG(xxh3.HashStringSeed(l.process+request, l.seed), uint64(time.Since(l.start)))), l.faults
}

func linger(ctx context.Context, d time.Duration) error {
	if pause.For(ctx, d) {
		return nil
	}
	return ctx.Err()
}

const forever = time.Duration(math.MaxInt64 / 2)

// pass is a point at which the process may be frozen or killed, and waits while it is.
func (l *link) pass(ctx context.Context, r *rand.Rand, f faults) error {
	freezes, dies := r.Float64() < f.freeze/2, r.Float64() < f.death/2
	length, jitter := time.Duration(math.Pow(10, 8.5+3.2*r.Float64())), time.Duration(r.IntN(1e6))
	if dies {
		length = forever
	}
	wait := l.stoppedFor()
	if wait <= 0 && (freezes || dies) {
		wait = length
		l.mu.Lock()
		l.stops = append(l.stops, stop{time.Now(), time.Now().Add(length)})
		l.mu.Unlock()
	}
	if wait <= 0 {
		return ctx.Err()
	}
	return linger(ctx, wait+jitter)
}

func (l *link) stoppedFor() (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.stops {
		if time.Now().After(s.from) {
			wait = max(wait, time.Until(s.until))
		}
	}
	return wait
}

func (l *link) isDead() bool { return l.stoppedFor() > forever/2 }

// call carries one request, whose effect on the store is apply.
func call[T any](ctx context.Context, l *link, request string, median time.Duration, apply func() (T, error)) (none T, _ error) {
	r, f := l.dice(request)
	half := func() time.Duration { return time.Duration(float64(median) / 2 * math.Exp(0.5*r.NormFloat64())) }
	land := func() (T, error) {
		v, err := apply()
		l.note("%s %s: %v", l.process, request, err)
		return v, err
	}
	if err := errors.Join(l.pass(ctx, r, f), linger(ctx, half())); err != nil {
		return none, err
	}
	switch x := r.Float64(); {
	case x < f.refused:
		return none, errBusy
	case x < f.refused+f.hung:
		return none, linger(ctx, forever)
	case x < f.refused+f.hung+f.late:
		delay := time.Duration(math.Pow(10, 7+4*r.Float64()))
		l.late.Go(func() {
			select {
			case <-time.After(delay):
				_, _ = land() // nobody is listening
			case <-l.ending:
			}
		})
		return none, errLost
	}
	v, err := land()
	if err := errors.Join(linger(ctx, half()), l.pass(ctx, r, f)); err != nil {
		return none, err
	}
	if r.Float64() < f.lost {
		return none, errLost
	}
	return v, err
}

const (
	getTime  = 20 * time.Millisecond
	putTime  = 50 * time.Millisecond
	listTime = 25 * time.Millisecond
)

// landed is the context of a request that has reached the store, where its sender can no longer cancel it.
var landed = context.Background()

func (l *link) Local() bool { return false }

func (l *link) Get(ctx context.Context, name string, r store.Range) ([]byte, error) {
	return call(ctx, l, fmt.Sprint("get ", name, r), getTime, func() ([]byte, error) { return l.store.Get(landed, name, r) })
}

func (l *link) Put(ctx context.Context, name string, body []byte) error {
	_, err := call(ctx, l, "put "+name, putTime, func() (any, error) { return nil, l.store.Put(landed, name, body) })
	return err
}

func (l *link) Delete(ctx context.Context, names ...string) error {
	names = slices.Sorted(slices.Values(names))
	_, err := call(ctx, l, fmt.Sprint("delete ", names), putTime, func() (any, error) { return nil, l.store.Delete(landed, names...) })
	return err
}

func (l *link) List(ctx context.Context, dir string) ([]store.Info, error) {
	return call(ctx, l, "list "+dir, listTime, func() ([]store.Info, error) {
		found, err := l.store.List(landed, dir)
		slices.SortFunc(found, func(a, b store.Info) int { return strings.Compare(a.Name, b.Name) })
		return found, err
	})
}

func (l *link) Load(ctx context.Context, name, etag string) (store.Version, error) {
	return call(ctx, l, "load", getTime, func() (store.Version, error) {
		v, err := l.store.Load(landed, name, etag)
		v.Date = v.Date.Truncate(time.Second)
		return v, err
	})
}

func (l *link) Swap(ctx context.Context, name, etag string, u store.Update) (store.Version, error) {
	return call(ctx, l, "swap", putTime, func() (store.Version, error) {
		v, err := l.store.Swap(landed, name, etag, u)
		v.Date = v.Date.Truncate(time.Second)
		return v, err
	})
}
