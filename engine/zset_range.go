package engine

import (
	"strings"
)

const lexDiffers = "Where scores differ, for which Redis leaves a lexical range undefined, members are taken in byte order."

func init() {
	register("sorted-set", []Command{
		{Name: "zrange", Arity: -4, Keys: firstKey, Differs: lexDiffers, Run: zrange(zquery{free: true})},
		{Name: "zrevrange", Arity: -4, Keys: firstKey, Run: zrange(zquery{reverse: true})},
		{Name: "zrangebyscore", Arity: -4, Keys: firstKey, Run: zrange(zquery{by: byScore})},
		{Name: "zrevrangebyscore", Arity: -4, Keys: firstKey, Run: zrange(zquery{by: byScore, reverse: true})},
		{Name: "zrangebylex", Arity: -4, Keys: firstKey, Differs: lexDiffers, Run: zrange(zquery{by: byLex})},
		{Name: "zrevrangebylex", Arity: -4, Keys: firstKey, Differs: lexDiffers, Run: zrange(zquery{by: byLex, reverse: true})},
		{Name: "zrangestore", Arity: -5, Flags: Write | Grows, Keys: twoKeys, Differs: lexDiffers, Run: cmdZRangeStore},
		{Name: "zcount", Arity: 4, Keys: firstKey, Run: zcount(byScore)},
		{Name: "zlexcount", Arity: 4, Keys: firstKey, Differs: lexDiffers, Run: zcount(byLex)},
		{Name: "zremrangebyrank", Arity: 4, Flags: Write, Keys: firstKey, Run: zremrange(byRank, "zremrangebyrank")},
		{Name: "zremrangebyscore", Arity: 4, Flags: Write, Keys: firstKey, Run: zremrange(byScore, "zremrangebyscore")},
		{Name: "zremrangebylex", Arity: 4, Flags: Write, Keys: firstKey, Differs: lexDiffers, Run: zremrange(byLex, "zremrangebylex")},
	})
}

// rangeKind says what the two ends of a range are.
type rangeKind uint8

const (
	byRank rangeKind = iota
	byScore
	byLex
)

// selectSpan reads the ends of a range, and only then the key, as Redis does.
func (c *Call) selectSpan(key string, by rangeKind, low, high string) (s zspan) {
	switch by {
	case byRank:
		start, stop := intArg(low), intArg(high)
		s.zset = c.zset(key)
		s.from, s.to = rankRange(start, stop, s.len())
	case byScore:
		from, to := scoreBound(low, false), scoreBound(high, true)
		if s.zset = c.zset(key); from < to {
			s.from, s.to = c.scoreRanks(s.zset, from, to)
		}
	case byLex:
		require(isLexBound(low) && isLexBound(high), Error("ERR min or max not valid string range item"))
		s.zset, s.lexical = c.zset(key), true
		if len(low) > 1 && len(high) > 1 {
			c.fetchKeys(s.byMember(), 2, func(i int) string { return [2]string{low, high}[i][1:] })
		}
		s.from, s.to = s.lexRank(low, false), s.lexRank(high, true)
	}
	return s
}

// scoreBound reads an end of a range of scores as an order that is included
// for the lower end and excluded for the upper.
func scoreBound(arg string, upper bool) uint64 {
	text, open := strings.CutPrefix(clip(arg, len(arg)), "(")
	var score float64
	if text != "" {
		var ok bool
		score, ok, _ = strtod(strings.TrimLeft(text, cSpace))
		require(ok, Error("ERR min or max is not a float"))
	}
	if open != upper {
		return scoreOrder(score) + 1
	}
	return scoreOrder(score)
}

// scoreRanks turns a range of orders into one of ranks. An infinite end loads no page.
func (c *Call) scoreRanks(z zset, low, high uint64) (from, to int) {
	const minusInfinity, plusInfinity = 0x000F_FFFF_FFFF_FFFF, 0xFFF0_0000_0000_0000
	if low > minusInfinity && high <= plusInfinity {
		c.fetchKeys(z.byScore(), 2, func(i int) string { return orderKey([2]uint64{low, high}[i], "") })
	}
	if low > minusInfinity {
		from = z.below(low)
	}
	if high > plusInfinity {
		return from, z.len()
	}
	return from, z.below(high)
}

