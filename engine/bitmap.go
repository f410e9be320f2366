package engine

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

func init() {
	register("bitmap", []Command{
		{Name: "getbit", Arity: 3, Keys: firstKey, Pages: bitPage, Run: cmdGetBit},
		{Name: "setbit", Arity: 4, Flags: Write | Grows, Keys: firstKey, Pages: bitPage, Run: cmdSetBit},
		{Name: "bitcount", Arity: -2, Keys: firstKey, Run: cmdBitCount},
		{Name: "bitpos", Arity: -3, Keys: firstKey, Run: cmdBitPos},
		{Name: "bitop", Arity: -4, Flags: Write | Grows, Keys: Span{2, -1, 1}, Run: cmdBitOp},
		{Name: "bitfield", Arity: -2, Flags: Write | Grows, Keys: firstKey, Run: cmdBitField,
			Differs: "Under `OVERFLOW SAT`, setting a signed field to nearly -2^63 gives its lowest value; Redis 8.8 gives its highest."},
		{Name: "bitfield_ro", Arity: -2, Keys: firstKey, Run: cmdBitField},
	})
}

var errBitOffset = Error("ERR bit offset is not an integer or out of range")

// bitOffsetArg reads an offset in units of some bits, and returns it in bits.
func bitOffsetArg(s string, unit int) int {
	n := atLeast(s, 0, errBitOffset)
	require(n <= (8*MaxString-1)/int64(unit), errBitOffset)
	return int(n) * unit
}

// bitPage is the Pages hint of a command whose second argument is a bit's offset.
func bitPage(addrs []record.Addr, e *record.Entry, args []string) []record.Addr {
	offset, _ := parseInt(args[2])
	return e.Tree(0).Missing(addrs, packUint32(int(offset/8/chunkSize)))
}

// GETBIT key offset
func cmdGetBit(c *Call, args []string) Reply {
	bit := bitField{offset: bitOffsetArg(args[2], 1), width: 1}
	return Int(bit.get(c.read(args[1], record.String)))
}

// SETBIT key offset value
func cmdSetBit(c *Call, args []string) Reply {
	bit := bitField{offset: bitOffsetArg(args[2], 1), width: 1}
	require(args[3] == "0" || args[3] == "1", Error("ERR bit is not an integer or out of range"))
	e := c.read(args[1], record.String)
	old, value := bit.get(e), int64(args[3][0]-'0')
	if old != value || bit.end() > stringLen(e) {
		bit.set(c.create(e, record.String), value)
		c.notify(notifyString, "setbit", args[1])
	}
	return Int(old)
}

// bitUnitArg reads BYTE or BIT as a number of bits.
func bitUnitArg(s string) int {
	if is(s, "bit") {
		return 1
	}
	require(is(s, "byte"), errSyntax)
	return 8
}

// bitRange turns inclusive indexes in some unit into a range of e's bits, which the command will read.
func (c *Call) bitRange(e *record.Entry, start, stop int64, unit int) (from, to int) {
	from, to = clampedRange(start, stop, stringLen(e)*8/unit)
	if !isChunked(e) {
		c.passOver((to - from) * unit / 8)
	}
	return from * unit, to * unit
}

// BITCOUNT key [start end [BYTE | BIT]]
func cmdBitCount(c *Call, args []string) Reply {
	require(len(args) != 3 && len(args) <= 5, errSyntax)
	start, stop, unit := int64(0), int64(-1), 8
	if len(args) > 3 {
		start, stop = intArg(args[2]), intArg(args[3])
	}
	if len(args) > 4 {
		unit = bitUnitArg(args[4])
	}
	e := c.read(args[1], record.String)
	from, to := c.bitRange(e, start, stop, unit)
	if from == to || start < 0 && stop < start {
		return Int(0)
	}
	if from == 0 && to == 8*stringLen(e) && isChunked(e) {
		return Int(e.Tree(0).Sum(func(chunk record.Item) int { return countOnes(chunk.Value) }))
	}
	n := 0
	for at, part := range stringParts(e, from/8, (to+7)/8) {
		if at == from/8 {
			n -= bits.OnesCount8(part[0] &^ (0xff >> (from % 8)))
		}
		if at+len(part) > to/8 {
			n -= bits.OnesCount8(part[len(part)-1] & (0xff >> (to % 8)))
		}
		n += countOnes(part)
	}
	return Int(n)
}

func countOnes(s string) (n int) {
	ones := func(word string) int { return bits.OnesCount64(binary.LittleEndian.Uint64([]byte(word))) }
	for ; len(s) >= 32; s = s[32:] {
		n += ones(s[:8]) + ones(s[8:16]) + ones(s[16:24]) + ones(s[24:32])
	}
	for i := range len(s) {
		n += bits.OnesCount8(s[i])
	}
	return n
}

