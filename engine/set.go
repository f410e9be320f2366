package engine

import (
	"cmp"
	"slices"

	"cistern/snapshot/record"
)

func init() {
	one, all := Span{2, 2, 1}, Span{2, -1, 1}
	register("set", []Command{
		{Name: "sadd", Arity: -3, Flags: Write | Grows, Keys: firstKey, Members: all, Run: cmdSAdd},
		{Name: "srem", Arity: -3, Flags: Write, Keys: firstKey, Members: all, Run: cmdSRem},
		{Name: "smove", Arity: 4, Flags: Write | Grows, Keys: twoKeys, Members: Span{3, 3, 1}, Run: cmdSMove},
		{Name: "scard", Arity: 2, Keys: firstKey, Run: cmdSCard},
		{Name: "sismember", Arity: 3, Keys: firstKey, Members: one, Run: cmdSIsMember},
		{Name: "smismember", Arity: -3, Keys: firstKey, Members: all, Run: cmdSMIsMember},
		{Name: "smembers", Arity: 2, Keys: firstKey, Run: cmdSMembers},
		{Name: "srandmember", Arity: -2, Keys: firstKey, Run: cmdSRandMember},
		{Name: "spop", Arity: -2, Flags: Write, Keys: firstKey, Run: cmdSPop},
		{Name: "sscan", Arity: -3, Keys: firstKey, Run: cmdSScan, Differs: scansWholePages},
		{Name: "sinter", Arity: -2, Keys: allKeys, Run: listCombined((*Call).intersection)},
		{Name: "sunion", Arity: -2, Keys: allKeys, Run: listCombined((*Call).union)},
		{Name: "sdiff", Arity: -2, Keys: allKeys, Run: listCombined((*Call).difference)},
		{Name: "sinterstore", Arity: -3, Flags: Write | Grows, Keys: allKeys, Run: storeCombined((*Call).intersection)},
		{Name: "sunionstore", Arity: -3, Flags: Write | Grows, Keys: allKeys, Run: storeCombined((*Call).union)},
		{Name: "sdiffstore", Arity: -3, Flags: Write | Grows, Keys: allKeys, Run: storeCombined((*Call).difference)},
		{Name: "sintercard", Arity: -3, FindKeys: countedKeys(1), Run: cmdSInterCard},
	})
}

// set returns the set at a key, which is empty if the key does not exist.
func (c *Call) set(key string) dict { return dict{c.read(key, record.Set)} }

func (c *Call) addMembers(s dict, members []string) int {
	c.create(s.e, record.Set)
	added := s.putAll(members, 1)
	if added > 0 {
		c.notify(notifySet, "sadd", s.e.Key())
	}
	return added
}

func (c *Call) removeMembers(s dict, members []string) int {
	before := s.len()
	for _, member := range members {
		s.remove(member)
	}
	return c.shrunk(s.e, before, notifySet, "srem")
}

// SADD key member...
func cmdSAdd(c *Call, args []string) Reply { return Int(c.addMembers(c.set(args[1]), args[2:])) }

// SREM key member...
func cmdSRem(c *Call, args []string) Reply { return Int(c.removeMembers(c.set(args[1]), args[2:])) }

// SMOVE source destination member
func cmdSMove(c *Call, args []string) Reply {
	from := c.set(args[1])
	if !from.e.Exists() {
		return Int(0)
	}
	to := c.set(args[2])
	found := from.has(args[3])
	if found && from != to {
		c.removeMembers(from, args[3:])
		c.addMembers(to, args[3:])
	}
	return Flag(found)
}

// SCARD key
func cmdSCard(c *Call, args []string) Reply { return Int(c.set(args[1]).len()) }

// SISMEMBER key member
func cmdSIsMember(c *Call, args []string) Reply { return Flag(c.set(args[1]).has(args[2])) }

// SMISMEMBER key member...
func cmdSMIsMember(c *Call, args []string) Reply {
	s := c.set(args[1])
	return c.answerEach(args[2:], func(member string) Reply { return Flag(s.has(member)) })
}

// SMEMBERS key
func cmdSMembers(c *Call, args []string) Reply {
	s := c.set(args[1])
	out := c.list(s.len())
	for it := range s.all() {
		out.bulk(it.Key)
	}
	return out.as(KindSet)
}

// SRANDMEMBER key [count]
func cmdSRandMember(c *Call, args []string) Reply {
	require(len(args) <= 3, errSyntax)
	return c.randomKeys(args, record.Set)
}

// SPOP key [count]
func cmdSPop(c *Call, args []string) Reply {
	require(len(args) <= 3, errSyntax)
	count := int64(1)
	if len(args) == 3 {
		count = atLeast(args[2], 0, errNotPositive)
	}
	s := c.set(args[1])
	t, before := s.e.Tree(0), s.len()
	out := c.list(int(min(count, int64(before))))
	ranks := c.distinctRanks(before, cap(out.items))
	for it := range t.Pick(ranks) {
		out.bulk(it.Key)
	}
	deleteRanks(t, ranks)
	c.shrunk(s.e, before, notifySet, "spop")
	if len(args) == 3 {
		return out.as(KindSet)
	}
	return firstOrNil(out.items)
}

