package tenant

import (
	"errors"
	"slices"
	"sync"
	"time"

	"cistern/engine"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

// goThroughInbox hands the round to whoever combines next, this writer perhaps, and answers it from its receipt alone.
// It takes the other entries, if they have just been listed.
func (t *Tenant) goThroughInbox(r *round, others []*entry) error {
	t.state.Abandon()
	now := t.clock.moment()
	r.number++
	own := &entry{
		deadline: now.wall.Add(r.deadline.Sub(now.monotonic)).UnixMilli(), birth: t.state.Head().Totals.Seq,
		writer: t.writer, round: r.number, version: engine.Version, batches: r.batches,
	}
	if time.Until(r.deadline) < 4*t.pace() {
		return ErrTryAgain.because(errors.New("too little time is left to wait for other writers"))
	}
	r.exposed = true
	w := waiter{Tenant: t, own: own, others: others, began: now.monotonic}
	var ringing sync.WaitGroup
	if t.crowdSize(now) < crowdPresent {
		w.rungAt = now.monotonic
		ringing.Go(func() { t.ringBell(r.deadline) })
	}
	// If the entry cannot be written, its writer can still combine it from memory.
	w.volunteers = t.client.Put(r.deadline, own.name(), own.encode()) != nil
	ringing.Wait()
	return w.wait()
}

// waiter is a writer whose round is in the inbox.
type waiter struct {
	*Tenant
	own           *entry
	began, rungAt time.Time
	others        []*entry  // as it last saw them in the inbox
	passes        int       // the commits that have left it out
	drawn         float64   // if it has been picked at random to combine, the chance of that
	volunteers    bool      // it will combine next
	quietSince    time.Time // when it last saw a commit, or began to wait
	stalls        int       // how often it has waited for a commit in vain
}

const (
	firstPoll  = 1.5 // a combiner needs longer than this to list, read and commit
	patience   = 5
	volunteers = 3 // about this many choose themselves to combine
)

func (w *waiter) wait() error {
	r, pause := &w.round, time.Duration(firstPoll*float64(w.pace()))
	w.quietSince = time.Now()
	w.look(!w.rungAt.IsZero()) // if it rang, nobody is known to be combining
	for {
		seq, combining := w.state.Head().Totals.Seq, w.volunteers
		if err := w.advance(pause); err != nil {
			return err
		}
		receipt, err := w.findReceipt(w.own.birth)
		if err != nil {
			return err
		}
		if receipt != nil {
			return w.readResults(receipt)
		}
		if time.Until(r.deadline) < w.pace() {
			return errors.New("time ran out while waiting for other writers")
		}
		h := w.state.Head()
		// Polls are most of the store's work, so they slow down with the crowd's size and with the wait.
		pause = max(w.pace()*time.Duration(64+h.Crowd.Size)/256, time.Since(w.began)/8)
		switch moved := h.Totals.Seq != seq; {
		case moved && combining && !isLed(h.Crowd):
			// It tries again with the entries that it has read. Listing first, it would keep losing to writers that do not.
			w.volunteers, w.quietSince = true, time.Now()
		case moved:
			w.look(w.passedOver(h))
		case time.Since(w.quietSince) > w.patience(h):
			w.stalls, w.quietSince = w.stalls+1, time.Now()
			w.look(true)
		}
	}
}

// look lists the inbox if the waiter may be the one to combine, and decides.
func (w *waiter) look(stalled bool) {
	// A listing costs as much as the crowd is large, so one that the last shows to be needless is not made.
	if !w.volunteers && w.drawn == 0 && (!stalled || !w.isAmongOldest()) {
		return
	}
	w.others = w.listInbox()
	// Each combiner reads every entry, so many at once would swamp the store. Now that the
	// entries have been counted, the draw is thinned to the few that it was meant to pick.
	w.volunteers = w.volunteers || stalled && w.isAmongOldest() ||
		w.drawn > 0 && w.rand.Float64()*w.drawn*float64(len(w.others)+1) < volunteers
	w.drawn = 0
}

// isAmongOldest reports whether few enough of the entries that it last saw are older and still waiting.
func (w *waiter) isAmongOldest() bool {
	w.others = slices.DeleteFunc(w.others, func(e *entry) bool { return !e.isPending(w.state.Head()) })
	older, _ := slices.BinarySearchFunc(w.others, w.own, byAge)
	return older < 1<<min(max(2*w.stalls-1, 0), 16)
}

// patience is how long to wait for the next commit: less if no combiner has
// been coming back, and more after each stall, in case the store is the cause.
func (w *waiter) patience(h *snapshot.Head) time.Duration {
	wait := patience * w.pace() << min(w.stalls, 6)
	if !isLed(h.Crowd) {
		wait /= 2
	}
	// A combiner has every entry to read.
	const perEntry = 500 * time.Microsecond
	return wait + time.Duration((1+8*w.stalls)*max(len(w.others), h.Crowd.Size))*perEntry
}

// advance moves the cached head on: by combining if the waiter has volunteered, and otherwise by polling.
func (w *waiter) advance(pause time.Duration) error {
	if w.volunteers {
		w.volunteers = false
		err := w.combine()
		if errors.Is(err, snapshot.ErrGone) {
			return w.outrun(err)
		}
		if err == nil || !errors.Is(err, store.ErrConflict) && !errors.Is(err, snapshot.ErrUnavailable) {
			return err
		}
	} else if !w.sleep(pause) {
		return errClosed
	}
	_, err := w.refresh(w.clock.moment())
	return err
}

// passedOver reacts to a commit that did not include the waiter, and reports whether it has been
// neglected. With no crowd in the head, it has: the next committer will not look in the inbox either.
func (w *waiter) passedOver(h *snapshot.Head) (neglected bool) {
	w.quietSince, w.stalls = time.Now(), 0
	if h.Crowd.Size == 0 && time.Since(w.rungAt) > patience*w.pace() {
		w.rungAt = time.Now()
		w.ringBell(w.round.deadline)
	}
	if chance := volunteers / float64(max(h.Crowd.Size, len(w.others), 4*volunteers)); !isLed(h.Crowd) && w.rand.Float64() < chance {
		w.drawn = chance
	}
	// A combiner that cannot read this entry would pass it over for ever.
	w.passes++
	return h.Crowd.Size == 0 || w.passes > 3 && time.Since(w.began) > 3*patience*w.pace()
}

// combine commits the waiter's own entry and the others.
func (w *waiter) combine() error {
	if err := w.execute(w.clock.moment(), nil); err != nil {
		return err
	}
	if w.clock.skew != 0 {
		return w.clock.errSkewed()
	}
	if err := w.serveInbox(append([]*entry{w.own}, w.others...), w.stalls); err != nil {
		w.state.Abandon()
		return err
	}
	return w.commit()
}
