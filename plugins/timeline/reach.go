package timeline

import (
	"errors"
	"fmt"
	"math"
)

// A Reach says how near a pair must be for a rule to hold. [Grid] is the only one.
type Reach interface {
	newGrid(r *rule) (*grid, error)
}

// A Grid lets a rule over pairs predict only those that are near, at a cost that
// does not grow with the number of members. The events are those that testing
// every pair would give.
type Grid[V Vec] struct {
	// Body returns the motion and the radius of the case's only member, by [Read].
	// The rule must hold only while two bodies are within the sum of their radii.
	Body func(*Case) (Vector[V], float64)
	// Cell is at least the diameter of all but a few bodies; each larger one is
	// tested against everything. In a sparse world, the usual distance between
	// neighbours is best. It affects speed alone.
	Cell float64
	// Wrap is the length after which space repeats, on each axis where it is not
	// zero. Positions may lie outside. Two radii must add up to less than half of
	// it, and Predict must use [Grid.Image].
	Wrap V
}

// Image returns the motion of a pair's second member, moved by whole laps of a
// wrapping space to where it may meet the first.
func (Grid[V]) Image(c *Case, second Vector[V]) Vector[V] {
	for axis := range len(second.Gap) {
		second.Terms[0][axis] += c.image[axis]
	}
	return second
}

// Between returns the shortest way from one point to another, which in a
// wrapping space may lead over its edge.
func (g Grid[V]) Between(from, to V) (way V) {
	for axis := range len(way) {
		if way[axis] = to[axis] - from[axis]; g.Wrap[axis] != 0 {
			way[axis] -= mul(math.RoundToEven(way[axis]/g.Wrap[axis]), g.Wrap[axis])
		}
	}
	return way
}

func (g Grid[V]) newGrid(r *rule) (*grid, error) {
	const shortest, longest = 1e-30, 1e30 // an occupant's lengths have 32 bits
	if g.Body == nil {
		return nil, errors.New("its Grid has no Body")
	}
	if !(g.Cell >= shortest && g.Cell <= longest) {
		return nil, fmt.Errorf("its Grid's Cell is %v: want %g to %g", g.Cell, shortest, longest)
	}
	built := &grid{rule: r, axes: len(g.Wrap), maxRadius: math.Inf(1), halfLap: math.Inf(1)}
	for axis := range built.axes {
		if wrap := g.Wrap[axis]; wrap != 0 && !(wrap >= shortest && wrap <= longest) {
			return nil, fmt.Errorf("its Grid's Wrap is %v: want zeros, or %g to %g", g.Wrap, shortest, longest)
		}
		built.divide(axis, g.Cell, g.Wrap[axis])
	}
	built.read = func(c *Case, into *path) float64 {
		motion, radius := g.Body(c)
		motion.readPath(into)
		return radius
	}
	return built, nil
}
