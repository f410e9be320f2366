package engine

import (
	"math"
	"slices"

	"cistern/snapshot/record"
)

func init() {
	register("sorted-set", []Command{
		{Name: "zadd", Arity: -4, Flags: Write | Grows, Keys: firstKey, Members: Span{3, -1, -2}, Pages: scorePages(false), Run: cmdZAdd,
			Differs: "A score of -0 is always stored as 0, which Redis does only in a small set."},
		{Name: "zincrby", Arity: 4, Flags: Write | Grows, Keys: firstKey, Members: Span{3, 3, 1}, Pages: scorePages(true), Run: cmdZIncrBy},
		{Name: "zrem", Arity: -3, Flags: Write, Keys: firstKey, Members: Span{2, -1, 1}, Pages: memberPages, Run: cmdZRem},
		{Name: "zcard", Arity: 2, Keys: firstKey, Run: cmdZCard},
		{Name: "zscore", Arity: 3, Keys: firstKey, Members: Span{2, 2, 1}, Run: cmdZScore},
		{Name: "zmscore", Arity: -3, Keys: firstKey, Members: Span{2, -1, 1}, Run: cmdZMScore},
		{Name: "zrank", Arity: -3, Keys: firstKey, Members: Span{2, 2, 1}, Pages: rankPages, Run: zrank(false)},
		{Name: "zrevrank", Arity: -3, Keys: firstKey, Members: Span{2, 2, 1}, Pages: rankPages, Run: zrank(true)},
		{Name: "zpopmin", Arity: -2, Flags: Write, Keys: firstKey, Run: zpop(false)},
		{Name: "zpopmax", Arity: -2, Flags: Write, Keys: firstKey, Run: zpop(true)},
		{Name: "bzpopmin", Arity: -3, Flags: Write | Blocking, Keys: Span{1, -2, 1}, Run: bzpop(false)},
		{Name: "bzpopmax", Arity: -3, Flags: Write | Blocking, Keys: Span{1, -2, 1}, Run: bzpop(true)},
		{Name: "zmpop", Arity: -4, Flags: Write, FindKeys: countedKeys(1), Run: cmdZMPop},
		{Name: "bzmpop", Arity: -5, Flags: Write | Blocking, FindKeys: countedKeys(2), Run: cmdBZMPop},
		{Name: "zrandmember", Arity: -2, Keys: firstKey, Run: cmdZRandMember},
		{Name: "zscan", Arity: -3, Keys: firstKey, Run: cmdZScan},
	})
}

// zaddOptions are the conditions under which ZADD and GEOADD set a score.
type zaddOptions struct{ nx, xx, gt, lt, ch, incr bool }

// ZADD key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]
func cmdZAdd(c *Call, args []string) Reply {
	var o zaddOptions
	rest := args[2:]
options:
	for ; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case is(arg, "nx"):
			o.nx = true
		case is(arg, "xx"):
			o.xx = true
		case is(arg, "gt"):
			o.gt = true
		case is(arg, "lt"):
			o.lt = true
		case is(arg, "ch"):
			o.ch = true
		case is(arg, "incr"):
			o.incr = true
		default:
			break options
		}
	}
	switch {
	case len(rest) == 0 || len(rest)%2 != 0:
		return errSyntax
	case o.nx && o.xx:
		return Error("ERR XX and NX options at the same time are not compatible")
	case o.nx && (o.gt || o.lt) || o.gt && o.lt:
		return Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.incr && len(rest) > 2:
		return Error("ERR INCR option supports a single increment-element pair")
	}
	members := slices.Grow(make([]scored, 0, 4), len(rest)/2)
	for ; len(rest) > 0; rest = rest[2:] {
		members = append(members, scored{rest[1], floatArg(rest[0])})
	}
	if o.incr {
		return c.incrementScore(args[1], members[0], o)
	}
	return c.addScored(args[1], members, o)
}

// ZINCRBY key increment member
func cmdZIncrBy(c *Call, args []string) Reply {
	// Redis reads this as a ZADD, so an option's name in place of the increment is a syntax error.
	if _, ok := parseFloat(args[2]); !ok {
		return cmdZAdd(c, args)
	}
	return c.incrementScore(args[1], scored{args[3], floatArg(args[2])}, zaddOptions{})
}

