package record

import (
	"fmt"
	"slices"
	"strings"
)

// Entry is a key and its hydrated value, if it has one. It copies every string
// that it keeps, and the strings that it returns never change. All methods that
// change something, except Put and Delete, need the key to exist.
type Entry struct {
	value
	db      *DB
	key     string
	seq     uint64
	last    int // the number of the latest effect on this entry
	memory  uint32
	hash    uint32 // of space and key
	derived int64  // one more than Derived's result, or 0
	drift   int32  // bytes of operations since the latest image
	space   Space
	known   bool  // value is hydrated
	uses    uint8 // up to usedAgain, and one less once Trim has passed
	queued  bool  // in the DB's queue
}

// keyOverhead is what a key counts for besides its bytes, so that no key is free.
const keyOverhead = 8

// Key returns the entry's key.
func (e *Entry) Key() string { return e.key }

// Exists reports whether the key has a value, expired or not.
func (e *Entry) Exists() bool { return e.typ != None }

// Type returns the value's type.
func (e *Entry) Type() Type { return e.typ }

// Data returns the value's own string: all of a short string, or a collection's header.
func (e *Entry) Data() string { return e.data }

// Expiry returns the Unix millisecond after which the key is gone, or 0.
func (e *Entry) Expiry() int64 { return e.expiry }

// Due returns the Unix millisecond after which a part of the value expires, or 0.
func (e *Entry) Due() int64 { return e.due }

// Size returns the logical bytes of the key and its value, pages included.
func (e *Entry) Size() int {
	if e.typ == None {
		return 0
	}
	size, _, _ := e.measure()
	return keyOverhead + len(e.key) + size
}

// Derived returns a number, not below 0, that compute works out from the value
// alone, and remembers it until the value changes. A type may have one such number.
func (e *Entry) Derived(compute func() int64) int64 {
	if e.derived == 0 {
		e.derived = compute() + 1
	}
	return e.derived - 1
}

// ChangedAfter reports whether the key was, or may have been, changed after seq.
func (e *Entry) ChangedAfter(seq uint64) bool {
	t := &e.db.totals
	return e.seq > seq || e.space == Keys && t.Cleared > seq || e.seq == 0 && t.Purged > seq
}

// Put replaces whatever the key holds with a value that has no items yet.
func (e *Entry) Put(typ Type, data string, expiry int64) {
	e.retire()
	e.replace(value{typ: typ, expiry: expiry, data: strings.Clone(data)})
}

// Delete removes the key, without loading any page.
func (e *Entry) Delete() {
	if e.Exists() {
		e.retire()
		e.replace(value{})
	}
}

// SetExpiry sets the key's expiry; 0 removes it.
func (e *Entry) SetExpiry(at int64) { e.change(&op{code: opTimes, at: at, n: e.due}) }

// SetDue sets the time at which a part of the value next expires; 0 is never.
func (e *Entry) SetDue(at int64) { e.change(&op{code: opTimes, at: e.expiry, n: at}) }

// SetData replaces the value's own string.
func (e *Entry) SetData(data string) { e.change(&op{code: opData, text: data}) }

// PatchData overwrites the value's own string from an offset, padding it with
// zeros to reach that far. Only the patch is logged, but the string is copied.
func (e *Entry) PatchData(offset int, text string) {
	e.change(&op{code: opPatchData, n: int64(offset), text: text})
}

// SpliceData is PatchData that replaces a range, which must be in bounds, with text of any length.
func (e *Entry) SpliceData(from, to int, text string) {
	e.change(&op{code: opSplice, at: int64(from), n: int64(to - from), text: text})
}

// MoveTo gives the value and its times to another key, replacing that key's. No page is touched.
func (e *Entry) MoveTo(to *Entry) {
	v := e.value
	e.replace(value{})
	to.retire()
	to.replace(v)
}

// CopyTo gives a copy of the value and its times to another key, replacing that key's.
func (e *Entry) CopyTo(to *Entry) {
	to.retire()
	to.replace(value{typ: e.typ, expiry: e.expiry, due: e.due, data: e.data})
	for i := range e.branches() {
		from := e.Tree(i)
		to.Tree(i).Fill(slices.Collect(from.Ascend(0, from.Len())))
	}
}

// retire declares all of the value's pages dead.
func (e *Entry) retire() {
	if e.collection == nil || e.generation == 0 {
		return
	}
	e.pageEntry(0).replace(value{})
	for i := range e.trees {
		for _, l := range e.trees[i].links {
			if l.entry != nil {
				l.entry.forget()
			}
		}
	}
}

// pageEntry returns the entry, perhaps not hydrated, of one of e's pages.
func (e *Entry) pageEntry(page uint32) *Entry {
	var buf [PageKeyLen]byte
	key := appendPageKey(buf[:0], e.home, e.generation, page)
	return e.db.entry(Pages, string(key))
}

func (e *Entry) replace(v value) {
	size, expiry := e.Size(), e.expiry
	e.value, e.known = v, true
	e.account(size, expiry)
	e.logImage()
}

func (e *Entry) logImage() {
	body := e.db.beginEffect(e)
	e.db.log = e.appendImage(e.db.log)
	e.drift = 0
	e.db.endEffect(body)
}

// change applies and logs a chain of operations. Once operations outweigh the value, it
// logs an image instead, so that hydrating never replays much more than it yields.
func (e *Entry) change(first *op) {
	size, expiry := e.Size(), e.expiry
	for o := first; o != nil; o = o.next {
		if !e.apply(o) {
			panic(Failure{fmt.Errorf("%w: operation %d does not fit its value", ErrCorrupt, o.code)})
		}
	}
	if image := e.account(size, expiry); int(e.drift) > 2*image+256 {
		e.logImage()
		return
	}
	body := e.db.beginEffect(e)
	for o := first; o != nil; o = o.next {
		e.db.log = o.append(e.db.log)
	}
	e.drift += int32(len(e.db.log) - body)
	e.db.endEffect(body)
}

// account updates the totals after a change from the given size and expiry,
// and returns roughly the length of e's image.
func (e *Entry) account(oldSize int, oldExpiry int64) int {
	size, image := e.weigh()
	if e.space == Pages {
		return image
	}
	if e.Exists() {
		size += keyOverhead + len(e.key)
	}
	t := &e.db.totals
	t.Bytes[e.space] += int64(size - oldSize)
	t.Freed += int64(max(oldSize-size, 0))
	if e.space == Keys {
		t.Keys += one(size != 0) - one(oldSize != 0)
		t.Expiring += one(e.expiry != 0) - one(oldExpiry != 0)
	}
	e.db.logWake = Earliest(e.db.logWake, e.wake())
	return image
}

func one(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
