package engine

import (
	"math"
	"slices"

	"cistern/snapshot/record"
)

// A list's elements are the values of its first tree's items, which have no keys.

func init() {
	register("list", []Command{
		{Name: "lpush", Arity: -3, Flags: Write | Grows, Keys: firstKey, Run: pushAt(leftEnd, true)},
		{Name: "rpush", Arity: -3, Flags: Write | Grows, Keys: firstKey, Run: pushAt(rightEnd, true)},
		{Name: "lpushx", Arity: -3, Flags: Write | Grows, Keys: firstKey, Run: pushAt(leftEnd, false)},
		{Name: "rpushx", Arity: -3, Flags: Write | Grows, Keys: firstKey, Run: pushAt(rightEnd, false)},
		{Name: "lpop", Arity: -2, Flags: Write, Keys: firstKey, Run: popAt(leftEnd)},
		{Name: "rpop", Arity: -2, Flags: Write, Keys: firstKey, Run: popAt(rightEnd)},
		{Name: "blpop", Arity: -3, Flags: Write | Blocking, Keys: Span{1, -2, 1}, Run: blockingPopAt(leftEnd)},
		{Name: "brpop", Arity: -3, Flags: Write | Blocking, Keys: Span{1, -2, 1}, Run: blockingPopAt(rightEnd)},
		{Name: "lmpop", Arity: -4, Flags: Write, FindKeys: countedKeys(1), Run: cmdLMPop},
		{Name: "blmpop", Arity: -5, Flags: Write | Blocking, FindKeys: countedKeys(2), Run: cmdBLMPop},
		{Name: "lmove", Arity: 5, Flags: Write | Grows, Keys: twoKeys, Run: cmdLMove},
		{Name: "rpoplpush", Arity: 3, Flags: Write | Grows, Keys: twoKeys, Run: cmdRPopLPush},
		{Name: "blmove", Arity: 6, Flags: Write | Grows | Blocking, Keys: twoKeys, Run: cmdBLMove},
		{Name: "brpoplpush", Arity: 4, Flags: Write | Grows | Blocking, Keys: twoKeys, Run: cmdBRPopLPush},
		{Name: "llen", Arity: 2, Keys: firstKey, Run: cmdLLen},
		{Name: "lindex", Arity: 3, Keys: firstKey, Run: cmdLIndex},
		{Name: "lrange", Arity: 4, Keys: firstKey, Run: cmdLRange},
		{Name: "lpos", Arity: -3, Keys: firstKey, Run: cmdLPos},
		{Name: "lset", Arity: 4, Flags: Write | Grows, Keys: firstKey, Run: cmdLSet,
			Differs: "An index beyond 32 bits is out of range; Redis 8.8 drops its high bits."},
		{Name: "linsert", Arity: 5, Flags: Write | Grows, Keys: firstKey, Run: cmdLInsert},
		{Name: "lrem", Arity: 4, Flags: Write, Keys: firstKey, Run: cmdLRem},
		{Name: "ltrim", Arity: 4, Flags: Write, Keys: firstKey, Run: cmdLTrim},
	})
}

// listEnd is an end of a list.
type listEnd int

const (
	leftEnd listEnd = iota
	rightEnd
)

var (
	pushEvents = [...]string{"lpush", "rpush"}
	popEvents  = [...]string{"lpop", "rpop"}
)

func listEndArg(s string) listEnd {
	if is(s, "left") {
		return leftEnd
	}
	require(is(s, "right"), errSyntax)
	return rightEnd
}

// span returns the range of ranks of up to count elements at this end of t.
func (end listEnd) span(t record.Tree, count int64) (from, to int) {
	n := int(min(count, int64(t.Len())))
	if end == rightEnd {
		return t.Len() - n, t.Len()
	}
	return 0, n
}

func (c *Call) pushElements(e *record.Entry, end listEnd, elements ...string) {
	c.create(e, record.List).Tree(0).Push(end != rightEnd, elements)
	c.notify(notifyList, pushEvents[end], e.Key())
}

// takeElement removes an element from a list that exists, and leaves the key even if it is then empty.
func takeElement(e *record.Entry, end listEnd) string {
	t := e.Tree(0)
	from, to := end.span(t, 1)
	element := t.At(from).Value
	t.Delete(from, to)
	return element
}

// popElement pops an element from a list that exists.
func (c *Call) popElement(e *record.Entry, end listEnd) Reply {
	before := e.Tree(0).Len()
	element := takeElement(e, end)
	c.shrunk(e, before, notifyList, popEvents[end])
	return Bulk(element)
}

// popElements pops up to count elements from a list that exists.
func (c *Call) popElements(e *record.Entry, end listEnd, count int64) Reply {
	t := e.Tree(0)
	before := t.Len()
	from, to := end.span(t, count)
	popped := c.elements(t, from, to)
	if end == rightEnd {
		slices.Reverse(popped.Items)
	}
	t.Delete(from, to)
	c.shrunk(e, before, notifyList, popEvents[end])
	return popped
}

