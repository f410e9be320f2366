//go:build linux

package main

import (
	"fmt"
	"time"
)

// effort is some operations, and the time and the server's CPU time that they took.
type effort struct {
	operations float64
	took, cpu  time.Duration
}

func (e effort) rate() float64    { return e.operations / e.took.Seconds() }
func (e effort) cpuEach() float64 { return e.cpu.Seconds() * 1e6 / e.operations }
func (e effort) plus(o effort) effort {
	return effort{e.operations + o.operations, e.took + o.took, e.cpu + o.cpu}
}

// watch times work, which returns the number of its operations, and the processes that serve it.
func (r *run) watch(pids []int, work func() float64) effort {
	cpu, began := r.cpuTime(pids...), time.Now()
	operations := work()
	return effort{operations, time.Since(began), r.cpuTime(pids...) - cpu}
}

// inTurn gives each side pairs of turns, the second of each in reverse order so that
// a drift in the machine's speed favours none, and returns each side's total.
func inTurn(sides, pairs int, turn func(side int) effort) []effort {
	totals := make([]effort, sides)
	for i := range 2 * sides * pairs {
		side := min(i%(2*sides), 2*sides-1-i%(2*sides))
		totals[side] = totals[side].plus(turn(side))
	}
	return totals
}

// rates is the row for two servers' sustained rates.
func rates(work string, ours, peer effort, t target) row {
	return row{work: work, unit: perSecond, ours: ours.rate(), peer: peer.rate(), target: t,
		detail: fmt.Sprintf("CPU each: %s beside %s", micros(ours.cpuEach()), micros(peer.cpuEach()))}
}
