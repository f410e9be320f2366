package snapshot

import (
	"encoding/binary"
	"math/bits"
)

// sample compresses short texts against one that is like them. The libraries
// that can do so take longer to start than such a text takes to copy.
//
// A coded text is a series of steps. Each is a count of literal bytes, those
// bytes and, unless that is the end, the length and offset of a copy from the sample.
type sample struct {
	text []byte // the start of room
	room [maxSample + overrun]byte
	// starts says where in the text some minCopy bytes with a hash are.
	starts [1 << startBits]uint8
}

const (
	// maxSample is as far as the one byte of a copy's offset reaches.
	maxSample = 255
	minCopy   = 4
	startBits = 10
	// overrun is the length up to which decoding copies a fixed number of bytes, and then takes some back.
	overrun = 32
	// A text longer than maxCoded has too little to gain, and is left as it is.
	maxCoded = 4 * maxSample
)

func hashStart(b []byte) uint32 {
	return binary.LittleEndian.Uint32(b) * 2654435761 >> (32 - startBits)
}

// newSample copies the start of text.
func newSample(text []byte) *sample {
	s := new(sample)
	s.text = s.room[:copy(s.room[:maxSample], text)]
	for at := len(s.text) - minCopy; at >= 0; at-- {
		s.starts[hashStart(s.text[at:])] = uint8(at)
	}
	return s
}

// encode appends the steps of plain.
func (s *sample) encode(b, plain []byte) []byte {
	done := 0
	for at := 0; at+minCopy <= len(plain) && len(plain) <= maxCoded && len(s.text) >= minCopy; {
		from := int(s.starts[hashStart(plain[at:])])
		if binary.LittleEndian.Uint32(s.text[from:]) != binary.LittleEndian.Uint32(plain[at:]) {
			at += 1 + (at-done)>>5 // the longer nothing is found, the less is sought
			continue
		}
		n := sharedLen(s.text[from:], plain[at:])
		b = append(appendLiterals(b, plain[done:at]), byte(n), byte(from))
		at += n
		done = at
	}
	if done < len(plain) {
		b = appendLiterals(b, plain[done:])
	}
	return b
}

func sharedLen(a, b []byte) (n int) {
	most := min(len(a), len(b))
	for ; n+8 <= most; n += 8 {
		if diff := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

func appendLiterals(b, literals []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(literals))), literals...)
}

// decode appends the text that steps were encoded from. Past their end, steps must have room for overrun bytes.
func (s *sample) decode(b, steps []byte) []byte {
	for len(steps) > 0 {
		count, n := uint64(steps[0]), 1
		if count >= 0x80 {
			count, n = binary.Uvarint(steps)
		}
		b, steps = appendSome(b, steps[n:], int(count)), steps[n+int(count):]
		if len(steps) > 0 {
			b, steps = appendSome(b, s.room[steps[1]:], int(steps[0])), steps[2:]
		}
	}
	return b
}

// appendSome appends from[:n], without a call if that is short.
func appendSome(b, from []byte, n int) []byte {
	if end := len(b); n <= overrun && cap(b)-end >= overrun {
		type half = [overrun / 2]byte
		to, from := b[end:end+overrun], from[:overrun]
		*(*half)(to), *(*half)(to[overrun/2:]) = half(from), half(from[overrun/2:])
		return b[:end+n]
	}
	return append(b, from[:n]...)
}
