package snapshot

import (
	"encoding/binary"
	"slices"
	"sync"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// table is a block as it is kept for lookups: a hash table of records, each of
// which can be decoded alone. It is never stored, and never changes.
//
// Neighbouring records tend to be alike, as the sessions of one application are.
// So each is kept as literal bytes and copies from a sample of its
// neighbours. Such data takes about half of its plain size.
type table struct {
	// A slot is 0, or a record's offset in the text and the low byte of its fingerprint.
	slots []uint32
	// After one unused byte, each record is a sequence number, a length and that many bytes of steps.
	text   []byte
	sample *sample
}

// maxTable is as far as the three bytes of a slot's offset reach.
const maxTable = 1 << 24

// appendPlain appends what tells an address from all others, and then body.
func appendPlain(b []byte, a record.Addr, body []byte) []byte {
	b = binary.AppendUvarint(append(b, byte(a.KeySpace())), uint64(len(a.Key)))
	return append(append(b, a.Key...), body...)
}

var tableScratch = sync.Pool{New: func() any { return new([]byte) }}

// blocksPerSample is how many neighbouring blocks share a sample, so that all samples stay in the processor's cache.
const blocksPerSample = 32

func sampleOf(b *block) *sample {
	var plain []byte
	for i := 0; i < len(b.orders) && len(plain) < maxSample; i++ {
		r := b.record(i)
		plain = appendPlain(plain, r.Addr, r.Body[:min(len(r.Body), maxSample)])
	}
	return newSample(plain)
}

// newTable returns nil if the block is too large.
func newTable(b *block, s *sample) *table {
	if b.memory >= maxTable/2 {
		return nil
	}
	n := len(b.orders)
	t := &table{slots: make([]uint32, n+n/4+1), sample: s}
	scratch := tableScratch.Get().(*[]byte)
	defer tableScratch.Put(scratch)
	plain, steps := make([]byte, 0, 2<<10), make([]byte, 0, 2<<10)
	text := (*scratch)[:0]
	text = append(text, 0)
	for i := range n {
		r := b.record(i)
		plain = appendPlain(plain[:0], r.Addr, r.Body)
		hash := fingerprint(r.Addr)
		at := t.home(hash)
		for t.slots[at] != 0 {
			at = t.after(at)
		}
		t.slots[at] = uint32(len(text))<<8 | uint32(byte(hash))
		steps = s.encode(steps[:0], plain)
		text = append(binary.AppendUvarint(binary.AppendUvarint(text, r.Seq), uint64(len(steps))), steps...)
	}
	text = append(text, make([]byte, overrun)...)
	t.text, *scratch = slices.Clone(text), text
	return t
}

func (t *table) memory() int { return 4*cap(t.slots) + cap(t.text) + 64 }

// home is the first slot to try.
func (t *table) home(hash uint64) int { return int(hash >> 32 * uint64(len(t.slots)) >> 32) }

func (t *table) after(at int) int {
	if at++; at == len(t.slots) {
		return 0
	}
	return at
}

// next returns the first slot from at on that is empty, or may be of a fingerprint.
func (t *table) next(at int, hash uint64) int {
	for t.slots[at] != 0 && byte(t.slots[at]) != byte(hash) {
		at = t.after(at)
	}
	return at
}

// find returns the record at an address with a fingerprint. Its body is appended to bodies.
func (t *table) find(a record.Addr, hash uint64, bodies *[]byte) (_ record.Record, found bool) {
	for at := t.next(t.home(hash), hash); t.slots[at] != 0; at = t.next(t.after(at), hash) {
		coded := t.text[t.slots[at]>>8:]
		seq, n := binary.Uvarint(coded)
		length, k := binary.Uvarint(coded[n:])
		grown := t.sample.decode(*bodies, coded[n+k:][:length])
		plain := grown[len(*bodies):]
		keyLen, n := binary.Uvarint(plain[1:])
		if key := plain[1+n:][:keyLen]; plain[0] == byte(a.KeySpace()) && wire.View(key) == a.Key {
			*bodies = grown
			return record.Record{Addr: a, Seq: seq, Body: plain[1+n+len(key):]}, true
		}
	}
	return record.Record{}, false
}
