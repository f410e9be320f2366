// Package respwire is the bytes of the Redis protocol, in both directions and
// with no connection: a server parses requests (Parser) and appends replies
// (Append), and a client appends requests (AppendCommand) and reads replies
// (ReadReply).
package respwire

import (
	"strconv"

	"cistern/engine"
)

// Append appends a reply in RESP3, or else in RESP2 with its kinds degraded as Redis degrades them.
func Append(b []byte, r *engine.Reply, resp3 bool) []byte {
	switch r.Kind {
	case engine.KindBulk:
		return AppendBulk(b, r.Str)
	case engine.KindStatus:
		return appendLine(b, '+', r.Str)
	case engine.KindError:
		return appendLine(b, '-', r.Str)
	case engine.KindInt:
		return AppendNumber(b, ':', r.Int)
	case engine.KindArray, engine.KindSet, engine.KindMap:
		b = AppendHeader(b, r, resp3)
		for i := range r.Items {
			b = Append(b, &r.Items[i], resp3)
		}
		return b
	}
	if resp3 {
		return appendTyped(b, r)
	}
	switch r.Kind {
	case engine.KindNil:
		return append(b, "$-1\r\n"...)
	case engine.KindNilArray:
		return append(b, "*-1\r\n"...)
	case engine.KindBool:
		return AppendNumber(b, ':', r.Int)
	}
	return AppendBulk(b, r.Str)
}

// appendTyped appends one of the scalars that only RESP3 has.
func appendTyped(b []byte, r *engine.Reply) []byte {
	switch r.Kind {
	case engine.KindBool:
		if r.Int != 0 {
			return append(b, "#t\r\n"...)
		}
		return append(b, "#f\r\n"...)
	case engine.KindDouble:
		return appendLine(b, ',', r.Str)
	case engine.KindBigNumber:
		return appendLine(b, '(', r.Str)
	case engine.KindVerbatim:
		b = append(AppendNumber(b, '=', int64(len(verbatimFormat)+len(r.Str))), verbatimFormat...)
		return append(append(b, r.Str...), '\r', '\n')
	}
	return append(b, "_\r\n"...)
}

const verbatimFormat = "txt:"

// AppendHeader appends what comes before the items of an array, set or map.
func AppendHeader(b []byte, r *engine.Reply, resp3 bool) []byte {
	n := int64(len(r.Items))
	switch {
	case resp3 && r.Kind == engine.KindSet:
		return AppendNumber(b, '~', n)
	case resp3 && r.Kind == engine.KindMap:
		return AppendNumber(b, '%', n/2)
	}
	return AppendNumber(b, '*', n)
}

// AppendPush appends the header of n items that no request asked for.
func AppendPush(b []byte, n int, resp3 bool) []byte {
	if resp3 {
		return AppendNumber(b, '>', int64(n))
	}
	return AppendNumber(b, '*', int64(n))
}

// AppendCommand appends a request.
func AppendCommand(b []byte, args ...string) []byte {
	b = AppendNumber(b, '*', int64(len(args)))
	for _, arg := range args {
		b = AppendBulk(b, arg)
	}
	return b
}

// AppendBulk appends a binary-safe string.
func AppendBulk(b []byte, s string) []byte {
	return append(append(AppendNumber(b, '$', int64(len(s))), s...), '\r', '\n')
}

// AppendNumber appends a line that is a type's mark and a number: an integer, or a length.
func AppendNumber(b []byte, mark byte, n int64) []byte {
	if uint64(n) < 10 {
		return append(b, mark, '0'+byte(n), '\r', '\n')
	}
	if uint64(n) < 100 {
		return append(b, mark, '0'+byte(n/10), '0'+byte(n%10), '\r', '\n')
	}
	return append(strconv.AppendInt(append(b, mark), n, 10), '\r', '\n')
}

func appendLine(b []byte, mark byte, s string) []byte {
	return append(append(append(b, mark), s...), '\r', '\n')
}
