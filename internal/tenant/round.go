package tenant

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"cistern/snapshot"
	"cistern/snapshot/store"
)

// round is the batches that are answered together, and the leader's scratch space for them.
type round struct {
	calls    []*call
	batches  []*Batch
	number   uint64 // names the round in receipts; raised each time that it is sent anew
	deadline time.Time
	// current means that the cached head is known to have been the store's after the round began.
	current bool
	// exposed means that a copy of the round may have been applied, or may yet be.
	exposed   bool
	committed bool

	attempt
}

func (r *round) isPrivate() bool { return r.calls[0].private != nil }

// run gives every call of a round its results.
func (t *Tenant) run(r *round) {
	began := t.clock.moment()
	r.batches, r.deadline = r.batches[:0], time.Time{}
	r.current, r.exposed, r.committed = t.frozen, false, false
	for _, c := range r.calls {
		r.batches = append(r.batches, c.batches...)
		deadline := c.deadline
		if deadline.IsZero() {
			deadline = began.monotonic.Add(defaultTimeout)
		}
		if r.deadline.IsZero() || deadline.Before(r.deadline) {
			r.deadline = deadline
		}
	}
	t.state.SetDeadline(r.deadline)
	before := t.client.Requests()
	err := t.guarded(r, began)
	if err != nil {
		t.state.Abandon()
		for _, b := range r.batches {
			switch {
			case !r.exposed:
				b.reset(notApplied(err))
			case b.mayWrite():
				b.reset(ErrUnknown.because(err))
			default:
				b.reset(ErrTryAgain.because(err))
			}
		}
		if r.calls[0].err = notApplied(err); r.exposed {
			r.calls[0].err = ErrUnknown.because(err)
		}
	}
	requests := t.client.Requests().Minus(before)
	for _, b := range r.batches {
		b.Requests = requests
	}
	t.state.Settle()
	t.publish()
}

// guarded keeps a bug from leaving the queue without a leader.
func (t *Tenant) guarded(r *round, began moment) (err error) {
	defer func() {
		if p := recover(); p != nil {
			r.exposed = true
			err = t.bug(p)
		}
	}()
	defer snapshot.Catch(&err)
	if r.isPrivate() {
		r.calls[0].err = nil
		return r.calls[0].private()
	}
	return t.settle(r, began)
}

func (t *Tenant) bug(p any) error {
	t.options.Logger.Error("recovered from a panic", "tenant", t.name, "panic", fmt.Sprintf("%.200v", p), "stack", string(debug.Stack()))
	return errors.New("internal error; the log has the details")
}

// settle executes a round until its results are both durable and current.
func (t *Tenant) settle(r *round, now moment) error {
	if t.refusesStrangers(r, now) {
		return nil
	}
	stale := t.mayBeStale(r, now)
	if !r.current && !stale && t.asksFirst(r, now) {
		changed, err := t.refresh(now)
		if err != nil {
			return err
		}
		if !changed {
			t.overtaken = 0
		}
	}
	for races := 0; ; now = t.clock.moment() {
		if now.monotonic.After(r.deadline) {
			return ErrTryAgain.because(errors.New("time ran out"))
		}
		err := t.execute(now, r.batches)
		switch {
		case errors.Is(err, snapshot.ErrGone):
			if err := t.outrun(err); err != nil {
				return err
			}
			continue
		case err != nil:
			return err
		case !r.changed && (r.current || stale && r.allAnswered()):
			return nil
		case !r.changed || t.clock.unsure(now):
			// What was decided on a stale cache is decided again.
			if changed, err := t.refresh(now); err != nil || !changed && !r.changed {
				return err
			}
			continue
		case t.frozen:
			return refused("a checkpoint cannot be changed")
		case t.clock.skew != 0:
			return t.clock.errSkewed()
		case t.shouldJoinInbox(races, now):
			return t.goThroughInbox(r, nil)
		}
		company, raced := t.company(now), r.current
		if t.isTooMany(company) {
			return t.goThroughInbox(r, company)
		}
		won, err := t.commitOwn(r, company)
		switch {
		case won && !raced:
			t.overtaken = 0
			return nil
		case won || err != nil:
			return err
		case raced:
			races++
		default:
			t.overtaken++
		}
	}
}

