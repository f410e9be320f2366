package engine

import (
	"math"
	"strconv"

	"cistern/snapshot/record"
)

const onlyDatabaseZero = "There is one database, number 0."

func init() {
	register("server", []Command{
		{Name: "dbsize", Arity: 1, Run: cmdDBSize, Differs: "Keys that have expired are not counted."},
		{Name: "flushall", Arity: -1, Flags: Write, Run: cmdFlush},
		{Name: "flushdb", Arity: -1, Flags: Write, Run: cmdFlush},
		{Name: "swapdb", Arity: 3, Flags: Write, Run: cmdSwapDB, Differs: onlyDatabaseZero},
		{Name: "time", Arity: 1, Run: cmdTime, Differs: "It gives the batch's one time, in whole milliseconds."},
	})
	register("connection", []Command{
		{Name: "ping", Arity: -1, Run: cmdPing},
		{Name: "echo", Arity: 2, Run: cmdPing},
		{Name: "select", Arity: 2, Run: cmdSelect, Differs: onlyDatabaseZero},
	})
	register("cluster", []Command{
		{Name: "cluster", Arity: -2},
		{Name: "cluster|keyslot", Arity: 3, Run: cmdKeySlot, Differs: "It answers although there is no cluster. Keys of one slot are stored together."},
	})
}

var errNoDatabase = Error("ERR DB index is out of range")

// databaseArg checks that an argument names the one database.
func databaseArg(s string) {
	n := intArg(s)
	if n != int64(int32(n)) {
		fail(Errorf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32))
	}
	require(n == 0, errNoDatabase)
}

// SELECT 0
func cmdSelect(_ *Call, args []string) Reply {
	databaseArg(args[1])
	return OK
}

// SWAPDB 0 0
func cmdSwapDB(_ *Call, args []string) Reply {
	for i, which := range []string{"first", "second"} {
		if n, ok := parseInt(args[1+i]); !ok || n != int64(int32(n)) {
			return Errorf("ERR invalid %s DB index", which)
		}
	}
	require(args[1] == "0" && args[2] == "0", errNoDatabase)
	return OK
}

// DBSIZE
func cmdDBSize(c *Call, _ []string) Reply {
	overdue := c.db.Overdue(c.Now)
	var addrs []record.Addr
	for _, key := range overdue {
		addrs = c.db.Missing(addrs, record.Keys, key)
	}
	c.db.Prefetch(addrs)
	var hidden int64 // expired, but still in the totals
	for _, key := range overdue {
		if c.lookupIn(record.Keys, key) == &absent {
			hidden++
		}
		c.db.Trim()
	}
	return Int(c.db.Totals().Keys - hidden)
}

func isFlushMode(args []string) bool {
	return len(args) == 0 || len(args) == 1 && (is(args[0], "sync") || is(args[0], "async"))
}

// FLUSHALL [ASYNC | SYNC], and FLUSHDB
func cmdFlush(c *Call, args []string) Reply {
	require(isFlushMode(args[1:]), errSyntax)
	c.db.Clear()
	return OK
}

// TIME
func cmdTime(c *Call, _ []string) Reply {
	return Array(Bulk(strconv.FormatInt(c.Now/1000, 10)), Bulk(strconv.FormatInt(c.Now%1000*1000, 10)))
}

// PING [message], and ECHO
func cmdPing(c *Call, args []string) Reply {
	switch len(args) {
	case 1:
		return Status("PONG")
	case 2:
		return Bulk(args[1])
	}
	return errArity(c.cmd.Name)
}

// CLUSTER KEYSLOT key
func cmdKeySlot(_ *Call, args []string) Reply { return Int(record.Slot(args[2])) }
