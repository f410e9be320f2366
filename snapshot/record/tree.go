package record

import (
	"fmt"
	"iter"
	"slices"
)

// Tree is one of a value's sequences of items. Every method costs the pages
// that it touches, and at most a logarithm of the rest.
//
// Get, Search, Put and Remove need the items in strict byte order of their
// keys, and keep them so. Insert is for trees with no such order, such as
// lists; to turn one kind into the other, use Fill. Ranks start at 0, ranges
// exclude their end, and both must be in bounds. A tree must not be changed
// while it is being iterated.
type Tree struct {
	root *Entry
	n    int
}

// Tree returns tree n, below MaxTrees. It is empty if it was never used or the key does not exist.
func (e *Entry) Tree(n int) Tree { return Tree{e, n} }

var noBranch branch

func (t Tree) branch() *branch {
	if trees := t.root.branches(); t.n < len(trees) {
		return &trees[t.n]
	}
	return &noBranch
}

// Len returns the number of items.
func (t Tree) Len() int { return t.branch().count }

// Paged reports whether the items lie in pages rather than inside the value.
func (t Tree) Paged() bool { return len(t.branch().links) > 0 }

// page returns the hydrated page behind link at.
func (t Tree) page(at int) *Entry {
	l := &t.branch().links[at]
	if l.entry == nil || !l.entry.known {
		l.entry = t.root.pageEntry(l.page)
	}
	p := t.root.db.hydrated(l.entry)
	if p.typ != pageType || len(p.branches()) != 1 || p.trees[0].count != l.count || len(p.trees[0].links) > 0 {
		panic(Failure{fmt.Errorf("%w: a page of a large value is missing or does not match it", ErrCorrupt)})
	}
	return p
}

// items returns those behind link at, or the tree's own if it has no pages.
func (t Tree) items(at int) *items {
	if b := t.branch(); len(b.links) == 0 {
		return &b.items
	}
	return &t.page(at).trees[0].items
}

// appendPage appends all the items behind link at.
func (t Tree) appendPage(to []Item, at int) []Item {
	items := t.items(at)
	return items.appendRange(to, 0, items.len())
}

// find returns the link and index at which key is or would be.
func (t Tree) find(key string) (at, index int, value string, found bool) {
	at = t.branch().covering(key)
	items := t.items(at)
	if index, found = items.search(0, key); found {
		value = items.at(index).Value
	}
	return at, index, value, found
}

// Get returns the value of the item with a key.
func (t Tree) Get(key string) (value string, found bool) {
	_, _, value, found = t.find(key)
	return value, found
}

// Search returns the number of items with a lower key, and whether key is present.
func (t Tree) Search(key string) (rank int, found bool) {
	at, index, _, found := t.find(key)
	return t.branch().before(at) + index, found
}

// At returns the item at a rank.
func (t Tree) At(rank int) Item {
	at, index := t.branch().locate(rank)
	return t.items(at).at(index)
}

// maxReadAhead bounds the pages that an iteration fetches at once.
const maxReadAhead = 512

// stretches yields, page by page, the indexes that a range of ranks covers,
// from its start or from its end. It reads ahead further the longer it goes on.
func (t Tree) stretches(from, to int, backward bool, yield func(at, lo, hi int) bool) {
	if from >= to {
		return
	}
	b := t.branch()
	first, start := b.locate(from)
	last, end := b.locate(to - 1)
	nth := func(i int) int {
		if backward {
			return last - i
		}
		return first + i
	}
	for i, fetched := 0, 0; i <= last-first; i++ {
		if i == fetched && first != last {
			fetched = min(i+min(2+7*i, maxReadAhead), last-first+1)
			t.readAhead(i, fetched, nth)
		}
		at, lo, hi := nth(i), 0, end+1
		if at != last {
			hi = b.links[at].count
		}
		if at == first {
			lo = start
		}
		if !yield(at, lo, hi) {
			return
		}
	}
}

// Pages yields the items of a range of ranks a page at a time, from its start or, if
// backward, from its end. Each slice is in ascending order, and must not be kept.
func (t Tree) Pages(from, to int, backward bool) iter.Seq[[]Item] {
	return func(yield func([]Item) bool) {
		if from >= to {
			return
		}
		db := t.root.db
		page := db.page
		db.page = nil // the caller may iterate another tree meanwhile
		t.stretches(from, to, backward, func(at, lo, hi int) bool {
			clear(page)
			page = t.items(at).appendRange(page[:0], lo, hi)
			db.Visits += visits(len(page), sizeOf(page))
			return yield(page)
		})
		clear(page)
		db.page = page[:0]
	}
}