// BITPOS key bit [start [end [BYTE | BIT]]]
func cmdBitPos(c *Call, args []string) Reply {
	bit := intArg(args[2])
	require(bit == 0 || bit == 1, Error("ERR The bit argument must be 1 or 0."))
	require(len(args) <= 6, errSyntax)
	start, stop, unit := int64(0), int64(-1), 8
	if len(args) > 3 {
		start = intArg(args[3])
	}
	if len(args) > 5 {
		unit = bitUnitArg(args[5])
	}
	if len(args) > 4 {
		stop = intArg(args[4])
	}
	e := c.read(args[1], record.String)
	if !e.Exists() {
		return Int(-bit)
	}
	from, to := c.bitRange(e, start, stop, unit)
	at := findBit(e, from, to, bit == 1)
	// With no end given, a string counts as followed by zeros.
	if at == to && (bit == 1 || len(args) > 4 || from == to) {
		return Int(-1)
	}
	return Int(at)
}

// findBit returns the first position in a range of e's bits that is set, or clear, or else the range's end.
func findBit(e *record.Entry, from, to int, set bool) int {
	var other byte // holds no such bit
	if !set {
		other = 0xff
	}
	next := from // no earlier bit is the one
	for at, part := range stringParts(e, from/8, (to+7)/8) {
		if !set && at*8 > next {
			break
		}
		for i := range len(part) {
			if part[i] == other {
				continue
			}
			start := (at + i) * 8
			if b := (part[i] ^ other) & (0xff >> max(from-start, 0)); b != 0 {
				return min(start+bits.LeadingZeros8(b), to)
			}
		}
		next = (at + len(part)) * 8
	}
	if set {
		return to
	}
	return min(next, to)
}

// bitTally sums up, bit by bit, 64 bits of each source of BITOP.
type bitTally struct {
	first uint64
	// Of the other sources: set in any, in several, in an odd number; clear in any.
	any, several, odd, clear uint64
}

// bitOperator returns BITOP's operator with a name in lower case, and whether it needs two sources.
func bitOperator(name string) (apply func(*bitTally) uint64, needsTwo bool) {
	switch name {
	case "and":
		return func(t *bitTally) uint64 { return t.first &^ t.clear }, false
	case "or":
		return func(t *bitTally) uint64 { return t.first | t.any }, false
	case "xor":
		return func(t *bitTally) uint64 { return t.first ^ t.odd }, false
	case "not":
		return func(t *bitTally) uint64 { return ^t.first }, false
	case "one":
		return func(t *bitTally) uint64 { return (t.first ^ t.any) &^ t.several }, false
	case "diff":
		return func(t *bitTally) uint64 { return t.first &^ t.any }, true
	case "diff1":
		return func(t *bitTally) uint64 { return t.any &^ t.first }, true
	case "andor":
		return func(t *bitTally) uint64 { return t.first & t.any }, true
	}
	panic(failure{errSyntax})
}

// BITOP AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destination key...
func cmdBitOp(c *Call, args []string) Reply {
	apply, needsTwo := bitOperator(lower(args[1]))
	negates := is(args[1], "not")
	require(!negates || len(args) == 4, Error("ERR BITOP NOT must be called with a single source key."))
	if needsTwo && len(args) < 5 {
		return Errorf("ERR BITOP %s must be called with at least two source keys.", strings.ToUpper(args[1]))
	}
	sources, length := make([]*record.Entry, len(args)-3), 0
	for i, key := range args[3:] {
		sources[i] = c.read(key, record.String)
		length = max(length, stringLen(sources[i]))
	}
	require(!negates || length <= MaxChange, errResultTooLarge)
	// Only NOT makes anything of a chunk that no source has.
	stored := make([]bool, (length+chunkSize-1)/chunkSize)
	c.passOver(len(stored))
	for _, e := range sources {
		for at, part := range stringParts(e, 0, stringLen(e)) {
			for number := at / chunkSize; number*chunkSize < at+len(part); number++ {
				stored[number] = true
			}
		}
	}
	var chunks []record.Item
	for number := range stored {
		if stored[number] || negates {
			size := min(chunkSize, length-number*chunkSize)
			c.passOver(len(sources) * size)
			chunks = appendChunk(chunks, number, combineChunk(sources, number, size, apply))
		}
	}
	e := c.lookup(args[2])
	if length == 0 {
		c.remove(e)
		return Int(0)
	}
	c.overwrite(e, record.String)
	if length > chunkSize || len(chunks) == 0 {
		storeChunks(e, chunks, length)
	} else {
		patchString(e, 0, chunks[0].Value)
		patchString(e, length, "")
	}
	c.notify(notifyString, "set", args[2])
	return Int(length)
}

// combineChunk applies an operator to the first bytes of one chunk of each source.
func combineChunk(sources []*record.Entry, number, size int, apply func(*bitTally) uint64) string {
	var tallies [chunkSize / 8]bitTally
	out := make([]byte, (size+7)/8*8)
	for n, e := range sources {
		clear(out[copy(out, storedChunk(e, number)):])
		for i := range len(out) / 8 {
			word, t := binary.LittleEndian.Uint64(out[8*i:]), &tallies[i]
			if n == 0 {
				t.first = word
			} else {
				t.any, t.several, t.odd, t.clear = t.any|word, t.several|t.any&word, t.odd^word, t.clear|^word
			}
		}
	}
	for i := range len(out) / 8 {
		binary.LittleEndian.PutUint64(out[8*i:], apply(&tallies[i]))
	}
	return wire.View(out[:size])
}
