package snapshot

import (
	"sync/atomic"

	"cistern/snapshot/record"
)

// openRun is a run with a handle for each segment.
type openRun struct {
	Run
	handles []*handle
	fences  fences // of the segments
}

// handleFor returns the segment in which a would lie, or nil if the run does not cover it.
func (r *openRun) handleFor(a record.Addr) *handle {
	if !r.covers(a) {
		return nil
	}
	at, sure := r.fences.find(a.Order)
	if !sure {
		at = r.segmentAt(a)
	}
	return r.handles[at]
}

// handle is what a process has cached of a segment. It is safe for concurrent use.
type handle struct {
	id                      ObjectID
	filterAt, indexAt, size int64
	contents                atomic.Pointer[contents] // nil until the index is loaded
	filter                  cached[filter]
	fetches                 atomic.Int64 // rounds of fetching blocks for lookups
}

type contents struct {
	index   []blockInfo
	fences  fences
	slots   []slot
	samples []atomic.Pointer[sample]
}

func newContents(index []blockInfo) *contents {
	return &contents{
		index, newFences(len(index), func(i int) record.Addr { return index[i].first }),
		make([]slot, len(index)), make([]atomic.Pointer[sample], len(index)/blocksPerSample+1),
	}
}

// slot holds a block in any of three forms: as stored, decoded, and as a table.
type slot struct {
	table    cached[table]
	frame    cached[[]byte]
	block    cached[block]
	lookedUp atomic.Bool
}

func newHandle(s Segment) *handle {
	return &handle{id: s.ID, filterAt: s.FilterAt, indexAt: s.IndexAt, size: s.Size}
}

// blockRef names a block of a segment whose index is loaded.
type blockRef struct {
	*handle
	i int
}

func (r blockRef) info() *blockInfo { return &r.contents.Load().index[r.i] }
func (r blockRef) slot() *slot      { return &r.contents.Load().slots[r.i] }

// purpose is what a block is wanted for. A table cannot be read in order.
type purpose bool

const toLookUp, toRead purpose = true, false

func (r blockRef) isCached(p purpose) bool {
	s := r.slot()
	return p == toLookUp && s.table.get() != nil || s.block.get() != nil || s.frame.get() != nil
}

// holdsWhole reports whether the block is at hand, decoded, with a whole record at an address.
func (r blockRef) holdsWhole(a record.Addr, bodies *[]byte) bool {
	var found record.Record
	var ok bool
	if t := r.slot().table.get(); t != nil {
		found, ok = t.find(a, fingerprint(a), bodies)
	} else if b := r.slot().block.get(); b != nil {
		found, ok = b.find(a)
	}
	return ok && found.IsWhole()
}

// blockFor returns the block in which an address of the segment would lie, if its index is loaded.
func (h *handle) blockFor(a record.Addr) (blockRef, bool) {
	c := h.contents.Load()
	if c == nil {
		return blockRef{handle: h}, false
	}
	at, sure := c.fences.find(a.Order)
	if !sure {
		at = blockAt(c.index, a)
	}
	return blockRef{h, at}, true
}
