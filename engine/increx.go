package engine

import (
	"math"
	"math/big"
	"strconv"

	"cistern/snapshot/record"
)

func init() {
	register("string", []Command{{Name: "increx", Arity: -2, Flags: Write | Grows, Keys: firstKey, Run: cmdIncrEx}})
}

// incrExOptions maps each option of INCREX that was given to its argument, if it has one.
type incrExOptions map[string]string

func (o incrExOptions) has(option string) bool {
	_, given := o[option]
	return given
}

// incrExArgs reads the options, and returns the one that sets or removes the expiry too.
func incrExArgs(args []string) (o incrExOptions, lifetime string) {
	o = incrExOptions{}
	for i := 0; i < len(args); i++ {
		option, takesArg := lower(args[i]), true
		switch option {
		case "byint", "byfloat":
			require(!o.has("byint") && !o.has("byfloat"), errSyntax)
		case "lbound", "ubound":
		case "saturate", "enx":
			takesArg = false
		case "ex", "px", "exat", "pxat", "persist":
			require(lifetime == "", errSyntax)
			lifetime, takesArg = option, option != "persist"
		default:
			fail(errSyntax)
		}
		require(!o.has(option) && (!takesArg || i+1 < len(args)), errSyntax)
		if o[option] = ""; takesArg {
			i++
			o[option] = args[i]
		}
		require(!o.has("enx") || !o.has("persist"), errSyntax)
		switch option {
		case "byint":
			intArgOr(args[i], Error("ERR Increment is not an integer or out of range"))
		case "byfloat":
			require(!longDoubleArg(args[i], Error("ERR Increment is not a valid float")).IsInf(), Error("ERR BYFLOAT increment cannot be Infinity"))
		}
	}
	return o, lifetime
}

// number reads a number of the kind that is being added: a long double, or an integer with room for any sum.
func (o incrExOptions) number(text, what string) *big.Float {
	if o.has("byfloat") {
		return longDoubleArg(text, Errorf("ERR %s is not a valid float", what))
	}
	return new(big.Float).SetPrec(128).SetInt64(intArgOr(text, Errorf("ERR %s is not an integer or out of range", what)))
}

// bounds returns the least and the greatest result allowed.
func (o incrExOptions) bounds() (low, high *big.Float) {
	lowest, highest := strconv.Itoa(math.MinInt64), strconv.Itoa(math.MaxInt64)
	if o.has("byfloat") {
		lowest, highest = "-"+maxLongDouble, maxLongDouble
	}
	if o.has("lbound") {
		lowest = o["lbound"]
	}
	if o.has("ubound") {
		highest = o["ubound"]
	}
	low, high = o.number(lowest, "LBOUND"), o.number(highest, "UBOUND")
	require(low.Cmp(high) <= 0, Error("ERR LBOUND can't be greater than UBOUND"))
	return low, high
}

func (o incrExOptions) reply(x *big.Float) Reply {
	if o.has("byfloat") {
		return Reply{Kind: KindDouble, Str: formatLongDouble(x)}
	}
	n, accuracy := x.Int64()
	require(accuracy == big.Exact, Error("ERR applied increment would overflow"))
	return Int(n)
}

// INCREX key [BYINT n | BYFLOAT x] [LBOUND low] [UBOUND high] [SATURATE] [EX s | PX ms | EXAT s | PXAT ms | PERSIST] [ENX]
func cmdIncrEx(c *Call, args []string) Reply {
	o, lifetime := incrExArgs(args[2:])
	low, high := o.bounds()
	require(!o.has("enx") || lifetime != "", Error("ERR ENX flag requires an expiration"))
	at := c.deadlineOf(&setOptions{lifetime: lifetime, time: o[lifetime]})
	by, event := "1", "incrby"
	if o.has("byfloat") {
		by, event = o["byfloat"], "incrbyfloat"
	} else if o.has("byint") {
		by = o["byint"]
	}
	e := c.read(args[1], record.String)
	old := o.number(counterText(e), "value")
	require(!old.IsInf(), Error("ERR value cannot be Infinity"))
	increment := o.number(by, "Increment")
	c.chargeLongDoubles(old, increment)
	sum := new(big.Float).Add(old, increment)
	if (sum.Cmp(low) < 0 || sum.Cmp(high) > 0 || !fitsLongDouble(sum)) && !o.has("saturate") {
		return Array(o.reply(old), o.reply(new(big.Float)))
	}
	if sum.Cmp(low) < 0 {
		sum = low
	} else if sum.Cmp(high) > 0 {
		sum = high
	}
	applied := new(big.Float).Sub(sum, old)
	require(fitsLongDouble(sum) && fitsLongDouble(applied), Error("ERR applied increment would be Infinity"))
	reply := Array(o.reply(sum), o.reply(applied))
	if o.has("enx") && e.Expiry() != 0 {
		at = 0
	}
	if at != 0 && at <= c.Now {
		c.remove(e)
		return reply
	}
	c.setString(e, formatLongDouble(sum), e.Expiry())
	c.notify(notifyString, event, args[1])
	if at != 0 {
		c.expireAt(e, at)
	} else if lifetime == "persist" {
		c.persist(e)
	}
	return reply
}
