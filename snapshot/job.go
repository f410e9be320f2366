package snapshot

import (
	"math/rand/v2"
	"slices"
	"time"

	"cistern/snapshot/record"
)

// Job is a flush of the tail or one step of a merge. It is planned from a head,
// run anywhere, and installed by a later commit if it still applies then.
type Job struct {
	writer
	cleared uint64 // of the head that it was planned from, like the writer's epoch
	runID   uint64
	bottom  bool // nothing is older than its input

	// A flush covers log: the tail that began at tailBase, as it was at seq.
	log           record.Stretch
	tailBase, seq uint64

	// A merge step covers about stepBytes of its inputs, from one address up to another.
	inputs    []openRun
	first     bool
	from, to  record.Addr
	stepBytes int64
	freed     int64

	done      chan struct{}
	err       error
	installed bool // in the latest draft
}

// IsMerge reports whether j is a merge step.
func (j *Job) IsMerge() bool { return j.inputs != nil }

func (s *State) newJob(h *Head) *Job {
	return &Job{
		writer: writer{
			fetcher: s.fetcher, codec: h.Settings.Codec, epoch: h.Epoch, blockBytes: s.tuning.BlockBytes, tabling: s.flushesInBackground(),
			rand: rand.New(rand.NewPCG(s.rand.Uint64(), s.rand.Uint64())),
		},
		cleared: h.Totals.Cleared, runID: s.rand.Uint64(), freed: h.Totals.Freed, done: make(chan struct{}),
	}
}

// planFlush plans to write out h's tail, which is the DB's log from an offset.
func (s *State) planFlush(h *Head, from int) *Job {
	j := s.newJob(h)
	j.log, j.tailBase, j.seq, j.bottom = s.DB.Stretch(from), h.Tail.Base, h.Totals.Seq, len(h.Runs) == 0
	return j
}

// planStep plans the next step of merging n runs from an index, or of the merge into the run there if n is 0.
func (s *State) planStep(h *Head, at, n int) *Job {
	j := s.newJob(h)
	total := storedBytes(h.Runs[at : at+max(n, h.Runs[at].Inputs+1)])
	if j.first = n > 0; !j.first {
		j.runID, j.from, n = h.Runs[at].ID, h.Runs[at].To, h.Runs[at].Inputs
		at++
	}
	j.inputs, j.bottom = s.open(h.Runs[at:at+n]), at+n == len(h.Runs)
	// Larger merges take larger steps, so that the head lists few segments.
	j.stepBytes = min(max(total/64, s.tuning.StepBytes), 4*s.tuning.StepBytes)
	return j
}

// Run does the job's reading and writing. It touches nothing of the State, so any goroutine may call it.
func (j *Job) Run(deadline time.Time) (err error) {
	defer func() {
		j.err = err
		close(j.done)
	}()
	defer Catch(&err)
	j.deadline = deadline
	if j.IsMerge() {
		j.to = j.merge(&j.fetcher, j.inputs, j.from, record.End, j.stepBytes, j.bottom)
		return nil
	}
	j.rawAhead = j.log.Len()
	fold(&j.writer, sourcesOf(j.log), j.bottom)
	return nil
}

func (j *Job) finished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// merge folds about size bytes of inputs from an address, and returns the address that it reached.
func (w *writer) merge(in *fetcher, inputs []openRun, from, limit record.Addr, size int64, bottom bool) record.Addr {
	refs, to := window(in, inputs, from, limit, size)
	blocks := in.frames(refs)
	cursors := make([]*cursor, len(inputs))
	for i := range inputs {
		cursors[i] = newCursor(in, blocks.opener(), &inputs[i], from, to)
	}
	w.last, w.storedAhead = from.Order, 0
	for _, frame := range blocks {
		w.storedAhead += len(frame)
	}
	return later(to, fold(w, cursors, bottom))
}

