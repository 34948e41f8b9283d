package space

import "math"

const gridSide = 64 // a power of two

// A Grid finds which of a few things may reach a point, with one look-up. Its
// cells repeat across the plane, so its size does not depend on the field's, and
// its answers include some things that are far away.
type Grid[T any] struct {
	perUnit float64
	cells   [gridSide * gridSide][]T
}

// NewGrid returns an empty grid for things that reach about this far.
func NewGrid[T any](reach float64) *Grid[T] { return &Grid[T]{perUnit: 1 / reach} }

// Clear empties the grid and keeps its memory.
func (g *Grid[T]) Clear() {
	for i, cell := range &g.cells {
		if len(cell) > 0 {
			clear(cell)
			g.cells[i] = cell[:0]
		}
	}
}

// Add adds a thing that reaches some way around a point.
func (g *Grid[T]) Add(thing T, at Vec, reach float64) {
	for y := g.line(at[1] - reach); y <= g.line(at[1]+reach); y++ {
		for x := g.line(at[0] - reach); x <= g.line(at[0]+reach); x++ {
			cell := g.cell(x, y)
			*cell = append(*cell, thing)
		}
	}
}

// At returns the things that may reach a point, in the order they were added.
func (g *Grid[T]) At(point Vec) []T { return *g.cell(g.line(point[0]), g.line(point[1])) }

func (g *Grid[T]) line(v float64) int { return int(math.Floor(v * g.perUnit)) }

func (g *Grid[T]) cell(x, y int) *[]T { return &g.cells[y&(gridSide-1)*gridSide+x&(gridSide-1)] }