// allow reports whether a member, with an old score if it was found, may be given a score.
func (o zaddOptions) allow(found bool, old, score float64) bool {
	if !found {
		return !o.xx
	}
	return !o.nx && (!o.gt || score > old) && (!o.lt || score < old)
}

func (c *Call) addScored(key string, members []scored, o zaddOptions) Reply {
	z := c.zset(key)
	var added, moved int
	for ; len(members) > 0; members = members[min(len(members), fetchTogether):] {
		part := members[:min(len(members), fetchTogether)]
		c.fetchMembers(z, part)
		for _, m := range part {
			if o.nx || o.xx || o.gt || o.lt {
				if old, found := z.score(m.member); !o.allow(found, old, m.score) {
					continue
				}
			}
			c.create(z.Entry, record.SortedSet)
			if found, changed := z.set(m); !found {
				added++
			} else if changed {
				moved++
			}
		}
	}
	if added+moved > 0 {
		c.notify(notifySortedSet, "zadd", key)
	}
	if o.ch {
		added += moved
	}
	return Int(added)
}

func (c *Call) incrementScore(key string, m scored, o zaddOptions) Reply {
	z := c.zset(key)
	old, found := z.score(m.member)
	if found {
		m.score += old
	}
	if math.IsNaN(m.score) && !o.nx {
		return Error("ERR resulting score is not a number (NaN)")
	}
	if !o.allow(found, old, m.score) {
		return Nil
	}
	if !found || m.score != old {
		c.create(z.Entry, record.SortedSet)
		z.set(m)
		c.notify(notifySortedSet, "zincr", key)
	}
	return Double(m.score)
}

// ZREM key member [member ...]
func cmdZRem(c *Call, args []string) Reply {
	z := c.zset(args[1])
	removed := 0
	for part := range slices.Chunk(args[2:], fetchTogether) {
		if len(part) > 1 && z.byScore().Paged() {
			leaving := make([]scored, len(part))
			for i, member := range part {
				leaving[i] = scored{member, math.NaN()}
			}
			c.fetchMembers(z, leaving)
		}
		for _, member := range part {
			if z.remove(member) {
				removed++
			}
		}
	}
	if removed > 0 {
		c.notify(notifySortedSet, "zrem", args[1])
		c.removeIfEmpty(z.Entry)
	}
	return Int(removed)
}

// ZCARD key
func cmdZCard(c *Call, args []string) Reply { return Int(c.zset(args[1]).len()) }

// ZSCORE key member
func cmdZScore(c *Call, args []string) Reply { return c.zset(args[1]).scoreReply(args[2]) }

// ZMSCORE key member [member ...]
func cmdZMScore(c *Call, args []string) Reply {
	z := c.zset(args[1])
	return c.forMembers(z, args[2:], z.scoreReply)
}

func (z zset) scoreReply(member string) Reply {
	if score, found := z.score(member); found {
		return Double(score)
	}
	return Nil
}

// forMembers replies with an array of what answer says about each member.
func (c *Call) forMembers(z zset, members []string, answer func(string) Reply) Reply {
	c.fetchKeys(z.byMember(), len(members), func(i int) string { return members[i] })
	return c.answerEach(members, answer)
}

// ZRANK key member [WITHSCORE], and ZREVRANK
func zrank(reverse bool) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		if len(args) > 4 {
			return errArity(c.cmd.Name)
		}
		withScore := len(args) == 4
		require(!withScore || is(args[3], "withscore"), errSyntax)
		z := c.zset(args[1])
		stored, found := z.byMember().Get(args[2])
		switch {
		case !found && withScore:
			return NilArray
		case !found:
			return Nil
		}
		rank, _ := z.byScore().Search(stored + args[2])
		if reverse {
			rank = z.len() - 1 - rank
		}
		if withScore {
			return Array(Int(rank), Double(scoreOf(stored)))
		}
		return Int(rank)
	}
}

