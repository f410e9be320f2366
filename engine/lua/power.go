package lua

import "math"

// C's pow, exp and log nearly always give the double nearest to the true result.
// Package math's do not: its 27^(1/3) is below 3, and a high power is wrong from
// the tenth digit on. So these correct them, with a logarithm of twice the precision.

// powerSteps is what pow, exp or log costs.
const powerSteps = 100

// wide is the number hi + lo, where lo is within hi's rounding error. Explicit
// conversions keep the compiler from fusing a product into a sum.
type wide struct{ hi, lo float64 }

func exactSum(a, b float64) wide {
	sum := a + b
	ofB := sum - a
	return wide{sum, a - (sum - ofB) + (b - ofB)}
}

func (a wide) plus(b wide) wide {
	sum := exactSum(a.hi, b.hi)
	return exactSum(sum.hi, sum.lo+a.lo+b.lo)
}

func (a wide) times(b wide) wide {
	product := float64(a.hi * b.hi)
	return exactSum(product, math.FMA(a.hi, b.hi, -product)+a.hi*b.lo+a.lo*b.hi)
}

func quotient(a float64, b wide) wide {
	q := a / b.hi
	return wide{q, (math.FMA(-q, b.hi, a) - q*b.lo) / b.hi}
}

// wideLog returns the logarithm of a finite x above 0, by the series of 2 atanh((m-1)/(m+1)).
func wideLog(x float64) wide {
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exponent = 2*m, exponent-1
	}
	s := quotient(m-1, exactSum(m, 1))
	square, series := s.times(s), wide{}
	for n := 29.0; n > 0; n -= 2 {
		series = series.times(square).plus(quotient(2, wide{n, 0}))
	}
	const ln2 = 0x1.62e42fefa39efp-1 // as a double
	return series.times(s).plus(wide{ln2, math.Ln2 - ln2}.times(wide{float64(exponent), 0}))
}

// corrected moves a near result, which is finite and not 0, to where its magnitude has the given logarithm.
func corrected(near float64, logarithm wide) float64 {
	has := wideLog(math.Abs(near))
	return math.FMA(near, math.Expm1(logarithm.plus(wide{-has.hi, -has.lo}).hi), near)
}

func pow(x, y float64) float64 {
	near := math.Pow(x, y)
	size := math.Abs(near)
	exact := size == 1 || x == math.Trunc(x) && y == math.Trunc(y) && size > 1 && size < 1<<53
	if exact || near == 0 || !isFinite(near) {
		return near
	}
	return corrected(near, wideLog(math.Abs(x)).times(wide{y, 0}))
}

func exp(x float64) float64 {
	near := math.Exp(x)
	if near == 0 || !isFinite(near) {
		return near
	}
	return corrected(near, wide{x, 0})
}

func log(x float64) float64 {
	if x <= 0 || !isFinite(x) {
		return math.Log(x)
	}
	return wideLog(x).hi
}
