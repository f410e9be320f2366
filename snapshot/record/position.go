package record

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/zeebo/xxh3"
)

// Space separates users' keys from hidden ones.
type Space uint8

const (
	// Keys holds what users store. FLUSHALL clears it.
	Keys Space = iota
	// Code holds scripts and functions. Checkpoints and clones carry it with Keys.
	Code
	// System holds idempotency records, messages and usage, which a restore never rewinds.
	System
	// Pages holds the pages of large values. Each is ordered beside the key that created it.
	Pages
)

// PositionBits is the width of a position, which JavaScript can hold exactly.
const PositionBits = 53

const slotBits = 14

// crc16Tables[n] has the CRC of each byte followed by n zeros, so that four bytes take one step.
var crc16Tables = func() (t [4][256]uint16) {
	for i := range 256 {
		c := uint16(i) << 8
		for n := range t {
			for range 8 {
				c = c<<1 ^ c>>15*0x1021
			}
			t[n][i] = c
		}
	}
	return t
}()

// Slot is the Redis Cluster slot of key: the CRC16 of its {tag}, or else of all of it.
func Slot(key string) int {
	if open := strings.IndexByte(key, '{'); open >= 0 {
		if n := strings.IndexByte(key[open+1:], '}'); n > 0 {
			key = key[open+1 : open+1+n]
		}
	}
	var c uint16
	t := &crc16Tables
	for ; len(key) >= 4; key = key[4:] {
		c = t[3][byte(c>>8)^key[0]] ^ t[2][byte(c)^key[1]] ^ t[1][key[2]] ^ t[0][key[3]]
	}
	for i := range len(key) {
		c = c<<8 ^ t[0][byte(c>>8)^key[i]]
	}
	return int(c) % (1 << slotBits)
}

// Position orders keys: the slot, then a hash. It is also the SCAN cursor.
func Position(key string) uint64 {
	const hashBits = PositionBits - slotBits
	return uint64(Slot(key))<<hashBits | xxh3.HashString(key)>>(64-hashBits)
}

// Addr is a place in the order of everything stored. Order holds the space, the
// position and, in its lowest bit, whether this is a page; Key breaks ties.
type Addr struct {
	Order uint64
	Key   string
}

// End follows every stored address.
var End = Start(Pages, 0)

// Start is the first address at or after a position in a space.
func Start(space Space, position uint64) Addr {
	return Addr{Order: (uint64(space)<<PositionBits + position) << 1}
}

// AddrOf returns the address of a key. A page's key must be PageKeyLen long.
func AddrOf(space Space, key string) Addr {
	if space == Pages {
		return Addr{binary.BigEndian.Uint64([]byte(key[:8])) | 1, key}
	}
	return Addr{Start(space, Position(key)).Order, key}
}

// Compare orders addresses.
func (a Addr) Compare(b Addr) int {
	if a.Order != b.Order {
		return cmp.Compare(a.Order, b.Order)
	}
	return strings.Compare(a.Key, b.Key)
}

// Before reports whether a precedes b.
func (a Addr) Before(b Addr) bool { return a.Order < b.Order || a.Order == b.Order && a.Key < b.Key }

// IsPage reports whether a is the address of a page.
func (a Addr) IsPage() bool { return a.Order&1 != 0 }

// Space returns the space of a key, or of the key that a page belongs to.
func (a Addr) Space() Space { return Space(a.Order >> (PositionBits + 1)) }

// KeySpace returns the space that a's Key is in, as AddrOf takes it.
func (a Addr) KeySpace() Space {
	if a.IsPage() {
		return Pages
	}
	return a.Space()
}

// Position returns a's position within its space.
func (a Addr) Position() uint64 { return a.Order >> 1 & (1<<PositionBits - 1) }

// NextPosition is the first address after a's position and all its pages.
func (a Addr) NextPosition() Addr { return Addr{Order: a.Order | 1 + 1} }

// PageKeyLen is the length of a page's key: its value's home (the Order of the
// key that created it), its value's generation, and its number.
const PageKeyLen = 8 + 8 + 4

func appendPageKey(b []byte, home, generation uint64, page uint32) []byte {
	b = binary.BigEndian.AppendUint64(b, home)
	b = binary.BigEndian.AppendUint64(b, generation)
	return binary.BigEndian.AppendUint32(b, page)
}

// Retires reports whether a is page 0 of a generation, which is only ever
// written to say that the whole generation is dead, and where that generation ends.
func (a Addr) Retires() (end Addr, ok bool) {
	if !a.IsPage() || a.Key[16:] != "\x00\x00\x00\x00" {
		return Addr{}, false
	}
	return Addr{a.Order, a.Key[:16] + "\xff\xff\xff\xff"}, true
}
