package engine

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// is reports whether arg is word, which is in lower case, in any ASCII letter case.
func is(arg, word string) bool { return len(arg) == len(word) && strings.EqualFold(arg, word) }

// lower returns arg with its ASCII letters in lower case, for switching on options.
func lower(arg string) string {
	for i := range len(arg) {
		if arg[i] >= 0x80 {
			return arg // no option or command has such a name
		}
	}
	return strings.ToLower(arg)
}

// parseInt reads a 64-bit integer written the one way that Redis would write it.
func parseInt(s string) (int64, bool) {
	if s == "" || len(s) > 20 || s[0] == '+' || s[0] == '0' && len(s) > 1 || strings.HasPrefix(s, "-0") {
		return 0, false
	}
	if c := s[0]; c != '-' && (c < '0' || c > '9') {
		return 0, false // spares ParseInt's error its allocations
	}
	n, err := strconv.ParseInt(s, 10, 64)
	return n, err == nil
}

// cSpace is what C takes for white space.
const cSpace = " \t\n\v\f\r"

// parseFloat reads a double as C's strtod does, refusing NaN, spaces and numbers out of range.
func parseFloat(s string) (float64, bool) {
	f, ok, inRange := strtod(s)
	return f, ok && inRange
}

// strtod is parseFloat that also takes numbers out of range, as infinity or zero.
func strtod(s string) (f float64, ok, inRange bool) {
	if decimal, whole := isDecimal(s); whole {
		n, err := strconv.Atoi(s)
		return float64(n), err == nil, true
	} else if decimal {
		f, err := strconv.ParseFloat(s, 64)
		return f, err == nil, true
	}
	digits, exponent := s, "eE"
	if strings.ContainsAny(s, "xX") {
		if exponent = "pP"; !strings.ContainsAny(s, exponent) {
			s += "p0"
		}
	}
	f, err := strconv.ParseFloat(s, 64)
	if err != nil && !math.IsInf(f, 0) || math.IsNaN(f) || strings.Contains(s, "_") {
		return 0, false, false
	}
	if i := strings.IndexAny(digits, exponent); i >= 0 {
		digits = digits[:i]
	}
	underflow := f == 0 && strings.Trim(digits, "+-0.xX") != ""
	return f, true, err == nil && !underflow
}

// isDecimal reports whether s is short, with nothing but digits, a sign and a point, so that
// it cannot be out of range; and whether it is only a few digits.
func isDecimal(s string) (decimal, whole bool) {
	whole = len(s) <= 18
	for i := range len(s) {
		if s[i]-'0' <= 9 {
			continue
		}
		if whole = false; s[i] != '.' && s[i] != '-' {
			return false, false
		}
	}
	return len(s) < 100, whole
}

// intArg reads an integer argument or fails with Redis's usual error.
func intArg(s string) int64 { return intArgOr(s, errNotInteger) }

// intArgOr reads an integer argument or fails with bad.
func intArgOr(s string, bad Reply) int64 {
	n, ok := parseInt(s)
	require(ok, bad)
	return n
}

// atLeast reads an integer argument of at least least, or fails with bad for either reason.
func atLeast(s string, least int64, bad Reply) int64 {
	n := intArgOr(s, bad)
	require(n >= least, bad)
	return n
}

// floatArg reads a double argument or fails with Redis's usual error.
func floatArg(s string) float64 { return floatArgOr(s, errNotFloat) }

// floatArgOr reads a double argument or fails with bad.
func floatArgOr(s string, bad Reply) float64 {
	f, ok := parseFloat(s)
	require(ok, bad)
	return f
}

// timeoutArg reads a blocking command's time-out in seconds. Zero means for ever.
func timeoutArg(s string) time.Duration {
	seconds, _ := longDoubleArg(s, Error("ERR timeout is not a float or out of range")).Float64()
	ms := math.Ceil(1000 * seconds)
	require(ms < math.MaxInt64, errTimeoutRange)
	require(ms >= 0, errTimeoutNegative)
	return milliseconds(int64(ms))
}

// millisTimeoutArg reads a time-out in milliseconds.
func millisTimeoutArg(s string) int64 {
	ms := intArgOr(s, Error("ERR timeout is not an integer or out of range"))
	require(ms >= 0, errTimeoutNegative)
	return ms
}

// milliseconds converts ms, which is not negative, saturating at a century.
func milliseconds(ms int64) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(min(ms, century)) * time.Millisecond
}

// rankRange turns Redis's inclusive indexes, which may count from the end, into
// a range of ranks among n elements that excludes its end and may be empty.
func rankRange(start, stop int64, n int) (from, to int) {
	if start < 0 {
		start = max(start+int64(n), 0)
	}
	if stop < 0 {
		stop += int64(n)
	}
	if stop = min(stop, int64(n)-1); start > stop {
		return 0, 0
	}
	return int(start), int(stop) + 1
}

// multiPopArgs reads "numkeys key... first|last [COUNT count]", the arguments of
// LMPOP and ZMPOP, given the words in lower case for the two ends.
func multiPopArgs(args []string, first, last string) (keys []string, fromLast bool, count int64) {
	n := atLeast(args[0], 1, errNumKeys)
	require(n < int64(len(args)-1), errSyntax)
	keys, args = args[1:1+n], args[1+n:]
	fromLast = is(args[0], last)
	require(fromLast || is(args[0], first), errSyntax)
	if len(args) == 1 {
		return keys, fromLast, 1
	}
	require(len(args) > 2 && is(args[1], "count"), errSyntax)
	count = atLeast(args[2], 1, Error("ERR count should be greater than 0"))
	require(len(args) == 3, errSyntax)
	return keys, fromLast, count
}
