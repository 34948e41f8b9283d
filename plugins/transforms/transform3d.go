package transforms

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"

	"github.com/shoal-ecs/shoal/plugins/transforms/internal/unfused"
)

// A Transform3D scales, then rotates, then moves. As a component it places an
// entity relative to its parent. The zero value does nothing.
//
// As in mgl64, axes are right-handed, and an unturned thing faces -Z with +Y up.
type Transform3D struct {
	Position mgl64.Vec3
	Rotation mgl64.Quat // of any length; all zeros stands for no rotation
	Scale    mgl64.Vec3 // all zeros stands for all ones
}

// Direction returns the unit vector that t faces along: where it takes -Z.
func (t Transform3D) Direction() mgl64.Vec3 {
	t = t.explicit()
	_, _, z := unfused.Axes(t.Rotation)
	return mgl64.Vec3{}.Sub(unfused.Scale(z, sign(t.Scale[2]))) // negating would give -0
}

// LookAt returns t turned to face a point, with its top as near to up as can be,
// or as it is if it stands on the point. If up is zero or along the line of
// sight, it picks another.
func (t Transform3D) LookAt(target, up mgl64.Vec3) Transform3D {
	scale := t.explicit().Scale
	z := unfused.Unit(t.Position.Sub(target).Mul(sign(scale[2])))
	if !finite(z[:]...) {
		return t
	}
	x := unfused.Cross(up.Mul(sign(scale[1])), z)
	if unfused.Dot(x, x) <= 1e-16*unfused.Dot(up, up) {
		if x = unfused.Cross(mgl64.Vec3{0, 1, 0}, z); math.Abs(z[1]) > 0.5 {
			x = unfused.Cross(mgl64.Vec3{0, 0, 1}, z)
		}
	}
	// mgl64.QuatLookAtV is a camera's view, the inverse of this, and tilts with up.
	y := unfused.Unit(unfused.Cross(z, x))
	t.Rotation = unfused.FromAxes(unfused.Cross(y, z), y, z)
	return t
}

// World returns the world transform of something that has t and no parent.
func (t Transform3D) World() World3D {
	t = t.explicit()
	x, y, z := unfused.Axes(t.Rotation)
	return World3D{t.Position, t.Rotation, t.Scale, mgl64.Mat3FromCols(unfused.Scale(x, t.Scale[0]), unfused.Scale(y, t.Scale[1]), unfused.Scale(z, t.Scale[2]))}
}

func (t Transform3D) explicit() Transform3D {
	if t.Scale == (mgl64.Vec3{}) {
		t.Scale = mgl64.Vec3{1, 1, 1}
	}
	t.Rotation = unfused.Normalize(t.Rotation)
	return t
}

func (t Transform3D) parts() (mgl64.Vec3, mgl64.Quat) { return t.Position, t.Rotation }

func (t Transform3D) withPosition(p mgl64.Vec3) Transform3D {
	return Transform3D{p, t.Rotation, t.Scale}
}

func (t Transform3D) withRotation(r mgl64.Quat) Transform3D {
	return Transform3D{t.Position, r, t.Scale}
}

func (t Transform3D) numbers() numbers {
	p, r, s := t.Position, t.Rotation, t.Scale
	return numbers{[10]float64{p[0], p[1], p[2], r.W, r.V[0], r.V[1], r.V[2], s[0], s[1], s[2]}, 10}
}

func (Transform3D) from(n numbers) Transform3D {
	rotation := mgl64.Quat{W: n.values[3], V: mgl64.Vec3(n.values[4:7])}
	return Transform3D{mgl64.Vec3(n.values[:3]), rotation, mgl64.Vec3(n.values[7:])}
}

// A World3D is the product of an entity's [Transform3D] and its ancestors'. All
// that is said of [World2D] holds for it.
type World3D struct {
	Position mgl64.Vec3
	Rotation mgl64.Quat
	Scale    mgl64.Vec3
	Basis    mgl64.Mat3 // its columns are the local axes, in the world
}

// Transform returns w without its shear.
func (w World3D) Transform() Transform3D { return Transform3D{w.Position, w.Rotation, w.Scale} }

// Matrix returns w as a homogeneous matrix, from local to world.
func (w World3D) Matrix() mgl64.Mat4 {
	m := w.Basis.Mat4()
	m.SetCol(3, w.Position.Vec4(1))
	return m
}

