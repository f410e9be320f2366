package engine

import (
	"math"
	"strconv"
)

func init() {
	register("stream", []Command{
		{Name: "xack", Arity: -4, Flags: Write, Keys: firstKey, Run: cmdXAck},
		{Name: "xpending", Arity: -3, Keys: firstKey, Run: cmdXPending},
		{Name: "xclaim", Arity: -6, Flags: Write, Keys: firstKey, Run: cmdXClaim,
			Differs: pollDiffers + " `KEEPREF`, which `cistern import` uses, is `JUSTID` that also claims an entry that has been deleted."},
		{Name: "xautoclaim", Arity: -6, Flags: Write, Keys: firstKey, Differs: pollDiffers, Run: cmdXAutoClaim},
	})
}

// groupAt returns a group of the stream at a key, and fails if either is missing.
func (c *Call) groupAt(key, name string) group {
	s := c.stream(key)
	g, found := s.group(name)
	if !found {
		fail(errNoKeyOrGroup(key, name))
	}
	return g
}

// XACK key group id [id ...]
func cmdXAck(c *Call, args []string) Reply {
	s := c.stream(args[1])
	g, found := s.group(args[2])
	if !found {
		return Int(0)
	}
	ids, acknowledged := idArgs(args[3:]), 0
	c.fetchPending(&g, ids)
	for _, id := range ids {
		if g.acknowledge(id) {
			acknowledged++
		}
	}
	return Int(acknowledged)
}

// XPENDING key group [[IDLE min-idle-time] start end count [consumer]]
func cmdXPending(c *Call, args []string) Reply {
	rest := args[3:]
	if len(rest) == 0 {
		g := c.groupAt(args[1], args[2])
		return c.pendingSummary(&g)
	}
	require(len(rest) >= 3 && len(rest) <= 6, errSyntax)
	var minIdle int64
	if is(rest[0], "idle") {
		minIdle, rest = intArg(rest[1]), rest[2:]
		require(len(rest) >= 3, errSyntax)
	}
	count, start, end := intArg(rest[2]), startArg(rest[0]), endArg(rest[1])
	g := c.groupAt(args[1], args[2])
	number, l := g.number, c.list(0)
	if len(rest) > 3 {
		who, _ := g.consumer(rest[3])
		number = who.number
	}
	if number == 0 || count <= 0 {
		return l.array()
	}
	from, to := g.s.pendingRange(number, start, end)
	if minIdle <= 0 {
		to = upTo(from, to, count)
	}
	for d := range c.deliveries(&g, from, to) {
		if c.idle(d) >= minIdle {
			l.add(Array(d.id.reply(), Bulk(d.ownerName), Int(c.idle(d)), Int(d.count)))
		}
		if int64(len(l.items)) == count {
			break
		}
	}
	return l.array()
}

func (c *Call) pendingSummary(g *group) Reply {
	t := g.s.pending()
	from, to := numberRange(t, g.number)
	if from == to {
		return Array(Int(0), Nil, Nil, NilArray)
	}
	l := c.list(0)
	for _, who := range c.countedConsumers(g) {
		if n := g.s.pendingCount(who.number); n > 0 {
			l.add(Array(Bulk(who.name), Bulk(strconv.Itoa(n))))
		}
	}
	return Array(Int(to-from), idOfKey(t.At(from).Key).reply(), idOfKey(t.At(to-1).Key).reply(), l.array())
}

// countedConsumers returns a group's consumers, having loaded together the pages that pendingCount needs.
func (c *Call) countedConsumers(g *group) []consumer {
	all := g.allConsumers()
	c.fetchKeys(g.s.pending(), 2*len(all), func(i int) string { return numberKey(all[i/2].number+uint64(i%2), "") })
	return all
}

// claim is how XCLAIM and XAUTOCLAIM hand entries to a consumer.
type claim struct {
	group
	who           consumer
	minIdle       int64
	time          int64 // to note as the delivery's
	retries       int64 // to note as the number of deliveries, unless negative
	force, justID bool
	keepDeleted   bool
	claimed       replyList
}

// take claims one entry if it may. It reports an entry that the stream has lost, which is then no longer pending.
func (c *Call) take(cl *claim, id streamID) (lost bool) {
	value, found := cl.s.entries().Get(id.key())
	if !found && !cl.keepDeleted {
		return cl.acknowledge(id)
	}
	d := cl.delivery(id)
	switch {
	case d.owner == 0 && cl.force:
		d.count = 1
	case d.owner == 0, c.idle(d) < cl.minIdle:
		return false
	}
	if d.time = cl.time; cl.retries >= 0 {
		d.count = cl.retries
	} else if !cl.justID {
		d.count++
	}
	if cl.assign(d, cl.who); cl.justID {
		cl.claimed.add(id.reply())
	} else {
		cl.claimed.add(entryReply(id, value))
	}
	return false
}