func (c *Call) elements(t record.Tree, from, to int) Reply {
	out := c.list(to - from)
	for items := range t.Pages(from, to, false) {
		for i := range items {
			out.bulk(items[i].Value)
		}
	}
	return out.array()
}

// LPUSH key element..., RPUSH, and the forms that do not create the key
func pushAt(end listEnd, creates bool) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		e := c.read(args[1], record.List)
		if creates || e.Exists() {
			c.pushElements(e, end, args[2:]...)
		}
		return Int(e.Tree(0).Len())
	}
}

// LPOP key [count], and RPOP
func popAt(end listEnd) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		switch len(args) {
		case 2:
			if e := c.read(args[1], record.List); e.Exists() {
				return c.popElement(e, end)
			}
			return Nil
		case 3:
			count := atLeast(args[2], 0, errNotPositive)
			if e := c.read(args[1], record.List); e.Exists() {
				return c.popElements(e, end, count)
			}
			return NilArray
		}
		return errArity(c.cmd.Name)
	}
}

// firstList returns the first of some keys that exists, which must be a list, or nil.
func (c *Call) firstList(keys []string) *record.Entry {
	for _, key := range keys {
		if e := c.read(key, record.List); e.Exists() {
			return e
		}
	}
	return nil
}

// BLPOP key... timeout, and BRPOP
func blockingPopAt(end listEnd) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		keys, timeout := args[1:len(args)-1], timeoutArg(args[len(args)-1])
		if !c.wokenInVain(keys, record.List) {
			if e := c.firstList(keys); e != nil {
				return Array(Bulk(e.Key()), c.popElement(e, end))
			}
		}
		return c.block(keys, timeout, args, NilArray)
	}
}

func (c *Call) popFirstList(keys []string, fromRight bool, count int64) Reply {
	e, end := c.firstList(keys), leftEnd
	if e == nil {
		return NilArray
	}
	if fromRight {
		end = rightEnd
	}
	return Array(Bulk(e.Key()), c.popElements(e, end, count))
}

// LMPOP numkeys key... LEFT|RIGHT [COUNT count]
func cmdLMPop(c *Call, args []string) Reply {
	return c.popFirstList(multiPopArgs(args[1:], "left", "right"))
}

// BLMPOP timeout numkeys key... LEFT|RIGHT [COUNT count]
func cmdBLMPop(c *Call, args []string) Reply {
	return c.blockingMultiPop(args, record.List, "left", "right", c.popFirstList)
}

// blockingMultiPop is BLMPOP and BZMPOP, given the words for the two ends.
func (c *Call) blockingMultiPop(args []string, typ record.Type, low, high string, pop func([]string, bool, int64) Reply) Reply {
	keys, fromHigh, count := multiPopArgs(args[2:], low, high)
	timeout := timeoutArg(args[1])
	if !c.wokenInVain(keys, typ) {
		if popped := pop(keys, fromHigh, count); popped.Kind != KindNilArray {
			return popped
		}
	}
	return c.block(keys, timeout, args, NilArray)
}

// moveElement moves an element between the lists that are a command's first two arguments.
func (c *Call) moveElement(args []string, from, to listEnd) Reply {
	source := c.read(args[1], record.List)
	if !source.Exists() {
		return Nil
	}
	destination := c.read(args[2], record.List)
	element := takeElement(source, from)
	c.pushElements(destination, to, element)
	c.notify(notifyList, popEvents[from], args[1])
	c.removeIfEmpty(source)
	return Bulk(element)
}

func (c *Call) awaitMove(args []string, from, to listEnd) Reply {
	timeout := timeoutArg(args[len(args)-1])
	if c.wokenInVain(args[1:2], record.List) {
		return c.block(args[1:2], timeout, args, NilArray)
	}
	if moved := c.moveElement(args, from, to); moved.Kind != KindNil {
		return moved
	}
	if c.depth > 1 || !c.mayWait {
		return Nil // Redis answers so in a script or transaction, but with NilArray after waiting
	}
	return c.block(args[1:2], timeout, args, NilArray)
}

// LMOVE source destination LEFT|RIGHT LEFT|RIGHT
func cmdLMove(c *Call, args []string) Reply {
	return c.moveElement(args, listEndArg(args[3]), listEndArg(args[4]))
}

// RPOPLPUSH source destination
func cmdRPopLPush(c *Call, args []string) Reply { return c.moveElement(args, rightEnd, leftEnd) }

// BLMOVE source destination LEFT|RIGHT LEFT|RIGHT timeout
func cmdBLMove(c *Call, args []string) Reply {
	return c.awaitMove(args, listEndArg(args[3]), listEndArg(args[4]))
}

// BRPOPLPUSH source destination timeout
func cmdBRPopLPush(c *Call, args []string) Reply { return c.awaitMove(args, rightEnd, leftEnd) }

// LLEN key
func cmdLLen(c *Call, args []string) Reply { return Int(c.read(args[1], record.List).Tree(0).Len()) }

// indexArg reads an index into t, which may count from the end.
func indexArg(s string, t record.Tree) (rank int, inRange bool) {
	index := intArg(s)
	if index < 0 {
		index += int64(t.Len())
	}
	return int(index), index >= 0 && index < int64(t.Len())
}

