package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"cistern/internal/stack"
	"cistern/snapshot/store"
)

// ErrUnavailable means that the store gave no definite answer in time.
var ErrUnavailable = errors.New("the store is not answering")

// Requests counts calls on a store. In and out are from the caller's side.
type Requests struct{ Gets, Puts, Lists, Deletes, BytesIn, BytesOut int64 }

// Minus returns the requests made since earlier.
func (r Requests) Minus(earlier Requests) Requests {
	return Requests{
		r.Gets - earlier.Gets, r.Puts - earlier.Puts, r.Lists - earlier.Lists, r.Deletes - earlier.Deletes,
		r.BytesIn - earlier.BytesIn, r.BytesOut - earlier.BytesOut,
	}
}

// Client is a tenant's prefix in a store, with the deadlines, retries, hedging
// and counting that a store leaves to its caller. It is safe for concurrent use.
type Client struct {
	store  store.Store
	local  bool
	hedge  bool
	seed   uint64
	ctx    context.Context // ends when the client is closed
	cancel context.CancelFunc

	gets, puts, lists, deletes lane
	hedges                     atomic.Int64 // how many of those that the reads so far allow have been used or have lapsed
	bytesIn, bytesOut          atomic.Int64
}

// lane is one kind of request: how many were made, and how long they take.
type lane struct {
	count   atomic.Int64
	typical atomic.Int64 // a moving mean, in nanoseconds; 0 until one is seen
}

func (l *lane) observe(took time.Duration) {
	mean := l.typical.Load()
	if mean == 0 {
		l.typical.Store(max(int64(min(took, time.Second)), 1))
		return
	}
	// One frozen or stuck request must not make all later ones patient.
	l.typical.Store(max(mean+(min(int64(took), 4*mean+int64(time.Millisecond))-mean)/min(l.count.Load()+1, 8), 1))
}

func newClient(s store.Store, seed uint64, hedge bool) *Client {
	c := &Client{store: s, local: s.Local(), hedge: hedge, seed: seed}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Local reports that requests cost microseconds and no money.
func (c *Client) Local() bool { return c.local }

// Requests returns the counts so far.
func (c *Client) Requests() Requests {
	return Requests{
		c.gets.count.Load(), c.puts.count.Load(), c.lists.count.Load(), c.deletes.count.Load(),
		c.bytesIn.Load(), c.bytesOut.Load(),
	}
}

// PutTime is how long a small write may be expected to take, which sets the pace of waiting
// for others. Reads are the more recent evidence while a writer waits, and the store slows down.
func (c *Client) PutTime() time.Duration {
	return time.Duration(max(c.puts.typical.Load(), 2*c.gets.typical.Load()))
}

const (
	// maxAttempts makes an outage an error within about a second, while a store
	// that fails one request in six almost never shows it.
	maxAttempts  = 8
	firstBackoff = 2 * time.Millisecond
	// A read that takes this many times its usual time, and at least hedgeFloor, is sent again beside itself.
	hedgeFactor = 2.5
	hedgeFloor  = 25 * time.Millisecond
	// A store that is slow for everyone must not be given more to do: past hedgeBurst, one read in hedgeShare is hedged.
	hedgeShare, hedgeBurst = 10, 4
	// Anything else is taken for lost only after this.
	lostFactor = 6
	lostFloor  = 300 * time.Millisecond
	// slowestLink, in bytes a second, allows for a request's size.
	slowestLink = 20 << 20
)

// patience is how long to wait for a request of size bytes before sending it again.
// It may be sent again after hedge, if mayHedge agrees, and is after lost.
func (c *Client) patience(l *lane, size int64) (hedge, lost time.Duration) {
	typical, transfer := time.Duration(l.typical.Load()), time.Duration(size)*time.Second/slowestLink
	lost = max(lostFactor*max(typical, c.PutTime()), lostFloor) + 8*transfer
	switch {
	case !c.hedge:
		lost = 5*time.Second + 8*transfer
	case l == &c.gets && typical != 0:
		return max(time.Duration(float64(typical)*hedgeFactor), hedgeFloor) + transfer, lost
	}
	return lost, lost
}

func (c *Client) mayHedge() bool {
	earned, spent := c.gets.count.Load()/hedgeShare+hedgeBurst, c.hedges.Load()
	return spent < earned && c.hedges.CompareAndSwap(spent, max(spent, earned-hedgeBurst)+1)
}

func definite(err error) bool {
	return err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) ||
		errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrDamaged)
}

func neverSent(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && op.Op == "dial"
}

