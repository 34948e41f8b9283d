package unfused

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"
)

// QuatDot returns the dot product of two quaternions.
func QuatDot(p, q mgl64.Quat) float64 {
	return float64(p.W*q.W) + float64(p.V[0]*q.V[0]) + float64(p.V[1]*q.V[1]) + float64(p.V[2]*q.V[2])
}

// Normalize returns q with a length of one, or no rotation if it is zero. One that is nearly of
// that length is left alone, so that normalizing again changes nothing.
func Normalize(q mgl64.Quat) mgl64.Quat {
	const tolerance = 2e-10
	length := min(math.Sqrt(QuatDot(q, q)), math.MaxFloat64)
	switch {
	case math.Abs(length-1) < tolerance:
		return q
	case length == 0:
		return mgl64.Quat{W: 1}
	}
	return mgl64.Quat{W: q.W / length, V: Scale(q.V, 1/length)}
}

// Compose returns the rotation q followed by p.
func Compose(p, q mgl64.Quat) mgl64.Quat {
	return mgl64.Quat{W: Mul(p.W, q.W) - Dot(p.V, q.V), V: mgl64.Vec3{
		Mul(p.V[1], q.V[2]) - Mul(p.V[2], q.V[1]) + Mul(q.V[0], p.W) + Mul(p.V[0], q.W),
		Mul(p.V[2], q.V[0]) - Mul(p.V[0], q.V[2]) + Mul(q.V[1], p.W) + Mul(p.V[1], q.W),
		Mul(p.V[0], q.V[1]) - Mul(p.V[1], q.V[0]) + Mul(q.V[2], p.W) + Mul(p.V[2], q.W),
	}}
}

// Axes returns where a unit quaternion takes X, Y and Z.
func Axes(q mgl64.Quat) (x, y, z mgl64.Vec3) {
	i, j, k := q.V[0], q.V[1], q.V[2]
	w2, i2, j2, k2 := Mul(2, q.W), Mul(2, i), Mul(2, j), Mul(2, k)
	ii, jj, kk := Mul(i2, i), Mul(j2, j), Mul(k2, k)
	ij, ik, jk := Mul(i2, j), Mul(i2, k), Mul(j2, k)
	wi, wj, wk := Mul(w2, i), Mul(w2, j), Mul(w2, k)
	return mgl64.Vec3{1 - jj - kk, ij + wk, ik - wj}, mgl64.Vec3{ij - wk, 1 - ii - kk, jk + wi}, mgl64.Vec3{ik + wj, jk - wi, 1 - ii - jj}
}

// FromAxes is the inverse of [Axes]. It starts from a large part of the quaternion, to divide by.
func FromAxes(x, y, z mgl64.Vec3) (q mgl64.Quat) {
	spin := mgl64.Vec3{y[2] - z[1], z[0] - x[2], x[1] - y[0]} // 4 * W * V
	if trace := x[0] + y[1] + z[2]; trace > 0 {
		share := 0.5 / math.Sqrt(trace+1)
		return mgl64.Quat{W: 0.25 / share, V: Scale(spin, share)}
	}
	axes, i := [3]mgl64.Vec3{x, y, z}, 2
	if x[0] > max(y[1], z[2]) {
		i = 0
	} else if y[1] > z[2] {
		i = 1
	}
	j, k := (i+1)%3, (i+2)%3
	fourfold := Mul(2, math.Sqrt(1+axes[i][i]-axes[min(j, k)][min(j, k)]-axes[max(j, k)][max(j, k)]))
	q.W, q.V[i] = spin[i]/fourfold, Mul(0.25, fourfold)
	q.V[j], q.V[k] = (axes[i][j]+axes[j][i])/fourfold, (axes[i][k]+axes[k][i])/fourfold
	return q
}
