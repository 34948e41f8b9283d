package space

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"
)

// A Vec is a point or a direction in the plane.
type Vec = mgl64.Vec2

// Polar returns the vector of an angle, in radians, and a length.
func Polar(angle, length float64) Vec {
	sin, cos := math.Sincos(angle)
	return Vec{cos * length, sin * length}
}

// Angle returns a vector's direction, in radians.
func Angle(v Vec) float64 { return math.Atan2(v[1], v[0]) }

// Within reports whether v is less than distance from w.
func Within(distance float64, v, w Vec) bool {
	x, y := v[0]-w[0], v[1]-w[1]
	return x*x+y*y < distance*distance
}
