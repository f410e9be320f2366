package snapshot

import (
	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// probe is an address on its way from filters to a record. Peek takes all of its
// probes through one step before the next, so that their cache misses overlap.
type probe struct {
	record.Addr
	index  int
	hash   uint64
	filter *filter
	run    *openRun // the first that may hold it
	slot   *slot
	table  *table
}

func (b *base) Peek(addrs []record.Addr, found func(int, record.Record)) {
	if len(b.runs) == 0 || b.hidden(addrs[0]) {
		return
	}
	var room [record.WarmRun]probe
	for i, a := range addrs {
		room[i] = probe{Addr: a, index: i, hash: fingerprint(a)}
	}
	b.findRuns(room[:len(addrs)])
	probes := b.findTables(room[:len(addrs)])
	var warmth byte
	for i := range probes {
		t := probes[i].table
		warmth += byte(t.slots[t.home(probes[i].hash)])
	}
	for i := range probes {
		t, hash := probes[i].table, probes[i].hash
		warmth += record.Touch(wire.View(t.text[t.slots[t.next(t.home(hash), hash)]>>8:]))
	}
	b.warmth += warmth
	bodies := b.bodies
	for i := range probes {
		bodies = bodies[:0]
		if r, ok := probes[i].table.find(probes[i].Addr, probes[i].hash, &bodies); ok && r.IsWhole() {
			found(probes[i].index, r)
		}
	}
	b.keepBodies(bodies)
}

// findRuns gives each probe its run, unless a filter that it needs is not at hand.
func (b *base) findRuns(probes []probe) {
	var room [record.WarmRun]*probe
	pending := room[:len(probes)]
	for i := range probes {
		pending[i] = &probes[i]
	}
	var warmth byte
	for r := 0; r < len(b.runs) && len(pending) > 0; r++ {
		run, left := &b.runs[r], pending[:0]
		for _, p := range pending {
			if p.filter = nil; !run.covers(p.Addr) {
				left = append(left, p)
			} else if p.filter = run.handles[run.segmentAt(p.Addr)].filter.get(); p.filter != nil {
				left = append(left, p)
			}
		}
		for _, p := range left {
			if p.filter != nil {
				warmth += p.filter.word(p.hash)[0]
			}
		}
		pending = pending[:0]
		for _, p := range left {
			if p.filter != nil && p.filter.mayHold(p.hash) {
				p.run = run
			} else {
				pending = append(pending, p)
			}
		}
	}
	b.warmth += warmth
}

// findTables keeps the probes whose blocks are at hand as tables.
func (b *base) findTables(probes []probe) []probe {
	for i := range probes {
		if p := &probes[i]; p.run != nil {
			if ref, indexed := p.run.blockFor(p.Addr); indexed {
				p.slot = ref.slot()
			}
		}
	}
	kept := probes[:0]
	for i := range probes {
		if p := &probes[i]; p.slot != nil {
			if p.table = p.slot.table.get(); p.table != nil {
				kept = append(kept, *p)
			}
		}
	}
	for i := range kept {
		b.warmth += byte(len(kept[i].table.text))
	}
	return kept
}