func visits(count, size int) int { return count + size/64 }

// Sum adds up weigh, which is not negative, over all items. Each page remembers
// its share until it changes, so a tree must always be given the same weigh.
func (t Tree) Sum(weigh func(Item) int) (total int64) {
	t.stretches(0, t.Len(), false, func(at, _, n int) bool {
		sum := func() (sum int64) {
			for i, items := 0, t.items(at); i < n; i++ {
				sum += int64(weigh(items.at(i)))
			}
			return sum
		}
		if t.Paged() {
			total += t.page(at).Derived(sum)
		} else {
			total = sum()
		}
		return true
	})
	if b := t.branch(); b.count > 0 {
		t.root.db.Visits += visits(b.count, b.size)
	}
	return total
}

// readAhead prefetches the pages behind links nth(from) up to nth(to).
func (t Tree) readAhead(from, to int, nth func(int) int) {
	db := t.root.db
	db.trimPages()
	var addrs []Addr
	for i := from; i < to; i++ {
		addrs = t.missingPage(addrs, nth(i))
	}
	db.Prefetch(addrs)
}

func (t Tree) missingPage(addrs []Addr, at int) []Addr {
	if l := &t.branch().links[at]; l.entry == nil || !l.entry.known {
		return t.root.db.Missing(addrs, Pages, t.root.pageEntry(l.page).key)
	}
	return addrs
}

// Missing appends the address of the page that would hold key, if reading it
// would consult the Base. See DB.Prefetch.
func (t Tree) Missing(addrs []Addr, key string) []Addr {
	if b := t.branch(); len(b.links) > 0 {
		return t.missingPage(addrs, b.covering(key))
	}
	return addrs
}

// Ascend yields the items of a range of ranks, first to last.
func (t Tree) Ascend(from, to int) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for items := range t.Pages(from, to, false) {
			for _, it := range items {
				if !yield(it) {
					return
				}
			}
		}
	}
}

// Descend yields the items of a range of ranks, last to first.
func (t Tree) Descend(from, to int) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for items := range t.Pages(from, to, true) {
			for _, it := range slices.Backward(items) {
				if !yield(it) {
					return
				}
			}
		}
	}
}

// Pick yields the items at some ranks, fetching their pages side by side.
func (t Tree) Pick(ranks []int) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		b := t.branch()
		for i, rank := range ranks {
			if i%maxReadAhead == 0 && len(ranks) > 1 && len(b.links) > 1 {
				t.readAhead(i, min(i+maxReadAhead, len(ranks)), func(i int) int {
					at, _ := b.locate(ranks[i])
					return at
				})
			}
			if !yield(t.At(rank)) {
				return
			}
		}
	}
}

// maxScanBytes ends a Scan of large items short of its count.
const maxScanBytes = 4 << 20

// Scan returns whole pages from a cursor until it has about count items, and the next
// cursor; 0 starts and ends a scan. The cursor is a page number, and an item
// only ever moves to a page with a higher one, so every item that lasts through
// a scan is returned at least once, whichever processes serve it.
func (t Tree) Scan(cursor uint64, count int) (items []Item, next uint64) {
	b := t.branch()
	if len(b.links) == 0 {
		return t.appendPage(nil, 0), 0
	}
	order := b.pageOrder()
	from, _ := slices.BinarySearchFunc(order, cursor, func(at int, cursor uint64) int {
		return int(b.links[at].page) - int(min(cursor, 1<<32))
	})
	to := from
	for n, size := 0, 0; to < len(order) && (n < count && size < maxScanBytes || to == from) && to-from < maxReadAhead; to++ {
		n, size = n+b.links[order[to]].count, size+b.links[order[to]].size
	}
	t.readAhead(from, to, func(i int) int { return order[i] })
	for _, at := range order[from:to] {
		items = t.appendPage(items, at)
	}
	if to < len(order) {
		next = uint64(b.links[order[to]].page)
	}
	return items, next
}
