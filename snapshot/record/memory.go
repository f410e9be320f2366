package record

// A new entry waits in a short queue, and is dropped at the front unless it was
// used again. So a bulk load or a scan of every key neither fills memory nor pushes
// out the keys that are hot. If it was, an entry that is costly to hydrate moves to a
// clock, where it stays as long as there is room. Any other only goes round again:
// the Base can give it back at once, and keeps it in a quarter of the memory.

// maxQueued is the memory of the entries in the queue: over 100,000 small ones.
const maxQueued = 32 << 20

// isCostly reports whether hydrating e takes much more than copying a few bytes.
func (e *Entry) isCostly() bool { return e.collection != nil && (e.space == Pages || e.memory > 1<<10) }

// entryOverhead is roughly what an entry costs before it holds anything.
const entryOverhead = 160

// Memory returns roughly the bytes that hydrated values and the log hold.
func (db *DB) Memory() int { return db.memory + cap(db.log) + 16*cap(db.effects) }

// weigh accounts for e's memory after its value has changed.
func (e *Entry) weigh() (size, image int) {
	size, image, memory := e.measure()
	e.db.charge(e, memory-int(e.memory))
	e.memory, e.derived = uint32(memory), 0
	return size, image
}

func (db *DB) charge(e *Entry, bytes int) {
	if db.memory += bytes; !e.settled {
		db.queued += bytes
	}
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
	for _, entries := range [][]*Entry{db.queue, db.clock} {
		for _, e := range entries {
			e.forget()
		}
	}
}

// Trim drops the values that were used only once, and then the least used until
// the rest fit the allowance. No Entry or Tree may be in use.
func (db *DB) Trim() {
	if allowance := db.Allowance(); db.memory > allowance || db.queued > maxQueued {
		db.trim(Keys, allowance)
	}
}

// trimPages may be called in the middle of a command: nothing holds a page between tree operations.
func (db *DB) trimPages() {
	if allowance := db.Allowance(); db.memory > allowance {
		db.trim(Pages, allowance)
	}
}

// trim drops values of the spaces from first on.
func (db *DB) trim(first Space, allowance int) {
	// What could not be freed is not searched for again at every call.
	allowance = max(allowance, db.floor+db.floor/8)
	for db.queued > maxQueued || db.memory > allowance && len(db.queue) > len(db.clock)/8 {
		if db.passed++; db.passed%WarmRun == 0 {
			db.warmFront()
		}
		e := db.queue[0]
		db.queue[0], db.queue = nil, db.queue[1:]
		reused := e.used && e.Exists()
		switch e.used = false; {
		case reused && !e.isCostly():
			db.queue = append(db.queue, e)
		case reused || e.space < first || !db.evict(e):
			db.queued -= entryOverhead + len(e.key) + int(e.memory)
			e.settled, db.clock = true, append(db.clock, e)
		}
		// Those that came here only because they could not be removed must not stay until memory runs short.
		db.tick(func(e *Entry) bool { return e.space >= first && !e.isCostly() && (!e.Exists() || e.isIdle()) })
	}
	for turns := 2 * len(db.clock); turns > 0 && db.memory > allowance; turns-- {
		db.tick(func(e *Entry) bool { return e.isIdle() && e.space >= first })
	}
	if db.memory > allowance {
		db.floor = db.memory
	}
}

// isIdle reports whether e has not been used since this was last asked.
func (e *Entry) isIdle() bool {
	idle := !e.used
	e.used = false
	return idle
}

// tick moves the hand on, and evicts the entry there if it should go.
func (db *DB) tick(shouldGo func(*Entry) bool) {
	last := len(db.clock) - 1
	if db.hand++; db.hand > last {
		db.hand = 0
	}
	if last >= 0 && shouldGo(db.clock[db.hand]) && db.evict(db.clock[db.hand]) {
		db.clock[db.hand], db.clock[last] = db.clock[last], nil
		db.clock = db.clock[:last]
	}
}

// evict forgets an entry, and reports whether it could remove it: not while the log refers to it.
func (db *DB) evict(e *Entry) bool {
	e.forget()
	if e.last > db.dropped {
		return false
	}
	db.entries.remove(e)
	// A link may still refer to a page's entry.
	if e.space != Pages && len(db.spare) < WarmRun {
		db.spare = append(db.spare, e)
	}
	db.charge(e, -entryOverhead-len(e.key))
	return true
}
