package snapshot

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"cistern/snapshot/record"
	"cistern/snapshot/store"
)

// ErrGone means that an object which a head names is not there. If that head is
// stale, the object was collected; if it is current, the tenant is damaged.
var ErrGone = errors.New("a stored object is missing")

// fetcher reads segments through the cache. Its methods panic with a
// record.Failure, which the edges of the package turn back into an error.
type fetcher struct {
	client   *Client
	budget   *Budget
	deadline time.Time
}

func check(err error) {
	if err != nil {
		panic(record.Failure{Err: err})
	}
}

// Catch turns a record.Failure into an error, when it is deferred.
func Catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case record.Failure:
		*err = p.Err
	default:
		panic(p)
	}
}

func (f *fetcher) read(id ObjectID, offset, length int64) ([]byte, error) {
	b, err := f.client.Get(f.deadline, id.name(), store.Range{Offset: offset, Length: length})
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, fmt.Errorf("%w: %s", ErrGone, id.name())
	case err == nil && int64(len(b)) < length:
		return nil, corrupt("%s is cut short", id.name())
	}
	return b, err
}

// smallSegment is the size up to which a segment is fetched whole, saving a round trip.
const smallSegment = 96 << 10

// loadIndexes loads those that are missing, in one round trip.
func (f *fetcher) loadIndexes(handles []*handle) {
	var missing []*handle
	for _, h := range handles {
		if h.contents.Load() == nil && !slices.Contains(missing, h) {
			missing = append(missing, h)
		}
	}
	if len(missing) > 0 {
		check(InParallel(len(missing), func(i int) error { return f.loadIndex(missing[i]) }))
	}
}

func (f *fetcher) loadIndex(h *handle) error {
	from := h.indexAt
	if h.size <= smallSegment && !f.client.local {
		from = 0
	}
	b, err := f.read(h.id, from, h.size-from)
	if err != nil {
		return err
	}
	raw, err := openFrame(b[h.indexAt-from:], h.id)
	if err != nil {
		return err
	}
	index, ok := decodeIndex(raw, h.filterAt)
	if !ok {
		return corrupt("the index of %s cannot be decoded", h.id.name())
	}
	return f.prime(h, index, b[:h.indexAt-from])
}

// prime gives a handle its index and, unless front is empty, all that lies before that.
func (f *fetcher) prime(h *handle, index []blockInfo, front []byte) error {
	h.contents.CompareAndSwap(nil, newContents(index))
	if len(front) == 0 || f.client.local {
		return nil
	}
	for i, b := range index {
		f.keep(blockRef{h, i}, front[b.offset:b.offset+b.length])
	}
	return f.keepFilter(h, front[h.filterAt:])
}

func (f *fetcher) keep(r blockRef, frame []byte) {
	frame = bytes.Clone(frame) // or one block would hold a whole response in memory
	f.budget.frames.put(&r.slot().frame, &frame, len(frame)+64)
}

func (f *fetcher) index(h *handle) []blockInfo {
	if h.contents.Load() == nil {
		check(f.loadIndex(h))
	}
	return h.contents.Load().index
}

// release empties the cache of a segment that is no longer wanted.
func (f *fetcher) release(h *handle) {
	f.budget.filters.drop(&h.filter)
	if c := h.contents.Load(); c != nil {
		for i := range c.slots {
			f.budget.frames.drop(&c.slots[i].frame)
			f.budget.blocks.drop(&c.slots[i].block)
			f.budget.tables.drop(&c.slots[i].table)
		}
	}
}

const (
	// Blocks this close together are fetched by one request, of up to maxSpan bytes.
	maxGap  = 32 << 10
	maxSpan = 1 << 20
)

// frames returns the stored bytes of blocks, fetching those that are not cached in one round trip.
func (f *fetcher) frames(refs []blockRef) frameSet {
	frames := make(frameSet, len(refs))
	var missing []blockRef
	for _, r := range refs {
		if frame := r.slot().frame.get(); frame != nil {
			frames[r] = *frame
		} else {
			missing = append(missing, r)
		}
	}
	slices.SortFunc(missing, func(a, b blockRef) int { return cmp.Or(cmp.Compare(a.id.Nonce, b.id.Nonce), a.i-b.i) })
	type span struct {
		refs     []blockRef
		from, to int64
		body     []byte
	}
	var spans []span
	for _, r := range slices.Compact(missing) {
		b, last := r.info(), len(spans)-1
		if last < 0 || spans[last].refs[0].handle != r.handle || b.offset-spans[last].to > maxGap || b.offset-spans[last].from > maxSpan {
			spans, last = append(spans, span{from: b.offset}), last+1
		}
		spans[last].refs, spans[last].to = append(spans[last].refs, r), b.offset+b.length
	}
	check(InParallel(len(spans), func(i int) (err error) {
		s := &spans[i]
		s.body, err = f.read(s.refs[0].id, s.from, s.to-s.from)
		return err
	}))
	for _, s := range spans {
		for _, r := range s.refs {
			frames[r] = s.body[r.info().offset-s.from:][:r.info().length]
		}
	}
	return frames
}

// warm brings blocks into the cache in one round trip, as many as it could hold.
func (f *fetcher) warm(refs []blockRef, p purpose) {
	room := f.budget.frames.limit
	seen := make(map[blockRef]bool, len(refs))
	refs = slices.DeleteFunc(refs, func(r blockRef) bool {
		if seen[r] || r.isCached(p) {
			return true
		}
		seen[r] = true
		room -= r.info().length
		return room < 0
	})
	frames := f.frames(refs)
	for _, r := range refs {
		f.keep(r, frames[r])
	}
}

// open makes b the block in a frame, which it may keep.
func (b *block) open(r blockRef, frame []byte) error {
	raw, err := openFrameInto(&b.room, frame, r.id)
	if err == nil && !b.decode(raw) {
		err = corrupt("block %d of %s cannot be decoded", r.i, r.id.name())
	}
	return err
}

// block returns a decoded block and caches it.
func (f *fetcher) block(r blockRef) *block {
	s := r.slot()
	if b := s.block.get(); b != nil {
		return b
	}
	b := new(block)
	f.load(r, b)
	f.budget.blocks.put(&s.block, b, b.memory)
	return b
}

// load makes b a block, without caching it in that form.
func (f *fetcher) load(r blockRef, b *block) {
	s := r.slot()
	frame := s.frame.get()
	if frame == nil {
		read, err := f.read(r.id, r.info().offset, r.info().length)
		check(err)
		if frame = &read; !f.client.local {
			f.keep(r, read)
		}
	}
	err := b.open(r, *frame)
	if err != nil {
		f.budget.frames.drop(&s.frame) // it may have been damaged on the way
	}
	check(err)
}

// frameSet is the stored bytes of blocks. It is outside the cache, so reading them once pushes nothing out.
type frameSet map[blockRef][]byte

// opener returns a function that decodes blocks. It reuses their memory: each is good until the next but one.
func (p frameSet) opener() func(blockRef) *block {
	b, other := new(block), new(block)
	return func(r blockRef) *block {
		if cached := r.slot().block.value.Load(); cached != nil {
			return cached
		}
		b, other = other, b
		check(b.open(r, p[r]))
		return b
	}
}
