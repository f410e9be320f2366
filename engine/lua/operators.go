package lua

import (
	"math"
	"strings"
)

// maxMetaChain bounds how many __index or __newindex tables one access follows.
const maxMetaChain = 100

func (s *State) metatable(v Value) *Table {
	switch v.Kind() {
	case KindTable:
		return v.Table().meta
	case KindString:
		return s.stringMeta
	}
	return nil
}

func (s *State) metamethod(v Value, event string) Value {
	if meta := s.metatable(v); meta != nil {
		s.Work(6)
		return s.Field(meta, event)
	}
	return Nil
}

// either returns the first operand's metamethod, or else the second's.
func (s *State) either(a, b Value, event string) Value {
	if h := s.metamethod(a, event); !h.isNil() {
		return h
	}
	return s.metamethod(b, event)
}

// shared returns a metamethod if both operands have the same.
func (s *State) shared(a, b Value, event string) Value {
	if h := s.metamethod(a, event); s.rawEqual(h, s.metamethod(b, event)) {
		return h
	}
	return Nil
}

// index is v[key].
func (s *State) index(v, key Value) Value {
	for i := range maxMetaChain {
		t := v.Table()
		if t != nil {
			if found := s.get(t, key); !found.isNil() || t.meta == nil {
				return found
			}
		}
		h := s.metamethod(v, "__index")
		switch {
		case h.Kind() == KindFunction:
			return s.apply(h, v, key)
		case !h.isNil():
			v = h
		case t == nil:
			s.typeFault("index", v, min(i, 1))
		default:
			return Nil
		}
	}
	s.fault("loop in gettable")
	return Nil
}

// assign is v[key] = value.
func (s *State) assign(v, key, value Value) {
	for i := range maxMetaChain {
		t, h := v.Table(), Nil
		if t != nil && t.frozen {
			s.fault(errFrozen)
		}
		if t == nil || t.meta != nil && s.get(t, key).isNil() {
			h = s.metamethod(v, "__newindex")
		}
		switch {
		case h.Kind() == KindFunction:
			s.apply(h, v, key, value)
			return
		case !h.isNil():
			v = h
		case t == nil:
			s.typeFault("index", v, min(i, 1))
		default:
			s.store(t, key, value)
			return
		}
	}
	s.fault("loop in settable")
}

func compute(op operator, x, y float64) float64 {
	switch op {
	case opAdd:
		return x + y
	case opSub:
		return x - y
	case opMul:
		return x * y
	case opDiv:
		return x / y
	case opMod:
		return x - float64(math.Floor(x/y)*y) // the conversion forbids a fused multiply-add
	case opPow:
		return pow(x, y)
	}
	return -x
}

// arithmetic is the slow path of an operator from opAdd to opNeg.
func (f *frame) arithmetic(at *site, op operator, a, b Value) Value {
	s := f.s
	f.site = at
	x, firstOK := s.ToNumber(a)
	if y, ok := s.ToNumber(b); ok && firstOK {
		if s.Work(10); op == opPow {
			s.Work(powerSteps)
		}
		return Number(compute(op, x, y))
	}
	h := s.either(a, b, [...]string{"__add", "__sub", "__mul", "__div", "__mod", "__pow", "__unm"}[op-opAdd])
	if h.isNil() && firstOK {
		s.typeFault("perform arithmetic on", b, 1)
	} else if h.isNil() {
		s.typeFault("perform arithmetic on", a, 0)
	}
	return s.apply(h, a, b)
}

func (s *State) rawEqual(a, b Value) bool {
	switch {
	case a.isNumber():
		return b.isNumber() && a.Float() == b.Float()
	case a.Kind() == KindString:
		return a.bits>>32 == b.bits>>32 && s.sameString(a, b)
	}
	return a == b
}

func (s *State) equal(a, b Value) bool {
	if s.rawEqual(a, b) {
		return true
	}
	if a.Kind() != KindTable || b.Kind() != KindTable {
		return false
	}
	h := s.shared(a, b, "__eq")
	return !h.isNil() && s.apply(h, a, b).Truth()
}

