package snapshot

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// maxSegment is the size past which a writer starts another object.
const maxSegment = 6 << 20

// writer folds sources into segments. Its methods panic with a record.Failure.
type writer struct {
	fetcher
	codec      Codec
	epoch      uint64
	blockBytes int
	// tabling makes tables as it writes, which costs a third of making them from the stored blocks.
	tabling bool
	rand    *rand.Rand

	// What has been written.
	segments []Segment
	handles  []*handle
	maxSeq   uint64
	purged   uint64 // the highest Seq of a key's tombstone that was dropped

	// About so many bytes are to be written: raw ones that will be compressed, or stored ones.
	rawAhead, storedAhead int
	// last is the Order at which the previous record, perhaps an earlier step's, may lie.
	last uint64

	// The segment and the block that are being written.
	id     ObjectID
	index  []blockInfo
	tables []*table // one for each of the index, or nil
	sample *sample
	block  blockInfo
	*buffers
}

// buffers are empty between folds, which share them.
type buffers struct {
	object, raw, folded []byte
	fingerprints        []uint64
	decoded             block
	builder             blockBuilder
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// fold writes one record for each address in sources, which are newest first.
// If nothing older exists, tombstones are dropped. It returns how far the pages
// of the last dead generation reach, which may be past what the sources held.
func fold[S source](w *writer, sources []S, bottom bool) (deadUntil record.Addr) {
	var chain []record.Record
	w.buffers = spareBuffers.Get().(*buffers)
	for {
		if chain = nextChain(chain[:0], sources); len(chain) == 0 {
			w.finishBlock()
			w.finishSegment()
			if cap(w.raw) <= maxSegment && cap(w.object) <= 2*maxSegment {
				spareBuffers.Put(w.buffers)
			}
			w.buffers = nil
			return deadUntil
		}
		if chain[0].Before(deadUntil) {
			continue
		}
		r, err := record.Fold(chain, &w.folded)
		check(err)
		if end, ok := r.Retires(); ok {
			deadUntil = end
		}
		switch {
		case !bottom || r.IsWhole() && !r.IsTombstone():
			w.add(&r)
		case !r.IsTombstone():
			check(corrupt("a run holds changes to a value that no run holds"))
		case !r.IsPage():
			w.purged = max(w.purged, r.Seq)
		}
	}
}

func (w *writer) add(r *record.Record) {
	if w.builder.size()+len(r.Key)+len(r.Body) > w.blockBytes {
		w.finishBlock()
	}
	if len(w.builder.seqs) == 0 {
		w.block = blockInfo{first: record.Addr{Order: r.Order}}
		if r.Order == w.last {
			w.block.first.Key = strings.Clone(r.Key)
		}
	}
	w.builder.add(r)
	w.fingerprints = append(w.fingerprints, fingerprint(r.Addr))
	w.block.wake = record.Earliest(w.block.wake, r.Wake())
	w.last, w.maxSeq = r.Order, max(w.maxSeq, r.Seq)
}

func (w *writer) finishBlock() {
	if len(w.builder.seqs) == 0 {
		return
	}
	if len(w.index) == 0 {
		w.id = ObjectID{w.epoch, w.rand.Uint64() | 1}
	}
	w.raw = w.builder.finish(w.raw[:0])
	w.block.offset = int64(len(w.object))
	w.object = appendFrame(w.object, w.raw, w.codec, w.id)
	if w.block.length = int64(len(w.object)) - w.block.offset; len(w.index) == 0 && len(w.raw) > w.blockBytes/2 {
		// Left to append, the object would be copied five times over.
		expected := w.storedAhead + w.rawAhead/len(w.raw)*len(w.object)
		w.object = slices.Grow(w.object, min(expected, maxSegment)*9/8)
	}
	w.tables = append(w.tables, w.table())
	if w.index = append(w.index, w.block); len(w.object) >= maxSegment {
		w.finishSegment()
	}
}

// table returns that of the block in raw, if it is worth having. Pages are kept hydrated instead.
func (w *writer) table() *table {
	if !w.tabling || w.block.first.IsPage() || !w.budget.tables.hasRoom(maxSegment) || !w.decoded.decode(w.raw) {
		return nil
	}
	if w.sample == nil || len(w.index)%blocksPerSample == 0 {
		w.sample = sampleOf(&w.decoded)
	}
	return newTable(&w.decoded, w.sample)
}

func (w *writer) finishSegment() {
	if len(w.index) == 0 {
		return
	}
	s := Segment{ID: w.id, First: w.index[0].first, FilterAt: int64(len(w.object))}
	w.object = appendFrame(w.object, newFilter(w.fingerprints), verbatim, w.id)
	s.IndexAt, w.fingerprints = int64(len(w.object)), w.fingerprints[:0]
	for _, b := range w.index {
		s.Wake = record.Earliest(s.Wake, b.wake)
	}
	w.object = appendFrame(w.object, wire.Append(w.raw[:0], codeIndex(&w.index)), w.codec, w.id)
	s.Size = int64(len(w.object))
	w.rawAhead, w.storedAhead = max(w.rawAhead-len(w.index)*w.blockBytes, 0), max(w.storedAhead-len(w.object), 0)
	check(w.client.Put(w.deadline, s.ID.name(), w.object))
	h := newHandle(s)
	check(w.prime(h, slices.Clip(w.index), w.object[:s.IndexAt]))
	for i, t := range w.tables {
		if t != nil {
			w.budget.tables.put(&blockRef{h, i}.slot().table, t, t.memory())
		}
	}
	w.segments, w.handles = append(w.segments, s), append(w.handles, h)
	if w.object, w.index, w.tables = w.object[:0], nil, nil; !w.client.local {
		w.object = nil // a late copy of the request may still read it
	}
}
