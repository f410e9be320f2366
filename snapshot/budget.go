package snapshot

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Budget bounds the memory that a process's tenants hold, together. Hydrated values and
// tails may take half. Blocks as stored, decoded blocks and filters have small shares,
// and tables get whatever is not in use.
type Budget struct {
	total   int64
	frames  pool[[]byte]
	blocks  pool[block]
	tables  pool[table]
	filters pool[filter]
	values  atomic.Int64
	holders atomic.Int64 // the States that hold more than a trifle of values
}

// NewBudget returns a budget of about that many bytes.
func NewBudget(bytes int64) *Budget {
	b := &Budget{total: bytes}
	b.blocks.limit, b.frames.limit, b.filters.limit = min(bytes/16, maxDecoded), bytes/6, bytes/12
	b.report(0, 0)
	return b
}

// maxDecoded is room for a block of every run of some tenants that are being scanned.
const maxDecoded = 8 << 20

// Exceeded reports that hydrated values take more than their share. A tenant
// trims its own as it works; an idle one holds them until it is closed.
func (b *Budget) Exceeded() bool { return b.values.Load() > b.total/2+b.total/16 }

// trifle is the memory that a State may hold whatever others do.
const trifle = 256 << 10

// allowance is what a State that has reported held bytes may hold: all that
// others leave, and no less than an even share.
func (b *Budget) allowance(held int64) int64 {
	limit := b.total / 2
	return max(limit-b.values.Load()+held, limit/(b.holders.Load()+1), min(trifle, limit))
}

func (b *Budget) report(before, now int64) {
	values := b.values.Add(now - before)
	b.tables.setLimit(max(b.total-values-b.blocks.limit-b.frames.held()-b.filters.held(), b.total/8))
	switch {
	case before <= trifle && now > trifle:
		b.holders.Add(1)
	case before > trifle && now <= trifle:
		b.holders.Add(-1)
	}
}

// cached is a place for one thing that a pool may take away at any time.
type cached[T any] struct {
	value atomic.Pointer[T]
	used  atomic.Bool
	size  int64 // under the pool's lock
}

func (c *cached[T]) get() *T {
	v := c.value.Load()
	if v != nil && !c.used.Load() {
		c.used.Store(true)
	}
	return v
}

// pool evicts first in, first out, sparing once whatever has been used.
type pool[T any] struct {
	mu          sync.Mutex
	limit, size int64
	queue       []*cached[T]
	live        int
}

func (p *pool[T]) held() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size
}

func (p *pool[T]) setLimit(limit int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = limit
	p.makeRoom(0)
}

func (p *pool[T]) makeRoom(size int64) {
	for spared := 0; p.size+size > p.limit && len(p.queue) > 0; {
		oldest := p.queue[0]
		p.queue[0], p.queue = nil, p.queue[1:]
		if oldest.used.Swap(false) && spared < p.live && oldest.value.Load() != nil {
			p.queue, spared = append(p.queue, oldest), spared+1
		} else {
			p.empty(oldest)
		}
	}
}

func (p *pool[T]) put(c *cached[T], v *T, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.value.Load() != nil {
		return
	}
	p.makeRoom(int64(size))
	if len(p.queue) > 2*p.live+64 {
		p.queue = slices.DeleteFunc(p.queue, func(c *cached[T]) bool { return c.value.Load() == nil })
	}
	c.value.Store(v)
	c.size = int64(size)
	p.queue, p.size, p.live = append(p.queue, c), p.size+c.size, p.live+1
}

func (p *pool[T]) hasRoom(size int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size+size <= p.limit
}

func (p *pool[T]) drop(c *cached[T]) {
	if c.value.Load() != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.empty(c)
	}
}

func (p *pool[T]) empty(c *cached[T]) {
	if c.value.Swap(nil) != nil {
		p.size, p.live = p.size-c.size, p.live-1
	}
}
