package snapshot

import "cistern/snapshot/record"

// base presents a State's runs as its DB's record.Base.
type base State

// hidden reports whether a is among keys that a FLUSHALL, not yet committed, has cleared.
func (b *base) hidden(a record.Addr) bool {
	return a.Space() == record.Keys && b.DB.Totals().Cleared != b.head.Totals.Cleared
}

func (b *base) Load(chain []record.Record, a record.Addr) []record.Record {
	if b.hidden(a) {
		return chain
	}
	hash, bodies := fingerprint(a), b.bodies[:0]
	b.bodies = nil // a miss may load other addresses
	for i := range b.runs {
		h := b.runs[i].handleFor(a)
		if h == nil || b.fetcher.excludes(h, hash) {
			continue
		}
		ref, indexed := h.blockFor(a)
		if !indexed || !ref.isCached(toLookUp) {
			b.miss(a)
			b.fetcher.index(ref.handle)
			ref, _ = h.blockFor(a)
		}
		if r, found := b.fetcher.lookUp(ref, a, hash, &bodies); found {
			if chain = append(chain, r); r.IsWhole() {
				break
			}
		}
	}
	b.keepBodies(bodies)
	return chain
}

// keepBodies keeps a buffer for the next records, unless it has grown large.
func (b *base) keepBodies(bodies []byte) {
	if b.bodies = nil; cap(bodies) <= 64<<10 {
		b.bodies = bodies
	}
}

// miss fetches all that a lookup of a still needs; the first time in a round, with all that the round will.
func (b *base) miss(a record.Addr) {
	if b.client.local {
		return
	}
	if foresee := b.foresee; foresee != nil {
		b.foresee = nil
		foresee(a)
	} else {
		b.Prefetch([]record.Addr{a})
	}
}

// maxValueSegments bounds the indexes that are fetched because a key's pages may lie there.
const maxValueSegments = 64

func (b *base) Prefetch(addrs []record.Addr) {
	if b.client.local {
		return
	}
	var handles []*handle
	seen := map[*handle]bool{}
	b.eachUnresolved(addrs, func(a record.Addr, run *openRun) {
		// A key's pages follow it. With their indexes at hand, each costs one round trip.
		end := a
		if !a.IsPage() {
			end = a.NextPosition()
		}
		first := run.segmentAt(a)
		for i := first; i < min(len(run.Segments), first+maxValueSegments); i++ {
			if h := run.handles[i]; end.Before(run.Segments[i].First) {
				break
			} else if !seen[h] {
				seen[h], handles = true, append(handles, h)
			}
		}
	})
	b.fetcher.loadIndexes(handles)
	var refs []blockRef
	b.eachUnresolved(addrs, func(a record.Addr, run *openRun) {
		if h := run.handleFor(a); h != nil && !b.fetcher.excludes(h, fingerprint(a)) {
			ref, _ := h.blockFor(a)
			refs = append(refs, ref)
		}
	})
	filters := b.fetcher.wantedFilters(refs)
	check(InParallel(1+len(filters), func(i int) (err error) {
		if i > 0 {
			return b.fetcher.loadFilter(filters[i-1])
		}
		defer Catch(&err)
		b.fetcher.warm(refs, toLookUp)
		return nil
	}))
}

// eachUnresolved visits, for each address, the runs down to one that is known to hold all of it.
func (b *base) eachUnresolved(addrs []record.Addr, visit func(record.Addr, *openRun)) {
	var bodies []byte
	for _, a := range addrs {
		for i := 0; i < len(b.runs) && !b.hidden(a); i++ {
			run := &b.runs[i]
			if len(run.Segments) == 0 || a.NextPosition().Before(run.From) || !a.Before(run.To) {
				continue
			}
			if h := run.handleFor(a); h != nil {
				bodies = bodies[:0]
				if ref, indexed := h.blockFor(a); indexed && ref.holdsWhole(a, &bodies) {
					break
				}
			}
			visit(a, run)
		}
	}
}

func (b *base) Scan(from, to record.Addr, n int) (records []record.Record, stop record.Addr) {
	if b.hidden(from) {
		return nil, to
	}
	b.prefetchStarts(from, to)
	const keysPerBlock, maxAhead = 128, 64
	ahead := min(n/keysPerBlock, maxAhead)
	open := func(ref blockRef) *block {
		if !b.client.local && !ref.isCached(toRead) {
			refs := []blockRef{ref}
			for i, index := ref.i+1, b.fetcher.index(ref.handle); i <= ref.i+ahead && i < len(index) && !index[i].first.IsPage(); i++ {
				refs = append(refs, blockRef{ref.handle, i})
			}
			b.fetcher.warm(refs, toRead)
		}
		return b.fetcher.block(ref)
	}
	cursors := make([]*cursor, len(b.runs))
	for i := range b.runs {
		cursors[i] = newCursor(&b.fetcher, open, &b.runs[i], from, to)
	}
	var chain []record.Record
	for {
		for _, c := range cursors {
			for r := c.peek(); r != nil && r.IsPage(); r = c.peek() {
				c.seek(r.NextPosition())
			}
		}
		if chain = nextChain(chain[:0], cursors); len(chain) == 0 {
			return records, to
		}
		if len(records) >= n && chain[0].Order != records[len(records)-1].Order {
			return records, record.Addr{Order: chain[0].Order}
		}
		records = append(records, chain[0])
	}
}

// prefetchStarts fetches the block in which each run begins a range.
func (b *base) prefetchStarts(from, to record.Addr) {
	if b.client.local {
		return
	}
	var handles []*handle
	var starts []record.Addr
	for i := range b.runs {
		if run := &b.runs[i]; len(run.narrowed(from, to).Segments) > 0 {
			start := later(from, run.From)
			handles, starts = append(handles, run.handles[run.segmentAt(start)]), append(starts, start)
		}
	}
	b.fetcher.loadIndexes(handles)
	refs := make([]blockRef, len(handles))
	for i, h := range handles {
		refs[i] = blockRef{h, blockAt(b.fetcher.index(h), starts[i])}
	}
	b.fetcher.warm(refs, toRead)
}
