package engine

import (
	"strconv"
	"strings"

	"cistern/snapshot/record"
)

// scanOptions is what follows the cursor of SCAN and its kin.
type scanOptions struct {
	count    int
	pattern  func(string) bool // nil matches everything
	typeName string
	typed    bool // TYPE was given
	withType bool
	noValues bool
}

func (o *scanOptions) matches(s string) bool { return o.pattern == nil || o.pattern(s) }

// cursorArg reads a scan's cursor, with the leniency of C's strtoull.
func cursorArg(s string) uint64 {
	cursor, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimLeft(s, cSpace), "+"), 10, 64)
	require(err == nil || s == "-0", errBadCursor)
	return cursor
}

// scanArgs reads the options of a scan over a type, where None is the keys themselves.
func (c *Call) scanArgs(args []string, over record.Type) scanOptions {
	o := scanOptions{count: 10}
	for i := 0; i < len(args); i++ {
		switch option, more := lower(args[i]), i+1 < len(args); {
		case option == "count" && more:
			i++
			n := intArg(args[i])
			require(n >= 1, errSyntax)
			o.count = int(min(n, MaxReplyItems))
		case option == "match" && more:
			i++
			o.pattern = c.globArg(args[i])
		case option == "type" && more && over == record.None:
			i++
			o.typeName, o.typed = args[i], true
		case option == "withtype" && over == record.None:
			o.withType = true
		case option == "novalues":
			require(over == record.Hash, Error("ERR NOVALUES option can only be used in HSCAN"))
			o.noValues = true
		default:
			fail(errSyntax)
		}
	}
	return o
}

func scanReply(next uint64, found Reply) Reply {
	return Array(Bulk(strconv.FormatUint(next, 10)), found)
}

// scanCollection is HSCAN, SSCAN and ZSCAN. page has the contract of Tree.Scan,
// and value, if not nil, turns an item's value into the text that follows its key.
func (c *Call) scanCollection(args []string, typ record.Type,
	page func(e *record.Entry, cursor uint64, count int) ([]record.Item, uint64), value func(string) string,
) Reply {
	cursor := cursorArg(args[2])
	e := c.read(args[1], typ)
	if !e.Exists() {
		return scanReply(0, Array())
	}
	o := c.scanArgs(args[3:], typ)
	items, next := page(e, cursor, o.count)
	found := c.list(0)
	for _, it := range items {
		if !o.matches(it.Key) {
			continue
		}
		if found.bulk(it.Key); value != nil && !o.noValues {
			found.bulk(value(it.Value))
		}
	}
	return scanReply(next, found.array())
}

const scansWholePages = "A call returns whole pages, so it may give a few hundred more elements than `COUNT`. A cursor is good in any process."
