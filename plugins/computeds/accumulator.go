package computeds

import (
	"math"
	"math/bits"
	"reflect"
)

// A Number is anything that can be summed.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64
}

// An accumulator is a sum from which terms can be taken back without a trace.
type accumulator struct {
	size    uintptr   // of a term, in bytes
	integer uint64    // of which only the low bytes count, so signs make no difference
	float   *exactSum // nil for integers
}

func newAccumulator(t *valueType) *accumulator {
	a := &accumulator{size: t.goType.Size()}
	if kind := t.goType.Kind(); kind == reflect.Float32 || kind == reflect.Float64 {
		a.float = new(exactSum)
	}
	return a
}

// add adds a term if sign is +1, and takes it back if sign is -1.
func (a *accumulator) add(term address, sign int64) {
	switch {
	case a.float != nil && a.size == 8:
		a.float.add(*(*float64)(term), sign)
	case a.float != nil:
		a.float.add(float64(*(*float32)(term)), sign)
	case a.size == 8:
		a.integer += uint64(sign) * *(*uint64)(term)
	case a.size == 4:
		a.integer += uint64(sign) * uint64(*(*uint32)(term))
	case a.size == 2:
		a.integer += uint64(sign) * uint64(*(*uint16)(term))
	default:
		a.integer += uint64(sign) * uint64(*(*uint8)(term))
	}
}

// apply takes back the old term of each change, and adds the new.
func (a *accumulator) apply(terms *pool, changes []change) {
	if a.float != nil || a.size != 8 {
		for _, ch := range changes {
			a.add(terms.at(ch.old), -1)
			a.add(terms.at(ch.new), +1)
		}
		return
	}
	sum, first := a.integer, terms.first
	for _, ch := range changes {
		sum += wordAt(first, ch.new) - wordAt(first, ch.old)
	}
	a.integer = sum
}

// read stores the sum, as a number of the terms' type.
func (a *accumulator) read(sum address) {
	switch {
	case a.float != nil && a.size == 8:
		*(*float64)(sum) = a.float.result()
	case a.float != nil:
		*(*float32)(sum) = float32(a.float.result())
	case a.size == 8:
		*(*uint64)(sum) = a.integer
	case a.size == 4:
		*(*uint32)(sum) = uint32(a.integer)
	case a.size == 2:
		*(*uint16)(sum) = uint16(a.integer)
	default:
		*(*uint8)(sum) = uint8(a.integer)
	}
}

const (
	fractionBits  = 52
	leastExponent = -1074 // every float64 is a whole multiple of 2 to this power
	digitBits     = 32
	digitMask     = 1<<digitBits - 1
	digitCount    = 68 // for the 2,098 bits that floats span, carries and a sign
)

// An exactSum is a fixed-point number wide enough for any float64. Each digit
// has 31 bits to spare and a term that is taken back undoes its own digits, so
// with under 2^31 terms at a time, carries can wait until the sum is read.
type exactSum struct {
	digits                 [digitCount]int64
	nans, posInfs, negInfs int64
}

func (s *exactSum) add(term float64, sign int64) {
	switch {
	case math.IsNaN(term):
		s.nans += sign
	case math.IsInf(term, +1):
		s.posInfs += sign
	case math.IsInf(term, -1):
		s.negInfs += sign
	default:
		if term < 0 {
			sign = -sign
		}
		raw := math.Float64bits(math.Abs(term))
		mantissa, shift := raw&(1<<fractionBits-1), raw>>fractionBits
		if shift != 0 { // not subnormal
			mantissa, shift = mantissa|1<<fractionBits, shift-1
		}
		high, low := bits.Mul64(mantissa, 1<<(shift%digitBits))
		digits := s.digits[shift/digitBits:]
		digits[0] += sign * int64(low&digitMask)
		digits[1] += sign * int64(low>>digitBits)
		digits[2] += sign * int64(high)
	}
}

// result returns the float nearest to the sum.
func (s *exactSum) result() float64 {
	switch {
	case s.nans != 0, s.posInfs != 0 && s.negInfs != 0:
		return math.NaN()
	case s.posInfs != 0:
		return math.Inf(+1)
	case s.negInfs != 0:
		return math.Inf(-1)
	}
	digits, negative := s.carried(+1)
	if negative {
		digits, _ = s.carried(-1)
		return -nearest(&digits)
	}
	return nearest(&digits)
}

// carried returns the digits of sign times the sum, each within its own bits.
func (s *exactSum) carried(sign int64) (digits [digitCount]uint64, negative bool) {
	var carry int64
	for i, digit := range &s.digits {
		carry += sign * digit
		digits[i] = uint64(carry & digitMask)
		carry >>= digitBits
	}
	return digits, carry < 0
}

func nearest(digits *[digitCount]uint64) float64 {
	top := digitCount - 1
	for top > 1 && digits[top] == 0 {
		top--
	}
	head, exponent := digits[top]<<digitBits|digits[top-1], (top-1)*digitBits+leastExponent
	if top > 1 {
		spare := bits.LeadingZeros64(head)
		next := digits[top-2] << spare
		head, exponent = head<<spare|next>>digitBits, exponent-spare
		rest := next & digitMask
		for _, digit := range digits[:top-2] {
			rest |= digit
		}
		head |= min(rest, 1) // what lies below 64 bits can only break a tie
	}
	return math.Ldexp(float64(head), exponent)
}
