package record

import "hash/maphash"

// index finds entries by space and key. It is not a Go map, which cannot be asked
// to fetch its memory ahead, nor delete an entry without hashing and comparing its key.
type index struct {
	// cells is a power of two long and at most three quarters full. An entry lies
	// at the first free cell from its hash, and deletion moves others up.
	cells []cell
	count int
}

type cell struct {
	hash  uint32
	entry *Entry
}

const minCells = 16

var hashSeed = maphash.MakeSeed()

func hashKey(space Space, key string) uint32 {
	return uint32(maphash.String(hashSeed, key)) ^ uint32(space)
}

func (x *index) cell(i uint32) *cell { return &x.cells[i&uint32(len(x.cells)-1)] }

// guess returns the first entry with a hash, which is nearly always that of the key, or nil.
func (x *index) guess(hash uint32) *Entry {
	for i := hash; ; i++ {
		if c := x.cell(i); c.entry == nil || c.hash == hash {
			return c.entry
		}
	}
}

func (x *index) find(hash uint32, space Space, key string) *Entry {
	for i := hash; ; i++ {
		if c := x.cell(i); c.entry == nil || c.hash == hash && c.entry.space == space && c.entry.key == key {
			return c.entry
		}
	}
}

func (x *index) get(space Space, key string) *Entry { return x.find(hashKey(space, key), space, key) }

// add takes an entry that is not there.
func (x *index) add(e *Entry) {
	if x.count++; x.count > len(x.cells)/4*3 {
		x.resize(2 * len(x.cells))
	}
	x.place(cell{e.hash, e})
}

func (x *index) place(c cell) {
	i := c.hash
	for x.cell(i).entry != nil {
		i++
	}
	*x.cell(i) = c
}

func (x *index) resize(n int) {
	old := x.cells
	x.cells = make([]cell, n)
	for _, c := range old {
		if c.entry != nil {
			x.place(c)
		}
	}
}

// remove takes out an entry that is there.
func (x *index) remove(e *Entry) {
	gap, mask := e.hash, uint32(len(x.cells)-1)
	for x.cell(gap).entry != e {
		gap++
	}
	for i := gap + 1; x.cell(i).entry != nil; i++ {
		if c := *x.cell(i); (i-c.hash)&mask >= (i-gap)&mask {
			*x.cell(gap), gap = c, i
		}
	}
	*x.cell(gap) = cell{}
	if x.count--; x.count < len(x.cells)/8 && len(x.cells) > minCells {
		x.resize(len(x.cells) / 2)
	}
}
