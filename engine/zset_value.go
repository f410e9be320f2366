package engine

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"cistern/snapshot/record"
)

// zset is a sorted set. Tree 0 maps each member to its score; tree 1 has the
// keys score+member and no values, so that its ranks are the set's. A score is
// eight bytes that sort as the number does.
type zset struct{ *record.Entry }

// scored is a member and its score.
type scored struct {
	member string
	score  float64
}

const (
	scoreLen = 8
	signBit  = 1 << 63
)

// zset returns the sorted set at a key, which is empty if the key does not exist.
func (c *Call) zset(key string) zset { return zset{c.read(key, record.SortedSet)} }

func (z zset) byMember() record.Tree { return z.Tree(0) }
func (z zset) byScore() record.Tree  { return z.Tree(1) }
func (z zset) len() int              { return z.Tree(0).Len() }

// scoreOrder maps scores to integers in the same order. Both zeros are one score.
func scoreOrder(score float64) uint64 {
	if score < 0 {
		return ^math.Float64bits(score)
	}
	return math.Float64bits(score) | signBit
}

// scoreOf reads the score at the start of s.
func scoreOf(s string) float64 {
	order := uint64At(s)
	if order&signBit == 0 {
		return math.Float64frombits(^order)
	}
	return math.Float64frombits(order &^ signBit)
}

// uint64At reads the big-endian number at the start of s.
func uint64At(s string) uint64 { return binary.BigEndian.Uint64([]byte(s[:8])) }

// orderKey is the key in tree 1 of a member whose score has the given order.
func orderKey(order uint64, member string) string {
	var b [scoreLen]byte
	binary.BigEndian.PutUint64(b[:], order)
	return string(b[:]) + member
}

func (s scored) key() string { return orderKey(scoreOrder(s.score), s.member) }

// scoredOfKey reads a key of tree 1.
func scoredOfKey(key string) scored { return scored{key[scoreLen:], scoreOf(key)} }

func (z zset) score(member string) (score float64, found bool) {
	stored, found := z.byMember().Get(member)
	if !found {
		return 0, false
	}
	return scoreOf(stored), true
}

// set adds a member or moves it. The key must exist.
func (z zset) set(s scored) (found, changed bool) {
	var order [scoreLen]byte
	binary.BigEndian.PutUint64(order[:], scoreOrder(s.score))
	score := string(order[:])
	old, found := z.byMember().Put(s.member, score)
	if old == score {
		return true, false
	}
	if found {
		z.byScore().Remove(old + s.member)
	}
	z.byScore().Put(score+s.member, "")
	return found, true
}

func (z zset) remove(member string) bool {
	old, found := z.byMember().Remove(member)
	if found {
		z.byScore().Remove(old + member)
	}
	return found
}

// below counts the members whose scores have a lower order.
func (z zset) below(order uint64) int {
	rank, _ := z.byScore().Search(orderKey(order, ""))
	return rank
}

// zspan is a range of ranks in one of a sorted set's trees.
type zspan struct {
	zset
	from, to int
	lexical  bool // the ranks are tree 0's
}

func (s zspan) count() int { return max(s.to-s.from, 0) }

func (s zspan) tree() record.Tree {
	if s.lexical {
		return s.byMember()
	}
	return s.byScore()
}

// each visits the span's members in order, or else backward.
func (s zspan) each(backward bool, visit func(scored)) {
	for items := range s.tree().Pages(s.from, s.to, backward) {
		for i := range items {
			if backward {
				i = len(items) - 1 - i
			}
			if it := &items[i]; s.lexical {
				visit(scored{it.Key, scoreOf(it.Value)})
			} else {
				visit(scoredOfKey(it.Key))
			}
		}
	}
}

func (s zspan) collect(backward bool) []scored {
	members := make([]scored, 0, s.count())
	s.each(backward, func(m scored) { members = append(members, m) })
	return members
}

// removeSpan removes a span's members, and leaves an emptied key in place.
func (c *Call) removeSpan(s zspan) {
	if kept := s.len() - s.count(); kept <= s.count()/4 && (kept == 0 || s.tree().Paged()) {
		// Rewriting the few that stay is cheaper than finding each of the rest in the other tree.
		before, after := s, s
		before.from, before.to, after.from, after.to = 0, s.from, s.to, s.len()
		s.fill(append(before.collect(false), after.collect(false)...))
		return
	}
	other := s.byMember()
	if s.lexical {
		other = s.byScore()
	}
	keys := make([]string, 0, min(s.count(), fetchTogether))
	for part := s; part.from < s.to; part.from, keys = part.to, keys[:0] {
		part.to = min(part.from+fetchTogether, s.to)
		part.each(false, func(m scored) {
			if s.lexical {
				keys = append(keys, m.key())
			} else {
				keys = append(keys, m.member)
			}
		})
		c.fetchKeys(other, len(keys), func(i int) string { return keys[i] })
		for _, key := range keys {
			other.Remove(key)
		}
	}
	s.tree().Delete(s.from, s.to)
}

// fill replaces the members with the given ones, which are distinct and in any order.
func (z zset) fill(members []scored) {
	byKey := func(a, b record.Item) int { return strings.Compare(a.Key, b.Key) }
	items := make([]record.Item, len(members))
	for i, m := range members {
		items[i].Key = m.key()
	}
	slices.SortFunc(items, byKey)
	z.byScore().Fill(items)
	for i, it := range items {
		items[i] = record.Item{Key: it.Key[scoreLen:], Value: it.Key[:scoreLen]}
	}
	slices.SortFunc(items, byKey)
	z.byMember().Fill(items)
}

// storeScored replaces whatever a key holds with a sorted set, or deletes the
// key if there are no members, and replies with their number.
func (c *Call) storeScored(key string, members []scored, event string) Reply {
	e := c.lookup(key)
	if len(members) == 0 {
		c.remove(e)
		return Int(0)
	}
	c.overwrite(e, record.SortedSet)
	zset{e}.fill(members)
	c.notify(notifySortedSet, event, key)
	return Int(len(members))
}
