package engine

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"cistern/snapshot/record"
)

// setOptions is the options of SET, GETEX and MSETEX.
type setOptions struct {
	existence           string // "nx" or "xx"
	comparison, operand string // such as "ifeq" and a value
	lifetime, time      string // such as "keepttl", or "ex" and a number
	get                 bool
}

// setArgs reads options, which must be among those allowed. One may be repeated, but not contradicted.
func setArgs(args []string, allowed ...string) (o setOptions) {
	for i := 0; i < len(args); i++ {
		known := slices.IndexFunc(allowed, func(option string) bool { return is(args[i], option) })
		require(known >= 0, errSyntax)
		option := allowed[known]
		choice, operand := &o.existence, (*string)(nil)
		switch option {
		case "get":
			choice, o.get = &option, true
		case "nx", "xx":
		case "ifeq", "ifne", "ifdeq", "ifdne":
			require(o.existence == "", errSyntax) // though Redis takes the two in the other order
			choice, operand = &o.comparison, &o.operand
		case "keepttl", "persist":
			choice = &o.lifetime
		case "ex", "px", "exat", "pxat":
			choice, operand = &o.lifetime, &o.time
		}
		require(*choice == "" || *choice == option, errSyntax)
		if *choice = option; operand != nil {
			i++
			require(i < len(args), errSyntax)
			*operand = args[i]
		}
	}
	return o
}

// deadlineOf returns the deadline that options give, or 0.
func (c *Call) deadlineOf(o *setOptions) int64 {
	if form, ok := timeFormOf(o.lifetime); ok {
		return c.positiveDeadline(o.time, form)
	}
	return 0
}

// holds reports whether e meets the conditions.
func (o *setOptions) holds(c *Call, e *record.Entry) bool {
	if o.existence != "" && e.Exists() != (o.existence == "xx") {
		return false
	}
	if o.comparison == "" {
		return true
	}
	wantsEqual := strings.HasSuffix(o.comparison, "eq")
	if !e.Exists() {
		return !wantsEqual
	}
	require(e.Type() == record.String, errWrongType)
	if !strings.HasPrefix(o.comparison, "ifd") {
		return wantsEqual == (stringLen(e) == len(o.operand) && wholeString(e) == o.operand)
	}
	require(len(o.operand) == 16, Error("ERR must be exactly 16 hexadecimal characters"))
	return wantsEqual == is(o.operand, c.digest(e))
}

// assign sets e to a string with a deadline, where 0 is none.
func (c *Call) assign(e *record.Entry, value string, at int64, keepTTL bool) {
	expiry := at
	if keepTTL {
		expiry = e.Expiry()
	}
	if at != 0 && at <= c.Now {
		c.remove(e)
		return
	}
	c.notifyReplaced(e.Key(), e.Type(), record.String)
	c.setString(e, value, expiry)
	if at != 0 && c.cmd.Name == "msetex" { // its events come in the other order
		c.notify(notifyGeneric, "expire", e.Key())
		at = 0
	}
	if c.notify(notifyString, "set", e.Key()); at != 0 {
		c.notify(notifyGeneric, "expire", e.Key())
	}
}

// SET key value [NX | XX | IFEQ v | IFNE v | IFDEQ d | IFDNE d] [GET] [EX s | PX ms | EXAT s | PXAT ms | KEEPTTL]
func cmdSet(c *Call, args []string) Reply {
	o := setArgs(args[3:], "nx", "xx", "get", "ex", "px", "exat", "pxat", "keepttl", "ifeq", "ifne", "ifdeq", "ifdne")
	at := c.deadlineOf(&o)
	done, refused := OK, Nil
	if o.get {
		done = cmdGet(c, args)
		refused = done
	}
	e := c.lookup(args[1])
	if !o.holds(c, e) {
		return refused
	}
	c.assign(e, args[2], at, o.lifetime == "keepttl")
	return done
}

// SETEX key seconds value, and PSETEX
func setExpiring(form timeForm) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		at := c.positiveDeadline(args[2], form)
		c.assign(c.lookup(args[1]), args[3], at, false)
		return OK
	}
}

