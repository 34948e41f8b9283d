package timeline

import "time"

// A Vec is a point or a direction in two or three dimensions. The vectors of
// most maths packages are such arrays.
type Vec interface{ ~[2]float64 | ~[3]float64 }

// A Vector is a [Vec] that changes with time: a [Scalar] on each axis, with one
// Base and one Growth.
type Vector[V Vec] struct {
	Base   time.Duration
	Terms  [MaxDegree + 1]V
	Gap    V
	Growth float64
}

// A path is a vector with as many axes as any has. A narrower value leaves the
// rest zero, so one solver serves all.
type path [3]Scalar

// Motion is [Polynomial] for vectors: the terms are the position at a moment,
// the velocity, half the acceleration, and so on.
func Motion[V Vec](at time.Duration, terms ...V) Vector[V] {
	mustFit(len(terms))
	v := Vector[V]{Base: at}
	copy(v.Terms[:], terms)
	return v
}

// Axis returns one coordinate.
func (v Vector[V]) Axis(axis int) Scalar {
	var x Scalar
	v.readAxis(axis, &x)
	return x
}

func (v *Vector[V]) readAxis(axis int, x *Scalar) {
	x.Base, x.Gap, x.Growth = v.Base, v.Gap[axis], v.Growth
	for i := range x.Terms {
		x.Terms[i] = v.Terms[i][axis]
	}
}

func (v *Vector[V]) readPath(p *path) {
	for axis := range len(v.Gap) {
		v.readAxis(axis, &p[axis])
	}
}

// vectorOf joins axes, which must have one base, and one growth where it matters.
func vectorOf[V Vec](axisAt func(axis int) Scalar) (v Vector[V]) {
	for axis := range len(v.Gap) {
		x := axisAt(axis)
		v.Base, v.Gap[axis] = x.Base, x.Gap
		if axis == 0 || x.Gap != 0 {
			v.Growth = x.Growth
		}
		for i, term := range x.Terms {
			v.Terms[i][axis] = term
		}
	}
	return v
}

// straight reports whether the velocity is constant.
func (v *Vector[V]) straight() bool {
	var zero V
	return v.Terms[2] == zero && v.Terms[3] == zero && v.Terms[4] == zero && v.Gap == zero
}

// At returns the value at any moment, past or future.
func (v Vector[V]) At(t time.Duration) (value V) {
	if v.straight() {
		s := seconds(t - v.Base)
		for axis := range len(value) {
			value[axis] = mul(v.Terms[1][axis], s) + v.Terms[0][axis]
		}
		return value
	}
	for axis := range len(value) {
		value[axis] = v.Axis(axis).At(t)
	}
	return value
}

// Rate returns the velocity, per second.
func (v Vector[V]) Rate() Vector[V] {
	if v.straight() {
		return Vector[V]{Base: v.Base, Terms: [MaxDegree + 1]V{v.Terms[1]}}
	}
	return vectorOf[V](func(axis int) Scalar { return v.Axis(axis).Rate() })
}

// With is [Scalar.With] on each axis.
func (v Vector[V]) With(at time.Duration, value V) Vector[V] {
	return vectorOf[V](func(axis int) Scalar { return v.Axis(axis).With(at, value[axis]) })
}

// WithRate is [Scalar.WithRate] on each axis.
func (v Vector[V]) WithRate(at time.Duration, rate V) Vector[V] {
	if v.straight() {
		return Vector[V]{Base: at, Terms: [MaxDegree + 1]V{v.At(at), rate}}
	}
	return vectorOf[V](func(axis int) Scalar { return v.Axis(axis).WithRate(at, rate[axis]) })
}

// Toward is [Scalar.Toward] on each axis. It is how a body glides to rest under
// drag.
func (v Vector[V]) Toward(at time.Duration, limit V, decay float64) Vector[V] {
	return vectorOf[V](func(axis int) Scalar { return v.Axis(axis).Toward(at, limit[axis], decay) })
}

// Plus returns the sum of two values, and panics as [Scalar.Plus] does.
func (v Vector[V]) Plus(w Vector[V]) Vector[V] {
	var a, b path
	v.readPath(&a)
	w.readPath(&b)
	base := align(&a[0], &a[1], &a[2], &b[0], &b[1], &b[2])
	var zero V
	if v.Gap != zero && w.Gap != zero { // they may clash across axes
		Exponential(base, 1, v.Growth).Plus(Exponential(base, 1, w.Growth))
	}
	sum := vectorOf[V](func(axis int) Scalar { return a[axis].Plus(b[axis]) })
	sum.Base = base
	return sum
}

// IsFinite is [Scalar.IsFinite] on every axis.
func (v Vector[V]) IsFinite() bool {
	var p path
	v.readPath(&p)
	return p.finite()
}

func (p *path) finite() bool { return p[0].finite() && p[1].finite() && p[2].finite() }

func (p *path) straight() bool { return p[0].straight() && p[1].straight() && p[2].straight() }

// Within predicts when v and w are at most a distance apart.
func (v Vector[V]) Within(w Vector[V], distance Scalar) Prediction {
	return v.compare(&w, &distance, within)
}

// Beyond predicts when v and w are more than a distance apart.
func (v Vector[V]) Beyond(w Vector[V], distance Scalar) Prediction {
	return v.compare(&w, &distance, within).Not()
}

// AtDistance predicts when v and w are exactly a distance apart, in the sense of
// [Scalar.Meets].
func (v Vector[V]) AtDistance(w Vector[V], distance Scalar) Prediction {
	return between(v.compare(&w, &distance, closer), v.Beyond(w, distance))
}

// Contact predicts when v and w are within a distance and closing on it. Use it
// for a bounce, after which rounding may leave the two just overlapping.
func (v Vector[V]) Contact(w Vector[V], distance Scalar) Prediction {
	return v.compare(&w, &distance, contact)
}

func (v *Vector[V]) compare(w *Vector[V], distance *Scalar, how nearness) Prediction {
	if !v.straight() || !w.straight() || !distance.constant() {
		var a, b path
		v.readPath(&a)
		w.readPath(&b)
		return compareCurves(&a, &b, *distance, how)
	}
	earliest, latest := min(v.Base, w.Base, distance.Base), max(v.Base, w.Base, distance.Base)
	if earliest < -Forever || latest > Forever || !finite(v.Growth+w.Growth+distance.Growth) {
		return refused()
	}
	pass := flyby{base: max(v.Base, w.Base), radius: distance.Terms[0], strict: how == closer}
	sinceV, sinceW := seconds(pass.base-v.Base), seconds(pass.base-w.Base)
	for axis := range len(v.Gap) {
		rateV, rateW := v.Terms[1][axis], w.Terms[1][axis]
		pass.offset[axis] = (v.Terms[0][axis] + mul(rateV, sinceV)) - (w.Terms[0][axis] + mul(rateW, sinceW))
		pass.velocity[axis] = rateV - rateW
	}
	return pass.predict(how == contact)
}
