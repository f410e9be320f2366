package snapshot

import "cistern/snapshot/record"

// source yields records in address order. One address's come newest first.
type source interface {
	// peek returns the next record, which is good until skip, or nil at the end.
	peek() *record.Record
	skip()
}

// cursor is the source of a range of one run. It opens no block that begins past the range.
type cursor struct {
	f    *fetcher
	open func(blockRef) *block
	run  *openRun
	to   record.Addr

	segment, row int
	ref          blockRef
	block        *block // nil at the end
	current      record.Record
}

func newCursor(f *fetcher, open func(blockRef) *block, run *openRun, from, to record.Addr) *cursor {
	c := &cursor{f: f, open: open, run: run, to: earlier(to, run.To)}
	c.seek(from)
	return c
}

func (c *cursor) seek(a record.Addr) {
	if len(c.run.Segments) == 0 {
		return
	}
	if a = later(a, later(c.run.From, c.run.Segments[0].First)); !a.Before(c.to) {
		c.block = nil
		return
	}
	c.segment = c.run.segmentAt(a)
	h := c.run.handles[c.segment]
	if ref := (blockRef{h, blockAt(c.f.index(h), a)}); ref != c.ref {
		c.ref, c.block = ref, c.open(ref)
	}
	c.row, _ = c.block.search(a)
	c.settle()
}

// settle moves on to the next block if this one is used up, and reads the current record.
func (c *cursor) settle() {
	if c.row == len(c.block.orders) {
		c.ref.i++
		if c.ref.i == len(c.f.index(c.ref.handle)) {
			if c.segment++; c.segment == len(c.run.Segments) || !c.run.Segments[c.segment].First.Before(c.to) {
				c.block = nil
				return
			}
			c.ref = blockRef{c.run.handles[c.segment], 0}
		}
		if !c.f.index(c.ref.handle)[c.ref.i].first.Before(c.to) {
			c.block = nil
			return
		}
		c.block, c.row = c.open(c.ref), 0
	}
	if c.current = c.block.record(c.row); !c.current.Before(c.to) {
		c.block = nil
	}
}

func (c *cursor) peek() *record.Record {
	if c.block == nil {
		return nil
	}
	return &c.current
}

func (c *cursor) skip() {
	c.row++
	c.settle()
}

// logSource is the source of a sorted log.
type logSource struct {
	next    func() (record.Record, bool)
	current record.Record
	ok      bool
}

func sourcesOf(log record.Stretch) []*logSource {
	s := &logSource{next: log.Sorted()}
	s.skip()
	return []*logSource{s}
}

func (s *logSource) peek() *record.Record {
	if !s.ok {
		return nil
	}
	return &s.current
}

func (s *logSource) skip() { s.current, s.ok = s.next() }

// nextChain takes the lowest address from sources, which are newest first, and
// appends its records up to the first whole one. It appends nothing at the end.
func nextChain[S source](chain []record.Record, sources []S) []record.Record {
	var lowest *record.Record
	first := 0
	for i, s := range sources {
		if r := s.peek(); r != nil && (lowest == nil || r.Before(lowest.Addr)) {
			lowest, first = r, i
		}
	}
	if lowest == nil {
		return chain
	}
	a, whole := lowest.Addr, false
	for _, s := range sources[first:] {
		for r := s.peek(); r != nil && r.Addr == a; r = s.peek() {
			if !whole {
				chain, whole = append(chain, *r), r.IsWhole()
			}
			s.skip()
		}
	}
	return chain
}
