package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"cistern/snapshot/wire"
)

// ErrCorrupt is the class of every error that says stored bytes are damaged.
var ErrCorrupt = errors.New("stored data is corrupt")

var errBadBody = fmt.Errorf("%w: a record cannot be decoded or does not fit the one before it", ErrCorrupt)

// Record is what one run, or one effect, says about one address. Its Body,
// never empty, is an image, a tombstone, or operations on an older record.
type Record struct {
	Addr
	Seq  uint64 // of the latest change in Body
	Body []byte
}

// IsWhole reports whether r makes all older records of its address irrelevant.
func (r Record) IsWhole() bool { return opcode(r.Body[0]) <= opDelete }

// IsTombstone reports whether r deletes its address.
func (r Record) IsTombstone() bool { return opcode(r.Body[0]) == opDelete }

// Wake returns the earliest expiry that r sets, or 0.
func (r Record) Wake() (wake int64) {
	if r.IsPage() {
		return 0
	}
	if r.IsWhole() {
		v := r.peek()
		return v.wake()
	}
	for in := (wire.Reader{Rest: r.Body}); len(in.Rest) > 0; {
		if o := readOp(&in); o.code == opTimes {
			wake = Earliest(o.at, o.n)
		}
	}
	return wake
}

// peek returns the type and times of a whole record.
func (r Record) peek() (v value) {
	if !r.IsTombstone() {
		v.readHeader(&wire.Reader{Rest: r.Body[1:]})
	}
	return v
}

// Fold reduces an address's records, newest first, to one, whose body may lie in scratch.
func Fold(chain []Record, scratch *[]byte) (Record, error) {
	out := chain[0]
	if out.IsWhole() || len(chain) == 1 {
		return out, nil
	}
	if slices.ContainsFunc(chain, Record.IsWhole) {
		v, _, err := hydrate(chain)
		*scratch = v.appendImage((*scratch)[:0])
		out.Body = *scratch
		return out, err
	}
	out.Body = (*scratch)[:0]
	for _, r := range slices.Backward(chain) {
		out.Body = append(out.Body, r.Body...)
	}
	*scratch = out.Body
	return out, nil
}

// hydrate builds the value that records, newest first, add up to. It also
// returns the bytes of operations that lie on top of the newest image.
func hydrate(chain []Record) (v value, drift int, err error) {
	if whole := slices.IndexFunc(chain, Record.IsWhole); whole >= 0 {
		if !chain[whole].IsTombstone() && !v.readImage(chain[whole].Body) {
			return value{}, 0, errBadBody
		}
		chain = chain[:whole]
	}
	for _, r := range slices.Backward(chain) {
		drift += len(r.Body)
		for in := (wire.Reader{Rest: r.Body}); len(in.Rest) > 0; {
			if o := readOp(&in); in.Err() != nil || !v.apply(&o) {
				return value{}, 0, errBadBody
			}
		}
	}
	return v, drift, nil
}

func (v *value) appendImage(b []byte) []byte {
	if v.typ == None {
		return append(b, byte(opDelete))
	}
	b = append(b, byte(opImage), byte(v.typ))
	b = msgp.AppendInt64(b, v.expiry)
	b = msgp.AppendInt64(b, v.due)
	b = wire.AppendString(b, v.data)
	if v.collection == nil {
		return b
	}
	b = msgp.AppendUint64(b, v.home)
	b = msgp.AppendUint64(b, v.generation)
	b = msgp.AppendUint32(b, v.lastPage)
	for i := range v.trees {
		t := &v.trees[i]
		if len(t.links) == 0 {
			b = t.items.appendImage(msgp.AppendUint(b, uint(t.count)))
		} else {
			b = msgp.AppendUint(b, 0)
		}
		b = msgp.AppendUint(b, uint(len(t.links)))
		for k, l := range t.links {
			b = msgp.AppendUint32(wire.AppendString(b, t.items.key(k)), l.page)
			b = msgp.AppendUint(msgp.AppendUint(b, uint(l.count)), uint(l.size))
		}
	}
	return b
}

func (v *value) readHeader(in *wire.Reader) {
	v.typ, v.expiry, v.due = Type(in.Uint()), in.Int(), in.Int()
}

// readImage decodes an image, whose strings all share one copy of it.
func (v *value) readImage(body []byte) bool {
	in := wire.Reader{Rest: bytes.Clone(body[1:])}
	v.readHeader(&in)
	v.data = wire.View(in.Bytes())
	if len(in.Rest) > 0 {
		v.collection = &collection{home: in.Uint(), generation: in.Uint(), lastPage: uint32(in.Size())}
	}
	for len(in.Rest) > 0 && len(v.trees) < MaxTrees {
		t := v.branch(len(v.trees))
		t.count = in.Count()
		t.items, t.size = readItems(&in, t.count)
		if t.links = make([]link, in.Count()); t.count > 0 && len(t.links) > 0 {
			return false
		}
		for i := range t.links {
			t.items.insert(i, wire.View(in.Bytes()), "")
			l := link{page: uint32(in.Size()), count: in.Size(), size: in.Size()}
			t.links[i], t.count, t.size = l, t.count+l.count, t.size+l.size
		}
	}
	return in.Err() == nil && len(in.Rest) == 0 && v.typ != None && v.typ <= pageType
}

// IsSound reports whether r's body can be decoded.
func (r Record) IsSound() bool {
	if r.IsWhole() {
		_, _, err := hydrate([]Record{r})
		return err == nil
	}
	in := wire.Reader{Rest: r.Body}
	for len(in.Rest) > 0 {
		readOp(&in)
	}
	return in.Err() == nil
}
