package record

import (
	"errors"
	"math"
	"strings"
)

// Base is the stored runs that lie beneath a DB's log. It panics with a Failure if it cannot read them.
type Base interface {
	// Load appends the records of an address, newest first, up to the first whole one. They are good until the next Load or Peek.
	Load(chain []Record, a Addr) []Record
	// Prefetch prepares for loading many addresses, in as few round trips as one takes.
	Prefetch(addrs []Addr)
	// Peek calls found for those of up to WarmRun addresses of a space whose newest record
	// is whole and needs no request. The record is good until found returns.
	Peek(addrs []Addr, found func(index int, r Record))
	// Scan returns, in order, the newest record of about n keys from one address
	// up to another, and the start of the position at which it stopped.
	Scan(from, to Addr, n int) (records []Record, stop Addr)
	// Overdue returns users' keys of which something may have expired before
	// now: all of them, as far as a bounded amount of reading finds.
	Overdue(now int64) []string
}

// Failure is the panic with which a DB abandons a command.
type Failure struct{ Err error }

// ErrTooLarge means that a batch passed the limit set by LimitChanges.
var ErrTooLarge = errors.New("the batch changes too much data")

// Totals is what a DB knows of itself as a whole. It is stored in the head.
type Totals struct {
	Seq            uint64 // of the last sealed batch
	Cleared        uint64 // the Seq at which Keys was last cleared or restored
	Purged         uint64 // the highest Seq of a tombstone that a merge has dropped
	Generations    uint64 // the number of values that were ever given pages
	Keys, Expiring int64  // users' keys, and those of them with an expiry
	Bytes          [Pages]int64
	Freed          int64 // the bytes ever removed, which tell merging when it is worthwhile
}

// Used is the logical size that counts against a tenant's quota.
func (t Totals) Used() int64 { return t.Bytes[Keys] + t.Bytes[Code] }

// DB is a tenant's data as one process sees it.
type DB struct {
	// PageItems and PageBytes are the sizes past which a page is split.
	PageItems, PageBytes int
	// LogRoom is the length that the log is expected to reach between drops.
	LogRoom int
	// Allowance returns the memory that hydrated values may hold at present.
	Allowance func() int
	// Visits counts the items and keys that iterations have passed, a long item
	// as several. It stands for their time, and does not depend on what is cached.
	Visits int

	base     Base
	totals   Totals
	unsealed bool

	log      []byte
	logLimit int
	logWake  int64 // nothing that the log sets expires earlier
	effects  []effect
	dropped  int // the number of effects before the log's first
	order    logOrder

	entries index
	// Every entry is in the queue, oldest first, on the clock or held aside. See memory.go.
	queue, clock, held []*Entry
	gauge              gauge
	passed             int // entries that have left the queue
	hand               int
	memory, queued     int      // of all entries, and of those in the queue
	floor              int      // what Trim last failed to free
	spare              []*Entry // evicted, and referred to by nothing

	// Room that is reused.
	chain  []Record
	page   []Item // for Tree.Pages
	ops    [16]op // for Tree.Push
	absent absent
	warmth byte // keeps the compiler from dropping the reads of Warm
}

// NewDB returns a DB over base. With a nil base, the log is all there is.
func NewDB(base Base) *DB {
	db := &DB{PageItems: 256, PageBytes: 8 << 10, base: base, logLimit: math.MaxInt}
	db.Allowance = func() int { return math.MaxInt }
	db.entries.resize(minCells)
	db.absent.adopt = db.adopt
	return db
}

// Hydrated reports whether the DB holds any value that could go stale.
func (db *DB) Hydrated() bool { return db.entries.count > 0 }

// Totals returns the present totals, uncommitted changes included.
func (db *DB) Totals() Totals { return db.totals }

// SetTotals adopts the totals of a head.
func (db *DB) SetTotals(t Totals) { db.totals = t }

// Lookup returns a key's entry, whether or not the key exists or has expired.
// The entry is good until the next Trim or Rollback.
func (db *DB) Lookup(space Space, key string) *Entry { return db.hydrated(db.entry(space, key)) }

func (db *DB) entry(space Space, key string) *Entry {
	hash := hashKey(space, key)
	db.gauge.observe(hash)
	return db.hashedEntry(hash, space, key)
}

func (db *DB) hashedEntry(hash uint32, space Space, key string) *Entry {
	e := db.entries.find(hash, space, key)
	if e == nil {
		if last := len(db.spare) - 1; last >= 0 {
			e, db.spare = db.spare[last], db.spare[:last]
		} else {
			e = new(Entry)
		}
		*e = Entry{db: db, space: space, key: strings.Clone(key), hash: hash}
		db.entries.add(e)
		db.enqueue(e)
		db.memory += e.weight()
	}
	return e
}

func (db *DB) hydrated(e *Entry) *Entry {
	if e.uses = min(e.uses+1, usedAgain); e.known {
		return e
	}
	chain, whole := db.logChain(db.chain[:0], e)
	db.chain = nil // loading may prefetch, which looks up other keys
	if !whole && db.base != nil {
		chain = db.base.Load(chain, AddrOf(e.space, e.key))
	}
	if err := e.hydrate(chain); err != nil {
		panic(Failure{err})
	}
	clear(chain)
	db.chain = chain
	return e
}

func (e *Entry) hydrate(chain []Record) error {
	v, drift, err := hydrate(chain)
	if err != nil {
		return err
	}
	e.value, e.drift, e.seq, e.known = v, int32(drift), 0, true
	if len(chain) > 0 {
		e.seq = chain[0].Seq
	}
	e.weigh()
	return nil
}

// logChain appends e's effects, newest first, and reports whether they suffice.
func (db *DB) logChain(chain []Record, e *Entry) (_ []Record, whole bool) {
	for number := e.last; number > db.dropped; {
		r, fx := db.effectAt(number)
		if e.space == Keys && r.Seq <= db.totals.Cleared {
			return chain, true
		}
		if chain = append(chain, r); r.IsWhole() {
			return chain, true
		}
		number = fx.previous
	}
	return chain, false
}

// Missing appends a key's address if looking it up would consult the Base.
func (db *DB) Missing(addrs []Addr, space Space, key string) []Addr {
	if e := db.entries.get(space, key); e != nil {
		if e.known {
			return addrs
		}
		if _, whole := db.logChain(nil, e); whole {
			return addrs
		}
	}
	return append(addrs, AddrOf(space, key))
}

// Prefetch prepares for looking up addresses that Missing gave.
func (db *DB) Prefetch(addrs []Addr) {
	if len(addrs) > 0 && db.base != nil {
		db.base.Prefetch(addrs)
	}
}

// Clear removes every key of Keys, in constant time but for freeing memory.
func (db *DB) Clear() {
	t := &db.totals
	t.Seq++
	t.Cleared, db.unsealed = t.Seq, false
	t.Keys, t.Expiring, t.Bytes[Keys] = 0, 0, 0
	db.ForgetAll()
}

// MayHaveChanged reports, without loading anything, whether a key may have changed after seq.
func (db *DB) MayHaveChanged(space Space, key string, seq uint64) bool {
	e := db.entries.get(space, key)
	return db.totals.Seq > seq && (e == nil || !e.known || e.ChangedAfter(seq))
}
