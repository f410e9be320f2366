package record

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"cistern/snapshot/wire"
)

// The log is a series of effects, each four msgpack values: sequence number,
// space, key, and a Record's body. It is the tail of the head, as stored.

// effect indexes one effect in the log. Effects are numbered from 1 and numbers
// outlive the log's front, so an entry's chain simply ends at a number that is gone.
type effect struct {
	offset   int
	previous int // the number of the entry's effect before this one
}

var errBadLog = fmt.Errorf("%w: the tail cannot be decoded", ErrCorrupt)

// readEffect reads an effect, leaving its Order unset: that costs a hash.
func readEffect(in *wire.Reader) (space Space, r Record) {
	r.Seq = in.Uint()
	s := in.Uint()
	r.Key, r.Body = wire.View(in.Bytes()), in.Bytes()
	if s > uint64(Pages) || len(r.Body) == 0 || Space(s) == Pages && len(r.Key) != PageKeyLen {
		in.Fail()
	}
	return Space(s), r
}

// entryOf returns the entry of an effect. It is there, since the log refers to it.
func (db *DB) entryOf(fx effect) *Entry {
	space, r := readEffect(&wire.Reader{Rest: db.log[fx.offset:]})
	return db.entries.get(space, r.Key)
}

func (db *DB) effectAt(number int) (Record, effect) {
	fx := db.effects[number-db.dropped-1]
	_, r := readEffect(&wire.Reader{Rest: db.log[fx.offset:]})
	return r, fx
}

// beginEffect starts an effect on e, whose body the caller appends to the log.
func (db *DB) beginEffect(e *Entry) (body int) {
	db.index(e, len(db.log))
	e.seq = db.totals.Seq + 1
	db.unsealed = true
	db.log = wire.AppendString(append(msgp.AppendUint64(db.log, e.seq), byte(e.space)), e.key)
	db.log = append(db.log, 0xc4, 0)
	return len(db.log)
}

// endEffect fills in the length of the body, widening its header if need be.
func (db *DB) endEffect(body int) {
	if n := len(db.log) - body; n <= math.MaxUint8 {
		db.log[body-1] = byte(n)
	} else {
		db.log = slices.Insert(db.log, body, 0, 0, 0)
		db.log[body-2] = 0xc6
		binary.BigEndian.PutUint32(db.log[body-1:], uint32(n))
	}
	if len(db.log) > db.logLimit {
		panic(Failure{ErrTooLarge})
	}
}

func (db *DB) index(e *Entry, offset int) {
	db.effects = append(db.effects, effect{offset, e.last})
	e.last = db.dropped + len(db.effects)
}

// Log returns the effects that no run holds yet. It is good until the DB next changes.
func (db *DB) Log() []byte { return db.log }

// LimitChanges makes a change fail with ErrTooLarge once the log has grown by n more bytes.
func (db *DB) LimitChanges(n int) { db.logLimit = len(db.log) + n }

// Extend appends effects that another process made. Those up to sequence number
// known are already part of the hydrated values.
func (db *DB) Extend(effects []byte, known uint64) error {
	start := len(db.log)
	db.log = append(db.log, effects...)
	for in := (wire.Reader{Rest: db.log[start:]}); len(in.Rest) > 0; {
		offset := len(db.log) - len(in.Rest)
		space, r := readEffect(&in)
		if in.Err() != nil {
			db.log = db.log[:offset]
			return errBadLog
		}
		e := db.entry(space, r.Key)
		db.index(e, offset)
		if space != Pages {
			db.logWake = Earliest(db.logWake, r.Wake())
		}
		if r.Seq > known {
			e.forget()
		}
	}
	return nil
}

// effectsBefore counts the effects that begin before an offset in the log.
func (db *DB) effectsBefore(offset int) int {
	n, _ := slices.BinarySearchFunc(db.effects, offset, func(fx effect, offset int) int { return fx.offset - offset })
	return n
}

// dropFront removes the first n elements, reusing s unless it is shared or had far more room than it used.
func dropFront[T any](s []T, n int, shared bool) []T {
	if shared || len(s) < cap(s)/4 {
		return slices.Clone(s[n:])
	}
	return slices.Delete(s, 0, n)
}

// DropLog discards the first n bytes of the log, which the Base now holds. If
// inUse is set, a Stretch of it is still being read.
func (db *DB) DropLog(n int, inUse bool) {
	gone := db.effectsBefore(n)
	// After one very large batch, the log's room is given back.
	inUse = inUse || cap(db.log) > 4*db.LogRoom
	db.log, db.effects = dropFront(db.log, n, inUse), dropFront(db.effects, gone, inUse)
	for i := range db.effects {
		db.effects[i].offset -= n
	}
	db.dropped += gone
	db.order, db.floor = logOrder{}, 0
	db.release()
	if len(db.log) == 0 {
		db.logWake = 0
	}
}

// Mark is a point that a DB can be rolled back to, until its log is next dropped or extended.
type Mark struct {
	totals       Totals
	effects, log int
	logWake      int64
	unsealed     bool
}

// Mark returns the present point.
func (db *DB) Mark() Mark {
	return Mark{db.totals, len(db.effects), len(db.log), db.logWake, db.unsealed}
}

// ChangedSince reports whether anything was changed after m.
func (db *DB) ChangedSince(m *Mark) bool {
	return len(db.effects) != m.effects || db.totals.Cleared != m.totals.Cleared
}

// Rollback undoes every change after m, at the cost of those changes.
func (db *DB) Rollback(m *Mark) {
	if db.totals.Cleared != m.totals.Cleared {
		db.ForgetAll()
	}
	if undone := db.effects[m.effects:]; len(undone) > 0 {
		for _, fx := range slices.Backward(undone) {
			e := db.entryOf(fx)
			e.last = fx.previous
			e.forget()
		}
		db.logWake = Earliest(db.logWake, m.logWake)
	}
	if db.order.effects > m.effects {
		db.order = logOrder{}
	}
	db.totals, db.effects, db.log, db.unsealed = m.totals, db.effects[:m.effects], db.log[:m.log], m.unsealed
}

// Seal ends a batch: if it changed anything, it takes the next sequence number.
func (db *DB) Seal() {
	if db.unsealed {
		db.totals.Seq++
		db.unsealed = false
	}
}
