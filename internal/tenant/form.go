package tenant

import (
	"encoding/base64"
	"unicode/utf8"

	"cistern/engine"
)

// Form is an encoding of replies.
type Form uint8

const (
	// FormRaw carries bytes as they are, as RESP and msgpack do.
	FormRaw Form = iota
	// FormJSON carries strings as JSON text, so they must be UTF-8.
	FormJSON
	// FormBase64 carries strings as base64 within JSON.
	FormBase64
)

// check refuses replies that f cannot carry, or not within limit bytes if that is not 0.
func (f Form) check(replies []engine.Reply, limit int) error {
	if f == FormJSON && !allText(replies) {
		return refused("a reply is not valid UTF-8, so nothing was applied; send the header Upstash-Encoding: base64")
	}
	const perReply = len(`{"result":},`)
	// Most batches are far below the limit, and their strings need not be read.
	if limit == 0 || perReply*len(replies)+6*FormRaw.size(replies) <= limit {
		return nil
	}
	if perReply*len(replies)+f.size(replies) > limit {
		return refused("reply is larger than the limit of %d bytes, so nothing was applied; ask for less at a time", limit)
	}
	return nil
}

func allText(replies []engine.Reply) bool {
	for i := range replies {
		if r := &replies[i]; r.Kind != engine.KindError && !utf8.ValidString(r.Str) || len(r.Items) > 0 && !allText(r.Items) {
			return false
		}
	}
	return true
}

// size is at least the bytes that replies take in f.
func (f Form) size(replies []engine.Reply) (n int) {
	for i := range replies {
		r := &replies[i]
		switch {
		case r.Kind == engine.KindInt:
			n += len(":-9223372036854775808\r\n")
		case f == FormRaw:
			n += len("$536870912\r\n\r\n") + len(r.Str)
		case r.Kind == engine.KindError:
			n += len(`{"error":""},`) + escapedSize(r.Str)
		case f == FormBase64:
			n += len("null,") + base64.StdEncoding.EncodedLen(len(r.Str))
		default:
			n += len("null,") + escapedSize(r.Str)
		}
		if len(r.Items) > 0 {
			n += f.size(r.Items)
		}
	}
	return n
}

func escapedSize(s string) int {
	n := len(s)
	for _, r := range s {
		switch {
		case r == '"' || r == '\\' || r == '\n':
			n++
		case r < ' ' || r == 0x7f || r == '\u2028' || r == '\u2029' || r == utf8.RuneError:
			n += len(`\u0000`) - 1
		}
	}
	return n
}