// persist makes a request until it has a definite answer: again after a failure,
// and again beside itself when it is slow. Every request is safe to repeat. It
// also returns how many copies may have reached the store without answering.
func persist[T any](c *Client, l *lane, name string, offset, size int64, deadline time.Time,
	request func(context.Context) (T, error),
) (_ T, unanswered int, _ error) {
	type answer struct {
		value T
		err   error
	}
	var none T
	if c.local {
		l.count.Add(1)
		v, err := request(c.ctx)
		if !definite(err) {
			return none, 1, err
		}
		return v, 0, err
	}
	ctx, cancel := context.WithDeadline(c.ctx, deadline)
	flying := 0
	defer func() {
		// A copy that lost is given time to end: cancelling it would close its connection, and might leave it counted but unsent.
		if flying > 0 && ctx.Err() == nil {
			time.AfterFunc(time.Second, cancel)
		} else {
			cancel()
		}
	}()
	answers := make(chan answer, maxAttempts)
	// Jitter is hashed rather than drawn, so that parallel requests replay in a simulation.
	jitter := func(limit time.Duration, attempt int) time.Duration {
		return time.Duration(xxh3.HashStringSeed(name, c.seed+uint64(offset)<<8+uint64(attempt)) % uint64(limit))
	}
	hedge, lost := c.patience(l, size)
	timer, cause := time.NewTimer(lost), context.DeadlineExceeded
	defer timer.Stop()
	for sent := 0; ctx.Err() == nil; {
		hedging := sent == 0 && hedge < lost
		if sent < maxAttempts {
			sent, flying, unanswered = sent+1, flying+1, unanswered+1
			l.count.Add(1)
			if timer.Reset(lost << min(sent-1, 3)); hedging {
				timer.Reset(hedge + jitter(hedge/8, 0))
			}
			go func() {
				stack.Reserve()
				start := time.Now()
				v, err := request(ctx)
				if definite(err) && size < 256<<10 {
					l.observe(time.Since(start))
				}
				answers <- answer{v, err}
			}()
		}
		for waiting := true; waiting; {
			select {
			case a := <-answers:
				if flying--; definite(a.err) {
					return a.value, unanswered - 1, a.err
				}
				if cause = a.err; neverSent(a.err) {
					unanswered--
				}
				if flying == 0 && sent == maxAttempts {
					cancel()
				}
				hedging = false
				timer.Reset(firstBackoff<<sent + jitter(firstBackoff<<sent, sent))
			case <-timer.C:
				if waiting, hedging = hedging && !c.mayHedge(), false; waiting {
					timer.Reset(lost - hedge)
				}
			case <-ctx.Done():
				waiting = false
			}
		}
	}
	return none, unanswered, fmt.Errorf("%w: %w", ErrUnavailable, cause)
}

// Get reads part of a plain object.
func (c *Client) Get(deadline time.Time, name string, r store.Range) ([]byte, error) {
	body, _, err := persist(c, &c.gets, name, r.Offset, r.Length, deadline, func(ctx context.Context) ([]byte, error) {
		return c.store.Get(ctx, name, r)
	})
	c.bytesIn.Add(int64(len(body)))
	return body, err
}

// Put writes a plain object. Unless the store is local, a copy of the request may land later, so body must never change.
func (c *Client) Put(deadline time.Time, name string, body []byte) error {
	c.bytesOut.Add(int64(len(body)))
	_, _, err := persist(c, &c.puts, name, 0, int64(len(body)), deadline, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, c.store.Put(ctx, name, body)
	})
	return err
}

// List returns what lies directly under dir.
func (c *Client) List(deadline time.Time, dir string) ([]store.Info, error) {
	found, _, err := persist(c, &c.lists, dir, 0, 0, deadline, func(ctx context.Context) ([]store.Info, error) {
		return c.store.List(ctx, dir)
	})
	return found, err
}

// Delete removes plain objects.
func (c *Client) Delete(deadline time.Time, names []string) error {
	const perRequest = 1000
	for chunk := range slices.Chunk(names, perRequest) {
		_, _, err := persist(c, &c.deletes, chunk[0], 0, int64(len(chunk))<<12, deadline, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, c.store.Delete(ctx, chunk...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

const headName = "head"

func (c *Client) load(deadline time.Time, etag string) (store.Version, error) {
	v, _, err := persist(c, &c.gets, headName, 0, 0, deadline, func(ctx context.Context) (store.Version, error) {
		return c.store.Load(ctx, headName, etag)
	})
	if len(v.Body) > 0 {
		c.bytesIn.Add(int64(len(v.Body)))
	}
	return v, err
}

// swap sends the same bytes under the same condition until the answer is
// definite. If it fails and unclear is set, a copy may have landed all the same.
func (c *Client) swap(deadline time.Time, etag string, u store.Update) (v store.Version, unclear bool, err error) {
	size := -u.Keep
	if !c.local {
		// A late copy must not see the tail being rolled back.
		u.Parts, size = [][]byte{slices.Concat(u.Parts...)}, 0
	}
	for _, part := range u.Parts {
		size += len(part)
	}
	c.bytesOut.Add(int64(size))
	v, unanswered, err := persist(c, &c.puts, headName, 0, int64(size), deadline, func(ctx context.Context) (store.Version, error) {
		return c.store.Swap(ctx, headName, etag, u)
	})
	return v, unanswered > 0, err
}

// maxParallel bounds the requests that one caller has in flight.
const maxParallel = 512

// InParallel calls do for each index below n, and returns the error of the lowest that failed.
func InParallel(n int, do func(i int) error) error { return inParallel(n, maxParallel, do) }

func inParallel(n, workers int, do func(i int) error) error {
	if n == 1 {
		return do(0)
	}
	var wg sync.WaitGroup
	var next atomic.Int64
	errs := make([]error, n)
	for range min(n, workers) {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if errs[i] = do(i); errs[i] != nil {
					next.Store(int64(n))
				}
			}
		})
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
