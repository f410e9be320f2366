package snapshot

import "cistern/snapshot/record"

// lookUp finds an address in a block, perhaps appending its body to bodies. A block
// is made a table at its second lookup or, if there is no room, at one soon after another.
func (f *fetcher) lookUp(r blockRef, a record.Addr, hash uint64, bodies *[]byte) (_ record.Record, found bool) {
	s := r.slot()
	if t := s.table.get(); t != nil {
		return t.find(a, hash, bodies)
	}
	recent, b := s.block.get() != nil, f.block(r)
	if s.lookedUp.Swap(true) && (recent || f.budget.tables.hasRoom(int64(b.memory))) {
		f.keepTable(r, b)
	}
	return b.find(a)
}

func (f *fetcher) keepTable(r blockRef, b *block) {
	shared := &r.contents.Load().samples[r.i/blocksPerSample]
	if shared.Load() == nil {
		shared.Store(sampleOf(b))
	}
	if t := newTable(b, shared.Load()); t != nil {
		f.budget.tables.put(&r.slot().table, t, t.memory())
		f.budget.blocks.drop(&r.slot().block)
	}
}
