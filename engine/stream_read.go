package engine

import (
	"cmp"
	"math"
	"slices"
	"time"

	"cistern/snapshot/record"
)

const pollDiffers = "A call that is given no entry leaves the consumer's seen-time as it is, so that polling writes nothing."

func init() {
	register("stream", []Command{
		{Name: "xread", Arity: -4, Flags: Blocking, FindKeys: streamKeys, Run: cmdXRead},
		{Name: "xreadgroup", Arity: -7, Flags: Write | Blocking, FindKeys: streamKeys, Run: cmdXReadGroup,
			Differs: pollDiffers + " CLAIM reads the group's whole pending list and breaks ties by ID."},
	})
}

// streamKeys is the FindKeys of XREAD and XREADGROUP.
func streamKeys(args []string) []string {
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case is(arg, "streams"):
			return args[i+1 : i+1+(len(args)-i-1)/2]
		case is(arg, "group"):
			i += 2
		case !is(arg, "noack"):
			i++
		}
	}
	return nil
}

// readOptions are the arguments of XREAD or XREADGROUP.
type readOptions struct {
	keys, ids       []string
	count           int64 // 0 is no limit
	block, noAck    bool
	timeout         time.Duration
	group, consumer string
	minIdle         int64         // of the pending entries to claim, or unknown
	recheck         time.Duration // until the next of them may be claimed, or 0
}

func (c *Call) readOptions(args []string, grouped bool) (o readOptions) {
	onlyGrouped := func(option string) {
		if !grouped {
			fail(Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option))
		}
	}
	o.minIdle = unknown
	for rest, named := args[1:], false; ; rest = rest[1:] {
		require(len(rest) > 0, errSyntax)
		switch arg, more := rest[0], len(rest)-1; {
		case is(arg, "streams") && more > 0:
			if more%2 != 0 {
				fail(errUnbalanced(grouped))
			}
			require(named || !grouped, Error("ERR Missing GROUP option for XREADGROUP"))
			o.keys, o.ids = rest[1:1+more/2], rest[1+more/2:]
			return o
		case is(arg, "block") && more > 0:
			ms := millisTimeoutArg(rest[1])
			require(ms <= math.MaxInt64-c.Now, errTimeoutRange)
			o.block, o.timeout, rest = true, milliseconds(ms), rest[1:]
		case is(arg, "count") && more > 0:
			o.count, rest = max(intArg(rest[1]), 0), rest[1:]
		case is(arg, "group") && more > 1:
			onlyGrouped("GROUP")
			o.group, o.consumer, named, rest = rest[1], rest[2], true, rest[2:]
		case is(arg, "noack"):
			onlyGrouped("NOACK")
			o.noAck = true
		case is(arg, "claim") && more > 0:
			onlyGrouped("CLAIM")
			o.minIdle, rest = intArgOr(rest[1], Error("ERR min-idle-time is not an integer or out of range")), rest[1:]
			require(o.minIdle >= 0, Error("ERR min-idle-time must be a positive integer"))
		default:
			fail(errSyntax)
		}
	}
}

func errUnbalanced(grouped bool) Reply {
	if grouped {
		return Error("ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.")
	}
	return Error("ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.")
}

// readReply finishes a list of keys and their entries, or waits if it is empty.
func (c *Call) readReply(l *replyList, o *readOptions, retry []string) Reply {
	switch {
	case len(l.items) == 0 && o.block:
		nothing := c.block(o.keys, o.timeout, retry, NilArray)
		if c.out.Wait != nil {
			c.out.Wait.Recheck = o.recheck
		}
		return nothing
	case len(l.items) == 0:
		return NilArray
	case c.resp3:
		return l.as(KindMap)
	}
	return l.nested()
}

// XREAD [COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]
func cmdXRead(c *Call, args []string) Reply {
	o := c.readOptions(args, false)
	l, retry := c.list(0), args
	for i, key := range o.keys {
		if c.wokenInVain(o.keys[i:i+1], record.Stream) {
			continue
		}
		s := c.stream(key)
		var from int
		switch o.ids[i] {
		case "$":
			// A waiter wants what comes after the stream's end as it is now.
			if &retry[0] == &args[0] {
				retry = slices.Clone(args)
			}
			from, retry[len(args)-len(o.ids)+i] = s.len(), s.last.String()
		case "+":
			from = max(s.len()-1, 0)
		case ">":
			return Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
		default:
			from = s.through(idArg(o.ids[i]))
		}
		if from < s.len() {
			l.bulk(s.Key())
			l.add(c.listEntries(&s, from, upTo(from, s.len(), o.count), false))
		}
	}
	return c.readReply(&l, &o, retry)
}

