package snapshot

import (
	"errors"
	"slices"
	"time"

	"cistern/snapshot/record"
)

// These take effect at the end of a draft, after all of its batches and a flush of the tail.

var systemStart = record.Start(record.System, 0)

// Checkpoint pins the draft's data under a name, until a time or, if that is 0, for good. It copies nothing.
func (d *Draft) Checkpoint(name string, expires int64) {
	d.Pins = append(slices.Clip(d.Pins), Pin{Name: name, Expires: expires})
	d.steps = append(d.steps, func(s *State) error {
		i := d.Pin(name)
		if i < 0 {
			return nil // deleted in the same round
		}
		pinned := Head{Created: d.Created, Time: d.Time, Settings: d.Settings, Totals: d.Totals}
		pinned.Runs = narrowRuns(d.Runs, record.Addr{}, systemStart)
		p := Pin{name, d.Time, d.Totals.Seq, expires, d.Totals.Keys, d.Totals.Used(), s.newObjectID()}
		d.Pins = slices.Clone(d.Pins)
		d.Pins[i] = p
		return s.client.Put(s.fetcher.deadline, p.Manifest.name(), appendHead(slices.Clone(preamble), &pinned))
	})
}

// Unpin drops pin i.
func (d *Draft) Unpin(i int) {
	d.Pins = slices.Delete(slices.Clone(d.Pins), i, i+1)
	d.Upkeep.Garbage++
}

func (f *fetcher) manifest(p Pin) (Head, error) {
	object, err := f.read(p.Manifest, 0, 0)
	if err != nil {
		return Head{}, err
	}
	h, _, err := decodeHead(object)
	if errors.Is(err, record.ErrCorrupt) {
		err = corrupt("%s, the manifest of checkpoint %q, cannot be decoded", p.Manifest.name(), p.Name)
	}
	return h, err
}

// Restore replaces users' keys and code with those of a pin that the head has.
// It panics with a record.Failure, as the DB does.
func (s *State) Restore(d *Draft, p Pin) {
	pinned, err := s.fetcher.manifest(p)
	check(err)
	d.steps = append(d.steps, func(*State) error {
		// The pinned runs may be the current ones, narrowed differently.
		for i := range pinned.Runs {
			pinned.Runs[i].ID = s.rand.Uint64()
		}
		d.replaceData(slices.Concat(narrowRuns(d.Runs, systemStart, record.End), pinned.Runs), pinned.Totals)
		return nil
	})
}

// replaceData makes runs the draft's, with the user data that totals describe. All caches and watches become void.
func (d *Draft) replaceData(runs []Run, totals record.Totals) {
	t := &d.Totals
	t.Cleared, t.Generations = t.Seq, max(t.Generations, totals.Generations)
	t.Keys, t.Expiring = totals.Keys, totals.Expiring
	t.Bytes[record.Keys], t.Bytes[record.Code] = totals.Bytes[record.Keys], totals.Bytes[record.Code]
	d.Runs, d.Upkeep.Sweep, d.reset = runs, Sweep{}, true
}

// Delete makes the draft a tombstone. It keeps only what must never go back.
func (d *Draft) Delete() {
	d.Deleted, d.Collect = true, true
	// These go at once, since a later batch of the round may make the tenant anew.
	d.Tokens, d.Pins, d.Settings = nil, nil, Settings{}
	d.steps = append(d.steps, func(*State) error {
		d.replaceData(nil, record.Totals{})
		d.Totals.Bytes[record.System], d.Tallies = 0, nil
		// Replies hold users' data, and a receipt without them would promise too much.
		d.Receipts = slices.DeleteFunc(slices.Clone(d.Receipts), func(r Receipt) bool {
			old := r.Seq != d.Totals.Seq
			if old {
				d.Floor = max(d.Floor, r.Seq)
			}
			return old
		})
		return nil
	})
}

// Freeze adopts the data of another State's pin. This State must never be refreshed or committed.
func (s *State) Freeze(p Pin) error {
	h, err := s.fetcher.manifest(p)
	if err == nil {
		s.adopt(&h, "pinned")
	}
	return err
}

// Copy is a frozen State's data, written under another tenant's prefix.
type Copy struct {
	source Head
	epoch  uint64
	run    Run
}

// CopyTo writes this frozen State's data, merged, into the prefix of a State that nobody is using.
func (s *State) CopyTo(to *State, deadline func() time.Time) (c *Copy, err error) {
	defer Catch(&err)
	h := to.head
	h.Settings = s.head.Settings
	j := to.newJob(&h)
	for at := (record.Addr{}); at.Before(systemStart); {
		s.fetcher.deadline = deadline()
		j.deadline = s.fetcher.deadline
		at = j.merge(&s.fetcher, s.runs, at, systemStart, 4*s.tuning.StepBytes, true)
	}
	to.discard(j)
	return &Copy{s.head, h.Epoch, Run{ID: j.runID, To: record.End, MaxSeq: j.maxSeq, Segments: j.segments}}, nil
}

// Adopt gives a draft that creates a tenant a copy's data and settings. It
// reports false if the tenant's epoch has moved on, and the copy may be gone.
func (d *Draft) Adopt(c *Copy, db *record.DB) bool {
	if c.epoch != d.Epoch {
		return false
	}
	totals := db.Totals()
	totals.Seq = max(totals.Seq, c.source.Totals.Seq)
	db.SetTotals(totals)
	d.Settings, d.Time = c.source.Settings, max(d.Time, c.source.Time)
	d.steps = append(d.steps, func(*State) error {
		d.replaceData(narrowRuns([]Run{c.run}, record.Addr{}, record.End), c.source.Totals)
		return nil
	})
	return true
}