// asksFirst reports whether a round should read the head before it is executed. A
// read has nothing to gain by waiting. A write goes first and lets its put validate
// the cache, unless processes are taking turns: a get is cheaper than a put that fails.
func (t *Tenant) asksFirst(r *round, now moment) bool {
	return t.state.Head() == nil || t.client.Local() || t.clock.unsure(now) || t.clock.skew != 0 ||
		t.overtaken > 1 && t.crowdSize(now) == 0 || !slices.ContainsFunc(r.batches, (*Batch).mayWrite)
}

// allAnswered reports that no batch was refused: that may be only because the cache is stale.
func (r *round) allAnswered() bool {
	return !slices.ContainsFunc(r.batches, func(b *Batch) bool { return b.Err != nil })
}

// refusesStrangers refuses a round of nothing but unknown tokens without a request, if there have been many.
func (t *Tenant) refusesStrangers(r *round, now moment) bool {
	h := t.state.Head()
	for _, b := range r.batches {
		if b.Auth.trusted {
			return false
		}
		if h != nil {
			if _, known := b.Auth.check(h); known {
				return false
			}
		}
	}
	if t.validated.wall.IsZero() || t.strangers.allow(now.monotonic) {
		return false
	}
	for _, b := range r.batches {
		b.reset(refusalOf(b, h != nil && !h.Deleted))
	}
	return true
}

// mayBeStale reports whether the cached head is recent enough for every batch.
func (t *Tenant) mayBeStale(r *round, now moment) bool {
	h := t.state.Head()
	if h == nil || h.Settings.Staleness == 0 {
		return false
	}
	age := now.since(t.validated)
	for _, b := range r.batches {
		if age >= h.Settings.Staleness || b.LimitStaleness && age >= b.MaxStaleness || b.MinSeq > h.Totals.Seq ||
			len(b.Watches) > 0 || b.mayWrite() {
			return false
		}
	}
	return true
}

// refresh abandons any changes and brings the cached head up to date.
func (t *Tenant) refresh(now moment) (changed bool, err error) {
	t.asked.Store(now.monotonic.UnixMilli())
	changed, date, err := t.state.Refresh()
	t.clock.observe(now, date)
	if err == nil {
		t.round.current, t.validated = true, now
	}
	return changed, err
}

// outrun handles a missing object: the head that named it was stale, or else the tenant is damaged.
func (t *Tenant) outrun(gone error) error {
	if t.frozen {
		return fmt.Errorf("the checkpoint was deleted meanwhile, or is damaged: %w", gone)
	}
	changed, err := t.refresh(t.clock.moment())
	if err == nil && !changed {
		return fmt.Errorf("the tenant is damaged: %w", gone)
	}
	return err
}

// commitOwn tries to commit the executed round, with some entries of the
// inbox. If another writer won, the head is refreshed and no copy can land.
func (t *Tenant) commitOwn(r *round, company []*entry) (won bool, err error) {
	var birth uint64
	if h := t.state.Head(); h != nil {
		birth = h.Totals.Seq
	}
	r.number++
	if len(company) > 0 {
		err = t.serveInbox(company, 0)
	}
	if err == nil {
		t.addReceipt(snapshot.Receipt{Writer: t.writer, Round: r.number})
		err = t.commit()
	}
	r.exposed = errors.Is(err, snapshot.ErrUnclear)
	switch {
	case errors.Is(err, snapshot.ErrGone):
		return false, t.outrun(err)
	case !errors.Is(err, store.ErrConflict):
		return err == nil, err
	}
	if _, err := t.refresh(t.clock.moment()); err != nil || !r.exposed {
		return false, err
	}
	receipt, err := t.findReceipt(birth)
	r.exposed = err != nil
	return receipt != nil, err
}

// commit sends the attempt's draft.
func (t *Tenant) commit() error {
	r := &t.round
	t.finishDraft()
	sent := t.clock.moment()
	t.asked.Store(sent.monotonic.UnixMilli())
	date, err := t.state.Commit(&r.draft)
	t.clock.observe(sent, date)
	if err == nil {
		r.committed, r.current, t.validated = true, true, sent
		t.bell.committed()
		t.commits.Add(1)
	} else if errors.Is(err, store.ErrConflict) {
		t.losses.Add(1)
	}
	return err
}
