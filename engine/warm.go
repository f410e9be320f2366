package engine

import (
	"encoding/binary"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// warmer brings what the next few commands will read into the processor's cache.
// It only guesses, and changes no result. See record.DB.Warm.
type warmer struct {
	members []string
	probes  []record.Probe
	// moves has, for each probe of the first trees, what its command does in a sorted set's second.
	moves []move
	text  []byte // of the keys that are sought there
}

type move struct {
	ranks    record.Tree // in which the member is sought by its present score; zero if it is not
	score    string      // unless empty, it is given this one
	relative bool
}

const (
	// longestWarmed bounds the keys and members that are worth a second pass over their bytes.
	longestWarmed = 256
	// maxWarmed bounds the keys of one command, since more would not stay in the cache.
	maxWarmed = 1024
)

// Warm prepares the processor's cache for commands that will each be run in a batch of their own.
func (e *Engine) Warm(commands [][]string) {
	e.call.space = record.Keys
	e.call.warm(commands)
}

// warm prepares for the first few commands, and returns how many. It takes the
// first argument for a key, and all of MGET's.
func (c *Call) warm(commands [][]string) (n int) {
	keys, paged := make([]string, 0, record.WarmRun), false
	for taken := 0; n < min(len(commands), record.WarmRun) && taken < record.WarmRun; n++ {
		args := commands[n]
		if len(args) > 2 && !is(args[0], "mget") {
			args = args[:2]
		}
		for i := 1; i < min(len(args), maxWarmed); i++ {
			if len(args[i]) > longestWarmed || len(keys) > 0 && args[i] == keys[len(keys)-1] {
				continue
			}
			if len(keys) == cap(keys) {
				paged, keys = c.db.Warm(c.space, keys) || paged, keys[:0]
			}
			keys, taken = append(keys, args[i]), taken+1
		}
	}
	if len(keys) > 0 && n+len(keys) > 2 && c.db.Warm(c.space, keys) || paged {
		c.warmMembers(commands[:n])
	}
	return n
}

// warmMembers prepares for finding the members that commands name in large collections.
func (c *Call) warmMembers(commands [][]string) {
	w := &c.warmer
	for _, args := range commands {
		cmd, _ := Resolve(args)
		if cmd == nil || cmd.Members == (Span{}) || len(args) > record.WarmRun {
			continue
		}
		e := c.db.Large(c.space, args[cmd.Keys.First])
		if e == nil {
			continue
		}
		w.members = cmd.Members.appendTo(w.members[:0], args)
		for _, member := range w.members {
			var m move
			if cmd.Pages != nil && e.Type() == record.SortedSet && len(member) <= longestWarmed {
				m.ranks = zset{e}.byScore()
			}
			if cmd.Flags&Grows != 0 && len(w.members) == 1 {
				m.score, m.relative = args[len(args)-2], cmd.Name == "zincrby"
			}
			w.probes, w.moves = append(w.probes, record.Probe{Tree: e.Tree(0), Key: member}), append(w.moves, m)
		}
		clear(w.members)
	}
	n := len(w.probes)
	c.db.WarmItems(w.probes)
	for i, m := range w.moves {
		if m.ranks != (record.Tree{}) {
			w.probeScores(w.probes[i], m)
		}
	}
	c.db.WarmItems(w.probes[n:])
	clear(w.probes)
	clear(w.moves)
	w.probes, w.moves, w.text = w.probes[:0], w.moves[:0], w.text[:0]
}

// probeScores adds the places in a sorted set's second tree that a member leaves and enters.
func (w *warmer) probeScores(member record.Probe, m move) {
	add := func(score float64) {
		start := len(w.text)
		w.text = append(binary.BigEndian.AppendUint64(w.text, scoreOrder(score)), member.Key...)
		w.probes = append(w.probes, record.Probe{Tree: m.ranks, Key: wire.View(w.text[start:])})
	}
	var old float64
	if len(member.Value) == scoreLen {
		old = scoreOf(member.Value)
		add(old)
	}
	if score, ok := parseFloat(m.score); ok && m.relative {
		add(old + score)
	} else if ok {
		add(score)
	}
}