// popScored removes up to count of the lowest or highest members, and returns them and their scores in turn.
func (c *Call) popScored(z zset, highest bool, count int64) replyList {
	n := int(min(count, int64(z.len())))
	s, event := zspan{zset: z, to: n}, "zpopmin"
	if highest {
		s.from, s.to, event = z.len()-n, z.len(), "zpopmax"
	}
	l := c.listSpan(s, highest, true)
	if n > 0 {
		c.removeSpan(s)
		c.notify(notifySortedSet, event, z.Key())
		c.removeIfEmpty(z.Entry)
	}
	return l
}

// ZPOPMIN key [count], and ZPOPMAX
func zpop(highest bool) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		require(len(args) <= 3, errSyntax)
		if len(args) == 2 {
			l := c.popScored(c.zset(args[1]), highest, 1)
			return l.array()
		}
		count := atLeast(args[2], 0, errNotPositive)
		l := c.popScored(c.zset(args[1]), highest, count)
		return c.pairs(&l)
	}
}

// BZPOPMIN key [key ...] timeout, and BZPOPMAX
func bzpop(highest bool) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		keys, timeout := args[1:len(args)-1], timeoutArg(args[len(args)-1])
		if c.wokenInVain(keys, record.SortedSet) {
			return c.block(keys, timeout, args, NilArray)
		}
		for _, key := range keys {
			if z := c.zset(key); z.Exists() {
				l := c.popScored(z, highest, 1)
				return Array(Bulk(z.Key()), l.items[0], l.items[1])
			}
		}
		return c.block(keys, timeout, args, NilArray)
	}
}

// ZMPOP numkeys key [key ...] MIN|MAX [COUNT count]
func cmdZMPop(c *Call, args []string) Reply {
	return c.popFirstScored(multiPopArgs(args[1:], "min", "max"))
}

// BZMPOP timeout numkeys key [key ...] MIN|MAX [COUNT count]
func cmdBZMPop(c *Call, args []string) Reply {
	return c.blockingMultiPop(args, record.SortedSet, "min", "max", c.popFirstScored)
}

// popFirstScored pops from the first of keys that exists.
func (c *Call) popFirstScored(keys []string, highest bool, count int64) Reply {
	for _, key := range keys {
		if z := c.zset(key); z.Exists() {
			l := c.popScored(z, highest, count)
			return Array(Bulk(z.Key()), l.nested())
		}
	}
	return NilArray
}

// ZRANDMEMBER key [count [WITHSCORES]]
func cmdZRandMember(c *Call, args []string) Reply {
	if len(args) == 2 {
		if z := c.zset(args[1]); z.Exists() {
			return Bulk(z.byMember().At(c.Rand.IntN(z.len())).Key)
		}
		return Nil
	}
	count, withScores := sampleArgs(args[2:], "withscores")
	z, l := c.zset(args[1]), c.list(0)
	if count >= int64(z.len()) {
		l = c.listSpan(zspan{zset: z, to: z.len()}, true, withScores) // the order that Redis happens to give
	} else {
		for it := range c.sample(z.byScore(), count) {
			l.scored(scoredOfKey(it.Key), withScores)
		}
	}
	return c.scoredReply(&l, withScores)
}

// ZSCAN key cursor [MATCH pattern] [COUNT count]
func cmdZScan(c *Call, args []string) Reply {
	return c.scanCollection(args, record.SortedSet, scanScored, func(stored string) string { return FormatDouble(scoreOf(stored)) })
}

// scanScored is Tree.Scan for a sorted set. A small one comes whole and by score, as in Redis.
func scanScored(e *record.Entry, cursor uint64, count int) ([]record.Item, uint64) {
	const small = 128
	z := zset{e}
	if z.len() > small || e.Size() > 4*small*maxSmallLength {
		return z.byMember().Scan(cursor, count)
	}
	items := make([]record.Item, 0, z.len())
	for it := range z.byScore().Ascend(0, z.len()) {
		items = append(items, record.Item{Key: it.Key[scoreLen:], Value: it.Key[:scoreLen]})
	}
	return items, 0
}
