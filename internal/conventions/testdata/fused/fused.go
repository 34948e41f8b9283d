// Package fused has each kind of arithmetic that TestNoArithmeticIsFused must find, and one that it must not.
package fused

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"
)

func Plain(x, y, z float64) float64 { return x*y + z }

func Inlined(v, w mgl64.Vec2) mgl64.Vec2 { return v.Add(w.Mul(3)) }

func Called(x float64) float64 { return math.Sin(x) }

func Rounded(x, y, z float64) float64 { return math.Sqrt(float64(x*y) + z) }
