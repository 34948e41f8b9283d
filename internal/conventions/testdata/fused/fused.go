// Package fused has each kind of arithmetic that TestNoArithmeticIsFused must find, and one that it must not.
package fused

import (
	"math"

	"github.com/go-gl/mathgl/mgl64"
)

func Plain(x, y, z float64) float64 { return x*y + z }

func product(x, y float64) float64 { return x * y }

func Inlined(x, y, z float64) float64 { return product(x, y) + z }

func Library(q mgl64.Quat) mgl64.Quat { return q.Normalize() }

func Called(x float64) float64 { return math.Sin(x) }

func Rounded(x, y, z float64) float64 { return math.Sqrt(float64(x*y) + z) }
