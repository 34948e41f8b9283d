package transforms

import (
	"cmp"
	"math"
	"slices"

	"github.com/go-gl/mathgl/mgl64"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/transforms/internal/unfused"
)

const (
	none = -1
	// lastCell is the outermost on each axis. It takes all that lies beyond.
	lastCell = 1 << 30
)

// A grid keeps points in cubic cells, which share the chains of a hash table, so
// that space needs no bounds and empty cells no memory. The order of its points
// depends on history, so every query sorts its answer.
type grid struct {
	axes   int
	size   float64 // of a cell
	points []point
	places map[core.Key]int32
	heads  []int32 // a power of two, at least twice the points

	followers []*func(core.Key) // see Index.Follow
}

// changed must be called for each point that comes, moves or goes.
func (g *grid) changed(key core.Key) {
	for _, note := range g.followers {
		(*note)(key)
	}
}

type point struct {
	at             mgl64.Vec3
	key            core.Key
	cell           cell
	previous, next int32
}

type cell [3]int32

// cellOf never decreases along an axis, which is all that queries rely on.
func (g *grid) cellOf(at mgl64.Vec3) (c cell) {
	for axis := range g.axes {
		c[axis] = int32(mgl64.Clamp(math.Floor(at[axis]/g.size), -lastCell, lastCell))
	}
	return c
}

func (g *grid) head(c cell) *int32 {
	hash := uint32(c[0])*0x9e3779b1 + uint32(c[1])*0x85ebca6b + uint32(c[2])*0xc2b2ae35
	return &g.heads[uint64(hash)*uint64(len(g.heads))>>32]
}

// put adds or moves a point. One that is not finite is nowhere.
func (g *grid) put(key core.Key, at mgl64.Vec3) {
	if !finite(at[:]...) {
		g.remove(key)
		return
	}
	c := g.cellOf(at)
	place, known := g.places[key]
	if !known {
		if 2*len(g.points) >= len(g.heads) {
			g.grow()
		}
		place = int32(len(g.points))
		g.places[key], g.points = place, append(g.points, point{at: at, key: key, cell: c})
		g.link(place)
		g.changed(key)
		return
	}
	p := &g.points[place]
	if len(g.followers) != 0 && p.at != at {
		g.changed(key)
	}
	if p.at = at; p.cell != c {
		g.unlink(place)
		p.cell = c
		g.link(place)
	}
}

func (g *grid) grow() {
	g.heads = slices.Repeat([]int32{none}, max(2*len(g.heads), 16))
	for place := range g.points {
		g.link(int32(place))
	}
}

func (g *grid) link(place int32) {
	p := &g.points[place]
	head := g.head(p.cell)
	if p.previous, p.next = none, *head; *head != none {
		g.points[*head].previous = place
	}
	*head = place
}

func (g *grid) unlink(place int32) {
	p := &g.points[place]
	if p.previous == none {
		*g.head(p.cell) = p.next
	} else {
		g.points[p.previous].next = p.next
	}
	if p.next != none {
		g.points[p.next].previous = p.previous
	}
}

func (g *grid) remove(key core.Key) {
	place, known := g.places[key]
	if !known {
		return
	}
	g.changed(key)
	delete(g.places, key)
	g.unlink(place)
	last := int32(len(g.points) - 1)
	if place != last {
		g.unlink(last)
		g.points[place] = g.points[last]
		g.places[g.points[place].key] = place
		g.link(place)
	}
	g.points = g.points[:last]
}

func (g *grid) removeKind(number uint8) {
	g.removeFunc(func(key core.Key) bool { return key.KindNumber() == number })
}

func (g *grid) removeFunc(gone func(core.Key) bool) {
	for _, p := range slices.Backward(g.points) { // a removal moves only a point that has been seen
		if gone(p.key) {
			g.remove(p.key)
		}
	}
}

// span returns the first and last cells of a box, or false if looking at every
// point is cheaper than looking at every cell.
func (g *grid) span(low, high mgl64.Vec3) (first, last cell, ok bool) {
	first, last = g.cellOf(low), g.cellOf(high)
	cells := 1.0
	for axis := range g.axes {
		cells *= float64(last[axis]) - float64(first[axis]) + 1
	}
	return first, last, cells < float64(len(g.points))
}

// scan calls visit once for each point in a box, and for some that are outside.
func (g *grid) scan(low, high mgl64.Vec3, visit func(*point)) {
	first, last, ok := g.span(low, high)
	if !ok {
		for place := range g.points {
			visit(&g.points[place])
		}
		return
	}
	var c cell
	for c[2] = first[2]; c[2] <= last[2]; c[2]++ {
		for c[1] = first[1]; c[1] <= last[1]; c[1]++ {
			for c[0] = first[0]; c[0] <= last[0]; c[0]++ {
				for place := *g.head(c); place != none; place = g.points[place].next {
					if p := &g.points[place]; p.cell == c {
						visit(p)
					}
				}
			}
		}
	}
}

func (g *grid) inBox(keys []core.Key, low, high mgl64.Vec3) []core.Key {
	if !ordered(low, high) {
		return keys
	}
	start := len(keys)
	g.scan(low, high, func(p *point) {
		if ordered(low, p.at) && ordered(p.at, high) {
			keys = append(keys, p.key)
		}
	})
	slices.SortFunc(keys[start:], core.Key.Compare)
	return keys
}

func ordered(a, b mgl64.Vec3) bool { return a[0] <= b[0] && a[1] <= b[1] && a[2] <= b[2] }

// around returns a box that holds every point whose computed distance is within
// a radius. The margins cover rounding, and squares that underflow.
func around(centre mgl64.Vec3, radius float64) (low, high mgl64.Vec3) {
	reach := unfused.Mul(radius, 1+1e-9) + 1e-150
	corner := mgl64.Vec3{reach, reach, reach}
	return centre.Sub(corner), centre.Add(corner)
}

// within appends the nearest k, or fewer, of the points within a radius.
func (g *grid) within(hits []Hit, centre mgl64.Vec3, radius float64, k int) []Hit {
	if !(radius >= 0) || !finite(centre[:]...) {
		return hits
	}
	start := len(hits)
	trim := func() {
		if slices.SortFunc(hits[start:], Hit.compare); len(hits)-start > k {
			hits = hits[:start+k]
			radius = hits[len(hits)-1].Distance
		}
	}
	low, high := around(centre, radius)
	g.scan(low, high, func(p *point) {
		if distance := unfused.Len(p.at.Sub(centre)); distance <= radius {
			if hits = append(hits, Hit{p.key, distance}); len(hits)-start >= 2*k {
				trim()
			}
		}
	})
	trim()
	return hits
}

// nearest doubles a radius until it holds k points.
func (g *grid) nearest(hits []Hit, centre mgl64.Vec3, k int) []Hit {
	if k = min(k, len(g.points)); k <= 0 || !finite(centre[:]...) {
		return hits
	}
	start := len(hits)
	for radius := g.size; len(hits)-start < k; radius *= 2 {
		if _, _, ok := g.span(around(centre, radius)); !ok {
			radius = math.Inf(1)
		}
		hits = g.within(hits[:start], centre, radius, k)
	}
	return hits
}

func (h Hit) compare(other Hit) int {
	return cmp.Or(cmp.Compare(h.Distance, other.Distance), h.Key.Compare(other.Key))
}
