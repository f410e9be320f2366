package tenant

import (
	"slices"
	"time"

	"cistern/snapshot"
	"cistern/snapshot/wire"
)

// Who combines:
//
//   - The writer that made the last commit has the current head and no entry to
//     write, so when its next round comes, it serves the inbox with it. Under a
//     steady load one writer stays the combiner, and no time is lost in handing over.
//   - When a commit leaves entries behind and its writer has not been coming
//     back, a few of their writers choose themselves at random. In a small crowd,
//     a new round does not wait for that, and serves the inbox itself.
//   - When a commit shows no crowd, or nothing has been committed for a while, the writer of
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

// isLed reports whether the last committer has been coming back, and so may be expected to again.
func isLed(c snapshot.Crowd) bool { return c.Streak >= 2 }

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

// company returns what waits in the inbox, if a commit has reason to look there first.
func (t *Tenant) company(now moment) []*entry {
	if t.bell.rang(now.wall.Add(-8*t.pace())) || t.crowdSize(now) > 0 {
		return t.listInbox()
	}
	t.listenForBell(now)
	return nil
}

// isTooMany reports that a round should join its company instead of serving it.
// In a burst, every writer would otherwise read every other's entry.
func (t *Tenant) isTooMany(company []*entry) bool {
	return len(company) > 2*volunteers && t.state.Head().Crowd.Committer != t.writer && !t.state.Head().Deleted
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
	size := t.crowdSize(now)
	return h.Crowd.Committer != t.writer && (size > crowdPresent || size == crowdPresent && isLed(h.Crowd))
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
