package engine

import (
	"encoding/binary"
	"iter"
	"strings"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// A string is either its entry's data, or chunks in the first tree with its
// length as the data. A chunk's key is its number. Whatever no chunk covers is
// zeros, so chunks may be short or missing, but chunk 0 is always there: it
// tells the two forms apart. Nothing here depends on the entry's type.
const (
	chunkSize = 1024
	// maxInline is the longest string that is stored whole in one piece.
	maxInline = 64 << 10
	// maxPatchedInline is the longest that stays so when a part changes, which copies the piece.
	maxPatchedInline = 2 * chunkSize
)

func isChunked(e *record.Entry) bool { return e.Tree(0).Len() > 0 }

// packUint32 returns n in four bytes that sort as it does.
func packUint32(n int) string {
	return string([]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)})
}

func unpackUint32(s string) int { return int(binary.BigEndian.Uint32([]byte(s))) }

// stringLen returns the length of e's string, which is 0 if e does not exist.
func stringLen(e *record.Entry) int {
	if isChunked(e) {
		return unpackUint32(e.Data())
	}
	return len(e.Data())
}

// stringParts yields, in order and with their offsets, the stored parts of a
// range of e's string that is in bounds. Between them are zeros.
func stringParts(e *record.Entry, from, to int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		if from >= to {
			return
		}
		if !isChunked(e) {
			yield(from, e.Data()[from:to])
			return
		}
		t := e.Tree(0)
		first, end := 0, t.Len()
		if from >= chunkSize {
			first, _ = t.Search(packUint32(from / chunkSize))
		}
		if to < stringLen(e) {
			end, _ = t.Search(packUint32((to-1)/chunkSize + 1))
		}
		for it := range t.Ascend(first, end) {
			start := unpackUint32(it.Key) * chunkSize
			lo, hi := max(from-start, 0), min(to-start, len(it.Value))
			if lo < hi && !yield(start+lo, it.Value[lo:hi]) {
				return
			}
		}
	}
}

// storedChunk returns as much of a chunk of e's string as is stored, in either form.
func storedChunk(e *record.Entry, number int) string {
	if isChunked(e) {
		chunk, _ := e.Tree(0).Get(packUint32(number))
		return chunk
	}
	rest := e.Data()[min(number*chunkSize, len(e.Data())):]
	return rest[:min(chunkSize, len(rest))]
}

// stringRange returns the bytes of e's string from one offset up to another. Those past its end are zeros.
func stringRange(e *record.Entry, from, to int) string {
	stored, start := e.Data(), 0
	if isChunked(e) {
		stored, start = storedChunk(e, from/chunkSize), from/chunkSize*chunkSize
	}
	if to-start <= len(stored) {
		return stored[from-start : to-start]
	}
	out := make([]byte, to-from)
	for at, part := range stringParts(e, from, min(to, stringLen(e))) {
		copy(out[at-from:], part)
	}
	return wire.View(out)
}

// wholeString returns all of e's string. For a reply, use Call.stringReply.
func wholeString(e *record.Entry) string { return stringRange(e, 0, stringLen(e)) }

// stringReply returns e's string, or Nil if e does not exist.
func (c *Call) stringReply(e *record.Entry) Reply {
	if !e.Exists() {
		return Nil
	}
	if isChunked(e) {
		return c.rangeReply(e, 0, stringLen(e))
	}
	return Bulk(e.Data())
}

// rangeReply is stringRange for a reply, which is refused if too large before it is put together.
func (c *Call) rangeReply(e *record.Entry, from, to int) Reply {
	if to-from > c.maxReply {
		fail(errReplyTooLarge(c.maxReply))
	}
	c.passOver(to - from)
	return Bulk(stringRange(e, from, to))
}

// setString replaces whatever e holds with a string that has an expiry, where 0 is none.
func (c *Call) setString(e *record.Entry, s string, expiry int64) {
	if len(s) <= maxInline {
		c.put(e, record.String, s, expiry)
		return
	}
	c.put(e, record.String, "", expiry)
	replaceString(e, s)
}

// replaceString replaces the string of e, which exists, keeping its type and expiry.
func replaceString(e *record.Entry, s string) {
	require(len(s) <= MaxString, errValueTooLong)
	if isChunked(e) {
		e.Put(e.Type(), "", e.Expiry())
	}
	if len(s) <= maxInline {
		e.SetData(s)
		return
	}
	storeChunks(e, splitChunks(s), len(s))
}

func splitChunks(s string) []record.Item {
	chunks := make([]record.Item, 0, len(s)/chunkSize+1)
	for at := 0; at < len(s); at += chunkSize {
		chunks = appendChunk(chunks, at/chunkSize, s[at:min(at+chunkSize, len(s))])
	}
	return chunks
}

// appendChunk appends as much of a chunk as must be stored.
func appendChunk(chunks []record.Item, number int, text string) []record.Item {
	if text = strings.TrimRight(text, "\x00"); text == "" {
		return chunks
	}
	return append(chunks, record.Item{Key: packUint32(number), Value: text})
}

// storeChunks makes e, which exists and is not chunked, a string of chunks in ascending order.
func storeChunks(e *record.Entry, chunks []record.Item, length int) {
	e.SetData(packUint32(length))
	e.Tree(0).Fill(chunks)
	if len(chunks) == 0 || chunks[0].Key != packUint32(0) {
		e.Tree(0).Put(packUint32(0), "")
	}
}

// patchString overwrites the string of e, which exists, from an offset, padding it with zeros to reach that far.
func patchString(e *record.Entry, offset int, text string) {
	require(offset <= MaxString-len(text), errValueTooLong)
	was := stringLen(e)
	length := max(was, offset+len(text))
	switch {
	case !isChunked(e) && length <= maxPatchedInline:
		e.PatchData(offset, text)
		return
	case !isChunked(e):
		storeChunks(e, splitChunks(e.Data()), length)
	case length > was:
		e.SetData(packUint32(length))
	}
	for t := e.Tree(0); text != ""; {
		key, within := packUint32(offset/chunkSize), offset%chunkSize
		n := min(len(text), chunkSize-within)
		switch rank, found := t.Search(key); {
		case found:
			t.Patch(rank, within, text[:n])
		case within == 0:
			t.Put(key, text[:n])
		default:
			t.Put(key, "")
			t.Patch(rank, within, text[:n])
		}
		offset, text = offset+n, text[n:]
	}
}
