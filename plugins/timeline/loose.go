package timeline

import (
	"math"
	"time"
)

// A looseBody is in no cell, and is paired with every other body. In open space
// that is done once. Where space wraps, the laps on which two can meet depend on
// where they are, so it keeps to a box as others keep to a cell.
type looseBody struct {
	id                 int32
	since              time.Duration
	position, velocity [3]float64
	low, high          [3]float64
	radius             float64
	straight           bool
}

// loosen places the body whose motion is in g.path, and predicts its pairs.
func (g *grid) loosen(id int32, position [3]float64, radius float64) {
	l := looseBody{id: id, since: g.rule.timeline.now, position: position, radius: radius, straight: g.path.straight()}
	for axis := range g.axes {
		leeway := math.Inf(1)
		if g.cells[axis] != 0 {
			leeway = max(g.size[axis], g.wrap[axis]/8)
		}
		l.velocity[axis], l.low[axis], l.high[axis] = g.path[axis].Terms[1], position[axis]-leeway, position[axis]+leeway
	}
	if g.wraps {
		g.expectCrossing(id, &position, &l.low, &l.high)
	}
	// Only the other side's members can be its partners.
	r := g.rule
	sides := r.members[id].sides
	for place := range 2 {
		if sides&(1<<r.sideOf[1-place]) == 0 || place == 1 && r.sideOf[1] == 0 {
			continue
		}
		for _, other := range r.sides[place] {
			if int(other) < len(g.bodies) && g.bodies[other].place != absent {
				g.meet(&l, g.asLoose(other))
			}
		}
	}
	g.loose = append(g.loose, l)
	g.bodies[id].place = int32(len(g.loose))
}

// meetLoose predicts a body in a cell with the loose ones.
func (g *grid) meetLoose(id int32) {
	if len(g.loose) == 0 {
		return
	}
	me := g.asLoose(id)
	for i := range g.loose {
		g.meet(&g.loose[i], me)
	}
}

func (g *grid) asLoose(id int32) looseBody {
	o, b := &g.occupants[id], &g.bodies[id]
	if b.place != inCell {
		return g.loose[b.place-1]
	}
	l := looseBody{id: id, since: o.since, velocity: o.velocity, radius: float64(o.radius), straight: o.radius <= math.MaxFloat32}
	if !l.straight {
		l.radius = g.locate(id)
	}
	for axis := range g.axes {
		corner := mul(float64(b.cell[axis]), g.size[axis])
		l.position[axis], l.low[axis], l.high[axis] = corner+float64(o.position[axis]), corner, corner+g.size[axis]
	}
	return l
}

// meet predicts a with each image of b that it can reach while both keep to
// their boxes.
func (g *grid) meet(a *looseBody, b looseBody) {
	r := g.rule
	if first, second := &g.occupants[a.id], &g.occupants[b.id]; !r.pairs(first, second) && !r.pairs(second, first) {
		return
	}
	reach := a.radius + b.radius + mul(2, g.slack)
	sinceA, sinceB := seconds(r.timeline.now-a.since), seconds(r.timeline.now-b.since)
	var offset, velocity, firstLap, lastLap [3]float64
	for axis := range g.axes {
		offset[axis] = b.position[axis] + mul(b.velocity[axis], sinceB) - a.position[axis] - mul(a.velocity[axis], sinceA)
		velocity[axis] = b.velocity[axis] - a.velocity[axis]
		if wrap := g.wrap[axis]; wrap != 0 {
			if a.radius+b.radius >= wrap/2 {
				r.refuse(&keys{r.members[a.id].key, r.members[b.id].key}, errTooWide)
				return
			}
			firstLap[axis] = math.Ceil((a.low[axis] - reach - b.high[axis]) / wrap)
			lastLap[axis] = math.Floor((a.high[axis] + reach - b.low[axis]) / wrap)
		}
	}
	for z := firstLap[2]; z <= lastLap[2]; z++ {
		for y := firstLap[1]; y <= lastLap[1]; y++ {
			for x := firstLap[0]; x <= lastLap[0]; x++ {
				image := [3]float64{mul(x, g.wrap[0]), mul(y, g.wrap[1]), mul(z, g.wrap[2])}
				moved := [3]float64{offset[0] + image[0], offset[1] + image[1], offset[2] + image[2]}
				if !a.straight || !b.straight || approachOf(moved[0], moved[1], moved[2], velocity[0], velocity[1], velocity[2], reach).odds() != 0 {
					g.pair(a.id, b.id, image)
				}
			}
		}
	}
}
