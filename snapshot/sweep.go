package snapshot

import (
	"slices"
	"strings"
	"time"

	"cistern/snapshot/record"
)

// Sweep is how far the search for expired keys has come in one segment.
type Sweep struct {
	Segment uint64 // its nonce
	Block   int    // the next to read
	Wake    int64  // the earliest expiry still to come in those before it
}

// SweepBatch is about how many keys one step of a sweep may find.
const SweepBatch = 8192

// sweepAt is when a segment is worth reading for its expired keys. A larger one
// waits longer, so that keys which expire one by one do not have it read each time.
func (s *Segment) sweepAt() int64 {
	if s.Wake == 0 {
		return 0
	}
	const bytesPerMillisecond, longest = 16, 10 * time.Minute
	return s.Wake + min(s.Size/bytesPerMillisecond, longest.Milliseconds())
}

// NextSweep returns when Sweep, or the lapse of a pin, will next give work, or 0 if never.
func (s *State) NextSweep() int64 {
	next := s.DB.LogWake()
	for _, r := range s.head.Runs {
		for i := range r.Segments {
			next = record.Earliest(next, r.Segments[i].sweepAt())
		}
	}
	for _, p := range s.head.Pins {
		next = record.Earliest(next, p.Expires)
	}
	return next
}

// HasLapsedPin reports whether a collection would drop a pin.
func (h *Head) HasLapsedPin(now int64) bool {
	return slices.ContainsFunc(h.Pins, func(p Pin) bool { return p.lapsed(now) })
}

// Sweep returns some keys that may have expired, which the caller must expire
// in the same draft, and notes its progress there. It reports whether it made any.
// It panics with a record.Failure, as the DB does.
func (s *State) Sweep(d *Draft, now int64) (overdue []record.Addr, progressed bool) {
	overdue = s.DB.OverdueInLog(now)
	overdue = overdue[:min(len(overdue), SweepBatch)]
	if s.DB.Totals().Cleared != s.head.Totals.Cleared {
		return overdue, false
	}
	for ri := range d.Runs {
		for si, segment := range d.Runs[ri].Segments {
			at := d.Upkeep.Sweep
			if at.Segment != segment.ID.Nonce {
				at = Sweep{Segment: segment.ID.Nonce}
			}
			if due := segment.sweepAt(); due == 0 || due >= now {
				continue
			}
			if len(overdue) >= SweepBatch {
				return overdue, progressed
			}
			progressed = true
			var finished bool
			if overdue, finished = s.search(overdue, &s.runs[ri], si, &at, now); !finished {
				d.Upkeep.Sweep = at
				return overdue, true
			}
			d.Runs = slices.Clone(d.Runs)
			d.Runs[ri].Segments = slices.Clone(d.Runs[ri].Segments)
			if d.Runs[ri].Segments[si].Wake = at.Wake; d.Upkeep.Sweep.Segment == at.Segment {
				d.Upkeep.Sweep = Sweep{}
			}
		}
	}
	return overdue, progressed
}

// search appends the keys in a segment that expired before now and were not
// swept before, from a place that it advances, until it has a batch of them.
func (s *State) search(overdue []record.Addr, run *openRun, segment int, at *Sweep, now int64) (_ []record.Addr, finished bool) {
	const blocksPerRequest = 32
	h, swept := run.handles[segment], run.Segments[segment].Wake
	index := s.fetcher.index(h)
	at.Block = min(max(at.Block, 0), len(index))
	for at.Block < len(index) && len(overdue) < SweepBatch {
		var refs []blockRef
		for ; at.Block < len(index) && len(refs) < blocksPerRequest; at.Block++ {
			if wake := index[at.Block].wake; wake != 0 && wake < now {
				refs = append(refs, blockRef{h, at.Block})
			} else {
				at.Wake = record.Earliest(at.Wake, wake)
			}
		}
		if !s.client.local {
			s.fetcher.warm(slices.Clone(refs), toRead)
		}
		for _, ref := range refs {
			b := s.fetcher.block(ref)
			for i := range b.orders {
				switch r := b.record(i); {
				case !run.covers(r.Addr):
				case r.Wake() >= now:
					at.Wake = record.Earliest(at.Wake, r.Wake())
				case r.Wake() >= swept:
					overdue = append(overdue, record.Addr{Order: r.Order, Key: strings.Clone(r.Key)})
				}
			}
		}
	}
	return overdue, at.Block == len(index)
}

// maxOverdueBytes bounds the stored bytes that Overdue reads.
const maxOverdueBytes = 2 << 20

func (b *base) Overdue(now int64) (keys []string) {
	if b.hidden(record.Addr{}) {
		return nil
	}
	var overdue []record.Addr
	left := int64(maxOverdueBytes)
	for ri := range b.runs {
		for si, segment := range b.runs[ri].Segments {
			if segment.Wake != 0 && segment.Wake < now && left > 0 {
				left -= segment.Size
				overdue, _ = (*State)(b).search(overdue, &b.runs[ri], si, &Sweep{}, now)
			}
		}
	}
	b.Prefetch(overdue)
	for _, a := range overdue {
		if a.Space() == record.Keys {
			keys = append(keys, a.Key)
		}
	}
	return keys
}