// XREADGROUP GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key [key ...] id [id ...]
func cmdXReadGroup(c *Call, args []string) Reply {
	o := c.readOptions(args, true)
	l := c.list(0)
	for i, key := range o.keys {
		s := c.stream(key)
		g, found := s.group(o.group)
		if !found {
			fail(Error(errNoKeyOrGroup(key, o.group).Str + " in XREADGROUP with GROUP option"))
		}
		after := lastStreamID
		switch id := o.ids[i]; id {
		case "$", "+":
			fail(Errorf("ERR The %[1]s ID is meaningless in the context of XREADGROUP: you want to read the history of this "+
				"consumer by specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", id))
		case ">":
		default:
			after = idArg(id)
		}
		who, _ := c.join(&g, o.consumer)
		entries := c.list(0)
		if after == lastStreamID {
			c.deliverNew(&entries, &g, who, &o)
		} else {
			c.deliverAgain(&entries, &g, who, after, o.count)
		}
		if len(entries.items) > 0 || after != lastStreamID {
			l.bulk(s.Key())
			l.add(entries.array())
		}
	}
	return c.readReply(&l, &o, args)
}

// deliverNew gives a consumer the entries that it may claim, then those that its group has not had.
func (c *Call) deliverNew(l *replyList, g *group, who consumer, o *readOptions) {
	if o.minIdle != unknown {
		c.deliverIdle(l, g, who, o)
	}
	s, claimed := g.s, len(l.items)
	from, to := s.through(g.last), s.len()
	if o.count > 0 {
		to = from + int(min(int64(to-from), o.count-int64(claimed)))
	}
	ids := make([]streamID, 0, min(to-from, fetchTogether))
	for it := range s.entries().Ascend(from, to) {
		id := idOfKey(it.Key)
		entry := entryReply(id, it.Value)
		if o.minIdle != unknown {
			entry.Items = append(entry.Items, Int(0), Int(0))
		}
		l.add(entry)
		ids = append(ids, id)
	}
	for _, id := range ids {
		if g.advance(id); !o.noAck {
			g.assign(delivery{id: id, time: c.Now, count: 1}, who)
		}
	}
	if len(l.items) > 0 {
		g.save()
		c.served(g, who, !o.noAck || claimed > 0)
	}
}

// deliverIdle serves CLAIM, longest idle first, and notes in o when there will be more.
func (c *Call) deliverIdle(l *replyList, g *group, who consumer, o *readOptions) {
	var idle []delivery
	from, to := numberRange(g.s.pending(), g.number)
	for d := range c.deliveries(g, from, to) {
		if left := o.minIdle - c.idle(d); left <= 0 {
			idle = append(idle, d)
		} else if wait := milliseconds(left); o.recheck == 0 || wait < o.recheck {
			o.recheck = wait
		}
	}
	slices.SortStableFunc(idle, func(a, b delivery) int { return cmp.Compare(a.time, b.time) })
	for len(idle) > 0 && (o.count == 0 || int64(len(l.items)) < o.count) {
		part := idle[:upTo(0, len(idle), o.count-int64(len(l.items)))]
		idle = idle[len(part):]
		c.fetchDelivered(g, part)
		for _, d := range part {
			if value, found := g.s.entries().Get(d.id.key()); found {
				entry := entryReply(d.id, value)
				l.add(Array(entry.Items[0], entry.Items[1], Int(c.idle(d)), Int(d.count)))
				g.assign(delivery{id: d.id, time: c.Now, count: d.count + 1}, who)
			}
		}
	}
}

// deliverAgain gives a consumer its own pending entries after an ID.
func (c *Call) deliverAgain(l *replyList, g *group, who consumer, after streamID, count int64) {
	from, to := g.s.pendingRange(who.number, after.next(), lastStreamID)
	pending := slices.Collect(c.deliveries(g, from, upTo(from, to, count)))
	c.fetchDelivered(g, pending)
	for _, d := range pending {
		value, found := g.s.entries().Get(d.id.key())
		if !found {
			l.add(Array(d.id.reply(), NilArray))
			continue
		}
		l.add(entryReply(d.id, value))
		g.assign(delivery{id: d.id, time: c.Now, count: d.count + 1}, who)
	}
	if len(pending) > 0 {
		c.served(g, who, false)
	}
}

// fetchDelivered loads together the entries of some deliveries.
func (c *Call) fetchDelivered(g *group, all []delivery) {
	c.fetchKeys(g.s.entries(), len(all), func(i int) string { return all[i].id.key() })
}

// idle returns the milliseconds since a delivery.
func (c *Call) idle(d delivery) int64 { return max(c.Now-d.time, 0) }
