package space

// A run has the same bits on every processor only if no product is fused with a sum. So a product
// that feeds a sum is converted, as in float64(x*y) + z. These functions stand in for those of
// packages math and mgl64, which do not take that care.

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"

	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// A Vec is a point or a direction in the plane.
type Vec = mgl64.Vec2

// Scale returns v times k.
func Scale(v Vec, k float64) Vec { return Vec{float64(v[0] * k), float64(v[1] * k)} }

// Dot returns the dot product.
func Dot(v, w Vec) float64 { return float64(v[0]*w[0]) + float64(v[1]*w[1]) }

// Length returns a vector's length.
func Length(v Vec) float64 { return math.Sqrt(Dot(v, v)) }

// Polar returns the vector of an angle, in radians, and a length.
func Polar(angle, length float64) Vec {
	return Scale(transforms.Transform2D{Rotation: angle}.Direction(), length)
}

// Angle returns a vector's direction, in radians.
func Angle(v Vec) float64 { return transforms.Transform2D{}.LookAt(v).Rotation }

// Within reports whether v is less than distance from w.
func Within(distance float64, v, w Vec) bool {
	x, y := v[0]-w[0], v[1]-w[1]
	return float64(x*x)+float64(y*y) < distance*distance
}