// GETSET key value
func cmdGetSet(c *Call, args []string) Reply {
	old := cmdGet(c, args)
	c.assign(c.lookup(args[1]), args[2], 0, false)
	return old
}

// GETEX key [EX s | PX ms | EXAT s | PXAT ms | PERSIST]
func cmdGetEx(c *Call, args []string) Reply {
	o := setArgs(args[2:], "ex", "px", "exat", "pxat", "persist")
	e := c.read(args[1], record.String)
	if !e.Exists() {
		return Nil
	}
	at, value := c.deadlineOf(&o), c.stringReply(e)
	if at != 0 {
		c.expireAt(e, at)
	} else if o.lifetime == "persist" {
		c.persist(e)
	}
	return value
}

// setAll sets keys to values, given in turn, if every key meets the condition.
func (c *Call) setAll(pairs []string, o *setOptions) bool {
	if len(pairs)%2 != 0 {
		fail(errArity(c.cmd.Name))
	}
	at := c.deadlineOf(o)
	for i := 0; i < len(pairs) && o.existence != ""; i += 2 {
		if !o.holds(c, c.lookup(pairs[i])) {
			return false
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		c.assign(c.lookup(pairs[i]), pairs[i+1], at, o.lifetime == "keepttl")
	}
	return true
}

// MSET key value [key value ...]
func cmdMSet(c *Call, args []string) Reply {
	c.setAll(args[1:], &setOptions{})
	return OK
}

// MSETNX key value [key value ...], and SETNX
func cmdMSetNX(c *Call, args []string) Reply {
	return Flag(c.setAll(args[1:], &setOptions{existence: "nx"}))
}

// MSETEX numkeys key value [key value ...] [NX | XX] [EX s | PX ms | EXAT s | PXAT ms | KEEPTTL]
func cmdMSetEx(c *Call, args []string) Reply {
	n, ok := parseInt(args[1])
	require(ok && n >= 1 && n <= math.MaxInt32, Error("ERR invalid numkeys value"))
	require(n <= int64(len(args)-2)/2, Error("ERR wrong number of key-value pairs"))
	o := setArgs(args[2+2*n:], "nx", "xx", "ex", "px", "exat", "pxat", "keepttl")
	return Flag(c.setAll(args[2:2+2*n], &o))
}

func msetexKeys(args []string) []string {
	if len(args) < 2 {
		return nil
	}
	n, ok := parseInt(args[1])
	if !ok || n < 1 || n > int64(len(args)-2)/2 {
		return nil
	}
	return Span{2, 2 * int(n), 2}.appendTo(nil, args)
}

// DELEX key [IFEQ v | IFNE v | IFDEQ d | IFDNE d]
func cmdDelEx(c *Call, args []string) Reply {
	if len(args) != 2 && len(args) != 4 {
		return errArity(c.cmd.Name)
	}
	e := c.lookup(args[1])
	if e.Exists() && len(args) == 4 {
		require(e.Type() == record.String, Error("ERR Key should be of string type if conditions are specified"))
		o := setOptions{comparison: lower(args[2]), operand: args[3]}
		switch o.comparison {
		case "ifeq", "ifne", "ifdeq", "ifdne":
		default:
			return Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
		if !o.holds(c, e) {
			return Int(0)
		}
	}
	return Flag(c.remove(e))
}

// DIGEST key
func cmdDigest(c *Call, args []string) Reply {
	e := c.read(args[1], record.String)
	if !e.Exists() {
		return Nil
	}
	return Bulk(c.digest(e))
}

// digest returns the XXH3 hash of e's string, which it never holds whole.
func (c *Call) digest(e *record.Entry) string {
	const step = 1 << 20
	c.passOver(stringLen(e))
	h := xxh3.New()
	for at, n := 0, stringLen(e); at < n; at += step {
		_, _ = h.WriteString(stringRange(e, at, min(at+step, n))) // a hash cannot fail
	}
	return fmt.Sprintf("%016x", h.Sum64())
}
