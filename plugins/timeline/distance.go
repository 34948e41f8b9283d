package timeline

import (
	"math"
	"time"
)

// nearness is a way of comparing a separation with a distance.
type nearness uint8

const (
	within  nearness = iota // at most
	closer                  // less than
	contact                 // at most, and shrinking
)

// A flyby is the straight motion of one body as seen from another.
type flyby struct {
	base             time.Duration
	offset, velocity [3]float64
	radius           float64
	strict           bool
}

func (f *flyby) squaredAfter(s float64) float64 {
	x := mul(f.velocity[0], s) + f.offset[0]
	y := mul(f.velocity[1], s) + f.offset[1]
	z := mul(f.velocity[2], s) + f.offset[2]
	return mul(x, x) + mul(y, y) + mul(z, z)
}

func (f *flyby) inside(t time.Duration) bool {
	have, want := f.squaredAfter(seconds(t-f.base)), mul(f.radius, f.radius)
	return have < want || have == want && !f.strict
}

// predict solves by the closest approach, and then finds the exact nanoseconds
// from there. If closing, the run ends at that approach.
func (f *flyby) predict(closing bool) (p Prediction) {
	speed2, drift, radius2 := dot(&f.velocity, &f.velocity), dot(&f.offset, &f.velocity), mul(f.radius, f.radius)
	switch {
	case !finite(speed2 + radius2 + dot(&f.offset, &f.offset)):
		return refused()
	case f.radius < 0:
		return p
	case speed2 == 0:
		if !closing && f.inside(f.base) {
			return Always()
		}
		return p
	}
	closest := -drift / speed2
	middle := after(f.base, closest)
	if !f.inside(middle) { // the closest nanosecond may be on either side
		if middle = clamp(middle + 1); !f.inside(middle) {
			if middle = clamp(middle - 2); !f.inside(middle) {
				return p
			}
		}
	}
	half := math.Sqrt(max(radius2-f.squaredAfter(closest), 0) / speed2)
	first := firstTrue(-never, middle, after(f.base, closest-half), f.inside)
	var end time.Duration
	if closing {
		end = firstTrue(first-1, never, middle, func(t time.Duration) bool {
			return mul(speed2, seconds(t-f.base))+drift >= 0
		})
	} else {
		end = firstTrue(middle, never, after(f.base, closest+half), func(t time.Duration) bool { return !f.inside(t) })
	}
	if first < end {
		p.toggle(first)
		p.toggle(end)
	}
	return p
}

// compareCurves handles any motion. The expanded square of the separation loses
// too many digits to say who is inside, so it only finds the turning points, and
// the differences on each axis decide.
func compareCurves(a, b *path, distance Scalar, how nearness) Prediction {
	if !a.finite() || !b.finite() || !distance.IsFinite() {
		return refused()
	}
	base := align(&a[0], &a[1], &a[2], &b[0], &b[1], &b[2], &distance)
	var axes [3]series
	radius, excess := series{base: base}, series{base: base}
	for i := range axes {
		axes[i].base = base
		axes[i].addScalar(&a[i], +1)
		axes[i].addScalar(&b[i], -1)
		excess.addSquare(&axes[i], +1)
	}
	radius.addScalar(&distance, +1)
	excess.addSquare(&radius, -1)
	if !excess.finite() {
		return refused()
	}
	p := piecewise(excess.turns(), func(t time.Duration) bool {
		offset, r := [3]float64{axes[0].at(t), axes[1].at(t), axes[2].at(t)}, radius.at(t)
		over := dot(&offset, &offset) - mul(r, r)
		if !finite(over) {
			over = excess.scaledAt(t)
		}
		return over < 0 || over == 0 && how != closer
	})
	p = p.And(radius.negative().Not())
	if how == contact && p.count != 0 {
		excess.differentiate(0)
		p = p.And(excess.negative())
	}
	return p
}
