package lua

import (
	"fmt"
	"math"
	"math/bits"
)

func (s *State) openMath() *Table {
	unary := func(steps int, fn func(float64) float64) Native {
		return func(s *State, a Args) Value {
			s.Work(steps)
			return Number(fn(s.numberArg(a, 0)))
		}
	}
	binary := func(steps int, fn func(x, y float64) float64) Native {
		return func(s *State, a Args) Value {
			s.Work(steps)
			return Number(fn(s.numberArg(a, 0), s.numberArg(a, 1)))
		}
	}
	const radiansPerDegree = math.Pi / 180
	t := s.Library(map[string]Native{
		"abs": unary(0, math.Abs), "ceil": unary(0, math.Ceil), "floor": unary(0, math.Floor), "sqrt": unary(2, math.Sqrt),
		"acos": unary(10, math.Acos), "asin": unary(10, math.Asin), "atan": unary(10, math.Atan),
		"cos": unary(10, math.Cos), "sin": unary(10, math.Sin), "tan": unary(10, math.Tan),
		"cosh": unary(10, math.Cosh), "sinh": unary(10, math.Sinh), "tanh": unary(10, math.Tanh),
		"exp": unary(powerSteps, exp), "log": unary(powerSteps, log), "log10": unary(20, log10),
		"deg":   unary(0, func(x float64) float64 { return x / radiansPerDegree }),
		"rad":   unary(0, func(x float64) float64 { return x * radiansPerDegree }),
		"atan2": binary(20, math.Atan2), "pow": binary(powerSteps, pow), "fmod": mathFmod, "mod": mathFmod,
		"max": extreme(1), "min": extreme(-1), "random": mathRandom,
		"ldexp": func(s *State, a Args) Value { return Number(math.Ldexp(s.numberArg(a, 0), int(int32(s.intArg(a, 1))))) },
		"frexp": func(s *State, a Args) Value {
			fraction, exponent := math.Frexp(s.numberArg(a, 0))
			return s.results(Number(fraction), integer(exponent))
		},
		"modf": func(s *State, a Args) Value {
			whole, fraction := math.Modf(s.numberArg(a, 0))
			if math.IsInf(whole, 0) {
				fraction = math.Copysign(0, whole)
			}
			return s.results(Number(whole), Number(fraction))
		},
		"randomseed": func(s *State, a Args) Value {
			s.seed = seededBit | uint64(uint32(s.intArg(a, 0)))<<16 | 0x330e
			return None
		},
	})
	s.SetField(t, "pi", Number(math.Pi))
	s.SetField(t, "huge", Number(math.Inf(1)))
	return t
}

// log10 is exact for powers of ten, which math.Log10 is not.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); isFinite(y) && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func mathFmod(s *State, a Args) Value {
	x, y := s.numberArg(a, 0), s.numberArg(a, 1)
	_, high := math.Frexp(x)
	_, low := math.Frexp(y)
	s.Work(4 * max(high-low, 1)) // math.Mod takes a turn for each bit between them
	return Number(math.Mod(x, y))
}

func extreme(sign float64) Native {
	return func(s *State, a Args) Value {
		best := s.numberArg(a, 0)
		for i := 1; i < len(a); i++ {
			if x := s.numberArg(a, i); sign*x > sign*best {
				best = x
			}
		}
		return Number(best)
	}
}

const seededBit = 1 << 48

// mathRandom is POSIX's lrand48, as in Redis, so that a script that seeds it gets the same numbers.
func mathRandom(s *State, a Args) Value {
	if s.seed == 0 {
		s.seed = s.rand.Uint64()
	}
	next := (s.seed*0x5deece66d + 0xb) % seededBit
	s.seed = next | seededBit
	r := float64(next>>17%math.MaxInt32) / math.MaxInt32
	low := 1
	switch len(a) {
	case 0:
		return Number(r)
	case 1:
	case 2:
		low = s.intArg(a, 0)
	default:
		s.Errorf("wrong number of arguments")
	}
	high := s.intArg(a, len(a)-1)
	s.checkArg(low <= high, len(a)-1, "interval is empty")
	return Number(math.Floor(r*float64(high-low+1)) + float64(low))
}

// bitsArg reads a number modulo 2^32: adding 2^52+2^51 leaves it, rounded, in the float's low bits.
func (s *State) bitsArg(a Args, i int) uint32 {
	return uint32(math.Float64bits(s.numberArg(a, i) + (1<<52 + 1<<51)))
}

func (s *State) openBit() *Table {
	signed := func(x uint32) Value { return Number(float64(int32(x))) }
	unary := func(fn func(uint32) uint32) Native {
		return func(s *State, a Args) Value { return signed(fn(s.bitsArg(a, 0))) }
	}
	shift := func(fn func(x uint32, n int) uint32) Native {
		return func(s *State, a Args) Value { return signed(fn(s.bitsArg(a, 0), int(s.bitsArg(a, 1)&31))) }
	}
	fold := func(fn func(x, y uint32) uint32) Native {
		return func(s *State, a Args) Value {
			x := s.bitsArg(a, 0)
			for i := len(a) - 1; i > 0; i-- {
				x = fn(x, s.bitsArg(a, i))
			}
			return signed(x)
		}
	}
	return s.Library(map[string]Native{
		"tobit":   unary(func(x uint32) uint32 { return x }),
		"bnot":    unary(func(x uint32) uint32 { return ^x }),
		"bswap":   unary(bits.ReverseBytes32),
		"band":    fold(func(x, y uint32) uint32 { return x & y }),
		"bor":     fold(func(x, y uint32) uint32 { return x | y }),
		"bxor":    fold(func(x, y uint32) uint32 { return x ^ y }),
		"lshift":  shift(func(x uint32, n int) uint32 { return x << n }),
		"rshift":  shift(func(x uint32, n int) uint32 { return x >> n }),
		"arshift": shift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
		"rol":     shift(bits.RotateLeft32),
		"ror":     shift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
		"tohex":   bitToHex,
	})
}

func bitToHex(s *State, a Args) Value {
	x, n, format := s.bitsArg(a, 0), 8, "%08x"
	if len(a) > 1 {
		n = int(int32(s.bitsArg(a, 1)))
	}
	if n < 0 {
		n, format = -n, "%08X"
	}
	s.Work(30)
	return s.Import(fmt.Sprintf(format, x)[8-min(n, 8):])
}
