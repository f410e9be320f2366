package record

import "slices"

// A new entry waits in a queue. At the front, one that is costly to hydrate moves to
// a clock, where it stays as long as there is room. Any other is dropped, unless it
// has been used again: the Base can give it back at once, and keeps it in a quarter
// of the memory. So a bulk load or a scan does not push out the keys that are hot.
// An entry that the log refers to cannot be dropped, and is held aside until it can.

// entryOverhead is roughly what an entry costs before it holds anything.
const entryOverhead = 160

// isCostly reports whether hydrating e takes much more than copying a few bytes. Each patch of a string copies it.
func (e *Entry) isCostly() bool {
	return e.collection != nil && (e.space == Pages || e.memory > 1<<10) || int(e.drift)*len(e.data) > 64<<10
}

// Memory returns roughly the bytes that hydrated values and the log hold.
func (db *DB) Memory() int { return db.memory + cap(db.log) + 16*cap(db.effects) }

// weigh accounts for e's memory after its value has changed.
func (e *Entry) weigh() (size, image int) {
	size, image, memory := e.measure()
	e.db.charge(e, memory-int(e.memory))
	e.memory, e.derived = uint32(memory), 0
	return size, image
}

func (e *Entry) weight() int { return entryOverhead + len(e.key) + int(e.memory) }

func (db *DB) charge(e *Entry, bytes int) {
	if db.memory += bytes; e.queued {
		db.queued += bytes
	}
}

func (db *DB) enqueue(e *Entry) {
	e.queued, db.queue, db.queued = true, append(db.queue, e), db.queued+e.weight()
}

func (db *DB) dequeue() *Entry {
	if db.passed++; db.passed%WarmRun == 0 {
		db.warmFront()
	}
	e := db.queue[0]
	db.queue[0], db.queue = nil, db.queue[1:]
	e.queued, db.queued = false, db.queued-e.weight()
	return e
}

func (e *Entry) forget() {
	e.value, e.known = value{}, false
	e.weigh()
}

// Forget drops the hydrated value at an address that another process changed.
func (db *DB) Forget(a Addr) {
	if e := db.entries.get(a.KeySpace(), a.Key); e != nil {
		e.forget()
	}
}

// ForgetAll drops every hydrated value.
func (db *DB) ForgetAll() {
	for _, entries := range [][]*Entry{db.queue, db.clock, db.held} {
		for _, e := range entries {
			e.forget()
		}
	}
}

// Trim drops the small values that were used only once, and then the least used until
// the rest fit the allowance. No Entry or Tree may be in use.
func (db *DB) Trim() {
	if len(db.held) > len(db.effects) { // some were rolled back
		db.release()
	}
	if allowance := db.Allowance(); db.memory > allowance || db.queued > db.gauge.limit() {
		db.trim(Keys, allowance)
	}
}

// trimPages may be called in the middle of a command: nothing holds a page between tree operations.
func (db *DB) trimPages() {
	if allowance := db.Allowance(); db.memory > allowance {
		db.trim(Pages, allowance)
	}
}

// release queues the held entries again, but for those that the log still refers to and that hold nothing.
func (db *DB) release() {
	db.held = slices.DeleteFunc(db.held, func(e *Entry) bool {
		if e.last > db.dropped && !e.known {
			return false
		}
		db.enqueue(e)
		return true
	})
}

// trim drops values of the spaces from first on.
func (db *DB) trim(first Space, allowance int) {
	// What could not be freed is not searched for again at every call.
	allowance = max(allowance, db.floor+db.floor/8)
	db.gauge.start()
	db.drain(first, allowance)
	for turns := 2 * len(db.clock); turns > 0 && db.memory > allowance; turns-- {
		db.tick(func(e *Entry) bool { return e.isIdle() && e.space >= first })
	}
	if db.memory > allowance {
		db.release()
		db.drain(first, allowance)
		db.floor = db.memory
	}
}

// drain takes entries from the front of the queue until it is short enough.
func (db *DB) drain(first Space, allowance int) {
	for db.queued > db.gauge.limit() || db.memory > allowance && len(db.queue) > len(db.clock)/8 {
		e := db.dequeue()
		reused, costly := !e.isIdle() && e.Exists(), e.isCostly()
		switch {
		case e.space < first || costly && (reused || db.memory <= allowance):
			db.clock = append(db.clock, e)
			// Values that have shrunk or gone must not stay until memory runs short.
			for range 2 {
				db.tick(func(e *Entry) bool { return e.space >= first && !e.isCostly() && e.isIdle() })
			}
		case reused:
			db.enqueue(e)
		default:
			db.evict(e)
		}
	}
}

const usedAgain = 2

// isIdle reports whether e has not been used since its first use, or since this was last asked.
func (e *Entry) isIdle() bool {
	idle := e.uses < usedAgain
	e.uses = usedAgain - 1
	return idle
}

// tick moves the hand on, and evicts the entry there if it should go.
func (db *DB) tick(shouldGo func(*Entry) bool) {
	last := len(db.clock) - 1
	if db.hand++; db.hand > last {
		db.hand = 0
	}
	if last >= 0 && shouldGo(db.clock[db.hand]) {
		db.evict(db.clock[db.hand])
		db.clock[db.hand], db.clock[last] = db.clock[last], nil
		db.clock = db.clock[:last]
	}
}

// evict forgets an entry that is in no list, and removes it or holds it aside.
func (db *DB) evict(e *Entry) {
	if e.forget(); e.last > db.dropped {
		db.held = append(db.held, e)
		return
	}
	db.entries.remove(e)
	db.memory -= e.weight()
	// A link may still refer to a page's entry.
	if e.space != Pages && len(db.spare) < WarmRun {
		db.spare = append(db.spare, e)
	}
}
