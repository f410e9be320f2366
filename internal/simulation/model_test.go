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

// unread follows a register's value once for each read that has yet to return it. A value never comes
// back, so until then it cannot go. Saying so spares the search most orders of concurrent writes.
const unread = "*"

// step returns the states that a key may be in after an operation. A state is
// a list's items, each followed by a space, or a register's value.
func step(state string, in input, out output) (next []any) {
	try := func(state string) {
		reply, after := strings.TrimRight(state, unread), state
		if reply != state && (in.verb == lease || in.verb == release) {
			return
		}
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
		case read:
			after = strings.TrimSuffix(state, unread)
		case readList:
		}
		if out.unknown || reply == out.reply {
			next = append(next, after)
		}
	}
	// A lease may run out at any moment, but it never comes back.
	if try(state); strings.HasPrefix(state, leasePrefix) && !strings.HasSuffix(state, unread) {
		try("")
	}
	return next
}

// withReads marks a value that is set to a register with the reads that return it.
func withReads(in input, history []porcupine.Operation) input {
	value := in.value
	for _, op := range history {
		if (in.verb == claim || in.verb == lease) && op.Input.(input).verb == read && op.Output.(output).reply == value {
			in.value += unread
		}
	}
	return in
}

var model = (&porcupine.NondeterministicModel{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		var keys []string
		for _, op := range history {
			op.Input = withReads(op.Input.(input), history)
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
