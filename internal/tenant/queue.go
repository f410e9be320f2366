package tenant

import (
	"context"
	"runtime"
	"slices"
	"time"
)

// There is no goroutine for rounds. A caller that finds none in progress leads
// one itself; the others queue, and the leader hands the lead to the first of them.

// defaultTimeout bounds a round whose callers set no deadline.
const defaultTimeout = 10 * time.Second

// maxRoundCommands bounds a round, so that it ends in good time and its change fits in memory.
const maxRoundCommands = 1 << 16

type queue struct {
	queued  []*call
	leading bool
	leads   uint64 // the number of rounds that have been led
	closed  bool
	// The next leader waits a moment for expected calls, and gathered tells it that they have come.
	expected   int
	gathered   chan struct{}
	roundEnded time.Time
	// drained, once Close has set it, is closed when the last leader leaves.
	drained chan struct{}
	waiters
}

// call is one Do or DoAll on its way through the queue.
type call struct {
	batches []*Batch
	one     [1]*Batch
	// private, if set, is run in a round of its own instead of batches.
	private  func() error
	err      error // private's
	deadline time.Time
	signals  chan struct{} // says that state has changed

	state    callState
	mayWait  bool
	gathered bool      // by DoGathered
	ticket   uint64    // the call's place among waiters; 0 until it has waited
	led      uint64    // the queue's leads when it last led
	recheck  time.Time // when a waiting call runs again though nothing has changed; zero is never
}

type callState uint8

const (
	isQueued callState = iota
	isLeader           // queued, and due to lead
	isRunning
	isWaiting
	isDone
)

func (c *call) begin(ctx context.Context, batches []*Batch, mayWait bool) {
	c.batches, c.mayWait, c.ticket = batches, mayWait, 0
	c.deadline, _ = ctx.Deadline()
	if c.signals == nil {
		c.signals = make(chan struct{}, 1)
	}
}

// become changes c's state, under the lock, and tells its caller.
func (c *call) become(state callState) {
	c.state = state
	select {
	case c.signals <- struct{}{}:
	default:
	}
}

func (c *call) fail(err error) {
	c.err = err
	for _, b := range c.batches {
		b.reset(err)
	}
}

// submit returns when c has its results.
func (t *Tenant) submit(ctx context.Context, c *call) {
	var w wait
	defer w.stop()
	cancelled, closing := ctx.Done(), t.closing
	t.mu.Lock()
	defer t.mu.Unlock()
	t.enqueue(c)
	for c.state != isDone {
		switch {
		case c.state <= isLeader && t.closed:
			t.withdraw(c, errClosed)
		case (c.state <= isLeader || c.state == isWaiting) && ctx.Err() != nil:
			t.withdraw(c, ctx.Err())
		case c.state == isLeader:
			t.lead(c)
		case c.state == isWaiting && (t.closed || w.over):
			t.endWait(c)
		case c.state == isWaiting && !w.begun:
			t.beginWait(c, &w)
		default:
			// A call that is part of a round stays until the round ends, which its deadline bounds.
			if ctx.Err() != nil {
				cancelled = nil
			}
			if t.closed {
				closing = nil
			}
			plain := cancelled == nil && c.ticket == 0
			t.mu.Unlock()
			if plain {
				<-c.signals
			} else {
				select {
				case <-c.signals:
				case <-cancelled:
				case <-closing:
				case <-w.timeout:
					w.over = true
				}
			}
			t.mu.Lock()
		}
	}
}

func (t *Tenant) enqueue(c *call) {
	c.state, t.queued = isQueued, append(t.queued, c)
	if !t.leading {
		t.leading, c.state = true, isLeader
	}
	if len(t.queued) == t.expected {
		select {
		case t.gathered <- struct{}{}:
		default:
		}
	}
}