// less is a < b, or a <= b.
func (s *State) less(a, b Value, orEqual bool) bool {
	switch kind := a.Kind(); {
	case kind != b.Kind():
		s.fault("attempt to compare %s with %s", kind, b.Kind())
	case kind == KindNumber:
		return a.Float() < b.Float() || orEqual && a.Float() == b.Float()
	case kind == KindString:
		s.Work(2 + min(len(a.Str()), len(b.Str()))/bytesPerStep)
		order := strings.Compare(a.Str(), b.Str())
		return order < 0 || orEqual && order == 0
	}
	if h := s.shared(a, b, "__le"); orEqual && !h.isNil() {
		return s.apply(h, a, b).Truth()
	}
	h := s.shared(a, b, "__lt")
	if h.isNil() {
		s.fault("attempt to compare two %s values", a.Kind())
	}
	if orEqual {
		return !s.apply(h, b, a).Truth()
	}
	return s.apply(h, a, b).Truth()
}

func isText(v Value) bool { return v.isNumber() || v.Kind() == KindString }

// concat joins the stack from base on, right to left. sites[i] describes operands i and i+1.
func (f *frame) concat(base int, sites []*site) Value {
	s := f.s
	for end := len(s.stack); end-base > 1; end = len(s.stack) {
		from := end
		for from > base && isText(s.stack[from-1]) {
			from--
		}
		if end-from >= 2 {
			s.stack = append(s.stack[:from], s.join(s.stack[from:end]))
			continue
		}
		a, b := s.stack[end-2], s.stack[end-1]
		f.site = sites[end-2-base]
		h := s.either(a, b, "__concat")
		if h.isNil() && isText(a) {
			s.typeFault("concatenate", b, 1)
		} else if h.isNil() {
			s.typeFault("concatenate", a, 0)
		}
		v := s.apply(h, a, b)
		s.stack = append(s.stack[:end-2], v)
	}
	return s.first(base)
}

// join concatenates strings and numbers. If the first is the latest long result
// it is extended in place, so that a loop of s = s .. x takes linear time and memory.
func (s *State) join(parts []Value) Value {
	const long, numberRoom = 256, 21
	size := 0
	for _, v := range parts {
		if size += len(v.Str()); v.isNumber() {
			size += numberRoom
		}
	}
	b := buffer{s: s}
	if first := parts[0].Str(); len(first) >= long && isViewOf(first, s.joined) {
		b.bytes, parts, size = s.joined, parts[1:], size-len(first)
	}
	b.reserve(size)
	for _, v := range parts {
		b.text(v)
	}
	if len(b.bytes) >= long {
		s.joined = b.bytes
	}
	return b.value()
}

// buffer builds a string, and charges for it as it grows.
type buffer struct {
	s     *State
	bytes []byte
}

func (b *buffer) reserve(n int) {
	if n > cap(b.bytes)-len(b.bytes) {
		size := max(len(b.bytes)+n, 2*len(b.bytes), 16)
		b.s.Alloc(size)
		b.bytes = append(make([]byte, 0, size), b.bytes...)
	}
}

func (b *buffer) add(text string) {
	b.reserve(len(text))
	b.bytes = append(b.bytes, text...)
}

func (b *buffer) put(bytes ...byte) {
	b.reserve(len(bytes))
	b.bytes = append(b.bytes, bytes...)
}

func (b *buffer) number(f float64, precision int) {
	var digits [32]byte
	b.s.Work(30)
	b.put(appendNumber(digits[:0], f, precision)...)
}

// text adds a string or a number.
func (b *buffer) text(v Value) {
	if v.isNumber() {
		b.number(v.Float(), numberPrecision)
	} else {
		b.add(v.Str())
	}
}

func (b *buffer) value() Value { return String(view(b.bytes)) }
