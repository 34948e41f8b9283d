package timeline

import (
	"math"
	"time"
)

// Forever is the last moment, about 146 years after time zero, and -Forever is
// the first. The difference of any two moments fits in a [time.Duration].
const Forever time.Duration = 1<<62 - 1

// never is later than every moment.
const never = Forever + 1

// mul is a product that is rounded before it is used. Every product in this
// package that feeds a sum goes through it, or else some processors would fuse
// the two and get other bits.
func mul(a, b float64) float64 { return float64(a * b) }

func dot(a, b *[3]float64) float64 { return mul(a[0], b[0]) + mul(a[1], b[1]) + mul(a[2], b[2]) }

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// seconds divides, since that is exact wherever the result can be.
func seconds(d time.Duration) float64 { return float64(d) / 1e9 }

func clamp(t time.Duration) time.Duration { return min(max(t, -Forever), Forever) }

// after returns about the moment s seconds after base, or the nearest there is.
func after(base time.Duration, s float64) time.Duration {
	const longest = 1<<63 - 1<<11
	switch ns := mul(s, 1e9); {
	case ns+float64(base) >= float64(Forever) || ns >= longest:
		return Forever
	case ns+float64(base) > float64(-Forever) && ns > -longest:
		return clamp(base + time.Duration(ns))
	}
	return -Forever
}

// exp is [math.Exp] with the same bits on every processor, which that lacks.
func exp(x float64) float64 {
	const (
		ln2High = 0x1.62e42feep-1 // short, so that its multiples are exact
		ln2Low  = math.Ln2 - ln2High
	)
	switch {
	case x == 0:
		return 1
	case x < -746:
		return 0
	case x > 710 || math.IsNaN(x):
		return x + math.Inf(1)
	}
	twos := math.Round(x / math.Ln2)
	rest := x - mul(twos, ln2High) - mul(twos, ln2Low)
	sum := 0.0
	for _, c := range [...]float64{
		1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880,
		1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1, 1,
	} {
		sum = mul(sum, rest) + c
	}
	return math.Ldexp(sum, int(twos))
}