func isLexBound(arg string) bool {
	return arg == "-" || arg == "+" || arg != "" && (arg[0] == '(' || arg[0] == '[')
}

// lexRank returns the rank in tree 0 at which a lexical range starts or, if upper, ends.
func (z zset) lexRank(arg string, upper bool) int {
	switch arg {
	case "-":
		return 0
	case "+":
		return z.len()
	}
	rank, found := z.byMember().Search(arg[1:])
	if found && (arg[0] == '(') != upper {
		rank++
	}
	return rank
}

// zquery is what a command of the ZRANGE family asks for.
type zquery struct {
	by                  rangeKind
	reverse, withScores bool
	free                bool // options may set by and reverse
	store               bool
}

// runQuery completes q from "key min max [option ...]" and finds its members.
func (c *Call) runQuery(q *zquery, args []string) zspan {
	offset, limit := int64(0), int64(-1)
	for rest := args[3:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case is(arg, "withscores") && !q.store:
			q.withScores = true
		case is(arg, "limit") && len(rest) > 2:
			offset, limit, rest = intArg(rest[1]), intArg(rest[2]), rest[2:]
		case is(arg, "rev") && q.free && !q.reverse:
			q.reverse = true
		case is(arg, "byscore") && q.free && q.by == byRank:
			q.by = byScore
		case is(arg, "bylex") && q.free && q.by == byRank:
			q.by = byLex
		default:
			fail(errSyntax)
		}
	}
	switch {
	case limit != -1 && q.by == byRank:
		fail(Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"))
	case q.withScores && q.by == byLex:
		fail(Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX"))
	}
	low, high := args[1], args[2]
	if q.reverse && q.by != byRank {
		low, high = high, low
	}
	s := c.selectSpan(args[0], q.by, low, high)
	switch {
	case q.by != byRank:
		s.limit(offset, limit, q.reverse)
	case q.reverse:
		s.from, s.to = s.len()-s.to, s.len()-s.from
	}
	return s
}

// limit applies LIMIT, counting from the end if reverse. A negative count is no limit.
func (s *zspan) limit(offset, count int64, reverse bool) {
	left := int64(s.count()) - offset
	if offset < 0 || left <= 0 {
		s.to = s.from
		return
	}
	if count >= 0 {
		left = min(left, count)
	}
	if reverse {
		s.to -= int(offset)
		s.from = s.to - int(left)
	} else {
		s.from += int(offset)
		s.to = s.from + int(left)
	}
}

// scoredList starts a reply of n members, each perhaps followed by its score.
func (c *Call) scoredList(n int, withScores bool) replyList {
	if withScores {
		n *= 2
	}
	return c.list(n)
}

func (l *replyList) scored(m scored, withScore bool) {
	if l.bulk(m.member); withScore {
		l.text(KindDouble, FormatDouble(m.score))
	}
}

// scoredReply finishes a scoredList.
func (c *Call) scoredReply(l *replyList, withScores bool) Reply {
	if withScores {
		return c.pairs(l)
	}
	return l.array()
}

func (c *Call) listSpan(s zspan, reverse, withScores bool) replyList {
	l := c.scoredList(s.count(), withScores)
	s.each(reverse, func(m scored) { l.scored(m, withScores) })
	return l
}

// ZRANGE key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES], and its older forms
func zrange(form zquery) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		q := form
		s := c.runQuery(&q, args[1:])
		l := c.listSpan(s, q.reverse, q.withScores)
		return c.scoredReply(&l, q.withScores)
	}
}

// ZRANGESTORE destination source start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count]
func cmdZRangeStore(c *Call, args []string) Reply {
	s := c.runQuery(&zquery{free: true, store: true}, args[2:])
	return c.storeScored(args[1], s.collect(false), "zrangestore")
}

// ZCOUNT key min max, and ZLEXCOUNT
func zcount(by rangeKind) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		return Int(c.selectSpan(args[1], by, args[2], args[3]).count())
	}
}

// ZREMRANGEBYRANK key start stop, ZREMRANGEBYSCORE and ZREMRANGEBYLEX
func zremrange(by rangeKind, event string) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		s := c.selectSpan(args[1], by, args[2], args[3])
		if s.count() > 0 {
			c.removeSpan(s)
			c.notify(notifySortedSet, event, args[1])
			c.removeIfEmpty(s.Entry)
		}
		return Int(s.count())
	}
}
