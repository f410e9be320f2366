package record

// The bounds of the memory of the entries in the queue. The most is over 100,000 small ones.
const minQueued, maxQueued = 2 << 20, 32 << 20

// gauge sets the length of the queue. If lookups range over far more keys than the
// longest would hold, a short one serves as well, and stays in the processor's cache.
// It tells so by playing a cache of that length on a sample of the keys.
type gauge struct {
	seen  *[gaugeCells]uint32 // hashes; nil until the queue has first been full
	extra int                 // beyond minQueued
}

const (
	sampleBits = 6
	gaugeCells = 2048
)

func (g *gauge) limit() int { return minQueued + g.extra }

func (g *gauge) start() {
	if g.seen == nil {
		g.seen = new([gaugeCells]uint32)
	}
}

// observe lengthens the queue while more than a third of lookups would hit, and else shortens it.
func (g *gauge) observe(hash uint32) {
	const step = 32 << 10
	if hash>>(32-sampleBits) != 0 || g.seen == nil {
		return
	}
	if cell := &g.seen[hash%gaugeCells]; *cell == hash {
		g.extra = min(g.extra+2*step, maxQueued-minQueued)
	} else {
		*cell, g.extra = hash, max(g.extra-step, 0)
	}
}
