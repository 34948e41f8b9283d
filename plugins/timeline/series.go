package timeline

import (
	"math"
	"time"
)

// A series is a sum of polynomials, each times an exponential of its own. Unlike
// a Scalar, it can hold a difference of values, and a sum of the squares of such.
type series struct {
	base  time.Duration
	count int
	// The square of a distance has the growths 0, a, b, 2a, 2b and a+b from its
	// ends, and r and 2r from a radius. No part in use is zero.
	parts [8]part
}

type part struct {
	growth float64
	length int // of terms, without the zeros at its end
	terms  [2*MaxDegree + 1]float64
}

func (p *part) polynomial(s float64) (sum float64) {
	for i := p.length - 1; i >= 0; i-- {
		sum = mul(sum, s) + p.terms[i]
	}
	return sum
}

func (f *series) add(growth float64, power int, term float64) {
	if term == 0 {
		return
	}
	i := 0
	for i < f.count && f.parts[i].growth != growth {
		i++
	}
	p := &f.parts[i]
	if i == f.count {
		*p = part{growth: growth}
		f.count++
	}
	p.terms[power] += term
	p.length = max(p.length, power+1)
	f.trim(i)
}

// trim drops the zeros at the end of a part, and the part if nothing is left.
func (f *series) trim(i int) {
	p := &f.parts[i]
	for p.length > 0 && p.terms[p.length-1] == 0 {
		p.length--
	}
	if p.length == 0 {
		f.count = i + copy(f.parts[i:], f.parts[i+1:f.count])
	}
}

func (f *series) addScalar(x *Scalar, sign float64) {
	for power, term := range x.Terms {
		f.add(0, power, mul(sign, term))
	}
	f.add(x.Growth, 0, mul(sign, x.Gap))
}

func (f *series) addSquare(g *series, sign float64) {
	for a := range g.count {
		for b := range g.count {
			p, q := &g.parts[a], &g.parts[b]
			for i, x := range p.terms[:p.length] {
				for j, y := range q.terms[:q.length] {
					f.add(p.growth+q.growth, i+j, mul(sign, mul(x, y)))
				}
			}
		}
	}
}

func (f *series) finite() bool {
	for i := range f.count {
		if p := &f.parts[i]; !finite(p.polynomial(1) + p.growth) {
			return false
		}
	}
	return true
}

func (f *series) at(t time.Duration) float64 { return f.over(seconds(t-f.base), 0) }

// scaledAt has the sign of at, even where that overflows or underflows.
func (f *series) scaledAt(t time.Duration) float64 {
	s, strongest := seconds(t-f.base), f.parts[0].growth
	for i := 1; i < f.count; i++ {
		if growth := f.parts[i].growth; growth > strongest == (s > 0) {
			strongest = growth
		}
	}
	return f.over(s, strongest)
}

// over returns f divided by e^(growth·s).
func (f *series) over(s, growth float64) (sum float64) {
	for i := range f.count {
		p := &f.parts[i]
		value := p.polynomial(s)
		if p.growth != growth {
			value = mul(value, exp(mul(p.growth-growth, s)))
		}
		sum += value
	}
	return sum
}

// differentiate replaces f by f' - growth·f, which has the sign of the slope of
// f / e^(growth·s).
func (f *series) differentiate(growth float64) {
	for i := f.count - 1; i >= 0; i-- {
		p := &f.parts[i]
		for power := range p.length {
			p.terms[power] = mul(p.terms[power], p.growth-growth)
			if power+1 < p.length {
				p.terms[power] += mul(p.terms[power+1], float64(power+1))
			}
		}
		f.trim(i)
	}
}

// turns returns a prediction between whose edges f changes sign at most once.
// Each level of the recursion lowers the degree of the first part, so it ends,
// and no term is ever too small to be kept.
func (f *series) turns() Prediction {
	if f.count == 0 || f.count == 1 && f.parts[0].length <= 2 {
		return Prediction{}
	}
	slope := *f
	slope.differentiate(f.parts[0].growth)
	return slope.negative()
}

// negative predicts when f < 0.
func (f *series) negative() (p Prediction) {
	holds := func(t time.Duration) bool { return f.scaledAt(t) < 0 }
	if f.count != 1 || f.parts[0].length > 3 {
		return piecewise(f.turns(), holds)
	}
	// A formula says nearly where the roots are, which saves the long search.
	c := &f.parts[0].terms
	roots := [2]float64{-c[0] / c[1], -c[0] / c[1]}
	if c[2] != 0 {
		q := mul(-0.5, c[1]+math.Copysign(math.Sqrt(mul(c[1], c[1])-mul(4, mul(c[2], c[0]))), c[1]))
		roots = [2]float64{q / c[2], c[0] / q}
	}
	return piecewise(f.turns(), holds, after(f.base, roots[0]), after(f.base, roots[1]))
}

// piecewise predicts a condition that changes at most once between the edges of
// turns. Hints are moments that may be near a change.
func piecewise(turns Prediction, holds func(time.Duration) bool, hints ...time.Duration) Prediction {
	s := startSweep(holds)
	for _, edge := range turns.edges() {
		s.advance(edge-1, holds, hints)
		s.advance(min(edge, Forever), holds, hints)
	}
	s.advance(Forever, holds, hints)
	return s.finish()
}

// A sweep builds a prediction from the first moment to the last.
type sweep struct {
	found   Prediction
	reached time.Duration
	holding bool
}

func startSweep(holds func(time.Duration) bool) sweep {
	s := sweep{reached: -Forever, holding: holds(-Forever)}
	if s.holding {
		s.found.toggle(-Forever)
	}
	return s
}

// advance covers a stretch in which the condition changes at most once.
func (s *sweep) advance(to time.Duration, holds func(time.Duration) bool, hints []time.Duration) {
	if to <= s.reached {
		return
	}
	if holds(to) != s.holding {
		s.holding = !s.holding
		guess := never
		for _, hint := range hints {
			if s.reached <= hint && hint <= to {
				guess = hint
			}
		}
		s.found.toggle(firstTrue(s.reached, to, guess, func(t time.Duration) bool { return holds(t) == s.holding }))
	}
	s.reached = to
}

func (s *sweep) finish() Prediction {
	if s.holding {
		s.found.toggle(never)
	}
	return s.found
}

// firstTrue returns the first moment after low, where holds is taken to be
// false, and no later than high, where it is taken to be true. It strides out
// from a guess between the two, if there is one, and then bisects.
func firstTrue(low, high, guess time.Duration, holds func(time.Duration) bool) time.Duration {
	if guess == low || guess == high && high != never {
		guess = min(max(guess, low+1), high-1)
	}
	for stride := time.Duration(1); low < guess && guess < high && stride < 1<<16; stride *= 4 {
		if holds(guess) {
			high, guess = guess, guess-stride
		} else {
			low, guess = guess, guess+stride
		}
	}
	for low+1 < high {
		if middle := low + time.Duration(uint64(high-low)/2); holds(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}
