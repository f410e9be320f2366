package record

import (
	"encoding/binary"
	"math"
	"strings"
)

// A search of sorted keys would touch bytes all over their text. Hints spare it
// that: they are the four bytes that follow the prefix which all keys share, side
// by side. They are made by the first search, kept up by changes, and never stored.

// slotsPerLine is how many fit in a line of the processor's cache.
const slotsPerLine = 8

// minHinted is the number of keys below which hints are not worth making.
const minHinted = 16

// search returns the index at which key is or would be. The items from first on must be sorted; any before them are ignored.
func (s *items) search(first int, key string) (int, bool) {
	lo, hi := s.narrow(first, key)
	for lo < hi {
		mid := int(uint(lo+hi) >> 1)
		switch found := s.key(mid); {
		case found == key:
			return mid, true
		case found < key:
			lo = mid + 1
		default:
			hi = mid
		}
	}
	return lo, false
}

// narrow returns the range outside which all keys are below or above key.
func (s *items) narrow(first int, key string) (lo, hi int) {
	n := len(s.slots)
	if n < minHinted {
		return first, n
	}
	if !s.hinted {
		s.makeHints(first)
	}
	if !strings.HasPrefix(key, s.prefix) {
		if key < s.prefix {
			return first, first
		}
		return n, n
	}
	hint := s.hintFor(key)
	lo = s.place(first, hint)
	// Nearly always there is one such key at most.
	for hi = lo; hi < n && s.slots[hi].hint == hint; hi++ {
		if hi > lo+2 && hint < math.MaxUint32 {
			return lo, hi + countBelow(s.slots[hi:], hint+1)
		}
	}
	return lo, hi
}

// place returns the first slot from first on whose hint is not lower. It looks
// where the last search ended before anywhere else, since warming makes each search twice.
func (s *items) place(first int, hint uint32) int {
	at := int(s.finger)
	if at <= first || at > len(s.slots) || s.slots[at-1].hint >= hint || at < len(s.slots) && s.slots[at].hint < hint {
		at = first + countBelow(s.slots[first:], hint)
		s.finger = uint32(at)
	}
	return at
}

// countBelow counts the slots with a lower hint. Each step reads three of them
// at once, so that their cache misses overlap, and has no branch to mispredict.
func countBelow(slots []slot, hint uint32) (at int) {
	isBelow := func(i int) int { return int((uint64(slots[i].hint) - uint64(hint)) >> 63) }
	n := len(slots)
	for ; n >= 4; n -= 3 * (n / 4) {
		quarter := n / 4
		at += quarter * (isBelow(at+quarter-1) + isBelow(at+2*quarter-1) + isBelow(at+3*quarter-1))
	}
	for i, end := at, at+n; i < end; i++ {
		at += isBelow(i)
	}
	return at
}

func (s *items) makeHints(first int) {
	last := s.key(len(s.slots) - 1)
	s.prefix, s.hinted = last[:commonPrefix(last, s.key(first))], true
	for i := first; i < len(s.slots); i++ {
		s.slots[i].hint = s.hintFor(s.key(i))
	}
}

// hintFor returns a key's hint. If it can have none, all hints are dropped.
func (s *items) hintFor(key string) uint32 {
	if !s.hinted || !strings.HasPrefix(key, s.prefix) {
		s.dropHints()
		return 0
	}
	var b [4]byte
	if key = key[len(s.prefix):]; len(key) >= len(b) {
		return binary.BigEndian.Uint32([]byte(key[:len(b)]))
	}
	copy(b[:], key)
	return binary.BigEndian.Uint32(b[:])
}

func (s *items) dropHints() { s.prefix, s.hinted = "", false }

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
