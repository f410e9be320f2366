package record

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"cistern/snapshot/wire"
)

// Stretch is the end of a DB's log, as it once was. Any goroutine may read it,
// for as long as none of it is rolled back and DropLog is told of that.
type Stretch struct {
	log     []byte
	start   int
	effects []effect
	first   int // the number of effects[0]
	cleared uint64
}

// Stretch returns the log from an offset at which an effect begins.
func (db *DB) Stretch(from int) Stretch {
	skipped := db.effectsBefore(from)
	return Stretch{db.log, from, db.effects[skipped:], db.dropped + skipped + 1, db.totals.Cleared}
}

// Clone returns a stretch that is good whatever becomes of the DB.
func (s Stretch) Clone() Stretch {
	s.log, s.effects = slices.Clone(s.log), slices.Clone(s.effects)
	return s
}

// Len returns the stretch's bytes.
func (s Stretch) Len() int { return len(s.log) - s.start }

func (s Stretch) read(i int) (Space, Record) {
	return readEffect(&wire.Reader{Rest: s.log[s.effects[i].offset:]})
}

// latest is the last effect on an address.
type latest struct {
	order  uint64
	page   uint64 // orders pages of one Order, unless their generations are past 2^32
	effect int
}

// superseded marks an effect that a later one follows.
const superseded = 1 << 31

// chains returns, for each effect, one more than the index of the one before it on its address, or 0.
func (s Stretch) chains() (before []uint32, addresses int) {
	before, addresses = make([]uint32, len(s.effects)), len(s.effects)
	for i, fx := range s.effects {
		if at := fx.previous - s.first; at >= 0 {
			before[i], before[at] = uint32(at+1), before[at]|superseded
			addresses--
		}
	}
	return before, addresses
}

func (s Stretch) addresses(before []uint32, n int) []latest {
	all := make([]latest, 0, n)
	for i := range s.effects {
		if before[i]&superseded != 0 {
			continue
		}
		space, r := s.read(i)
		a, page := AddrOf(space, r.Key), uint64(0)
		if space == Pages {
			if page = binary.BigEndian.Uint64([]byte(r.Key[12:])); r.Key[8:12] != "\x00\x00\x00\x00" {
				page = 1<<64 - 1
			}
		}
		if r.Seq > s.cleared || a.Space() != Keys {
			all = append(all, latest{a.Order, page, i})
		}
	}
	slices.SortFunc(all, func(a, b latest) int {
		if a.order != b.order {
			return cmp.Compare(a.order, b.order)
		}
		if a.page != b.page {
			return cmp.Compare(a.page, b.page)
		}
		_, x := s.read(a.effect)
		_, y := s.read(b.effect)
		return strings.Compare(x.Key, y.Key)
	})
	return all
}

// Sorted returns a function that yields the stretch's effects in address order:
// for each address, newest first and back to a whole one, but for those that a
// clearing of Keys made void. The records stay part of the log.
func (s Stretch) Sorted() (next func() (Record, bool)) {
	before, n := s.chains()
	w := &walk{Stretch: s, before: before, addresses: s.addresses(before, n), ended: -1}
	return w.next
}

// walk follows the chains of effects some way ahead of reading them, so that the cache misses of reading overlap.
type walk struct {
	Stretch
	before    []uint32
	addresses []latest
	// The next effect to queue is of addresses[address], at one less than effect; with 0, its latest.
	address, effect int
	// ended is the last address whose whole record was yielded.
	ended int

	queue  []step
	buffer [64]step
	warmth byte
}

type step struct{ address, effect int }

func (w *walk) next() (Record, bool) {
	for len(w.queue) > 0 || w.refill() {
		at := w.queue[0]
		if w.queue = w.queue[1:]; at.address == w.ended {
			continue
		}
		_, r := w.read(at.effect)
		if r.Order = w.addresses[at.address].order; r.IsWhole() {
			w.ended = at.address
		}
		return r, true
	}
	return Record{}, false
}

func (w *walk) refill() bool {
	if w.address == w.ended {
		w.address, w.effect = w.address+1, 0
	}
	for w.queue = w.buffer[:0]; len(w.queue) < len(w.buffer) && w.address < len(w.addresses); {
		effect := w.effect - 1
		if effect < 0 {
			effect = w.addresses[w.address].effect
		}
		w.queue = append(w.queue, step{w.address, effect})
		if w.effect = int(w.before[effect] &^ superseded); w.effect == 0 {
			w.address++
		}
	}
	var offsets [len(w.buffer)]int
	for i, at := range w.queue {
		offsets[i] = w.effects[at.effect].offset
	}
	for _, offset := range offsets[:len(w.queue)] {
		w.warmth += Touch(wire.View(w.log[offset:]))
	}
	return len(w.queue) > 0
}
