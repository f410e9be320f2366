package snapshot

import (
	"encoding/binary"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// probe is an address on its way from filters to a record. Peek takes all of its
// probes through one step before the next, so that their cache misses overlap.
type probe struct {
	record.Addr
	index   int
	hash    uint64
	filter  *filter
	segment *handle // the first that may hold it
	slot    *slot
	table   *table
}

func (b *base) Peek(addrs []record.Addr, found func(int, record.Record)) {
	if len(b.runs) == 0 || b.hidden(addrs[0]) {
		return
	}
	var room [record.WarmRun]probe
	for i, a := range addrs {
		room[i] = probe{Addr: a, index: i, hash: fingerprint(a)}
	}
	b.findSegments(room[:len(addrs)])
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

// findSegments gives each probe its segment, unless a filter that it needs is not at hand.
func (b *base) findSegments(probes []probe) {
	var room [record.WarmRun]uint8
	pending := room[:len(probes)]
	for i := range pending {
		pending[i] = uint8(i)
	}
	for r := 0; r < len(b.runs) && len(pending) > 0; r++ {
		var words [record.WarmRun]uint64
		for _, i := range pending {
			p := &probes[i]
			if p.filter, p.segment = nil, b.runs[r].handleFor(p.Addr); p.segment != nil {
				p.filter = p.segment.filter.get()
			}
		}
		for _, i := range pending {
			if p := &probes[i]; p.filter != nil {
				words[i] = binary.LittleEndian.Uint64(p.filter.word(p.hash))
			}
		}
		left := pending[:0]
		for _, i := range pending {
			switch p := &probes[i]; {
			case p.segment != nil && p.filter == nil:
				p.segment = nil
			case maskOf(p.hash)&^words[i] != 0:
				p.segment, left = nil, append(left, i)
			}
		}
		pending = left
	}
}

// findTables keeps the probes whose blocks are at hand as tables.
func (b *base) findTables(probes []probe) []probe {
	for i := range probes {
		if p := &probes[i]; p.segment != nil {
			if ref, indexed := p.segment.blockFor(p.Addr); indexed {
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
