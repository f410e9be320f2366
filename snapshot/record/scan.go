package record

import (
	"slices"
	"strings"
)

// Glance is what can be learned of a key without hydrating it.
type Glance struct {
	Key         string
	Type        Type
	Expiry, Due int64
	Seq         uint64 // of its last change
}

// logOrder lists the keys that have effects in the log, by address. It is
// brought up to date by scans, so writes do not pay for it.
type logOrder struct {
	effects      int // how many of the log's effects it covers
	bulk, recent []Addr
}

func (db *DB) orderLog() {
	o := &db.order
	if o.effects == len(db.effects) {
		return
	}
	for _, fx := range db.effects[o.effects:] {
		if fx.previous > db.dropped {
			continue
		}
		if e := db.entryOf(fx); e.space != Pages {
			o.recent = append(o.recent, AddrOf(e.space, e.key))
		}
	}
	o.effects = len(db.effects)
	unsorted := &o.recent
	if len(o.recent) > 256+len(o.bulk)/64 {
		o.bulk, o.recent, unsorted = append(o.bulk, o.recent...), nil, &o.bulk
	}
	slices.SortFunc(*unsorted, Addr.Compare)
}

// Scan examines about n keys from a position on, and returns those that exist,
// expired or not, and the position to go on from, which is 0 at the end.
func (db *DB) Scan(space Space, position uint64, n int) (keys []Glance, next uint64) {
	if position >= 1<<PositionBits {
		return nil, 0
	}
	n = min(max(n, 1), 1<<16)
	from, stop := Start(space, position), Start(space+1, 0)
	var found []Record
	if db.base != nil {
		found, stop = db.base.Scan(from, stop, n)
	}
	db.orderLog()
	defer func() { db.Visits += 8 * len(found) }()
	for _, addrs := range [][]Addr{db.order.bulk, db.order.recent} {
		i, _ := slices.BinarySearchFunc(addrs, from, Addr.Compare)
		for taken := 0; i < len(addrs) && addrs[i].Before(stop); i++ {
			found = append(found, Record{Addr: addrs[i]})
			if taken++; taken == n {
				stop = addrs[i].NextPosition()
			}
		}
	}
	slices.SortFunc(found, func(a, b Record) int { return a.Compare(b.Addr) })
	for i, r := range found {
		if len(keys) >= n && r.Order != found[i-1].Order && r.Before(stop) {
			stop = Addr{Order: r.Order}
		}
		if !r.Before(stop) {
			break
		}
		if i > 0 && r.Addr == found[i-1].Addr {
			continue
		}
		if g := db.glance(space, r); g.Type != None {
			keys = append(keys, g)
		}
	}
	if stop.Space() == space {
		next = stop.Position()
	}
	return keys, next
}

// glance describes the key of r, which is its newest record in the Base or has no body.
func (db *DB) glance(space Space, r Record) Glance {
	if e := db.entries.get(space, r.Key); (e == nil || e.last <= db.dropped) && r.Body != nil && r.IsWhole() {
		v := r.peek()
		return Glance{strings.Clone(r.Key), v.typ, v.expiry, v.due, r.Seq}
	}
	e := db.Lookup(space, r.Key)
	return Glance{e.key, e.typ, e.expiry, e.due, e.seq}
}

// LogWake returns a time before which OverdueInLog finds nothing, or 0 if it never would.
func (db *DB) LogWake() int64 { return db.logWake }

// OverdueInLog returns the keys that the log gave a time before now, and that still have it.
func (db *DB) OverdueInLog(now int64) (overdue []Addr) {
	if db.logWake == 0 || db.logWake >= now {
		return nil
	}
	var earliest int64
	for i, fx := range db.effects {
		e := db.entryOf(fx)
		if e.space == Pages || e.last != db.dropped+i+1 {
			continue
		}
		wake := e.wake()
		if !e.known {
			chain, _ := db.logChain(nil, e)
			for _, r := range chain {
				wake = Earliest(wake, r.Wake())
			}
			if wake != 0 && wake < now {
				wake = db.hydrated(e).wake()
			}
		}
		if earliest = Earliest(earliest, wake); wake != 0 && wake < now {
			overdue = append(overdue, AddrOf(e.space, e.key))
		}
	}
	db.logWake = earliest
	return overdue
}

// Overdue returns users' keys of which something may have expired before now, each once.
func (db *DB) Overdue(now int64) (keys []string) {
	if db.base != nil {
		keys = db.base.Overdue(now)
	}
	for _, a := range db.OverdueInLog(now) {
		if a.Space() == Keys {
			keys = append(keys, a.Key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
