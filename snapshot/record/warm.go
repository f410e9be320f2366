package record

// A lookup is a chain of cache misses, each waiting for the last. Taking many
// lookups through it together, a link at a time, lets their misses overlap.

// WarmRun is the most keys that Warm takes.
const WarmRun = 32

// Warm brings keys into the processor's cache, and hydrates those that the Base
// has at hand. It reports whether any seems to have pages.
func (db *DB) Warm(space Space, keys []string) (paged bool) {
	var hashes [WarmRun]uint32
	var found [WarmRun]*Entry
	for i, key := range keys {
		hashes[i] = hashKey(space, key)
	}
	db.warmCells(hashes[:len(keys)])
	for i := range keys {
		found[i] = db.entries.guess(hashes[i])
	}
	db.warmEntries(found[:len(keys)])
	absent := &db.absent
	absent.addrs = absent.room[:0]
	for i, e := range found[:len(keys)] {
		if e != nil {
			db.warmth += Touch(e.key) + Touch(e.data)
			paged = paged || e.collection != nil && e.generation != 0
		}
		if db.base != nil && (e == nil || !e.known && e.last <= db.dropped) {
			absent.hashes[len(absent.addrs)] = hashes[i]
			absent.addrs = append(absent.addrs, AddrOf(space, keys[i]))
		}
	}
	if len(absent.addrs) > 1 {
		db.base.Peek(absent.addrs, absent.adopt)
	}
	clear(absent.addrs)
	return paged
}

// absent is the keys that Warm is asking the Base for.
type absent struct {
	addrs  []Addr
	room   [WarmRun]Addr
	hashes [WarmRun]uint32
	adopt  func(int, Record) // the DB's, made once
}

// adopt hydrates an absent key from its record, unless the log has more to say.
func (db *DB) adopt(index int, r Record) {
	if e := db.hashedEntry(db.absent.hashes[index], r.Space(), r.Key); !e.known && e.last <= db.dropped {
		_ = e.hydrate([]Record{r}) // a lookup will meet the error again
	}
}

func (db *DB) warmCells(hashes []uint32) {
	for _, hash := range hashes {
		db.warmth += byte(db.entries.cell(hash).hash)
	}
}

func (db *DB) warmEntries(entries []*Entry) {
	for _, e := range entries {
		if e != nil {
			db.warmth += byte(e.typ) + byte(e.seq) + byte(e.space)
		}
	}
}

// warmFront prepares for evicting the entries at the front of the queue.
func (db *DB) warmFront() {
	var hashes [WarmRun]uint32
	front := db.queue[:min(WarmRun, len(db.queue))]
	db.warmEntries(front)
	for i, e := range front {
		hashes[i] = e.hash
	}
	db.warmCells(hashes[:len(front)])
}

// Touch reads the first 128 bytes of s. Its caller must keep the result, or the compiler drops the reads.
func Touch(s string) byte {
	if s == "" {
		return 0
	}
	return s[0] + s[min(len(s), 64)-1] + s[min(len(s), 128)-1]
}

// minWarmed is the number of pages below which a tree stays in the processor's cache by itself.
const minWarmed = 32

// Large returns a key's entry if it is hydrated, and its first tree is large enough to be worth probing.
func (db *DB) Large(space Space, key string) *Entry {
	if e := db.entries.get(space, key); e != nil && len(e.Tree(0).branch().links) >= minWarmed {
		return e
	}
	return nil
}

// Probe is a key that will be sought in a sorted tree.
type Probe struct {
	Tree Tree
	Key  string
	// Value is set if the key was found without loading a page, or comparing it with several others.
	Value string

	page   *Entry
	lo, hi int
}

// WarmItems is Warm for the items of large trees.
func (db *DB) WarmItems(probes []Probe) {
	for i := range probes {
		if p, b := &probes[i], probes[i].Tree.branch(); len(b.links) > 0 {
			p.page = b.links[b.covering(p.Key)].entry
		}
	}
	for i := range probes {
		if page := probes[i].page; page != nil {
			db.warmth += byte(page.typ) + byte(page.seq) + byte(page.space)
		}
	}
	each := func(step func(*Probe, *items)) {
		for i := range probes {
			if p := &probes[i]; p.page != nil && p.page.collection != nil {
				step(p, &p.page.first[0].items)
			}
		}
	}
	each(func(p *Probe, s *items) {
		db.warmth += byte(len(p.page.trees) + len(s.prefix) + len(p.page.first[0].links))
	})
	each(func(_ *Probe, s *items) {
		warmth := Touch(s.prefix)
		for i := 0; i < len(s.slots); i += slotsPerLine {
			warmth += byte(s.slots[i].hint)
		}
		db.warmth += warmth
	})
	each(func(p *Probe, s *items) { p.lo, p.hi = s.narrow(0, p.Key) })
	each(func(p *Probe, s *items) {
		for _, at := range s.slots[p.lo:min(p.hi, p.lo+3)] {
			db.warmth += s.text[at.at] + s.text[min(int(at.at)+32, len(s.text)-1)]
		}
	})
	each(func(p *Probe, s *items) {
		if p.hi == p.lo+1 && s.key(p.lo) == p.Key {
			p.Value = s.at(p.lo).Value
		}
	})
}
