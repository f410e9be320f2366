package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"cistern/snapshot/record"
)

// formatVersion is in the head and in every frame.
const formatVersion = 1

// ErrNewerFormat means that an object was written by a later version of Cistern.
var ErrNewerFormat = errors.New("stored data has a newer format than this version of Cistern reads")

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", record.ErrCorrupt, fmt.Sprintf(format, args...))
}

// Codec is a way to compress blocks. The numbers are stored.
type Codec uint8

// The codecs that a tenant may choose.
const (
	Zstd Codec = iota
	LZ4
	codecs

	// verbatim marks a frame that compression would not have made smaller.
	verbatim Codec = 0x7f
)

var codecNames = [codecs]string{"zstd", "lz4"}

func (c Codec) String() string { return codecNames[c] }

// MarshalText gives a codec's name to JSON.
func (c Codec) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// ParseCodec returns the codec with a name.
func ParseCodec(name string) (Codec, error) {
	if i := slices.Index(codecNames[:], strings.ToLower(name)); i >= 0 {
		return Codec(i), nil
	}
	return 0, fmt.Errorf("%q is not a codec: use zstd or lz4", name)
}

// A frame is the format version, the codec, the raw length, the compressed bytes,
// and a CRC-32C of all that, seeded by the object so that no other's frame passes.
const (
	frameHeader  = 1 + 1 + 4
	frameTrailer = 4
	maxRawFrame  = 600 << 20
)

// These are made at first use: many processes never need them, and start-up time counts.
var (
	castagnoli  = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(128<<10), zstd.WithSingleSegment(false)))
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)))
	})
	lz4Compressors = sync.Pool{New: func() any { return new(lz4.Compressor) }}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err) // the options are constants
	}
	return v
}

func checksum(seed uint32, b []byte) uint32 { return crc32.Update(seed, castagnoli(), b) }

func appendFrame(b, raw []byte, codec Codec, id ObjectID) []byte {
	start := len(b)
	b = binary.BigEndian.AppendUint32(append(b, formatVersion, byte(codec)), uint32(len(raw)))
	body := len(b)
	if b = compress(b, raw, codec); len(b) == body || len(b)-body >= len(raw) {
		b[start+1] = byte(verbatim)
		b = append(b[:body], raw...)
	}
	return binary.BigEndian.AppendUint32(b, checksum(uint32(id.Nonce), b[start:]))
}

// compress appends raw, compressed; or nothing if the codec gives up.
func compress(b, raw []byte, codec Codec) []byte {
	switch codec {
	case Zstd:
		return zstdEncoder().EncodeAll(raw, b)
	case verbatim:
		return b
	}
	c, _ := lz4Compressors.Get().(*lz4.Compressor)
	defer lz4Compressors.Put(c)
	b = slices.Grow(b, len(raw))
	n, err := c.CompressBlock(raw, b[len(b):len(b)+len(raw)])
	if err != nil {
		return b
	}
	return b[:len(b)+n]
}

// decompress returns the part of room that it filled.
func decompress(room, body []byte, codec Codec) ([]byte, error) {
	if codec == Zstd {
		return zstdDecoder().DecodeAll(body, room[:0])
	}
	n, err := lz4.UncompressBlock(body, room)
	return room[:max(n, 0)], err
}

// zstdSlack is the room past the end that lets the decoder take its fast path.
const zstdSlack = 16

// openFrame returns a frame's raw bytes, which are part of it if it is verbatim.
func openFrame(frame []byte, id ObjectID) ([]byte, error) {
	return openFrameInto(new([]byte), frame, id)
}

// openFrameInto is openFrame that decompresses into room, which it grows if need be.
func openFrameInto(room *[]byte, frame []byte, id ObjectID) ([]byte, error) {
	end := len(frame) - frameTrailer
	if end < frameHeader || binary.BigEndian.Uint32(frame[end:]) != checksum(uint32(id.Nonce), frame[:end]) {
		return nil, corrupt("%s fails its checksum", id.name())
	}
	codec, size, body := Codec(frame[1]), int(binary.BigEndian.Uint32(frame[2:])), frame[frameHeader:end]
	if frame[0] > formatVersion || codec >= codecs && codec != verbatim {
		return nil, fmt.Errorf("%w (%s)", ErrNewerFormat, id.name())
	}
	if size > maxRawFrame {
		return nil, corrupt("%s claims a block of %d bytes", id.name(), size)
	}
	raw, err := body, error(nil)
	if codec != verbatim {
		*room = slices.Grow((*room)[:0], size+zstdSlack)
		raw, err = decompress((*room)[:size], body, codec)
	}
	if err != nil || len(raw) != size {
		return nil, corrupt("%s cannot be decompressed", id.name())
	}
	return raw, nil
}