// withdraw fails a call that is not part of a round.
func (t *Tenant) withdraw(c *call, cause error) {
	isC := func(other *call) bool { return other == c }
	t.queued, t.waiting = slices.DeleteFunc(t.queued, isC), slices.DeleteFunc(t.waiting, isC)
	if c.state == isLeader {
		t.handOver()
	}
	c.fail(ErrTryAgain.because(cause))
	c.state = isDone
}

func (t *Tenant) handOver() {
	if t.leading = len(t.queued) > 0; t.leading {
		t.queued[0].become(isLeader)
	} else if t.drained != nil {
		close(t.drained)
		t.drained = nil
	}
}

// drain returns once the last round of a closed tenant has ended.
func (t *Tenant) drain() {
	drained := make(chan struct{})
	t.mu.Lock()
	if !t.leading {
		t.mu.Unlock()
		return
	}
	t.drained = drained
	t.mu.Unlock()
	<-drained
}

// lead runs a round. It is called with the lock, and lets go of it meanwhile.
func (t *Tenant) lead(leader *call) {
	leader.state = isQueued
	t.gather()
	t.yield(leader)
	r := &t.round
	r.calls = t.take(r.calls[:0])
	if len(r.calls) > 0 {
		t.mu.Unlock()
		t.run(r)
		t.mu.Lock()
	}
	for _, c := range r.calls {
		if c.mayWait && c.batches[0].Wait != nil {
			t.park(c)
		} else {
			t.served(c)
			c.become(isDone)
		}
	}
	t.wake()
	if t.expected = 0; r.committed && len(r.calls)+len(t.queued) > 1 && (!t.client.Local() || commandsIn(r.batches) >= worthGathering) {
		t.expected, t.roundEnded = len(r.calls)+len(t.queued), time.Now()
	}
	clear(r.calls)
	clear(r.batches)
	t.handOver()
}

func commandsIn(batches []*Batch) (n int) {
	for _, b := range batches {
		n += len(b.Commands)
	}
	return n
}

// worthGathering is the size of round at which, on a local store, a wait costs less than another commit.
const worthGathering = 128

// gather gives the callers that the last commit answered a moment to come back.
// Without it they would split into two groups that take turns, at half the rate.
func (t *Tenant) gather() {
	if len(t.queued) >= t.expected {
		return
	}
	select {
	case <-t.gathered:
	default:
	}
	timer := time.NewTimer(max(t.client.PutTime()/5, 500*time.Microsecond) - time.Since(t.roundEnded))
	t.mu.Unlock()
	select {
	case <-t.gathered:
	case <-timer.C:
	}
	timer.Stop()
	t.mu.Lock()
}

// yield lets callers that are ready to run join the round. A local store is too quick
// for a queue to form by itself. A caller that also led the last round seems to be alone.
func (t *Tenant) yield(leader *call) {
	alone := leader.led == t.leads || leader.gathered
	t.leads++
	if leader.led = t.leads; !alone && t.client.Local() {
		t.mu.Unlock()
		runtime.Gosched()
		t.mu.Lock()
	}
}

// take moves the next round's calls out of the queue.
func (t *Tenant) take(calls []*call) []*call {
	n, commands := 0, 0
	for ; n < len(t.queued) && commands < maxRoundCommands; n++ {
		c := t.queued[n]
		if n > 0 && (c.private != nil || t.queued[0].private != nil) {
			break
		}
		// A round ends by its earliest deadline, so a call with no time left would fail the others.
		if len(t.queued) > 1 && !c.deadline.IsZero() && time.Until(c.deadline) < t.client.PutTime() {
			c.fail(ErrTryAgain.because(context.DeadlineExceeded))
			c.become(isDone)
			continue
		}
		commands += commandsIn(c.batches)
		c.state, calls = isRunning, append(calls, c)
	}
	t.queued = slices.Delete(t.queued, 0, n)
	return calls
}

// privately runs f as a round of its own, in which it may use all that a leader may.
func (t *Tenant) privately(ctx context.Context, f func() error) error {
	c := &call{private: f}
	c.begin(ctx, nil, false)
	t.submit(ctx, c)
	return c.err
}
