package engine

import (
	"cistern/engine/hll"
	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// counterVisits is what a pass over a counter's registers counts for in a script's budget.
const counterVisits = 500

func init() {
	register("hyperloglog", []Command{
		{Name: "pfadd", Arity: -2, Flags: Write | Grows, Keys: firstKey, Run: cmdPFAdd},
		{Name: "pfcount", Arity: -2, Keys: allKeys, Run: cmdPFCount,
			Differs: "It never writes: the count that Redis caches in the string's header stays marked as stale."},
		{Name: "pfmerge", Arity: -2, Flags: Write | Grows, Keys: allKeys, Run: cmdPFMerge},
	})
}

var errCorruptCounter = Error("INVALIDOBJ Corrupted HLL object detected")

// counter returns the HyperLogLog at a key and its header. A missing key has an empty counter's.
func (c *Call) counter(key string) (e *record.Entry, header string) {
	if e = c.read(key, record.String); !e.Exists() {
		return e, hll.Empty[:hll.HeaderLen]
	}
	header = stringRange(e, 0, hll.HeaderLen)
	require(hll.Valid(header, stringLen(e)), Error("WRONGTYPE Key is not a valid HyperLogLog string value."))
	return e, header
}

// counterBytes returns the whole of what counter found.
func counterBytes(e *record.Entry) string {
	if !e.Exists() {
		return hll.Empty
	}
	require(stringLen(e) <= hll.MaxLen, errCorruptCounter)
	return wholeString(e)
}

// storeCounter replaces the counter that e had. Of a sparse one it logs only what differs.
func (c *Call) storeCounter(e *record.Entry, old string, counter hll.Counter) {
	counter[hll.StaleAt] |= hll.StaleBit
	switch text := wire.View(counter); {
	case !e.Exists():
		c.setString(e, text, 0)
	case text == old:
	case isChunked(e) || hll.IsDense(text):
		replaceString(e, text)
	default:
		from, oldEnd, end := 0, len(old), len(text)
		for from < min(oldEnd, end) && old[from] == text[from] {
			from++
		}
		for from < min(oldEnd, end) && old[oldEnd-1] == text[end-1] {
			oldEnd, end = oldEnd-1, end-1
		}
		e.SpliceData(from, oldEnd, text[from:end])
	}
}

// PFADD key [element ...]
func cmdPFAdd(c *Call, args []string) Reply {
	e, header := c.counter(args[1])
	var changed bool
	if hll.IsDense(header) {
		changed = addDense(e, header, args[2:])
	} else {
		changed = c.addSparse(e, args[2:])
	}
	if changed {
		c.notify(notifyString, "pfadd", args[1])
	}
	return Flag(changed)
}

// addDense reads and patches only the registers of the elements.
func addDense(e *record.Entry, header string, elements []string) (changed bool) {
	for _, element := range elements {
		mark := hll.MarkOf(element)
		from, to := mark.Span()
		if span := []byte(stringRange(e, from, to)); mark.Raise(span) {
			patchString(e, from, string(span))
			changed = true
		}
	}
	if _, fresh := hll.Cached(header); changed && fresh {
		patchString(e, hll.StaleAt, string([]byte{header[hll.StaleAt] | hll.StaleBit}))
	}
	return changed
}

func (c *Call) addSparse(e *record.Entry, elements []string) bool {
	old, changed := counterBytes(e), !e.Exists()
	counter := hll.Counter(append(make([]byte, 0, len(old)+8), old...))
	for _, element := range elements {
		c.passOver(len(old))
		raised, ok := counter.Add(hll.MarkOf(element))
		require(ok, errCorruptCounter)
		changed = changed || raised
	}
	if changed {
		c.storeCounter(e, old, counter)
	}
	return changed
}

// mergeCounters merges the counters at keys, and reports whether any is dense.
func (c *Call) mergeCounters(into *hll.Registers, keys []string) (dense bool) {
	c.db.Visits += counterVisits * (1 + len(keys))
	for _, key := range keys {
		e, header := c.counter(key)
		require(into.Merge(counterBytes(e)), errCorruptCounter)
		dense = dense || hll.IsDense(header)
	}
	return dense
}

// PFCOUNT key [key ...]
func cmdPFCount(c *Call, args []string) Reply {
	if len(args) > 2 {
		var all hll.Registers
		c.mergeCounters(&all, args[1:])
		return Int(all.Count())
	}
	e, header := c.counter(args[1])
	if !e.Exists() {
		return Int(0)
	}
	if count, fresh := hll.Cached(header); fresh {
		return Int(count)
	}
	c.db.Visits += counterVisits
	return Int(e.Derived(func() int64 {
		count, ok := hll.Count(counterBytes(e))
		require(ok, errCorruptCounter)
		return count
	}))
}

// PFMERGE destination [source ...]
func cmdPFMerge(c *Call, args []string) Reply {
	var all hll.Registers
	dense := c.mergeCounters(&all, args[1:])
	e := c.lookup(args[1])
	old := counterBytes(e)
	counter := hll.Counter(old)
	counter.Set(&all, dense)
	c.storeCounter(e, old, counter)
	c.notify(notifyString, "pfadd", args[1])
	return OK
}
