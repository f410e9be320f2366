package snapshot

import "cistern/snapshot/record"

// lookUp finds an address in a block, perhaps appending its body to bodies. A block
// is made a table at its second lookup or, if there is no room, at one soon after another.
// A local store keeps no frames, so keys' blocks are made tables at once rather than read twice.
func (f *fetcher) lookUp(r blockRef, a record.Addr, hash uint64, bodies *[]byte) (_ record.Record, found bool) {
	s := r.slot()
	if t := s.table.get(); t != nil {
		return t.find(a, hash, bodies)
	}
	recent := s.block.get() != nil
	if !recent && f.client.local && !a.IsPage() && r.info().length <= maxSpan && f.budget.tables.hasRoom(maxSegment) {
		if t := f.loadTable(r); t != nil {
			return t.find(a, hash, bodies)
		}
	}
	b := f.block(r)
	if s.lookedUp.Swap(true) && (recent || f.budget.tables.hasRoom(int64(b.memory))) {
		f.keepTable(r, b)
	}
	return b.find(a)
}

func (f *fetcher) loadTable(r blockRef) *table {
	spare := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(spare)
	f.load(r, &spare.decoded)
	return f.keepTable(r, &spare.decoded)
}

// keepTable returns nil if the block is too large.
func (f *fetcher) keepTable(r blockRef, b *block) *table {
	shared := &r.contents.Load().samples[r.i/blocksPerSample]
	if shared.Load() == nil {
		shared.Store(sampleOf(b))
	}
	t := newTable(b, shared.Load())
	if t != nil {
		f.budget.tables.put(&r.slot().table, t, t.memory())
		f.budget.blocks.drop(&r.slot().block)
	}
	return t
}
