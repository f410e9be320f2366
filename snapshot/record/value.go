package record

import (
	"math/bits"
	"slices"
)

// Type is what a value is to the engine. The numbers are stored.
type Type uint8

// The types. None is the type of a key that does not exist.
const (
	None Type = iota
	String
	Hash
	List
	Set
	SortedSet
	Stream
	JSON
	pageType
)

// MaxTrees is the number of trees that a value may have.
const MaxTrees = 6

// Item is an element of a tree.
type Item struct{ Key, Value string }

func (it Item) size() int { return len(it.Key) + len(it.Value) + 2 }

func sizeOf(items []Item) (n int) {
	for _, it := range items {
		n += it.size()
	}
	return n
}

// value is a key's whole state, or a page: then its items are its first tree's.
type value struct {
	typ         Type
	expiry, due int64
	data        string
	*collection // nil until a tree is used
}

type collection struct {
	// Pages are stored under home and generation, which stay when the key is renamed.
	home, generation uint64
	lastPage         uint32
	trees            []branch
	first            [1]branch // where trees lies while there is only one
}

// branch is one tree: items, or else links to pages.
type branch struct {
	items       items // with links, their fences as keys
	count, size int
	links       []link
	order       *linkOrder // nil until needed
}

// linkOrder is what is worked out from links, each when it is first needed.
type linkOrder struct {
	sums   []int // Fenwick tree over their counts
	byPage []int // their indexes in page order
}

// link describes a page. In a sorted tree the page holds the keys from its
// fence up to the next link's; the first page also holds all lower ones.
type link struct {
	page        uint32
	count, size int
	// entry is where the page was last found. It counts only while it is hydrated.
	entry *Entry
}

// branch returns tree i, creating it if need be.
func (v *value) branch(i int) *branch {
	if v.collection == nil {
		v.collection = &collection{}
	}
	if len(v.trees) == 0 {
		v.trees = v.first[:]
	}
	for len(v.trees) <= i {
		v.trees = append(v.trees, branch{})
	}
	return &v.trees[i]
}

func (v *value) branches() []branch {
	if v.collection == nil {
		return nil
	}
	return v.trees
}

// wake is the earliest time at which something in v expires, or 0.
func (v *value) wake() int64 { return Earliest(v.expiry, v.due) }

// Earliest returns the earlier of two times, where 0 means never.
func Earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// measure returns v's logical bytes, pages included; roughly the length of its
// image; and roughly the memory that it holds.
func (v *value) measure() (size, image, memory int) {
	size, image, memory = len(v.data), len(v.data), len(v.data)
	for i := range v.branches() {
		b := &v.trees[i]
		size += b.size
		memory += 200 + b.items.memory() + 48*len(b.links)
		image += 10 * len(b.links)
		if len(b.links) == 0 {
			image += b.size
		}
	}
	return size, image, memory
}

func (b *branch) ordered() *linkOrder {
	if b.order == nil {
		b.order = new(linkOrder)
	}
	return b.order
}

func (b *branch) fenwick() []int {
	o := b.ordered()
	if o.sums == nil {
		o.sums = make([]int, len(b.links)+1)
		for i := 1; i < len(o.sums); i++ {
			o.sums[i] += b.links[i-1].count
			if up := i + i&-i; up < len(o.sums) {
				o.sums[up] += o.sums[i]
			}
		}
	}
	return o.sums
}

// before counts the items in the pages before link i.
func (b *branch) before(i int) (n int) {
	if i == 0 {
		return 0
	}
	if i == len(b.links)-1 {
		return b.count - b.links[i].count
	}
	for sums := b.fenwick(); i > 0; i -= i & -i {
		n += sums[i]
	}
	return n
}

// locate returns the link that holds a rank, and the index within its page.
// The rank after the last lies in the last page. The ends, where queues and
// streams live, never need the Fenwick tree.
func (b *branch) locate(rank int) (at, index int) {
	last := len(b.links) - 1
	if last < 0 || rank < b.links[0].count {
		return 0, rank
	}
	if start := b.before(last); rank >= start {
		return last, rank - start
	}
	sums := b.fenwick()
	for step := 1 << (bits.Len(uint(last+1)) - 1); step > 0; step >>= 1 {
		if at+step < len(sums) && sums[at+step] <= rank {
			at += step
			rank -= sums[at]
		}
	}
	return at, rank
}

// covering returns the link whose page would hold key.
func (b *branch) covering(key string) int {
	if len(b.links) < 2 {
		return 0
	}
	at, found := b.items.search(1, key)
	if found {
		return at
	}
	return at - 1
}

func (b *branch) pageOrder() []int {
	o := b.ordered()
	if o.byPage == nil {
		o.byPage = make([]int, len(b.links))
		for i := range o.byPage {
			o.byPage[i] = i
		}
		slices.SortFunc(o.byPage, func(x, y int) int { return int(b.links[x].page) - int(b.links[y].page) })
	}
	return o.byPage
}