// LINDEX key index
func cmdLIndex(c *Call, args []string) Reply {
	if t := c.read(args[1], record.List).Tree(0); t.Len() > 0 {
		if rank, inRange := indexArg(args[2], t); inRange {
			return Bulk(t.At(rank).Value)
		}
	}
	return Nil
}

// LSET key index element
func cmdLSet(c *Call, args []string) Reply {
	t := c.read(args[1], record.List).Tree(0)
	require(t.Len() > 0, errNoSuchKey)
	rank, inRange := indexArg(args[2], t)
	require(inRange, Error("ERR index out of range"))
	t.Set(rank, args[3])
	c.notify(notifyList, "lset", args[1])
	return OK
}

// LRANGE key start stop
func cmdLRange(c *Call, args []string) Reply {
	start, stop := intArg(args[2]), intArg(args[3])
	t := c.read(args[1], record.List).Tree(0)
	from, to := rankRange(start, stop, t.Len())
	return c.elements(t, from, to)
}

// LTRIM key start stop
func cmdLTrim(c *Call, args []string) Reply {
	start, stop := intArg(args[2]), intArg(args[3])
	e := c.read(args[1], record.List)
	if !e.Exists() {
		return OK
	}
	c.notify(notifyList, "ltrim", args[1])
	t := e.Tree(0)
	if from, to := rankRange(start, stop, t.Len()); from == to {
		c.remove(e)
	} else {
		t.Delete(to, t.Len())
		t.Delete(0, from)
	}
	return OK
}

// elementSearch looks for an element from an end of a list.
type elementSearch struct {
	from listEnd
	// within bounds the elements compared and count the matches returned, where 0 is no bound.
	within, count int64
	skip          int64 // matches to pass over first
}

// ranks returns the ranks of the matches in the order of the search.
func (s elementSearch) ranks(t record.Tree, element string) (ranks []int) {
	if s.within == 0 {
		s.within = math.MaxInt64
	}
	from, to := s.from.span(t, s.within)
	rank, step := from, 1
	if s.from == rightEnd {
		rank, step = to-1, -1
	}
	for items := range t.Pages(from, to, step < 0) {
		for n, i := 0, max(-step*(len(items)-1), 0); n < len(items); n, i, rank = n+1, i+step, rank+step {
			if items[i].Value != element {
				continue
			}
			if s.skip > 0 {
				s.skip--
			} else if ranks = append(ranks, rank); int64(len(ranks)) == s.count {
				return ranks
			}
		}
	}
	return ranks
}

// signedArg reads a number whose sign chooses an end of a list.
func signedArg(s string) (end listEnd, magnitude int64) {
	n := intArg(s)
	require(n != math.MinInt64, errSymmetricRange)
	if n < 0 {
		return rightEnd, -n
	}
	return leftEnd, n
}

// LPOS key element [RANK rank] [COUNT count] [MAXLEN len]
func cmdLPos(c *Call, args []string) Reply {
	search, counted := elementSearch{count: 1}, false
	for rest := args[3:]; len(rest) > 0; rest = rest[2:] {
		require(len(rest) > 1, errSyntax)
		switch lower(rest[0]) {
		case "rank":
			search.from, search.skip = signedArg(rest[1])
			require(search.skip != 0, Error("ERR RANK can't be zero: use 1 to start from the first match, "+
				"2 from the second ... or use negative to start from the end of the list"))
			search.skip--
		case "count":
			search.count, counted = atLeast(rest[1], 0, Error("ERR COUNT can't be negative")), true
		case "maxlen":
			search.within = atLeast(rest[1], 0, Error("ERR MAXLEN can't be negative"))
		default:
			return errSyntax
		}
	}
	ranks := search.ranks(c.read(args[1], record.List).Tree(0), args[2])
	out := c.list(len(ranks))
	for _, rank := range ranks {
		out.add(Int(rank))
	}
	if counted {
		return out.array()
	}
	return firstOrNil(out.items)
}

// LINSERT key BEFORE|AFTER pivot element
func cmdLInsert(c *Call, args []string) Reply {
	after := is(args[2], "after")
	require(after || is(args[2], "before"), errSyntax)
	t := c.read(args[1], record.List).Tree(0)
	if t.Len() == 0 {
		return Int(0)
	}
	ranks := elementSearch{count: 1}.ranks(t, args[3])
	if len(ranks) == 0 {
		return Int(-1)
	}
	if after {
		ranks[0]++
	}
	t.Insert(ranks[0], record.Item{Value: args[4]})
	c.notify(notifyList, "linsert", args[1])
	return Int(t.Len())
}

// LREM key count element
func cmdLRem(c *Call, args []string) Reply {
	var search elementSearch
	search.from, search.count = signedArg(args[2])
	e := c.read(args[1], record.List)
	t := e.Tree(0)
	before, ranks := t.Len(), search.ranks(t, args[3])
	slices.Sort(ranks)
	deleteRanks(t, ranks)
	return Int(c.shrunk(e, before, notifyList, "lrem"))
}
