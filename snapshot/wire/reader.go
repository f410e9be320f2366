// Package wire reads and writes the msgpack streams that Cistern stores.
//
// A stored structure is a bare sequence of msgpack values in a fixed order. A
// Reader keeps its first error and yields zeros from then on, so a decoder is
// straight-line code with one check at the end, and it never allocates more
// than its input could hold.
package wire

import (
	"errors"
	"math"
	"unsafe"

	"github.com/tinylib/msgp/msgp"
)

// ErrMalformed means that bytes do not hold the structure that was expected.
var ErrMalformed = errors.New("malformed msgpack data")

// AppendString appends s as msgpack binary data.
func AppendString(b []byte, s string) []byte {
	return append(msgp.AppendBytesHeader(b, uint32(len(s))), s...)
}

// View returns b as a string without copying it. b must not change while the string lives.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Reader consumes msgpack values from the front of Rest.
type Reader struct {
	Rest []byte
	bad  bool
}

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.Rest, r.bad = nil, true }

// Err reports whether every read so far succeeded.
func (r *Reader) Err() error {
	if r.bad {
		return ErrMalformed
	}
	return nil
}

// Uint reads an unsigned integer.
func (r *Reader) Uint() uint64 {
	if len(r.Rest) > 0 && r.Rest[0] < 0x80 {
		v := r.Rest[0]
		r.Rest = r.Rest[1:]
		return uint64(v)
	}
	v, rest, err := msgp.ReadUint64Bytes(r.Rest)
	return advance(r, v, rest, err)
}

// Int reads a signed integer.
func (r *Reader) Int() int64 {
	if len(r.Rest) > 0 && r.Rest[0] < 0x80 {
		return int64(r.Uint())
	}
	v, rest, err := msgp.ReadInt64Bytes(r.Rest)
	return advance(r, v, rest, err)
}

// Size reads an integer from 0 to 2^31-1.
func (r *Reader) Size() int { return r.atMost(math.MaxInt32) }

// Count reads the number of values that follow, each at least a byte long.
func (r *Reader) Count() int { return r.atMost(len(r.Rest)) }

func (r *Reader) atMost(limit int) int {
	n := r.Uint()
	if n > uint64(limit) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads binary data, which stays part of the input.
func (r *Reader) Bytes() []byte {
	const bin8 = 0xc4
	if b := r.Rest; len(b) >= 2 && b[0] == bin8 && int(b[1]) <= len(b)-2 {
		end := 2 + int(b[1])
		r.Rest = b[end:]
		return b[2:end]
	}
	v, rest, err := msgp.ReadBytesZC(r.Rest)
	return advance(r, v, rest, err)
}

func advance[T any](r *Reader, v T, rest []byte, err error) T {
	if err != nil {
		r.Fail()
		var zero T
		return zero
	}
	r.Rest = rest
	return v
}