func firstOrNil(items []Reply) Reply {
	if len(items) == 0 {
		return Nil
	}
	return items[0]
}

// deleteRanks removes the items at ascending ranks, a run of neighbours at a time.
func deleteRanks(t record.Tree, ranks []int) {
	for end := len(ranks); end > 0; {
		start := end - 1
		for start > 0 && ranks[start-1] == ranks[start]-1 {
			start--
		}
		t.Delete(ranks[start], ranks[end-1]+1)
		end = start
	}
}

// SSCAN key cursor [MATCH pattern] [COUNT count]
func cmdSScan(c *Call, args []string) Reply { return c.scanCollection(args, record.Set, scanDict, nil) }

// setOperation gives yield each member of its result once, for as long as that returns true.
type setOperation func(c *Call, sets []dict, yield func(string) bool)

func (c *Call) sets(keys []string) []dict {
	sets := make([]dict, len(keys))
	for i, key := range keys {
		sets[i] = c.set(key)
	}
	return sets
}

// sift yields the members of s that are in all of others or, unless present, in none.
func (c *Call) sift(s dict, others []dict, present bool, yield func(string) bool) {
	var kept []record.Item
	for from, step := 0, 256; from < s.len(); from, step = from+step, min(8*step, 8*fetchTogether) {
		kept = slices.AppendSeq(kept[:0], s.e.Tree(0).Ascend(from, min(from+step, s.len())))
		for _, other := range others {
			c.fetchKeys(other.e.Tree(0), len(kept), func(i int) string { return kept[i].Key })
			kept = slices.DeleteFunc(kept, func(it record.Item) bool { return other.has(it.Key) != present })
		}
		for _, it := range kept {
			if !yield(it.Key) {
				return
			}
		}
	}
}

func (c *Call) intersection(sets []dict, yield func(string) bool) {
	slices.SortStableFunc(sets, compareSizes)
	c.sift(sets[0], sets[1:], true, yield)
}

// difference costs, for each set that it subtracts, the smaller of that set and the first.
func (c *Call) difference(sets []dict, yield func(string) bool) {
	excluded := map[string]bool{}
	var larger []dict
	for _, s := range sets[1:] {
		if s.len() > sets[0].len()/4 {
			larger = append(larger, s)
			continue
		}
		for it := range s.all() {
			excluded[it.Key] = true
		}
	}
	c.sift(sets[0], larger, false, func(member string) bool { return excluded[member] || yield(member) })
}

// union keeps the order in which it meets members, except that sets of numbers give a sorted result.
func (c *Call) union(sets []dict, yield func(string) bool) {
	members := make([]string, 0, slices.MaxFunc(sets, compareSizes).len())
	seen, numbers := make(map[string]struct{}, cap(members)), true
	for _, s := range sets {
		numbers = numbers && (s.len() == 0 || s.e.Data() == byNumber)
		for it := range s.all() {
			if seen[it.Key] = struct{}{}; len(seen) > len(members) {
				members = append(members, it.Key)
			}
		}
	}
	if numbers {
		slices.SortFunc(members, compareDecimal)
	}
	slices.Values(members)(yield)
}

func compareSizes(a, b dict) int { return cmp.Compare(a.len(), b.len()) }

// SINTER key..., SUNION and SDIFF
func listCombined(operation setOperation) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		out := c.list(0)
		operation(c, c.sets(args[1:]), func(member string) bool {
			out.bulk(member)
			return true
		})
		return out.as(KindSet)
	}
}

// SINTERSTORE destination key..., SUNIONSTORE and SDIFFSTORE
func storeCombined(operation setOperation) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		var members []string
		operation(c, c.sets(args[2:]), func(member string) bool {
			members = append(members, member)
			return true
		})
		e := c.lookup(args[1])
		if len(members) == 0 {
			c.remove(e)
			return Int(0)
		}
		c.overwrite(e, record.Set)
		dict{e}.putAll(members, 1)
		c.notify(notifySet, c.cmd.Name, args[1])
		return Int(len(members))
	}
}

// SINTERCARD numkeys key... [LIMIT limit]
func cmdSInterCard(c *Call, args []string) Reply {
	n := atLeast(args[1], 1, errNumKeys)
	require(n <= int64(len(args)-2), errTooManyKeys)
	var limit, count int64
	for rest := args[2+n:]; len(rest) > 0; rest = rest[2:] {
		require(len(rest) > 1 && is(rest[0], "limit"), errSyntax)
		limit = atLeast(rest[1], 0, Error("ERR LIMIT can't be negative"))
	}
	c.intersection(c.sets(args[2:2+n]), func(string) bool {
		count++
		return count != limit
	})
	return Int(count)
}
