package record

// Put sets the value of the item with a key, adding the item if need be, and
// returns what it held. Setting the value that is already there changes nothing.
func (t Tree) Put(key, value string) (old string, found bool) {
	at, index, old, found := t.find(key)
	if !found {
		t.edit(at, &op{code: opInsert, at: int64(index), key: key, text: value})
	} else if old != value {
		t.edit(at, &op{code: opSet, at: int64(index), text: value})
	}
	return old, found
}

// Remove deletes the item with a key, and returns what it held.
func (t Tree) Remove(key string) (old string, found bool) {
	at, index, old, found := t.find(key)
	if found {
		t.removeWithin(at, index, 1)
		t.coalesce(at)
	}
	return old, found
}

// Insert adds an item at a rank, which may be Len, in a tree that is not sorted.
func (t Tree) Insert(rank int, it Item) {
	t.editRank(rank, &op{code: opInsert, key: it.Key, text: it.Value})
}

// Push is Insert of values without keys, each in turn at the front or else the back. Those that fit a page share an effect.
func (t Tree) Push(front bool, values []string) {
	db := t.root.db
	for len(values) > 0 {
		b := t.branch()
		rank, step := b.count, 1
		if front {
			rank, step = 0, 0
		}
		at, index := b.locate(rank)
		count, size := b.count, b.size
		if len(b.links) > 0 {
			count, size = b.links[at].count, b.links[at].size
		}
		ops := db.ops[:0]
		for i, value := range values[:min(len(values), cap(ops))] {
			// One that overfills the page goes alone, for edit to split it there.
			if size += (Item{Value: value}).size(); i > 0 && db.overfull(count+i+1, size) {
				break
			}
			if ops = append(ops, op{code: opInsert, at: int64(index + i*step), text: value}); i > 0 {
				ops[i-1].next = &ops[i]
			}
		}
		t.edit(at, &ops[0])
		values = values[len(ops):]
		clear(ops)
	}
}

// Set replaces the value of the item at a rank.
func (t Tree) Set(rank int, value string) { t.editRank(rank, &op{code: opSet, text: value}) }

// Patch is Entry.PatchData for the value of the item at a rank.
func (t Tree) Patch(rank, offset int, text string) {
	t.editRank(rank, &op{code: opPatch, n: int64(offset), text: text})
}

// Delete removes a range of ranks. It loads only the pages that it cuts through.
func (t Tree) Delete(from, to int) {
	if from >= to {
		return
	}
	b := t.branch()
	first, lo := b.locate(from)
	last, hi := b.locate(to - 1)
	if first == last {
		t.removeWithin(first, lo, hi+1-lo)
	} else {
		t.removeWithin(last, 0, hi+1)
		t.unlink(first+1, last-first-1)
		t.removeWithin(first, lo, t.branch().links[first].count-lo)
	}
	t.coalesce(first)
}

// Fill replaces all items, writing whole pages. It does not keep the slice.
func (t Tree) Fill(items []Item) {
	t.Delete(0, t.Len())
	db := t.root.db
	if !db.overfull(len(items), sizeOf(items)) {
		for i, it := range items {
			t.edit(0, &op{code: opInsert, at: int64(i), key: it.Key, text: it.Value})
		}
		return
	}
	for previous := ""; len(items) > 0; db.trimPages() {
		n := 0
		for size := 0; n < len(items) && !db.overfull(n+1, size+items[n].size()); n++ {
			size += items[n].size()
		}
		t.link(len(t.branch().links), fence(previous, items[0].Key), items[:n])
		previous, items = items[n-1].Key, items[n:]
	}
}

func (db *DB) overfull(count, size int) bool {
	return count > db.PageItems || count > 1 && size > db.PageBytes
}

func (t Tree) editRank(rank int, o *op) {
	at, index := t.branch().locate(rank)
	o.at = int64(index)
	t.edit(at, o)
}

