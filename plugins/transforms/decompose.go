package transforms

// This file splits a basis into a rotation and a scale. It is needed beneath a parent that is scaled
// unevenly, where rotations do not add up and scales do not multiply axis by axis.
//
// Say a parent has the scale (4, 1), and its child is turned a quarter. The child's X axis then
// lies along the parent's Y, so the child's scale in the world is (1, 4).
//
// The split is a QR decomposition, which is exact if the axes are at right angles. If they are sheared,
// it keeps the axis that a thing faces along, then in 3D the plane of that axis and Y, and the area or
// the volume. Splitting with the parent's inverse undoes it, so a kine reads what it has written.

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"

	"github.com/shoal-ecs/shoal/plugins/transforms/internal/unfused"
)

// negligible is the relative error that is put down to rounding.
const negligible = 1e-12

// even reports whether w keeps angles, so that rotations and scales beneath it combine directly.
func (w *World2D) even() bool {
	m, size := &w.Basis, math.Abs(w.Scale[0])
	return math.Abs(size-math.Abs(w.Scale[1])) <= negligible*size && math.Abs(float64(m[0]*m[2])+float64(m[1]*m[3])) <= negligible*size*size
}

func (w World2D) uneven() bool { return !w.even() }

// decompose2D splits the basis with the axes x and y, whose determinant is area. Of the results that
// are equivalent, it returns the scale whose X has the sign signX, and the rotation nearest to estimate.
func decompose2D(x, y mgl64.Vec2, area, signX, estimate float64) (rotation float64, scale mgl64.Vec2) {
	if length := unfused.Len2(x); area != 0 || length > negligible*unfused.Len2(y) {
		scale[0] = length * signX
		scale[1] = area / scale[0]
		rotation = unfused.Atan2(x[1]*signX, x[0]*signX)
	} else { // X is scaled to nothing
		scale[1] = unfused.Len2(y)
		rotation = unfused.Atan2(-y[0], y[1])
	}
	return estimate + math.Remainder(rotation-estimate, 2*math.Pi), scale
}

func (w World3D) uneven() bool {
	x, y, z := w.Basis.Cols()
	size := math.Abs(w.Scale[0])
	return max(math.Abs(size-math.Abs(w.Scale[1])), math.Abs(size-math.Abs(w.Scale[2]))) > negligible*size ||
		max(math.Abs(unfused.Dot(x, y)), math.Abs(unfused.Dot(y, z)), math.Abs(unfused.Dot(z, x))) > negligible*size*size
}

// decompose3D splits the basis with the given axes. Of the results that are equivalent, it returns the
// scale that has the signs of like, and the quaternion nearest to estimate. The basis must be flat if like is.
func decompose3D(axes [3]mgl64.Vec3, like mgl64.Vec3, estimate mgl64.Quat) (rotation mgl64.Quat, scale mgl64.Vec3) {
	var units [3]mgl64.Vec3 // at right angles; zero until found
	across := func(v mgl64.Vec3) mgl64.Vec3 {
		for _, unit := range units {
			v = v.Sub(unfused.Scale(unit, unfused.Dot(v, unit)))
		}
		return v
	}
	least := 0.0
	if like[0] == 0 || like[1] == 0 || like[2] == 0 {
		least = negligible * max(unfused.Len(axes[0]), unfused.Len(axes[1]), unfused.Len(axes[2]))
	}
	for i := 2; i >= 0; i-- {
		if v := across(axes[i]); unfused.Len(v) > least {
			scale[i] = unfused.Len(v) * sign(like[i])
			units[i] = v.Mul(1 / scale[i])
		}
	}
	for i := range units { // an axis that is scaled to nothing may point anywhere that is left
		for _, v := range [3]mgl64.Vec3{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}} {
			if units[i] == (mgl64.Vec3{}) && unfused.Len(across(v)) > 0.5 {
				if units[i] = unfused.Unit(across(v)); unfused.Dot(units[0], unfused.Cross(units[1], units[2])) < 0 {
					units[i] = units[i].Mul(-1)
				}
			}
		}
	}
	rotation = unfused.Normalize(unfused.FromAxes(units[0], units[1], units[2]))
	return rotation.Scale(sign(unfused.QuatDot(rotation, estimate))), scale
}

func times3D(a, b mgl64.Vec3) mgl64.Vec3 { return mgl64.Vec3{a[0] * b[0], a[1] * b[1], a[2] * b[2]} }
