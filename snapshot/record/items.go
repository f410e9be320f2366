package record

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"cistern/snapshot/wire"
)

// items is a sequence of items in two allocations, neither of which the collector scans.
type items struct {
	// text holds each item as an image does: its key, then its value, as msgpack
	// binary data. It is only appended to or replaced, so strings may be views of it.
	text  []byte
	slots []slot
	// live is the bytes of text that slots refer to.
	live int
	// If hinted, all keys start with prefix. See search.go.
	prefix string
	hinted bool
	finger uint32
}

// slot is where an item starts in the text and, if hinted, the four bytes of its key after the prefix.
type slot struct{ at, hint uint32 }

// packItems copies a slice of items.
func packItems(all []Item) (s items) {
	size := 0
	for _, it := range all {
		size += fieldLen(it.Key) + fieldLen(it.Value)
	}
	s.text, s.slots = make([]byte, 0, size), make([]slot, len(all))
	for i, it := range all {
		s.slots[i].at = s.write(it.Key, it.Value)
	}
	return s
}

// readItems takes n items from in, whose bytes it keeps, and returns their size.
func readItems(in *wire.Reader, n int) (s items, size int) {
	start := in.Rest
	s.slots = make([]slot, n)
	for i := range s.slots {
		s.slots[i].at = uint32(len(start) - len(in.Rest))
		size += Item{wire.View(in.Bytes()), wire.View(in.Bytes())}.size()
	}
	s.live = max(len(start)-len(in.Rest), 0)
	s.text = start[:s.live:s.live]
	return s, size
}

func (s *items) len() int { return len(s.slots) }

func (s *items) memory() int { return cap(s.text) + 8*cap(s.slots) }

func fieldLen(s string) int {
	switch {
	case len(s) <= math.MaxUint8:
		return 2 + len(s)
	case len(s) <= math.MaxUint16:
		return 3 + len(s)
	}
	return 5 + len(s)
}

// field returns the binary data at an offset in the text, and the offset after it.
func (s *items) field(at uint32) (string, uint32) {
	const bin8, bin16 = 0xc4, 0xc5
	var n uint32
	switch b := s.text[at:]; b[0] {
	case bin8:
		n, at = uint32(b[1]), at+2
	case bin16:
		n, at = uint32(binary.BigEndian.Uint16(b[1:])), at+3
	default:
		n, at = binary.BigEndian.Uint32(b[1:]), at+5
	}
	return wire.View(s.text[at : at+n]), at + n
}

func (s *items) key(i int) string {
	key, _ := s.field(s.slots[i].at)
	return key
}

// item returns an item and its text.
func (s *items) item(i int) (it Item, text []byte) {
	at := s.slots[i].at
	key, next := s.field(at)
	value, end := s.field(next)
	return Item{key, value}, s.text[at:end]
}

func (s *items) at(i int) Item {
	it, _ := s.item(i)
	return it
}

// appendRange appends views of the items from one index up to another.
func (s *items) appendRange(to []Item, lo, hi int) []Item {
	to = slices.Grow(to, hi-lo)
	for i := lo; i < hi; i++ {
		to = append(to, s.at(i))
	}
	return to
}

func (s *items) appendImage(b []byte) []byte {
	for i := range s.slots {
		_, text := s.item(i)
		b = append(b, text...)
	}
	return b
}

// write appends an item to the text, and returns its offset.
func (s *items) write(key, value string) uint32 {
	at := len(s.text)
	s.text = wire.AppendString(wire.AppendString(s.text, key), value)
	s.live += len(s.text) - at
	return uint32(at)
}

// reserve makes room for an item, and for more after it: the more if items are being replaced.
func (s *items) reserve(key, value string) {
	const minSpare, maxSpare = 32, 16 << 10
	need := fieldLen(key) + fieldLen(value)
	if need <= cap(s.text)-len(s.text) {
		return
	}
	spare := s.live / 2
	if len(s.text) > s.live {
		spare = s.live
	}
	s.compact(need + min(max(spare, minSpare), maxSpare))
}

// compact moves the items to a new text, with some room to spare.
func (s *items) compact(room int) {
	text := slices.Grow([]byte(nil), s.live+room)
	if len(s.text) == s.live {
		text = append(text, s.text...)
	} else {
		for i := range s.slots {
			_, item := s.item(i)
			s.slots[i].at, text = uint32(len(text)), append(text, item...)
		}
	}
	if s.text = text; s.hinted {
		s.prefix = s.key(len(s.slots) - 1)[:len(s.prefix)] // or it would keep the old text alive
	}
}

func (s *items) insert(at int, key, value string) {
	s.reserve(key, value)
	s.slots = slices.Insert(s.slots, at, slot{s.write(key, value), s.hintFor(key)})
}

// set replaces the value of an item.
func (s *items) set(at int, value string) {
	old, text := s.item(at)
	s.reserve(old.Key, value)
	s.live -= len(text)
	s.slots[at].at = s.write(old.Key, value)
	s.shrink()
}

// patch overwrites the value of an item from an offset, padding it with zeros to reach that far, and returns its growth.
func (s *items) patch(at, offset int, text string) int {
	value := s.at(at).Value
	growth := max(offset+len(text)-len(value), 0)
	if growth > 0 {
		value += strings.Repeat("\x00", growth)
	}
	s.set(at, value)
	// No view of the new copy has been given out yet.
	_, item := s.item(at)
	copy(item[len(item)-len(value)+offset:], text)
	return growth
}

// remove removes n items from an index, and returns their size.
func (s *items) remove(at, n int) (size int) {
	for i := at; i < at+n; i++ {
		it, text := s.item(i)
		size, s.live = size+it.size(), s.live-len(text)
	}
	// If many keys go, the rest may share a longer prefix.
	if s.slots = cut(s.slots, at, n); n >= minHinted || len(s.slots) < minHinted {
		s.dropHints()
	}
	s.shrink()
	return size
}

// shrink gives back a text that is mostly dead.
func (s *items) shrink() {
	if len(s.text) > 4*s.live+256 {
		s.compact(s.live / 2)
	}
}

// cut removes n elements from an index, in constant time at the front.
func cut[T any](s []T, at, n int) []T {
	if at == 0 && n < len(s) {
		clear(s[:n])
		return s[n:]
	}
	return slices.Delete(s, at, at+n)
}
