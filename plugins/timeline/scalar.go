package timeline

import (
	"fmt"
	"time"
)

// MaxDegree is the highest power of time in a value.
const MaxDegree = 4

// A Scalar is a number that changes with time. At s seconds after Base it is
//
//	Terms[0] + Terms[1]·s + ... + Terms[4]·s⁴ + Gap·e^(Growth·s)
//
// It is plain data, to be kept in a component; the zero Scalar is always zero.
// Methods never change their receiver: those that write return the new value.
type Scalar struct {
	Base   time.Duration
	Terms  [MaxDegree + 1]float64
	Gap    float64
	Growth float64 // per second; negative for decay
}

// Constant returns a value that never changes.
func Constant(value float64) Scalar { return Scalar{Terms: [MaxDegree + 1]float64{value}} }

// Polynomial returns the value with the given terms, in ascending powers of the
// seconds since at: the value then, its rate, half its acceleration, and so on.
func Polynomial(at time.Duration, terms ...float64) Scalar {
	mustFit(len(terms))
	x := Scalar{Base: at}
	copy(x.Terms[:], terms)
	return x
}

func mustFit(terms int) {
	if terms > MaxDegree+1 {
		panic(fmt.Sprintf("timeline: a polynomial of %d terms: give at most %d, or predict with Search", terms, MaxDegree+1))
	}
}

// Exponential returns a value that grows in proportion to itself, by the factor
// e every 1/growth seconds. It decays if growth is negative.
func Exponential(at time.Duration, value, growth float64) Scalar {
	return Scalar{Base: at, Gap: value, Growth: growth}
}

// At returns the value at any moment, past or future.
func (x Scalar) At(t time.Duration) float64 { return x.at(t) }

func (x *Scalar) at(t time.Duration) float64 {
	s := seconds(t - x.Base)
	if x.straight() {
		return mul(x.Terms[1], s) + x.Terms[0]
	}
	value := x.Terms[MaxDegree]
	for i := MaxDegree - 1; i >= 0; i-- {
		value = mul(value, s) + x.Terms[i]
	}
	if x.Gap != 0 {
		value += mul(x.Gap, exp(mul(x.Growth, s)))
	}
	return value
}

// Rate returns how fast x changes, per second.
func (x Scalar) Rate() Scalar {
	rate := Scalar{Base: x.Base, Gap: mul(x.Gap, x.Growth), Growth: x.Growth}
	for i := range MaxDegree {
		rate.Terms[i] = mul(x.Terms[i+1], float64(i+1))
	}
	return rate
}

// With returns x after a jump to value. It goes on changing as it did: a
// polynomial at the same rates, an exponential towards the same limit.
func (x Scalar) With(at time.Duration, value float64) Scalar {
	if x.rebase(at); x.Growth != 0 {
		x.Gap = value - x.Terms[0]
	} else {
		x.Terms[0], x.Gap = value, 0
	}
	return x
}

// WithRate returns x after a change of rate, with no jump. It keeps the higher
// terms, such as gravity, and ends any exponential change.
func (x Scalar) WithRate(at time.Duration, rate float64) Scalar {
	x.rebase(at)
	x.Terms[0], x.Terms[1], x.Gap, x.Growth = x.Terms[0]+x.Gap, rate, 0, 0
	return x
}

// Toward returns x as it turns, with no jump, to approach a limit. The distance
// left shrinks by the factor e every 1/decay seconds.
func (x Scalar) Toward(at time.Duration, limit, decay float64) Scalar {
	return Scalar{Base: at, Terms: [MaxDegree + 1]float64{limit}, Gap: x.At(at) - limit, Growth: -decay}
}

// Plus returns the sum of two values. It panics if both are exponential, with
// different growths.
func (x Scalar) Plus(y Scalar) Scalar {
	align(&x, &y)
	for i, term := range y.Terms {
		x.Terms[i] += term
	}
	if y.Gap != 0 {
		if x.Gap != 0 && x.Growth != y.Growth && x.IsFinite() && y.IsFinite() {
			panic(fmt.Sprintf("timeline: the sum of exponentials that grow by %g and %g is not a value: keep them apart", x.Growth, y.Growth))
		}
		x.Gap, x.Growth = x.Gap+y.Gap, y.Growth
	}
	return x
}

// IsFinite reports whether x is free of NaNs and infinities, and based within
// [Forever] of time zero. Predictions refuse any other value.
func (x Scalar) IsFinite() bool { return x.finite() }

func (x *Scalar) finite() bool {
	const eighth = 0.125 // so that the sum cannot overflow
	sum := mul(x.Terms[0], eighth) + mul(x.Terms[1], eighth) + mul(x.Terms[2], eighth) + mul(x.Terms[3], eighth) +
		mul(x.Terms[4], eighth) + mul(x.Gap, eighth) + mul(x.Growth, eighth)
	return finite(sum) && x.Base == clamp(x.Base)
}

// straight reports whether the rate is constant.
func (x *Scalar) straight() bool {
	return x.Terms[2] == 0 && x.Terms[3] == 0 && x.Terms[4] == 0 && x.Gap == 0
}

func (x *Scalar) constant() bool { return x.Terms[1] == 0 && x.straight() }

// rebase describes the same curve from another moment.
func (x *Scalar) rebase(base time.Duration) {
	if base == x.Base {
		return
	}
	s := seconds(base - x.Base)
	x.Base = base
	if x.straight() {
		x.Terms[0] += mul(x.Terms[1], s)
		return
	}
	for done := range MaxDegree {
		for i := MaxDegree - 1; i >= done; i-- {
			x.Terms[i] += mul(x.Terms[i+1], s)
		}
	}
	if x.Gap != 0 {
		x.Gap = mul(x.Gap, exp(mul(x.Growth, s)))
	}
}

// align moves values to the latest base among those that change, and returns it.
// That depends on the values alone, which is why the size of a step cannot
// reach a prediction.
func align(values ...*Scalar) time.Duration {
	base := -never
	for _, x := range values {
		if !x.constant() {
			base = max(base, x.Base)
		}
	}
	if base == -never {
		base = 0
	}
	for _, x := range values {
		x.rebase(base)
	}
	return base
}

// Below predicts when x < y.
func (x Scalar) Below(y Scalar) Prediction {
	if !x.IsFinite() || !y.IsFinite() {
		return refused()
	}
	f := series{base: align(&x, &y)}
	f.addScalar(&x, +1)
	f.addScalar(&y, -1)
	if !f.finite() {
		return refused()
	}
	return f.negative()
}

// Above predicts when x > y.
func (x Scalar) Above(y Scalar) Prediction { return y.Below(x) }

// Meets predicts when x = y. Where the two cross between nanoseconds, it holds
// in the first one after the crossing.
func (x Scalar) Meets(y Scalar) Prediction { return between(x.Below(y), x.Above(y)) }

// Contact predicts when x is at or below floor, and falling towards it. Use it
// for a bounce, after which rounding may leave x just below.
func (x Scalar) Contact(floor Scalar) Prediction {
	return x.Above(floor).Not().And(x.Rate().Below(floor.Rate()))
}

// between returns the moments on neither side of a boundary, and those at which
// it has just been crossed.
func between(under, over Prediction) Prediction {
	return under.Or(over).Not().Or(under.And(over.Shift(1))).Or(over.And(under.Shift(1)))
}
