package engine

import (
	"slices"
	"time"

	"cistern/snapshot/record"
)

// Limits on what may be stored.
const (
	MaxKey    = 32 << 10
	MaxString = 512 << 20
)

// ClockSkew is how far a process's clock may be from the store's.
const ClockSkew = 5 * time.Second

// justExpired is how long after a deadline, in milliseconds, some process's
// clock may still be before it: one clock fast, one slow, both read to a second.
const justExpired = 2 * int64((ClockSkew+time.Second)/time.Millisecond)

// Call is a handler's view of the world while a batch runs.
type Call struct {
	Env
	db *record.DB
	// space is where keys are looked up.
	space record.Space
	// resp3 tells the few commands whose reply has another shape in RESP3.
	resp3 bool
	// maxReply bounds the bytes of one command's reply.
	maxReply int

	cmd     *Command // the one running; inside a script, the inner one
	out     *Outcome
	mayWait bool
	waited  bool
	depth   int // of commands within commands

	scriptSteps int // that the batch's scripts have taken
	warmer      warmer
	unstored    unstoredScripts
	nextReclaim int64 // when makeRoom may next look for expired keys
}

// expired reports whether a deadline, where 0 is none, has passed. Anything that
// hides data because of the time must ask here: if another process's clock could
// still disagree, the batch's time is committed before it is answered.
func (c *Call) expired(deadline int64) bool {
	if deadline == 0 || deadline >= c.Now {
		return false
	}
	if deadline >= c.Settled && c.Now-deadline <= justExpired {
		c.out.PinsTime = true
	}
	return true
}

// lookup returns a key's entry, which does not exist if the key has expired. A
// handler may keep entries until it returns or runs another command.
func (c *Call) lookup(key string) *record.Entry { return c.lookupIn(c.space, key) }

// expireParts removes whatever has expired within a value whose Due has passed,
// by type. A family whose values set Due adds its function from init.
var expireParts = map[record.Type]func(*Call, *record.Entry){}

// lookupIn is lookup in a given space.
func (c *Call) lookupIn(space record.Space, key string) *record.Entry {
	if len(key) > MaxKey {
		fail(errKeyTooLong)
	}
	e := c.db.Lookup(space, key)
	switch {
	case c.expired(e.Expiry()):
		// A read is not turned into a write only to tidy up; sweeping will do that.
		if c.cmd != nil && c.cmd.Flags&Write == 0 && !c.out.PinsTime {
			return &absent
		}
		e.Delete()
		if space == record.Keys {
			c.notify(notifyExpired, "expired", key)
		}
	case c.expired(e.Due()):
		expireParts[e.Type()](c, e)
	}
	return e
}

// absent stands for an expired key in a command that cannot write.
var absent record.Entry

// find is lookup for a key whose value the command reads: it counts a hit or a miss.
func (c *Call) find(key string) *record.Entry {
	e := c.lookup(key)
	switch {
	case c.cmd.Flags&Write != 0:
	case e.Exists():
		c.out.Hits++
	default:
		c.out.Misses++
		c.notify(notifyMiss, "keymiss", key)
	}
	return e
}

// read is find for a key that must hold typ or not exist. A missing key's trees are empty.
func (c *Call) read(key string, typ record.Type) *record.Entry {
	e := c.find(key)
	if e.Exists() && e.Type() != typ {
		fail(errWrongType)
	}
	return e
}

// create gives e an empty value of a type if it does not exist.
func (c *Call) create(e *record.Entry, typ record.Type) *record.Entry {
	if !e.Exists() {
		c.put(e, typ, "", 0)
	}
	return e
}

// put replaces e's value, whatever it was.
func (c *Call) put(e *record.Entry, typ record.Type, data string, expiry int64) {
	if !e.Exists() {
		c.notify(notifyNew, "new", e.Key())
	}
	e.Put(typ, data, expiry)
}

// overwrite gives e an empty value for a command to store its result in.
func (c *Call) overwrite(e *record.Entry, typ record.Type) {
	c.notifyReplaced(e.Key(), e.Type(), typ)
	c.put(e, typ, "", 0)
}

// remove deletes a key with the "del" event, and reports whether it existed.
func (c *Call) remove(e *record.Entry) bool {
	if !e.Exists() {
		return false
	}
	e.Delete()
	c.notify(notifyGeneric, "del", e.Key())
	return true
}

// removeIfEmpty deletes a collection whose first tree has lost its last item.
func (c *Call) removeIfEmpty(e *record.Entry) {
	if e.Tree(0).Len() == 0 {
		c.remove(e)
	}
}

// block is how a Blocking command says that it found nothing. If the caller can
// wait, it runs retry whenever one of keys changes. The result is the reply for
// a caller that cannot wait or gives up.
func (c *Call) block(keys []string, timeout time.Duration, retry []string, nothing Reply) Reply {
	if c.mayWait && c.depth == 1 {
		c.out.Wait = &Wait{Keys: keys, Timeout: timeout, Retry: retry}
	}
	return nothing
}

// wokenInVain reports whether a command that has waited still has no key of its
// type. It then goes on waiting, whatever else its keys have come to hold.
func (c *Call) wokenInVain(keys []string, typ record.Type) bool {
	return c.waited && !slices.ContainsFunc(keys, func(key string) bool {
		e := c.lookup(key)
		return e.Exists() && e.Type() == typ
	})
}