// claimedReply ends a claim.
func (c *Call) claimedReply(cl *claim) Reply {
	if len(cl.claimed.items) > 0 {
		c.served(&cl.group, cl.who, true)
	}
	return cl.claimed.array()
}

// XCLAIM key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-ms] [RETRYCOUNT count] [FORCE] [JUSTID|KEEPREF] [LASTID id]
func cmdXClaim(c *Call, args []string) Reply {
	cl := claim{group: c.groupAt(args[1], args[2]), time: c.Now, retries: -1, claimed: c.list(0)}
	cl.minIdle = intArgOr(args[4], Error("ERR Invalid min-idle-time argument for XCLAIM"))
	var ids []streamID
	rest := args[5:]
	for ; len(rest) > 0; rest = rest[1:] {
		id, ok := parseStreamID(rest[0], 0)
		if !ok {
			break
		}
		ids = append(ids, id)
	}
	if last := c.claimOptions(&cl, rest); cl.last.less(last) {
		cl.last = last
		cl.save()
	}
	cl.who, _ = c.join(&cl.group, args[3])
	c.fetchEntries(cl.s, ids)
	c.fetchPending(&cl.group, ids)
	for _, id := range ids {
		c.take(&cl, id)
	}
	return c.claimedReply(&cl)
}

// claimOptions reads XCLAIM's options, and returns LASTID's.
func (c *Call) claimOptions(cl *claim, rest []string) (last streamID) {
	number := func(option string) int64 {
		rest = rest[1:]
		return intArgOr(rest[0], Error("ERR Invalid "+option+" option argument for XCLAIM"))
	}
	for ; len(rest) > 0; rest = rest[1:] {
		switch arg, more := rest[0], len(rest) > 1; {
		case is(arg, "force"):
			cl.force = true
		case is(arg, "justid"):
			cl.justID = true
		case is(arg, "keepref"):
			cl.justID, cl.keepDeleted = true, true
		case is(arg, "idle") && more:
			cl.time = c.Now - number("IDLE")
		case is(arg, "time") && more:
			cl.time = number("TIME")
		case is(arg, "retrycount") && more:
			cl.retries = number("RETRYCOUNT")
		case is(arg, "lastid") && more:
			last, rest = idArg(rest[1]), rest[1:]
		default:
			fail(Errorf("ERR Unrecognized XCLAIM option '%s'", clip(arg, len(arg))))
		}
	}
	if cl.time < 0 || cl.time > c.Now {
		cl.time = c.Now
	}
	return last
}

// XAUTOCLAIM key group consumer min-idle-time start [COUNT count] [JUSTID]
func cmdXAutoClaim(c *Call, args []string) Reply {
	const looksPerEntry = 10
	cl := claim{time: c.Now, retries: -1, claimed: c.list(0)}
	cl.minIdle = intArgOr(args[4], Error("ERR Invalid min-idle-time argument for XAUTOCLAIM"))
	start, count := startArg(args[5]), int64(100)
	for rest := args[6:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case is(rest[0], "count") && len(rest) > 1:
			count, _ = parseInt(rest[1])
			require(count > 0 && count <= math.MaxInt64/16, Error("ERR COUNT must be > 0"))
			rest = rest[1:]
		case is(rest[0], "justid"):
			cl.justID = true
		default:
			return errSyntax
		}
	}
	cl.group = c.groupAt(args[1], args[2])
	cl.who, _ = c.join(&cl.group, args[3])

	from, to := cl.s.pendingRange(cl.number, start, lastStreamID)
	// One more than it may look at, which is then where the next call starts.
	ids, lost := cl.s.pendingIDs(from, upTo(from, to, count*looksPerEntry+1)), c.list(0)
	looked, most, step := 0, upTo(0, len(ids), count*looksPerEntry), upTo(0, fetchTogether, max(count, 128))
	for ; looked < most && int64(len(cl.claimed.items)+len(lost.items)) < count; looked++ {
		if looked%step == 0 {
			part := ids[looked:min(looked+step, most)]
			c.fetchEntries(cl.s, part)
			c.fetchPending(&cl.group, part)
		}
		if c.take(&cl, ids[looked]) {
			lost.add(ids[looked].reply())
		}
	}
	var next streamID
	if looked < len(ids) {
		next = ids[looked]
	}
	return Array(next.reply(), c.claimedReply(&cl), lost.array())
}
