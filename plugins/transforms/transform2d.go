package transforms

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"

	"github.com/shoal-ecs/shoal/plugins/transforms/internal/unfused"
)

// A Transform2D scales, then rotates, then moves. As a component it places an
// entity relative to its parent. The zero value does nothing.
type Transform2D struct {
	Position mgl64.Vec2
	Rotation float64    // in radians, from +X towards +Y
	Scale    mgl64.Vec2 // all zeros stands for all ones
}

// Direction returns the unit vector that t faces along: where it takes +X.
func (t Transform2D) Direction() mgl64.Vec2 {
	sin, cos := unfused.Sincos(t.Rotation)
	return unfused.Scale2(mgl64.Vec2{cos, sin}, sign(t.explicit().Scale[0]))
}

// LookAt returns t turned to face a point, or as it is if it stands on the point.
func (t Transform2D) LookAt(target mgl64.Vec2) Transform2D {
	if way := target.Sub(t.Position).Mul(sign(t.explicit().Scale[0])); way != (mgl64.Vec2{}) {
		t.Rotation = unfused.Atan2(way[1], way[0])
	}
	return t
}

// World returns the world transform of something that has t and no parent.
func (t Transform2D) World() (w World2D) {
	place2D(&w, nil, &t)
	return w
}

func (t Transform2D) explicit() Transform2D {
	if t.Scale == (mgl64.Vec2{}) {
		t.Scale = mgl64.Vec2{1, 1}
	}
	return t
}

func (t Transform2D) parts() (mgl64.Vec2, float64) { return t.Position, t.Rotation }

func (t Transform2D) withPosition(p mgl64.Vec2) Transform2D {
	return Transform2D{p, t.Rotation, t.Scale}
}

func (t Transform2D) withRotation(r float64) Transform2D { return Transform2D{t.Position, r, t.Scale} }

func (t Transform2D) numbers() numbers {
	return numbers{[10]float64{t.Position[0], t.Position[1], t.Rotation, t.Scale[0], t.Scale[1]}, 5}
}

func (Transform2D) from(n numbers) Transform2D {
	return Transform2D{mgl64.Vec2(n.values[:2]), n.values[2], mgl64.Vec2(n.values[3:5])}
}

// A World2D is the product of an entity's [Transform2D] and its ancestors'. Its
// [Space] adds, writes and removes this component; others only read it.
//
// An ancestor that is scaled unevenly shears what is rotated beneath it. Position
// and Basis, and so the conversions, are exact even then. Rotation and Scale
// are exact if there is no shear. Otherwise they keep the direction that the
// entity faces, and its area.
type World2D struct {
	Position mgl64.Vec2
	Rotation float64
	Scale    mgl64.Vec2
	Basis    mgl64.Mat2 // its columns are the local axes, in the world
}

// Transform returns w without its shear.
func (w World2D) Transform() Transform2D { return Transform2D{w.Position, w.Rotation, w.Scale} }

// Matrix returns w as a homogeneous matrix, from local to world.
func (w World2D) Matrix() mgl64.Mat3 {
	m := w.Basis.Mat3()
	m.SetCol(2, w.Position.Vec3(1))
	return m
}

// ToWorld converts a local point to the world.
func (w World2D) ToWorld(point mgl64.Vec2) mgl64.Vec2 { return w.VectorToWorld(point).Add(w.Position) }

// ToLocal converts a point of the world to a local one. It reports false if
// there is none, as when an axis is scaled to nothing.
func (w World2D) ToLocal(point mgl64.Vec2) (mgl64.Vec2, bool) {
	return w.VectorToLocal(point.Sub(w.Position))
}

// VectorToWorld is [World2D.ToWorld] for an offset or a velocity.
func (w World2D) VectorToWorld(v mgl64.Vec2) mgl64.Vec2 { return unfused.Apply2(&w.Basis, v) }

