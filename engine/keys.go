package engine

import (
	"strings"

	"cistern/snapshot/record"
)

func init() {
	register("generic", []Command{
		{Name: "del", Arity: -2, Flags: Write, Keys: allKeys, Run: cmdDel},
		{Name: "unlink", Arity: -2, Flags: Write, Keys: allKeys, Run: cmdDel},
		{Name: "exists", Arity: -2, Keys: allKeys, Run: cmdExists},
		{Name: "touch", Arity: -2, Keys: allKeys, Run: cmdExists, Differs: "Reads are not recorded, so it only counts the keys that exist."},
		{Name: "type", Arity: 2, Keys: firstKey, Run: cmdType},
		{Name: "rename", Arity: 3, Flags: Write, Keys: twoKeys, Run: cmdRename},
		{Name: "renamenx", Arity: 3, Flags: Write, Keys: twoKeys, Run: cmdRenameNX},
		{Name: "copy", Arity: -3, Flags: Write | Grows, Keys: twoKeys, Run: cmdCopy, Differs: onlyDatabaseZero},
		{Name: "move", Arity: 3, Flags: Write, Keys: firstKey, Run: cmdMove, Differs: onlyDatabaseZero},
		{Name: "keys", Arity: 2, Flags: Enumerates, Run: cmdKeys},
		{Name: "scan", Arity: -2, Flags: Enumerates, Run: cmdScan,
			Differs: "A cursor is below 2^53 and good in any process. Upstash's `WITHTYPE` puts each key's type after it."},
		{Name: "randomkey", Arity: 1, Run: cmdRandomKey},
	})
}

var errSameKey = Error("ERR source and destination objects are the same")

// typeNames is what TYPE calls each type.
var typeNames = [...]string{
	record.None: "none", record.String: "string", record.Hash: "hash", record.List: "list", record.Set: "set",
	record.SortedSet: "zset", record.Stream: "stream", record.JSON: "ReJSON-RL",
}

// DEL key..., and UNLINK
func cmdDel(c *Call, args []string) Reply {
	n := 0
	for _, key := range args[1:] {
		if c.remove(c.lookup(key)) {
			n++
		}
	}
	return Int(n)
}

// EXISTS key..., and TOUCH
func cmdExists(c *Call, args []string) Reply {
	n := 0
	for _, key := range args[1:] {
		if c.find(key).Exists() {
			n++
		}
	}
	return Int(n)
}

// TYPE key
func cmdType(c *Call, args []string) Reply { return Status(typeNames[c.find(args[1]).Type()]) }

// RENAME key newkey
func cmdRename(c *Call, args []string) Reply {
	c.rename(args[1], args[2], true)
	return OK
}

// RENAMENX key newkey
func cmdRenameNX(c *Call, args []string) Reply { return Flag(c.rename(args[1], args[2], false)) }

func (c *Call) rename(key, newKey string, replace bool) bool {
	from := c.lookup(key)
	require(from.Exists(), errNoSuchKey)
	to := c.lookup(newKey)
	if key == newKey || to.Exists() && !replace {
		return false
	}
	old := to.Type()
	from.MoveTo(to)
	c.notify(notifyNew, "new", newKey)
	c.notify(notifyGeneric, "rename_from", key)
	c.notify(notifyGeneric, "rename_to", newKey)
	c.notifyReplaced(newKey, old, to.Type())
	return true
}

// COPY source destination [DB 0] [REPLACE]
func cmdCopy(c *Call, args []string) Reply {
	replace := false
	for i := 3; i < len(args); i++ {
		if is(args[i], "replace") {
			replace = true
			continue
		}
		require(is(args[i], "db") && i+1 < len(args), errSyntax)
		i++
		databaseArg(args[i])
	}
	require(args[1] != args[2], errSameKey)
	from := c.lookup(args[1])
	if !from.Exists() {
		return Int(0)
	}
	to := c.lookup(args[2])
	if to.Exists() && !replace {
		return Int(0)
	}
	old := to.Type()
	from.CopyTo(to)
	c.notify(notifyNew, "new", args[2])
	c.notify(notifyGeneric, "copy_to", args[2])
	c.notifyReplaced(args[2], old, to.Type())
	return Int(1)
}

// MOVE key db
func cmdMove(_ *Call, args []string) Reply {
	databaseArg(args[2])
	return errSameKey
}

// alive reports whether a key that a scan met has not expired, as a whole or part by part.
func (c *Call) alive(g *record.Glance) bool {
	return !c.expired(g.Expiry) && (!c.expired(g.Due) || c.lookup(g.Key).Exists())
}

// keysStep is how many keys a walk over all of them takes at a time.
const keysStep = 4096

// KEYS pattern
func cmdKeys(c *Call, args []string) Reply {
	matches, found := c.globArg(args[1]), c.list(0)
	for position, more := uint64(0), true; more; more = position != 0 {
		var keys []record.Glance
		keys, position = c.db.Scan(c.space, position, keysStep)
		for i := range keys {
			if g := &keys[i]; matches(g.Key) && c.alive(g) {
				found.bulk(g.Key)
			}
		}
		c.db.Trim()
	}
	return found.array()
}

// SCAN cursor [MATCH pattern] [COUNT count] [TYPE type] [WITHTYPE]
func cmdScan(c *Call, args []string) Reply {
	cursor := cursorArg(args[1])
	o := c.scanArgs(args[2:], record.None)
	found := c.list(0)
	// Deleted keys count as examined, so a few steps may be needed to meet any others.
	for met, steps := 0, 0; met < o.count && steps < 10 && (steps == 0 || cursor != 0); steps++ {
		var keys []record.Glance
		keys, cursor = c.db.Scan(c.space, cursor, o.count)
		met += len(keys)
		for i := range keys {
			g := &keys[i]
			if o.typed && !strings.EqualFold(o.typeName, typeNames[g.Type]) || !o.matches(g.Key) || !c.alive(g) {
				continue
			}
			if found.bulk(g.Key); o.withType {
				found.bulk(typeNames[g.Type])
			}
		}
	}
	return scanReply(cursor, found.array())
}

// RANDOMKEY
//
// It chooses among the keys that follow a random position, so that one after a
// wide gap is not much likelier than the others.
func cmdRandomKey(c *Call, _ []string) Reply {
	const enough = 32
	start := c.Rand.Uint64N(1 << record.PositionBits)
	choice, met := Nil, 0
	for position, wrapped := start, false; met < enough && (!wrapped || position < start); {
		keys, next := c.db.Scan(c.space, position, enough)
		for i := range keys {
			if g := &keys[i]; (!wrapped || record.Position(g.Key) < start) && c.alive(g) {
				if met++; c.Rand.IntN(met) == 0 {
					choice = Bulk(g.Key)
				}
			}
		}
		if next == 0 && wrapped {
			break
		}
		position, wrapped = next, wrapped || next == 0
		c.db.Trim()
	}
	return choice
}
