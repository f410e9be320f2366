package tenant

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// A blocking command is one attempt in a round, like any other batch. If it
// finds nothing, its call waits here until a round shows that one of its keys
// may have changed, and then goes to the front of the queue. While any call
// waits, a goroutine makes sure that there are rounds.

type waiters struct {
	waiting    []*call // by ticket
	tickets    uint64
	polling    bool
	checkedSeq uint64    // up to which the waiting calls' keys have been checked
	recheck    time.Time // the soonest of the waiting calls', or earlier; zero if none has one
	lastServed time.Time // when a call that had waited last got something
}

// wait is the caller's side of one blocking command.
type wait struct {
	begun, over bool
	timer       *time.Timer
	timeout     <-chan time.Time
}

func (w *wait) stop() {
	if w.timer != nil {
		w.timer.Stop()
	}
}

// park makes a call wait, in the place that it first got.
func (t *Tenant) park(c *call) {
	b := c.batches[0]
	if c.ticket == 0 {
		t.tickets++
		c.ticket = t.tickets
	}
	b.retry = [][]string{b.Wait.Retry}
	if c.recheck = (time.Time{}); b.Wait.Recheck > 0 {
		c.recheck = time.Now().Add(b.Wait.Recheck)
		t.recheckBy(c.recheck)
	}
	at, _ := slices.BinarySearchFunc(t.waiting, c, func(a, b *call) int { return cmp.Compare(a.ticket, b.ticket) })
	t.waiting = slices.Insert(t.waiting, at, c)
	c.become(isWaiting)
	t.checkedSeq = min(t.checkedSeq, b.Seq)
	if !t.polling && !t.closed {
		t.polling = true
		t.goroutines.Go(t.poll)
	}
}

func (t *Tenant) recheckBy(when time.Time) {
	if !when.IsZero() && (t.recheck.IsZero() || when.Before(t.recheck)) {
		t.recheck = when
	}
}

func passed(when time.Time) bool { return !when.IsZero() && time.Since(when) >= 0 }

func (t *Tenant) served(c *call) {
	if c.ticket != 0 && c.mayWait {
		t.lastServed = time.Now()
	}
}

// wake moves the calls whose keys may have changed, or whose recheck is due, to the
// front of the queue. Only the leader calls it.
func (t *Tenant) wake() {
	db := t.state.DB
	if len(t.waiting) == 0 || db.Totals().Seq == t.checkedSeq && !passed(t.recheck) {
		return
	}
	t.checkedSeq, t.recheck = db.Totals().Seq, time.Time{}
	var woken []*call
	t.waiting = slices.DeleteFunc(t.waiting, func(c *call) bool {
		b := c.batches[0]
		changed := func(key string) bool { return db.MayHaveChanged(b.Space, key, b.Seq) }
		if !passed(c.recheck) && !slices.ContainsFunc(b.Wait.Keys, changed) {
			t.recheckBy(c.recheck)
			return false
		}
		c.state, woken = isQueued, append(woken, c)
		return true
	})
	t.queued = slices.Insert(t.queued, 0, woken...)
}

// beginWait starts a waiting call's clock. It is called with the lock, and lets go of it meanwhile.
func (t *Tenant) beginWait(c *call, w *wait) {
	b := c.batches[0]
	limit, limited := b.Wait.Timeout, b.Wait.Timeout > 0
	if left := time.Until(b.WaitUntil); !b.WaitUntil.IsZero() && (!limited || left < limit) {
		limit, limited = left, true
	}
	if w.begun = true; limited {
		w.timer = time.NewTimer(limit)
		w.timeout = w.timer.C
	}
	if b.OnWait != nil {
		t.mu.Unlock()
		b.OnWait()
		t.mu.Lock()
	}
}

// endWait answers a waiting call with its last attempt's reply or, if another
// process could have written since without this one knowing, after one more.
func (t *Tenant) endWait(c *call) {
	const recent = 100 * time.Millisecond
	t.waiting = slices.DeleteFunc(t.waiting, func(other *call) bool { return other == c })
	c.state, c.mayWait = isDone, false
	if !t.closed && t.sinceAsked() > recent && (c.deadline.IsZero() || time.Until(c.deadline) > 4*t.client.PutTime()+recent) {
		t.enqueue(c)
	}
}

// sinceAsked is how long ago the store was last asked for the head.
func (t *Tenant) sinceAsked() time.Duration { return time.Since(time.UnixMilli(t.asked.Load())) }

// pollInterval is short while waiters are getting things, and grows to a second when they are not.
func (t *Tenant) pollInterval() time.Duration {
	shortest, longest := 40*time.Millisecond, time.Second
	if t.client.Local() {
		shortest, longest = 2*time.Millisecond, 50*time.Millisecond
	}
	return min(max(time.Since(t.lastServed)/4, shortest), longest)
}

// poll validates the head whenever no other round has lately, for as long as any call waits.
func (t *Tenant) poll() {
	probe := &Batch{Auth: Trusted, LimitStaleness: true}
	for {
		t.mu.Lock()
		t.polling = !t.closed && len(t.waiting) > 0
		interval, polling := t.pollInterval(), t.polling
		t.mu.Unlock()
		if !polling {
			return
		}
		pause := interval - t.sinceAsked()
		if pause <= 0 {
			probe.call.begin(context.Background(), []*Batch{probe}, false)
			t.submit(context.Background(), &probe.call)
			continue
		}
		// Short sleeps notice when the interval has shrunk.
		t.sleep(min(max(pause, time.Millisecond), 100*time.Millisecond))
	}
}

// sleep reports whether d passed before the tenant was closed.
func (t *Tenant) sleep(d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-t.closing:
		return false
	}
}
