package space

import "math"

// A Vec is a point or a direction in the plane.
type Vec struct{ X, Y float64 }

// Polar returns the vector of an angle, in radians, and a length.
func Polar(angle, length float64) Vec {
	sin, cos := math.Sincos(angle)
	return Vec{cos * length, sin * length}
}

// Add returns v + w.
func (v Vec) Add(w Vec) Vec { return Vec{v.X + w.X, v.Y + w.Y} }

// Sub returns v - w.
func (v Vec) Sub(w Vec) Vec { return Vec{v.X - w.X, v.Y - w.Y} }

// Scale returns v * k.
func (v Vec) Scale(k float64) Vec { return Vec{v.X * k, v.Y * k} }

// Dot returns the dot product.
func (v Vec) Dot(w Vec) float64 { return v.X*w.X + v.Y*w.Y }

// Len returns the length.
func (v Vec) Len() float64 { return math.Sqrt(v.Dot(v)) }

// Angle returns the direction, in radians.
func (v Vec) Angle() float64 { return math.Atan2(v.Y, v.X) }

// Within reports whether v is less than distance from w.
func (v Vec) Within(distance float64, w Vec) bool {
	d := v.Sub(w)
	return d.Dot(d) < distance*distance
}
