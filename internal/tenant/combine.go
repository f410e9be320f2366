package tenant

import (
	"errors"
	"slices"
	"sync"
	"time"

	"cistern/engine"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/wire"
)

// Who combines:
//
//   - The writer that made the last commit has the current head and no entry to
//     write, so when its next round comes, it serves the inbox with it. Under a
//     steady load one writer stays the combiner, and no time is lost in handing over.
//   - When a commit leaves entries behind and its writer has not been coming
//     back, a few of their writers choose themselves at random.
//   - When commits show no crowd, or there has been none for a while, the writer of
//     the oldest entry does it; the longer nothing is committed, the more of the oldest do.
//
// All waits are multiples of how long a put has been taking.

// crowdPresent is the least Crowd.Size after a commit that served other writers.
// Each commit that serves none lowers the size, so that a crowd is soon forgotten.
const crowdPresent = 3

func nextCrowd(c snapshot.Crowd, committer uint64, served int) snapshot.Crowd {
	next := snapshot.Crowd{Size: max(min(c.Size, crowdPresent)-1, 0), Committer: committer}
	if served > 0 {
		next.Size = max(served, c.Size/2, crowdPresent)
	}
	if c.Committer == committer {
		next.Streak = min(c.Streak+1, 100)
	}
	return next
}

// pace is the unit of waiting.
func (t *Tenant) pace() time.Duration { return max(t.client.PutTime(), 2*time.Millisecond) }

// crowdSize is the cached head's, unless that head is too old to say.
func (t *Tenant) crowdSize(now moment) int {
	h := t.state.Head()
	if h == nil || h.Crowd.Size == 0 || now.wall.Sub(time.UnixMilli(h.Time)) > 12*t.pace() {
		return 0
	}
	return h.Crowd.Size
}

// expectsCompany reports whether a commit should look in the inbox first.
func (t *Tenant) expectsCompany(now moment) bool {
	return t.bell.rang(now.wall.Add(-8*t.pace())) || t.crowdSize(now) > 0
}

// shouldJoinInbox decides for a round that has lost some races on a current head.
func (t *Tenant) shouldJoinInbox(races int, now moment) bool {
	const localRaces = 4 // trying again is all but free
	h := t.state.Head()
	switch {
	case h == nil || h.Deleted:
		return false
	case races > 0 && !t.client.Local() || races > localRaces:
		return true
	}
	return t.crowdSize(now) >= crowdPresent && h.Crowd.Committer != t.writer
}

// goThroughInbox hands the round to whoever combines next, this writer perhaps, and answers it from its receipt alone.
func (t *Tenant) goThroughInbox(r *round) error {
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
	w := waiter{Tenant: t, own: own, began: now.monotonic}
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
	listed        int       // the entries that it last saw in the inbox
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
	stalled := !w.rungAt.IsZero() // nobody is known to be combining
	for {
		var others []*entry
		if stalled || w.volunteers || w.drawn > 0 {
			others = w.listInbox()
			w.listed = len(others)
			// Each combiner reads every entry, so many at once would swamp the store. Now that the
			// entries have been counted, the draw is thinned to the few that it was meant to pick.
			w.volunteers = w.volunteers || stalled && w.rank(others) < 1<<min(max(2*w.stalls-1, 0), 16) ||
				w.drawn > 0 && w.rand.Float64()*w.drawn*float64(len(others)+1) < volunteers
			w.drawn = 0
		}
		seq := w.state.Head().Totals.Seq
		if err := w.advance(others, pause); err != nil {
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
		if stalled = false; h.Totals.Seq != seq {
			stalled = w.passedOver(h)
		} else if time.Since(w.quietSince) > w.patience(h) {
			stalled, w.stalls, w.quietSince = true, w.stalls+1, time.Now()
		}
	}
}

// patience is how long to wait for the next commit: less if no combiner has
// been coming back, and more after each stall, in case the store is the cause.
func (w *waiter) patience(h *snapshot.Head) time.Duration {
	// A combiner that was chosen at a stall has every entry to read.
	const perEntry = 4 * time.Millisecond
	wait := patience*w.pace()<<min(w.stalls, 6) + time.Duration(w.stalls*w.listed)*perEntry
	if h.Crowd.Streak == 0 && w.passes > 0 {
		return wait / 2
	}
	return wait
}

// rank counts the entries that are older than the waiter's.
func (w *waiter) rank(others []*entry) int {
	rank, _ := slices.BinarySearchFunc(others, w.own, byAge)
	return rank
}

// advance moves the cached head on: by combining if the waiter has volunteered, and otherwise by polling.
func (w *waiter) advance(others []*entry, pause time.Duration) error {
	if w.volunteers {
		w.volunteers = false
		err := w.combine(others)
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
	if chance := volunteers / float64(max(h.Crowd.Size, 4*volunteers)); h.Crowd.Streak == 0 && w.rand.Float64() < chance {
		w.drawn = chance
	}
	// A combiner that cannot read this entry would pass it over for ever.
	w.passes++
	return h.Crowd.Size == 0 || w.passes > 3 && time.Since(w.began) > 3*patience*w.pace()
}

// combine commits the waiter's own entry and others.
func (w *waiter) combine(others []*entry) error {
	if err := w.execute(w.clock.moment(), nil); err != nil {
		return err
	}
	if w.clock.skew != 0 {
		return w.clock.errSkewed()
	}
	if err := w.serveInbox(append([]*entry{w.own}, others...), w.stalls); err != nil {
		w.state.Abandon()
		return err
	}
	return w.commit()
}

// serveInbox executes entries in the attempt, and adds their receipts. After
// stalls it takes a random part, in case one entry is killing its combiners.
func (t *Tenant) serveInbox(entries []*entry, stalls int) error {
	if stalls > 1 {
		entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.writer != t.writer && t.rand.IntN(2) == 0 })
	}
	entries = t.readEntries(entries)
	a := &t.round.attempt
	var batches []*Batch
	for _, e := range entries {
		batches = append(batches, e.batches...)
	}
	t.lookAhead(batches)
	defer t.state.Foresee(nil)
	// The combiner's own caller is waiting too.
	stop, size := time.Now().Add(min(time.Second, time.Until(t.round.deadline)/4)), 0
	for i, e := range entries {
		if i > 0 && (size > maxEntryBytes || time.Now().After(stop)) {
			break
		}
		// A writer has one round at a time: a second entry means that it gave up on the first.
		if !e.isPending(&a.draft.Head) || slices.ContainsFunc(a.receipts, func(r snapshot.Receipt) bool { return r.Writer == e.writer }) {
			continue
		}
		for _, b := range e.batches {
			if err := t.executeBatch(b); err != nil {
				return err
			}
		}
		results := wire.View(wire.Append(nil, codeResults(e.batches)))
		t.addReceipt(snapshot.Receipt{Writer: e.writer, Round: e.round, Results: results})
		if size += len(results); e.writer != t.writer {
			a.served++
		}
	}
	return t.attachLargeResults()
}
