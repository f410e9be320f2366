package record

import (
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"cistern/snapshot/wire"
)

// opcode names an operation. The numbers are stored.
type opcode uint8

const (
	opImage     opcode = iota // the whole value follows
	opDelete                  // the value is gone
	opTimes                   // expiry = at, due = n
	opData                    // data = text
	opPatchData               // overwrite data from offset n with text
	opInsert                  // insert the item (key, text) at an index
	opSet                     // the value of the item at an index = text
	opPatch                   // overwrite that value from offset n with text
	opRemove                  // remove n items from an index
	opAdopt                   // home = at, generation = n
	opLink                    // insert a link at an index; the tree's own items are gone
	opCount                   // add n and size to the link at an index
	opUnlink                  // remove n links from an index
	opSplice                  // replace n bytes of data from an index with text
	opcodes
)

// op is an operation other than an image. Items and links are named by index,
// which is exact because operations are always replayed in order.
type op struct {
	code        opcode
	tree        int
	page        uint32
	at, n, size int64
	key, text   string
	// next, if set, is applied after this operation, and logged in the same effect.
	next *op
}

// The fields that each operation stores, in this order.
const (
	hasTree = 1 << iota
	hasAt
	hasN
	hasSize
	hasPage
	hasKey
	hasText
)

var opFields = [opcodes]uint8{
	opTimes:     hasAt | hasN,
	opData:      hasText,
	opPatchData: hasN | hasText,
	opInsert:    hasTree | hasAt | hasKey | hasText,
	opSet:       hasTree | hasAt | hasText,
	opPatch:     hasTree | hasAt | hasN | hasText,
	opRemove:    hasTree | hasAt | hasN,
	opAdopt:     hasAt | hasN,
	opLink:      hasTree | hasAt | hasN | hasSize | hasPage | hasKey,
	opCount:     hasTree | hasAt | hasN | hasSize,
	opUnlink:    hasTree | hasAt | hasN,
	opSplice:    hasAt | hasN | hasText,
}

func (o *op) append(b []byte) []byte {
	b = append(b, byte(o.code))
	has := opFields[o.code]
	if has&hasTree != 0 {
		b = append(b, byte(o.tree))
	}
	if has&hasAt != 0 {
		b = msgp.AppendInt64(b, o.at)
	}
	if has&hasN != 0 {
		b = msgp.AppendInt64(b, o.n)
	}
	if has&hasSize != 0 {
		b = msgp.AppendInt64(b, o.size)
	}
	if has&hasPage != 0 {
		b = msgp.AppendUint32(b, o.page)
	}
	if has&hasKey != 0 {
		b = wire.AppendString(b, o.key)
	}
	if has&hasText != 0 {
		b = wire.AppendString(b, o.text)
	}
	return b
}

// readOp reads an operation whose strings stay part of the input.
func readOp(r *wire.Reader) (o op) {
	code := r.Uint()
	if code <= uint64(opDelete) || code >= uint64(opcodes) {
		r.Fail()
		return o
	}
	o.code = opcode(code)
	has := opFields[code]
	if has&hasTree != 0 {
		o.tree = r.Size()
	}
	if has&hasAt != 0 {
		o.at = r.Int()
	}
	if has&hasN != 0 {
		o.n = r.Int()
	}
	if has&hasSize != 0 {
		o.size = r.Int()
	}
	if has&hasPage != 0 {
		o.page = uint32(r.Size())
	}
	if has&hasKey != 0 {
		o.key = wire.View(r.Bytes())
	}
	if has&hasText != 0 {
		o.text = wire.View(r.Bytes())
	}
	return o
}

// MaxPatchOffset bounds how far into a string a patch may start; longer strings belong in a tree.
const MaxPatchOffset = 1 << 20

// apply performs o, copying the strings that it keeps. It reports false, having
// changed nothing that matters, if o does not fit v.
func (v *value) apply(o *op) bool {
	if v.typ == None || o.tree >= MaxTrees {
		return false
	}
	switch o.code {
	case opTimes:
		v.expiry, v.due = o.at, o.n
		return true
	case opData:
		v.data = strings.Clone(o.text)
		return true
	case opPatchData:
		return patch(&v.data, o.n, o.text)
	case opSplice:
		if !spans(o.at, o.n, len(v.data)) {
			return false
		}
		v.data = wire.View(slices.Concat([]byte(v.data[:o.at]), []byte(o.text), []byte(v.data[o.at+o.n:])))
		return true
	case opAdopt:
		v.branch(0)
		v.home, v.generation = uint64(o.at), uint64(o.n)
		return true
	case opLink, opCount, opUnlink:
		b := v.branch(o.tree)
		v.lastPage = max(v.lastPage, o.page)
		return b.applyToLinks(o)
	default:
		return v.branch(o.tree).applyToItems(o)
	}
}

// spans reports whether n elements from index at lie among length.
func spans(at, n int64, length int) bool {
	return at >= 0 && n >= 0 && at <= int64(length) && n <= int64(length)-at
}

func (b *branch) applyToItems(o *op) bool {
	at, n := int(o.at), b.items.len()
	switch {
	case len(b.links) > 0:
		return false
	case o.code == opInsert && spans(o.at, 0, n):
		b.items.insert(at, o.key, o.text)
		b.size += Item{o.key, o.text}.size()
	case o.code == opRemove && spans(o.at, o.n, n):
		b.size -= b.items.remove(at, int(o.n))
	case o.code == opSet && spans(o.at, 1, n):
		b.size += len(o.text) - len(b.items.at(at).Value)
		b.items.set(at, o.text)
	case o.code == opPatch && spans(o.at, 1, n) && o.n >= 0 && o.n <= MaxPatchOffset:
		b.size += b.items.patch(at, int(o.n), o.text)
	default:
		return false
	}
	b.count = b.items.len()
	return true
}

func (b *branch) applyToLinks(o *op) bool {
	at, n, size := int(o.at), int(o.n), int(o.size)
	switch {
	case o.code == opCount && spans(o.at, 1, len(b.links)):
		b.links[at].count += n
		b.links[at].size += size
		for i := at + 1; b.order != nil && i < len(b.order.sums); i += i & -i {
			b.order.sums[i] += n
		}
	case o.code == opLink && spans(o.at, 0, len(b.links)):
		if len(b.links) == 0 {
			*b = branch{}
		}
		if at == 0 {
			b.items.dropHints() // the first fence has none
		}
		b.links, b.order = slices.Insert(b.links, at, link{page: o.page, count: n, size: size}), nil
		b.items.insert(at, o.key, "")
	case o.code == opUnlink && spans(o.at, o.n, len(b.links)):
		gone := b.links[at : at+n]
		n, size = 0, 0
		for _, l := range gone {
			n, size = n-l.count, size-l.size
		}
		b.links, b.order = cut(b.links, at, len(gone)), nil
		b.items.remove(at, len(gone))
	default:
		return false
	}
	b.count += n
	b.size += size
	return true
}

// patch overwrites *s from an offset, padding it with zeros to reach that far.
func patch(s *string, offset int64, text string) bool {
	if offset < 0 || offset > MaxPatchOffset {
		return false
	}
	b := make([]byte, max(len(*s), int(offset)+len(text)))
	copy(b, *s)
	copy(b[offset:], text)
	*s = wire.View(b)
	return true
}
