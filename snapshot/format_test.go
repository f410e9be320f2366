package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

func sampleBlock() []byte {
	db := record.NewDB(nil)
	db.PageItems = 3
	for i := range 20 {
		e := db.Lookup(record.Keys, fmt.Sprint("key:", i))
		e.Put(record.Hash, "", int64(i))
		for field := range i / 3 {
			e.Tree(0).Put(fmt.Sprint(field), "value")
		}
	}
	return sampleTail(db.Stretch(0))[0]
}

func sampleHead() []byte {
	tail := []byte("tail")
	h := Head{
		Tokens: []Token{{ID: "a"}}, Pins: []Pin{{Name: "p"}}, Receipts: []Receipt{{Results: "r"}},
		Tallies: []Tally{{1, []Count{{"set", 2}}}}, Tail: Tail{Length: len(tail), Checksum: checksum(0, tail)},
		Runs: []Run{{To: record.End, Segments: []Segment{{FilterAt: 2, IndexAt: 4, Size: 9}}}},
	}
	return appendHead(slices.Concat(preamble, tail), &h)
}

func TestAFrameNamesItsCodec(t *testing.T) {
	noise := make([]byte, 5000)
	for i := range noise {
		noise[i] = byte(rand.Uint32())
	}
	for codec := range codecs {
		for want, raw := range map[Codec][]byte{codec: sampleBlock(), verbatim: noise} {
			frame := appendFrame(nil, raw, codec, ObjectID{Nonce: 7})
			if got, err := openFrame(frame, ObjectID{Nonce: 7}); err != nil || !bytes.Equal(got, raw) || Codec(frame[1]) != want {
				t.Errorf("%v: codec byte %d, error %v", codec, frame[1], err)
			}
			if _, err := openFrame(frame, ObjectID{Nonce: 9}); !errors.Is(err, record.ErrCorrupt) {
				t.Errorf("another object's frame gave %v", err)
			}
		}
	}
}

func TestEveryFlippedBitAndCutIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		object []byte
		open   func([]byte) error
	}{
		"head":  {sampleHead(), func(b []byte) error { _, _, err := decodeHead(b); return err }},
		"frame": {appendFrame(nil, sampleBlock(), Zstd, ObjectID{}), func(b []byte) error { _, err := openFrame(b, ObjectID{}); return err }},
	} {
		if err := c.open(c.object); err != nil {
			t.Fatal(err)
		}
		for bit := range 8 * len(c.object) {
			damaged := bytes.Clone(c.object)
			damaged[bit/8] ^= 1 << (bit % 8)
			for _, b := range [][]byte{damaged, c.object[:bit/8]} {
				if err := c.open(b); !errors.Is(err, record.ErrCorrupt) && !errors.Is(err, ErrNewerFormat) {
					t.Fatalf("%s, bit %d: %v", name, bit, err)
				}
			}
		}
	}
}

// The fuzzers supply right checksums, or they would never get past them.

func FuzzHead(f *testing.F) {
	head := sampleHead()
	f.Add(head[preambleLen+len("tail") : len(head)-footerLen])
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var h, again Head
		if wire.Decode(encoded, h.code) != nil || !validRuns(h.Runs) {
			return
		}
		h.nextMerge(idle)
		narrowRuns(h.Runs, systemStart, record.End)
		first := wire.Append(nil, h.code)
		if err := wire.Decode(first, again.code); err != nil || !bytes.Equal(first, wire.Append(nil, again.code)) {
			t.Fatal("the head does not survive a round trip:", err)
		}
	})
}

func FuzzBlock(f *testing.F) {
	f.Add(sampleBlock())
	f.Fuzz(func(t *testing.T, raw []byte) {
		decodeIndex(raw, 100)
		b := new(block)
		ok := b.decode(raw)
		if ok {
			checkTable(t, b)
		}
		for i := 0; ok && i < len(b.orders); i++ {
			r := b.record(i)
			r.Wake()
			r.IsSound()
			r.Retires()
			if at, found := b.search(r.Addr); at != i || !found {
				t.Fatalf("record %d is found at %d", i, at)
			}
		}
	})
}

func FuzzFrame(f *testing.F) {
	for codec := range codecs {
		frame := appendFrame(nil, sampleBlock(), codec, ObjectID{})
		f.Add(frame[1], binary.BigEndian.Uint16(frame[4:]), frame[frameHeader:len(frame)-frameTrailer])
	}
	f.Fuzz(func(t *testing.T, codec byte, size uint16, body []byte) {
		frame := append(binary.BigEndian.AppendUint32([]byte{formatVersion, codec}, uint32(size)), body...)
		if raw, err := openFrame(binary.BigEndian.AppendUint32(frame, checksum(0, frame)), ObjectID{}); err == nil && len(raw) != int(size) {
			t.Fatalf("%d bytes came of a frame of %d", len(raw), size)
		}
	})
}
