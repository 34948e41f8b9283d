package unfused

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"
)

// Scale2 returns v times k.
func Scale2(v mgl64.Vec2, k float64) mgl64.Vec2 {
	return mgl64.Vec2{float64(v[0] * k), float64(v[1] * k)}
}

// Len2 returns the length of v. It squares only a ratio, so no length is too large or too small.
func Len2(v mgl64.Vec2) float64 {
	long, short := max(math.Abs(v[0]), math.Abs(v[1])), min(math.Abs(v[0]), math.Abs(v[1]))
	if short == 0 || math.IsInf(long, 0) {
		return long
	}
	ratio := short / long
	return Mul(long, math.Sqrt(1+Mul(ratio, ratio)))
}

// Area returns the determinant of the matrix with the columns x and y.
func Area(x, y mgl64.Vec2) float64 { return Mul(x[0], y[1]) - Mul(x[1], y[0]) }

// Apply2 returns m times v.
func Apply2(m *mgl64.Mat2, v mgl64.Vec2) mgl64.Vec2 {
	return mgl64.Vec2{float64(m[0]*v[0]) + float64(m[2]*v[1]), float64(m[1]*v[0]) + float64(m[3]*v[1])}
}

// Scale returns v times k.
func Scale(v mgl64.Vec3, k float64) mgl64.Vec3 {
	return mgl64.Vec3{float64(v[0] * k), float64(v[1] * k), float64(v[2] * k)}
}

// Dot returns the dot product.
func Dot(a, b mgl64.Vec3) float64 {
	return float64(a[0]*b[0]) + float64(a[1]*b[1]) + float64(a[2]*b[2])
}

// Cross returns the cross product.
func Cross(a, b mgl64.Vec3) mgl64.Vec3 {
	return mgl64.Vec3{
		float64(a[1]*b[2]) - float64(a[2]*b[1]),
		float64(a[2]*b[0]) - float64(a[0]*b[2]),
		float64(a[0]*b[1]) - float64(a[1]*b[0]),
	}
}

// Len returns the length of v.
func Len(v mgl64.Vec3) float64 { return math.Sqrt(Dot(v, v)) }

// Unit returns v with a length of one. That of a zero vector is not finite.
func Unit(v mgl64.Vec3) mgl64.Vec3 { return Scale(v, 1/Len(v)) }

// Apply returns m times v.
func Apply(m *mgl64.Mat3, v mgl64.Vec3) mgl64.Vec3 {
	x, y, z := v[0], v[1], v[2]
	return mgl64.Vec3{
		float64(m[0]*x) + float64(m[3]*y) + float64(m[6]*z),
		float64(m[1]*x) + float64(m[4]*y) + float64(m[7]*z),
		float64(m[2]*x) + float64(m[5]*y) + float64(m[8]*z),
	}
}

// Product returns a times b.
func Product(a, b *mgl64.Mat3) (m mgl64.Mat3) {
	for column := 0; column <= 6; column += 3 {
		x, y, z := b[column], b[column+1], b[column+2]
		m[column] = Mul(a[0], x) + Mul(a[3], y) + Mul(a[6], z)
		m[column+1] = Mul(a[1], x) + Mul(a[4], y) + Mul(a[7], z)
		m[column+2] = Mul(a[2], x) + Mul(a[5], y) + Mul(a[8], z)
	}
	return m
}
