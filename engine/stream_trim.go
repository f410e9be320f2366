package engine

import (
	"slices"
	"sort"
)

// refPolicy says what deleting an entry does about the groups that still need it.
type refPolicy uint8

const (
	refsUnset refPolicy = iota
	keepRefs            // it stays pending
	dropRefs            // it stops being pending
	onlyAcked           // it is not deleted
)

// set takes arg if it names a policy and none has been given.
func (p *refPolicy) set(arg string) bool {
	switch {
	case *p != refsUnset:
	case is(arg, "keepref"):
		*p = keepRefs
		return true
	case is(arg, "delref"):
		*p = dropRefs
		return true
	case is(arg, "acked"):
		*p = onlyAcked
		return true
	}
	return false
}

// release prepares for deleting an entry, and reports whether the policy allows that.
func (p refPolicy) release(groups []group, id streamID) bool {
	for i := range groups {
		switch g := &groups[i]; {
		case p == dropRefs:
			g.acknowledge(id)
		case g.last.less(id) || g.delivery(id).owner != 0:
			return false
		}
	}
	return true
}

// concerned returns the groups that release must be given.
func (p refPolicy) concerned(s *stream) []group {
	if p < dropRefs {
		return nil
	}
	return s.allGroups()
}

// trimming is the options that XADD and XTRIM share.
type trimming struct {
	wanted, byID, approximate, limited bool

	maxLen int64
	minID  streamID
	limit  int64 // 0 is none
	refs   refPolicy
}

// option reads one option from the start of args, and returns how many arguments it took.
func (t *trimming) option(args []string) int {
	switch arg := args[0]; {
	case len(args) > 1 && (is(arg, "maxlen") || is(arg, "minid")):
		require(!t.wanted, Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible"))
		t.wanted, t.byID = true, is(arg, "minid")
		at := 1
		if len(args) > 2 && (args[1] == "~" || args[1] == "=") {
			t.approximate, at = args[1] == "~", 2
		}
		if t.byID {
			t.minID = idArg(args[at])
		} else {
			t.maxLen = intArg(args[at])
			require(t.maxLen >= 0, Error("ERR The MAXLEN argument must be >= 0."))
		}
		return at + 1
	case len(args) > 1 && is(arg, "limit"):
		t.limit, t.limited = intArg(args[1]), true
		require(t.limit >= 0, Error("ERR The LIMIT argument must be >= 0."))
		return 2
	case t.refs.set(arg):
		return 1
	}
	return 0
}

// finish checks the options against each other.
func (t *trimming) finish(needed bool) {
	switch {
	case t.limit != 0 && !t.wanted:
		fail(Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy"))
	case needed && !t.wanted:
		fail(Error("ERR syntax error, XTRIM must be called with a trimming strategy"))
	case t.limited && !t.approximate:
		fail(Error("ERR syntax error, LIMIT cannot be used without the special ~ option"))
	case t.approximate && !t.limited:
		t.limit = 100 * maxNodeEntries
	}
}

// trim removes a stream's oldest entries, and returns their number.
func (c *Call) trim(s *stream, t *trimming) (n int) {
	switch {
	case !t.wanted:
		return 0
	case t.byID:
		n = s.before(t.minID)
	default:
		n = int(max(int64(s.len())-t.maxLen, 0))
	}
	switch {
	case n == 0:
	case t.refs == onlyAcked && s.groups().Len() > 0:
		n = s.trimAcknowledged(t, n)
	default:
		if t.approximate && t.refs < dropRefs {
			n = s.wholeNodes(n)
		}
		if t.limit != 0 && t.limit < int64(s.len()) {
			n = min(n, s.wholeNodes(int(t.limit)))
		}
		for _, g := range t.refs.concerned(s) {
			c.dropPending(&g, n)
		}
		s.entries().Delete(0, n)
	}
	if n > 0 {
		c.removed(s, "xtrim")
	}
	return n
}

// wholeNodes rounds a number of leading entries down to the start of a node.
func (s *stream) wholeNodes(n int) int {
	if n == s.len() {
		return n
	}
	node, from := s.nodeAt(n), max(n-maxNodeEntries, 0)
	if s.nodeAt(from) == node {
		return from
	}
	return from + sort.Search(n-from, func(i int) bool { return s.nodeAt(from+i) >= node })
}

// dropPending takes the first n entries of the stream off a group's pending lists.
func (c *Call) dropPending(g *group, n int) {
	if n == 0 {
		return
	}
	s := g.s
	ids := s.pendingIDs(s.pendingRange(g.number, s.first, idOfKey(s.entries().At(n-1).Key)))
	for part := range slices.Chunk(ids, fetchTogether) {
		c.fetchPending(g, part)
		c.fetchEntries(s, part)
		for _, id := range part {
			if _, found := s.entries().Get(id.key()); found {
				g.acknowledge(id)
			}
		}
	}
}

// trimAcknowledged removes up to excess entries, passing over those that some group still needs.
func (s *stream) trimAcknowledged(t *trimming, excess int) int {
	groups, end := s.allGroups(), s.len()
	if t.byID {
		end = excess
	}
	for _, g := range groups {
		end = min(end, s.through(g.last))
	}
	var ranks []int
	// Redis goes a node at a time, and no further than the first that could hold all that is left to remove.
	for from, last := 0, false; from < end && len(ranks) < excess && !last; {
		node := s.nodeAt(from)
		size := sort.Search(min(maxNodeEntries, s.len()-from), func(i int) bool { return s.nodeAt(from+i) > node })
		if t.limit != 0 && int64(len(ranks)+size) > t.limit {
			break
		}
		rank := from
		from, last = from+size, len(ranks)+size > excess
		for it := range s.entries().Ascend(rank, min(from, end)) {
			if len(ranks) < excess && onlyAcked.release(groups, idOfKey(it.Key)) {
				ranks = append(ranks, rank)
			}
			rank++
		}
	}
	deleteRanks(s.entries(), ranks)
	return len(ranks)
}
