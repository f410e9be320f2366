package snapshot

import (
	"slices"

	"github.com/tinylib/msgp/msgp"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// A block is records in address order, by column: a count, the lowest sequence
// number, then four strings of bytes. The first has each record's space, key
// length and body length; the second its sequence number less the lowest; then
// come all keys, then all bodies. Like bytes lie together and compress well, and
// a block is searched without building anything for each key.

type blockBuilder struct {
	shapes, keys, bodies, scratch []byte
	seqs                          []uint64
}

func (b *blockBuilder) size() int {
	return len(b.shapes) + 5*len(b.seqs) + len(b.keys) + len(b.bodies)
}

func (b *blockBuilder) add(r *record.Record) {
	b.shapes = msgp.AppendUint(msgp.AppendUint(append(b.shapes, byte(r.KeySpace())), uint(len(r.Key))), uint(len(r.Body)))
	b.seqs = append(b.seqs, r.Seq)
	b.keys = append(b.keys, r.Key...)
	b.bodies = append(b.bodies, r.Body...)
}

// finish appends the block to raw and empties the builder.
func (b *blockBuilder) finish(raw []byte) []byte {
	lowest := slices.Min(b.seqs)
	b.scratch = b.scratch[:0]
	for _, seq := range b.seqs {
		b.scratch = msgp.AppendUint64(b.scratch, seq-lowest)
	}
	raw = msgp.AppendUint64(msgp.AppendUint(raw, uint(len(b.seqs))), lowest)
	for _, column := range [][]byte{b.shapes, b.scratch, b.keys, b.bodies} {
		raw = msgp.AppendBytes(raw, column)
	}
	b.shapes, b.keys, b.bodies, b.seqs = b.shapes[:0], b.keys[:0], b.bodies[:0], b.seqs[:0]
	return raw
}

// block is a decoded block. One that is cached never changes.
type block struct {
	room   []byte // what open decompresses into
	orders []uint64
	rows   []row // one more than there are records
	keys   string
	bodies []byte
	memory int
}

// row says where a record's key and body start.
type row struct {
	seq       uint64
	key, body uint32
}

// decode makes b the block in raw, which it keeps, reusing the room that b has.
func (b *block) decode(raw []byte) bool {
	in := wire.Reader{Rest: raw}
	n, lowest := in.Count(), in.Uint()
	shapes, seqs := wire.Reader{Rest: in.Bytes()}, wire.Reader{Rest: in.Bytes()}
	b.keys, b.bodies, b.memory = wire.View(in.Bytes()), in.Bytes(), len(raw)+24*n
	if in.Err() != nil || n == 0 || n > len(seqs.Rest) {
		return false
	}
	b.orders, b.rows = slices.Grow(b.orders[:0], n)[:n], slices.Grow(b.rows[:0], n+1)[:n+1]
	b.rows[0] = row{}
	var previous record.Addr
	for i, key, body := 0, 0, 0; i < n; i++ {
		space, keyLen, bodyLen := shapes.Size(), shapes.Size(), shapes.Size()
		if space > int(record.Pages) || keyLen > len(b.keys)-key || bodyLen == 0 || bodyLen > len(b.bodies)-body ||
			space == int(record.Pages) && keyLen != record.PageKeyLen {
			return false
		}
		a := record.AddrOf(record.Space(space), b.keys[key:key+keyLen])
		if i > 0 && !previous.Before(a) {
			return false
		}
		key, body, previous = key+keyLen, body+bodyLen, a
		b.orders[i], b.rows[i].seq = a.Order, lowest+seqs.Uint()
		b.rows[i+1] = row{key: uint32(key), body: uint32(body)}
	}
	return seqs.Err() == nil
}

func (b *block) addr(i int) record.Addr {
	return record.Addr{Order: b.orders[i], Key: b.keys[b.rows[i].key:b.rows[i+1].key]}
}

func (b *block) record(i int) record.Record {
	from, to := b.rows[i].body, b.rows[i+1].body
	return record.Record{Addr: b.addr(i), Seq: b.rows[i].seq, Body: b.bodies[from:to:to]}
}

func (b *block) find(a record.Addr) (_ record.Record, found bool) {
	if i, found := b.search(a); found {
		return b.record(i), true
	}
	return record.Record{}, false
}

// search returns the index of the first record at or after a, and whether it is at a.
func (b *block) search(a record.Addr) (int, bool) {
	i, _ := slices.BinarySearch(b.orders, a.Order)
	for ; i < len(b.orders) && b.orders[i] == a.Order; i++ {
		if key := b.addr(i).Key; key >= a.Key {
			return i, key == a.Key
		}
	}
	return i, false
}
