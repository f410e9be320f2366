package engine

import "time"

// Outcome is what running a batch gave.
type Outcome struct {
	// Replies and Notes have one element a command.
	Replies []Reply
	Notes   []Note
	// Refusal, if not empty, is why nothing of the batch was applied; there are no replies then.
	Refusal string
	// Aborted means that a watched key had changed, so the transaction did not run.
	Aborted bool
	// Wait is set when the batch's blocking command found nothing.
	Wait *Wait
	// PinsTime means that the batch's time must be committed even if nothing changed.
	PinsTime     bool
	Hits, Misses int

	// room is for the items of replies, of which wanted have been asked for since the last Recycle.
	room   []Reply
	wanted int
}

// maxRoom bounds the items that an outcome keeps room for.
const maxRoom = 1024

// Reset empties o, and reuses its slices. Replies that were copied out of it stay good.
func (o *Outcome) Reset() {
	*o = Outcome{Replies: o.Replies[:0], Notes: o.Notes[:0], room: o.room, wanted: o.wanted}
}

// Recycle lets later runs reuse the memory of all replies' items so far, so nothing may use those any more.
func (o *Outcome) Recycle() {
	clear(o.room)
	if size := min(max(o.wanted, 2*cap(o.room)), maxRoom); o.wanted > cap(o.room) && size > cap(o.room) {
		o.room = make([]Reply, 0, size)
	}
	o.room, o.wanted = o.room[:0], 0
}

// items returns an empty slice with room for n.
func (o *Outcome) items(n int) []Reply {
	used := len(o.room)
	if o.wanted += n; n > cap(o.room)-used {
		return make([]Reply, 0, n)
	}
	o.room = o.room[:used+n]
	return o.room[used : used : used+n]
}

// Note describes one command of a batch, for metering.
type Note struct {
	Command *Command // nil if it was not understood
	Wrote   bool     // it may write, and changed something
}

// Wait asks the caller to run Retry whenever one of Keys changes, until it no
// longer waits or Timeout, where 0 is none, has passed.
type Wait struct {
	Keys    []string
	Timeout time.Duration
	Retry   []string
	// Recheck, if not 0, is how soon Retry is worth running though no key has changed.
	Recheck time.Duration
}