// VectorToLocal is [World2D.ToLocal] for an offset or a velocity.
func (w World2D) VectorToLocal(v mgl64.Vec2) (mgl64.Vec2, bool) {
	// Cramer's rule, since Mat2.Inv takes any small scale for zero.
	x, y := w.Basis.Cols()
	area := unfused.Area(x, y)
	local := mgl64.Vec2{unfused.Area(v, y) / area, unfused.Area(x, v) / area}
	if !finite(local[:]...) {
		return mgl64.Vec2{}, false
	}
	return local, true
}

// mirror converts a rotation across w's scale: in a mirror it turns the other way.
func (w World2D) mirror(rotation float64) float64 {
	return rotation * sign(w.Scale[0]) * sign(w.Scale[1])
}

func (w World2D) child(t Transform2D) (child World2D) {
	place2D(&child, &w, &t)
	return child
}

// place2D sets w to the world transform of t beneath a parent, which may be nil. It
// works on single numbers, because copying vectors takes longer than the arithmetic. The
// conversions keep products from being fused; see package unfused.
func place2D(w, parent *World2D, t *Transform2D) {
	x, y, scaleX, scaleY := t.Position[0], t.Position[1], t.Scale[0], t.Scale[1]
	if scaleX == 0 && scaleY == 0 {
		scaleX, scaleY = 1, 1
	}
	rotation := t.Rotation
	sin, cos := rotation, 1.0
	if rotation != 0 {
		sin, cos = unfused.Sincos(rotation)
	}
	a, b, c, d := cos*scaleX, sin*scaleX, -sin*scaleY, cos*scaleY
	if parent != nil {
		m := &parent.Basis
		x, y = float64(m[0]*x)+float64(m[2]*y)+parent.Position[0], float64(m[1]*x)+float64(m[3]*y)+parent.Position[1]
		rotation = parent.Rotation + float64(rotation*sign(parent.Scale[0])*sign(parent.Scale[1]))
		if t.Rotation == 0 || parent.even() {
			scaleX, scaleY = parent.Scale[0]*scaleX, parent.Scale[1]*scaleY
		} else {
			var stretch mgl64.Vec2
			rotation, stretch = decompose2D(unfused.Apply2(m, mgl64.Vec2{cos, sin}), unfused.Apply2(m, mgl64.Vec2{-sin, cos}),
				parent.Scale[0]*parent.Scale[1], sign(parent.Scale[0]), rotation)
			scaleX, scaleY = stretch[0]*scaleX, stretch[1]*scaleY
		}
		a, b = float64(m[0]*a)+float64(m[2]*b), float64(m[1]*a)+float64(m[3]*b)
		c, d = float64(m[0]*c)+float64(m[2]*d), float64(m[1]*c)+float64(m[3]*d)
	}
	w.Position[0], w.Position[1], w.Rotation, w.Scale[0], w.Scale[1] = x, y, rotation, scaleX, scaleY
	w.Basis[0], w.Basis[1], w.Basis[2], w.Basis[3] = a, b, c, d
}

func (w World2D) relative(t Transform2D) (Transform2D, bool) {
	position, ok := w.ToLocal(t.Position)
	scale := mgl64.Vec2{t.Scale[0] / w.Scale[0], t.Scale[1] / w.Scale[1]}
	rotation := w.mirror(t.Rotation - w.Rotation)
	if ok = ok && finite(scale[:]...); ok && rotation != 0 && !w.even() {
		sin, cos := unfused.Sincos(t.Rotation)
		x, _ := w.VectorToLocal(mgl64.Vec2{cos, sin})
		y, _ := w.VectorToLocal(mgl64.Vec2{-sin, cos})
		rotation, scale = decompose2D(x, y, 1/(w.Scale[0]*w.Scale[1]), sign(w.Scale[0]), rotation)
		scale = mgl64.Vec2{scale[0] * t.Scale[0], scale[1] * t.Scale[1]}
	}
	return Transform2D{position, rotation, scale}, ok
}

func same2D(w, other *World2D) bool {
	return sameBits(w.Position[:], other.Position[:]) && sameBits(w.Basis[:], other.Basis[:]) &&
		sameBits(w.Scale[:], other.Scale[:]) && math.Float64bits(w.Rotation) == math.Float64bits(other.Rotation)
}
