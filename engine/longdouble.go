package engine

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Redis adds floating-point counters as x86 long doubles and prints 17 decimals,
// which is why 0.1 + 0.2 gives 0.3 there. These are that type's bounds.
const (
	longDoubleBits        = 64
	longDoubleMaxExponent = 16384
	longDoubleMinExponent = -16444
	longDoubleMaxText     = 5119
	maxLongDouble         = "0xffffffffffffffffp16320"
)

// longDoubleArg reads a long double as C's strtold does, or fails with bad.
func longDoubleArg(s string, bad Reply) *big.Float {
	x := new(big.Float).SetPrec(longDoubleBits)
	if n, ok := parseInt(s); ok {
		return x.SetInt64(n)
	}
	require(len(s) <= longDoubleMaxText && !strings.Contains(s, "_"), bad)
	if strings.ContainsAny(s, "xX") && !strings.ContainsAny(s, "pP") {
		s += "p0"
	}
	near, err := strconv.ParseFloat(s, 64)
	require((err == nil || errors.Is(err, strconv.ErrRange)) && !math.IsNaN(near), bad)
	if err == nil && math.IsInf(near, 0) {
		return x.SetInf(near < 0)
	}
	_, _, err = x.Parse(s, 0)
	require(err == nil, bad)
	require(fitsLongDouble(x) && x.MantExp(nil) >= longDoubleMinExponent, bad)
	if x.Sign() == 0 {
		floatArgOr(s, bad) // which tells a true zero from an underflow
	}
	return x
}

// addLongDoubles returns the text of x + y. It overwrites x.
func (c *Call) addLongDoubles(x, y *big.Float) string {
	c.chargeLongDoubles(x, y)
	require(!x.IsInf() && !y.IsInf() && fitsLongDouble(x.Add(x, y)), errNotFinite)
	return formatLongDouble(x)
}

// chargeLongDoubles counts the time to parse and print two numbers, which grows with their size.
func (c *Call) chargeLongDoubles(x, y *big.Float) {
	c.db.Visits += 50 + max(x.MantExp(nil), y.MantExp(nil), 0)/4
}

var errNotFinite = Error("ERR increment would produce NaN or Infinity")

func fitsLongDouble(x *big.Float) bool { return !x.IsInf() && x.MantExp(nil) <= longDoubleMaxExponent }

func formatLongDouble(x *big.Float) string {
	if n, accuracy := x.Int64(); accuracy == big.Exact {
		return strconv.FormatInt(n, 10)
	}
	if x.MantExp(nil) < -60 { // too small for 17 decimals, and slow to print
		return "0"
	}
	text := strings.TrimSuffix(strings.TrimRight(x.Text('f', 17), "0"), ".")
	if text == "-0" {
		return "0"
	}
	return text
}
