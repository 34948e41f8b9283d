package timeline

import (
	"errors"
	"math"
	"time"
)

// ErrTooComplex says that a value and its sources do not add up to a [Scalar].
var ErrTooComplex = errors.New("the sum would pass MaxDegree, or hold exponentials of two growths")

// share returns what a source adds to its follower, based now.
func (l *link) share(source path, now time.Duration) (path, error) {
	for axis := range source {
		x := &source[axis]
		if x.rebase(now); x.Growth == 0 {
			x.Terms[0], x.Gap = x.Terms[0]+x.Gap, 0
		}
		if l.coupling == AsRate {
			if x.Terms[MaxDegree] != 0 {
				return source, ErrTooComplex
			}
			for power := MaxDegree; power > 0; power-- {
				x.Terms[power] = x.Terms[power-1] / float64(power)
			}
			if x.Gap != 0 {
				x.Gap /= x.Growth
			}
		}
		for power, term := range x.Terms {
			x.Terms[power] = mul(term, l.weight)
		}
		x.Gap = mul(x.Gap, l.weight)
	}
	return source, nil
}

// exchange takes one share out of p and puts another in. The present value stays,
// unless jump, when it moves by the difference between the shares.
func (p *path) exchange(out, in path, now time.Duration, jump bool) error {
	var values [3]float64
	for axis := range p {
		x, out, in := &p[axis], &out[axis], &in[axis]
		x.rebase(now)
		if values[axis] = x.Terms[0] + x.Gap; jump {
			values[axis] += (in.Terms[0] + in.Gap) - (out.Terms[0] + out.Gap)
		}
		for power := 1; power <= MaxDegree; power++ {
			x.Terms[power] = without(x.Terms[power], out.Terms[power]) + in.Terms[power]
		}
		switch x.Growth {
		case 0:
			x.Gap = 0
		case out.Growth:
			x.Gap = without(x.Gap, out.Gap)
		}
	}
	growth := p[0].Growth
	switch {
	case in.exponential() && p.exponential() && in[0].Growth != growth:
		return ErrTooComplex
	case in.exponential():
		growth = in[0].Growth
	case out.exponential() && !p.exponential():
		growth = 0
	}
	for axis := range p {
		x := &p[axis]
		x.Gap, x.Growth = x.Gap+in[axis].Gap, growth
		x.Terms[0] = values[axis] - x.Gap
	}
	if !p.finite() {
		return ErrNotFinite
	}
	return nil
}

func (p *path) exponential() bool { return p[0].Gap != 0 || p[1].Gap != 0 || p[2].Gap != 0 }

// without subtracts a share from a term. What only rounding would leave is zero,
// so that a rider who steps off stands still.
func without(term, share float64) float64 {
	if rest := term - share; math.Abs(rest) > mul(math.Abs(share), 1e-12) {
		return rest
	}
	return 0
}
