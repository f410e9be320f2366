package engine

import (
	"math"

	"cistern/snapshot/record"
)

// fetchTogether is how many items of a long job have their pages fetched at once.
const fetchTogether = 2048

// fetchKeys loads together the pages of t that hold, or would hold, key(0) up to key(n).
// Each counts as a visit, since the caller is about to look it up.
func (c *Call) fetchKeys(t record.Tree, n int, key func(int) string) {
	if c.db.Visits += n; n < 2 || !t.Paged() {
		return
	}
	var addrs []record.Addr
	for i := range n {
		addrs = t.Missing(addrs, key(i))
	}
	c.db.Prefetch(addrs)
}

// fetchMembers loads, in two round trips, the pages that moving members to the given scores will touch.
func (c *Call) fetchMembers(z zset, moves []scored) {
	if len(moves) < 2 || !z.byScore().Paged() {
		return
	}
	c.fetchKeys(z.byMember(), len(moves), func(i int) string { return moves[i].member })
	var addrs []record.Addr
	for _, m := range moves {
		addrs = z.missing(addrs, m, false)
	}
	c.db.Prefetch(addrs)
}

// missing appends the pages of tree 1 that a member leaves and enters when it
// is given a score or, if relative, gains it. With NaN it enters none.
func (z zset) missing(addrs []record.Addr, m scored, relative bool) []record.Addr {
	if old, found := z.byMember().Get(m.member); found {
		if addrs = z.byScore().Missing(addrs, old+m.member); relative {
			m.score += scoreOf(old)
		}
	}
	if math.IsNaN(m.score) {
		return addrs
	}
	return z.byScore().Missing(addrs, m.key())
}

// memberPages is the Pages of a command that finds or removes the members after its key.
func memberPages(addrs []record.Addr, e *record.Entry, args []string) []record.Addr {
	for i := 2; i < len(args) && e.Type() == record.SortedSet; i++ {
		addrs = zset{e}.missing(addrs, scored{args[i], math.NaN()}, false)
	}
	return addrs
}

// rankPages is memberPages for the one member that ZRANK names.
func rankPages(addrs []record.Addr, e *record.Entry, args []string) []record.Addr {
	return memberPages(addrs, e, args[:3])
}

// scorePages returns the Pages of a command that ends in scores, or increments, and members.
func scorePages(relative bool) func([]record.Addr, *record.Entry, []string) []record.Addr {
	return func(addrs []record.Addr, e *record.Entry, args []string) []record.Addr {
		for i := len(args) - 1; i > 2 && e.Type() == record.SortedSet; i -= 2 {
			if score, ok := parseFloat(args[i-1]); ok {
				addrs = zset{e}.missing(addrs, scored{args[i], score}, relative)
			}
		}
		return addrs
	}
}