// ToWorld converts a local point to the world.
func (w World3D) ToWorld(point mgl64.Vec3) mgl64.Vec3 { return w.VectorToWorld(point).Add(w.Position) }

// ToLocal converts a point of the world to a local one. It reports false if
// there is none, as when an axis is scaled to nothing.
func (w World3D) ToLocal(point mgl64.Vec3) (mgl64.Vec3, bool) {
	return w.VectorToLocal(point.Sub(w.Position))
}

// VectorToWorld is [World3D.ToWorld] for an offset or a velocity.
func (w World3D) VectorToWorld(v mgl64.Vec3) mgl64.Vec3 { return unfused.Apply(&w.Basis, v) }

// VectorToLocal is [World3D.ToLocal] for an offset or a velocity.
func (w World3D) VectorToLocal(v mgl64.Vec3) (mgl64.Vec3, bool) {
	// Cramer's rule, since Mat3.Inv takes any small scale for zero.
	x, y, z := w.Basis.Cols()
	yz, zx, xy := unfused.Cross(y, z), unfused.Cross(z, x), unfused.Cross(x, y)
	volume := unfused.Dot(x, yz)
	local := mgl64.Vec3{unfused.Dot(v, yz) / volume, unfused.Dot(v, zx) / volume, unfused.Dot(v, xy) / volume}
	if !finite(local[:]...) {
		return mgl64.Vec3{}, false
	}
	return local, true
}

// mirror converts a rotation across w's scale: in a mirror it turns the other way.
func (w World3D) mirror(q mgl64.Quat) mgl64.Quat {
	x, y, z := sign(w.Scale[0]), sign(w.Scale[1]), sign(w.Scale[2])
	return mgl64.Quat{W: q.W, V: mgl64.Vec3{q.V[0] * y * z, q.V[1] * z * x, q.V[2] * x * y}}
}

func (w World3D) child(t Transform3D) World3D {
	own := t.World()
	child := World3D{
		Position: w.ToWorld(own.Position),
		Rotation: unfused.Normalize(unfused.Compose(w.Rotation, w.mirror(own.Rotation))),
		Scale:    times3D(w.Scale, own.Scale),
		Basis:    unfused.Product(&w.Basis, &own.Basis),
	}
	if own.Rotation.V != (mgl64.Vec3{}) && w.uneven() {
		x, y, z := unfused.Axes(own.Rotation)
		rotation, stretch := decompose3D([3]mgl64.Vec3{w.VectorToWorld(x), w.VectorToWorld(y), w.VectorToWorld(z)}, w.Scale, child.Rotation)
		child.Rotation, child.Scale = rotation, times3D(stretch, own.Scale)
	}
	return child
}

// place3D is place2D in three dimensions.
func place3D(w, parent *World3D, t *Transform3D) {
	if parent == nil {
		*w = t.World()
	} else {
		*w = parent.child(*t)
	}
}

func (w World3D) relative(t Transform3D) (Transform3D, bool) {
	position, ok := w.ToLocal(t.Position)
	scale := mgl64.Vec3{t.Scale[0] / w.Scale[0], t.Scale[1] / w.Scale[1], t.Scale[2] / w.Scale[2]}
	rotation := w.mirror(unfused.Compose(w.Rotation.Conjugate(), t.Rotation))
	if ok = ok && finite(scale[:]...); ok && rotation.V != (mgl64.Vec3{}) && w.uneven() {
		var axes [3]mgl64.Vec3
		axes[0], axes[1], axes[2] = unfused.Axes(t.Rotation)
		for i, axis := range axes {
			axes[i], _ = w.VectorToLocal(axis)
		}
		rotation, scale = decompose3D(axes, w.Scale, rotation)
		scale = times3D(scale, t.Scale)
	}
	return Transform3D{position, rotation, scale}, ok
}

func same3D(w, other *World3D) bool {
	return sameBits(w.Position[:], other.Position[:]) && sameBits(w.Basis[:], other.Basis[:]) &&
		sameBits(w.Scale[:], other.Scale[:]) && sameBits(w.Rotation.V[:], other.Rotation.V[:]) &&
		math.Float64bits(w.Rotation.W) == math.Float64bits(other.Rotation.W)
}
