package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"
)

// The workload has lists, which only grow, by unique items; and registers,
// which are set to unique values, some of which expire.

type verb int

const (
	push     verb = iota // RPUSH; the reply is the length
	readList             // LRANGE
	claim                // SET NX
	lease                // SET PX
	release              // GETDEL
	read                 // GET
)

type input struct {
	verb       verb
	key, value string
}

// output is a reply as text, unless the outcome is unknown.
type output struct {
	reply   string
	unknown bool
}

const leasePrefix = "lease-"

// step returns the states that a key may be in after an operation. A state is
// a list's items, each followed by a space, or a register's value.
func step(state string, in input, out output) (next []any) {
	try := func(state string) {
		reply, after := state, state
		switch in.verb {
		case push:
			after += in.value + " "
			reply = fmt.Sprint(strings.Count(after, " "))
		case claim:
			if reply = ""; state == "" {
				reply, after = "OK", in.value
			}
		case lease:
			reply, after = "OK", in.value
		case release:
			after = ""
		case readList, read:
		}
		if out.unknown || reply == out.reply {
			next = append(next, after)
		}
	}
	// A lease may run out at any moment, but it never comes back.
	if try(state); strings.HasPrefix(state, leasePrefix) {
		try("")
	}
	return next
}

// isImplied reports a read that another, made within its time and with the same reply, vouches for: it can
// be put right beside that one. The search is exponential in concurrent operations, so such reads are left out.
func isImplied(op porcupine.Operation, history []porcupine.Operation) bool {
	return op.Input.(input).verb == read && slices.ContainsFunc(history, func(other porcupine.Operation) bool {
		return other.Input == op.Input && other.Output == op.Output &&
			op.Call <= other.Call && other.Return <= op.Return && other.Return-other.Call < op.Return-op.Call
	})
}

var model = (&porcupine.NondeterministicModel{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		var keys []string
		for _, op := range history {
			if isImplied(op, history) {
				continue
			}
			key := op.Input.(input).key
			if !slices.Contains(keys, key) {
				keys, parts = append(keys, key), append(parts, nil)
			}
			i := slices.Index(keys, key)
			parts[i] = append(parts[i], op)
		}
		return parts
	},
	Init: func() []any { return []any{""} },
	Step: func(state, in, out any) []any { return step(state.(string), in.(input), out.(output)) },
}).ToModel()