// window returns the blocks of runs, about size bytes in all, that hold everything from an address up to the one returned.
func window(f *fetcher, runs []openRun, from, limit record.Addr, size int64) (refs []blockRef, to record.Addr) {
	to = limit
	live := make([]Run, len(runs))
	var handles []*handle
	for i := range runs {
		live[i] = runs[i].narrowed(from, limit)
		var ahead int64
		for n, s := range live[i].Segments {
			if ahead >= size {
				to = earlier(to, s.First)
				live[i].Segments = live[i].Segments[:n]
				break
			}
			if handles = append(handles, runs[i].handles[runs[i].segmentAt(s.First)]); n > 0 {
				ahead += s.Size
			}
		}
	}
	f.loadIndexes(handles)
	for _, run := range live {
		for range run.Segments {
			h := handles[0]
			index := f.index(h)
			for i := blockAt(index, run.From); i < len(index) && index[i].first.Before(run.To); i++ {
				refs = append(refs, blockRef{h, i})
			}
			handles = handles[1:]
		}
	}
	slices.SortStableFunc(refs, func(a, b blockRef) int { return a.info().first.Compare(b.info().first) })
	for _, r := range refs {
		if first := r.info().first; size <= 0 && from.Before(first) {
			to = earlier(to, first)
			break
		}
		size -= r.info().length
	}
	return slices.DeleteFunc(refs, func(r blockRef) bool { return !r.info().first.Before(to) }), to
}

// install applies a finished job to a draft, unless the draft has moved on from what the job read.
func (j *Job) install(d *Draft) bool {
	if j.err != nil || j.epoch != d.Epoch || j.cleared != d.Totals.Cleared {
		return false
	}
	if j.IsMerge() && !j.installStep(d) || !j.IsMerge() && !j.installFlush(d) {
		return false
	}
	d.Totals.Purged = max(d.Totals.Purged, j.purged)
	return true
}

func (j *Job) installFlush(d *Draft) bool {
	if j.tailBase != d.Tail.Base {
		return false
	}
	d.Tail.Base, d.flushed = j.seq, d.flushed+j.log.Len()
	if j.bottom {
		d.Upkeep.Freed = j.freed
	}
	if len(j.segments) > 0 {
		run := Run{ID: j.runID, To: record.End, MaxSeq: j.maxSeq, Segments: j.segments}
		d.Runs = append([]Run{run}, d.Runs...)
	}
	return true
}

func (j *Job) installStep(d *Draft) bool {
	n := len(j.inputs)
	at := slices.IndexFunc(d.Runs, func(r Run) bool { return r.ID == j.inputs[0].ID })
	if at < 0 || at+n > len(d.Runs) {
		return false
	}
	for i, in := range j.inputs {
		if r := d.Runs[at+i]; r.ID != in.ID || r.From != in.From || r.To != in.To {
			return false
		}
	}
	output, before := Run{ID: j.runID, Inputs: n}, d.Runs[:at]
	if j.first {
		if slices.Contains(merging(d.Runs)[at:at+n], true) {
			return false
		}
		if j.bottom {
			d.Upkeep.Freed = j.freed
		}
	} else {
		if at == 0 || d.Runs[at-1].ID != j.runID || d.Runs[at-1].To != j.from || d.Runs[at-1].Inputs != n {
			return false
		}
		output, before = d.Runs[at-1], d.Runs[:at-1]
	}
	output.To, output.MaxSeq = j.to, max(output.MaxSeq, j.maxSeq)
	output.Segments = slices.Concat(output.Segments, j.segments)
	merged := []Run{output}
	for _, r := range d.Runs[at : at+n] {
		merged = append(merged, r.narrowed(j.to, record.End))
	}
	if j.to == record.End {
		merged[0].Inputs = 0
		merged = merged[:min(1, len(output.Segments))]
	}
	d.Runs = slices.Concat(before, merged, d.Runs[at+n:])
	return true
}