// edit applies item operations to the page behind link at, or to the tree's own items.
func (t Tree) edit(at int, o *op) {
	db := t.root.db
	if len(t.branch().links) == 0 {
		for o := o; o != nil; o = o.next {
			o.tree = t.n
		}
		t.root.change(o)
		b := t.branch()
		if !db.overfull(b.count, b.size) {
			return
		}
		t.link(0, "", t.appendPage(nil, 0))
	} else {
		t.changePage(at, o)
	}
	if l := t.branch().links[at]; o.code != opRemove && db.overfull(l.count, l.size) {
		t.split(at, int(o.at))
	}
}

// changePage applies o to a page and tells the root, whose sequence number must follow even if no count does.
func (t Tree) changePage(at int, o *op) {
	p := t.page(at)
	p.change(o)
	t.root.derived = 0
	l, now := t.branch().links[at], &p.trees[0]
	if now.count != l.count || now.size != l.size || t.root.seq != p.seq {
		t.root.change(&op{code: opCount, tree: t.n, at: int64(at), n: int64(now.count - l.count), size: int64(now.size - l.size)})
	}
}

// split moves the end of a page to a new one. A tree that grows at either end
// leaves full pages behind it; elsewhere the page is halved.
func (t Tree) split(at, edited int) {
	b, items := t.branch(), t.appendPage(nil, at)
	var keep int
	switch {
	case at == 0 && edited == 0 && items[1].Key == "": // a list, which needs no fence, so the rest can stay
		first := items[0]
		t.changePage(0, &op{code: opRemove, n: 1})
		t.link(0, "", []Item{first})
		return
	case at == 0 && edited == 0:
		keep = max(len(items)/16, 1) // with only one, each pop and push would move the rest again
	case at == len(b.links)-1 && edited == len(items)-1:
		keep = edited
	default:
		for size := 0; keep < len(items)-1 && size < b.links[at].size/2; keep++ {
			size += items[keep].size()
		}
	}
	moved := items[keep:]
	boundary := fence(items[keep-1].Key, moved[0].Key)
	t.changePage(at, &op{code: opRemove, at: int64(keep), n: int64(len(moved))})
	t.link(at+1, boundary, moved)
}

// fence returns the shortest prefix of above that sorts after below.
func fence(below, above string) string {
	return above[:min(commonPrefix(below, above)+1, len(above))]
}

// link makes a copy of items a new page behind a new link.
func (t Tree) link(at int, fence string, items []Item) {
	root := t.root
	if root.collection == nil || root.generation == 0 {
		root.db.totals.Generations++
		root.change(&op{code: opAdopt, at: int64(AddrOf(root.space, root.key).Order), n: int64(root.db.totals.Generations)})
	}
	page, size := root.lastPage+1, sizeOf(items)
	v := value{typ: pageType}
	*v.branch(0) = branch{items: packItems(items), count: len(items), size: size}
	root.pageEntry(page).replace(v)
	root.change(&op{code: opLink, tree: t.n, at: int64(at), page: page, key: fence, n: int64(len(items)), size: int64(size)})
}

// unlink deletes n pages without loading them.
func (t Tree) unlink(at, n int) {
	if n == 0 {
		return
	}
	for _, l := range t.branch().links[at : at+n] {
		t.root.pageEntry(l.page).replace(value{})
	}
	t.root.change(&op{code: opUnlink, tree: t.n, at: int64(at), n: int64(n)})
}

func (t Tree) removeWithin(at, index, n int) {
	if links := t.branch().links; len(links) > 0 && n == links[at].count {
		t.unlink(at, 1)
		return
	}
	t.edit(at, &op{code: opRemove, at: int64(index), n: int64(n)})
}

// coalesce joins the page behind link at with a neighbour if both are nearly
// empty. They become a new page, so that a Scan in progress still meets them.
func (t Tree) coalesce(at int) {
	links, db := t.branch().links, t.root.db
	for left := max(at-1, 0); left <= at && left+1 < len(links); left++ {
		a, b := links[left], links[left+1]
		if !db.overfull(3*(a.count+b.count), 3*(a.size+b.size)) {
			t.link(left, t.branch().items.key(left), t.appendPage(t.appendPage(nil, left), left+1))
			t.unlink(left+1, 2)
			return
		}
	}
}
