// This file finds whether any of one client's many entities is within reach of a point,
// without looking at each of them.
//
// The entities' positions are split in halves, again and again, and each half has a bounding
// box. A search skips the boxes that are out of reach, and ends at the first position in reach:
//
//	box of all 2,000      in reach, so look inside
//	  its western half    out of reach: 1,000 positions are skipped
//	  its eastern half    in reach, so look inside

package replication

import (
	"fmt"
	"math"

	"github.com/shoal-ecs/shoal/core"
)

// fewViewpoints is how many positions are checked one by one.
const fewViewpoints = 8

// A viewpoint is the position of an entity that a client owns. In 2D the last coordinate is zero.
type viewpoint [3]float64

// A spatialSource picks what is around a client's viewpoints.
type spatialSource interface {
	locate(core.Key) (at [3]float64, ok bool)
}

func appendViewpoints(viewpoints []viewpoint, source spatialSource, owned []core.Key) []viewpoint {
	for _, key := range owned {
		if at, ok := source.locate(key); ok && isFinite(at[0]) && isFinite(at[1]) && isFinite(at[2]) {
			viewpoints = append(viewpoints, at)
		}
	}
	return viewpoints
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func checkRadius(radius float64) {
	if !(radius > 0) || math.IsInf(radius, 0) {
		panic(fmt.Sprintf("replication: Near has the radius %v: give it a positive, finite one", radius))
	}
}

// squaredLength converts each product, which keeps the compiler from fusing it with the sum. Every
// path that tests a distance then gets the same result.
func squaredLength(x, y, z float64) float64 { return float64(x*x) + float64(y*y) + float64(z*z) }

// anySees takes the square of the radius.
func anySees(viewpoints []viewpoint, at [3]float64, reach float64) bool {
	for i := range viewpoints {
		if v := &viewpoints[i]; squaredLength(at[0]-v[0], at[1]-v[1], at[2]-v[2]) <= reach {
			return true
		}
	}
	return false
}

// A boxTree is a bounding-volume hierarchy over the viewpoints of one client.
type boxTree struct {
	viewpoints []viewpoint
	boxes      []box // each is followed by those inside it
}

type box struct {
	low, high [3]float64
	from, to  int // its viewpoints
	end       int // the index of the first box after it that is not inside it
}

// build copies the viewpoints, of which there must be some.
func (t *boxTree) build(viewpoints []viewpoint) {
	t.viewpoints, t.boxes = append(t.viewpoints[:0], viewpoints...), t.boxes[:0]
	t.split(0, len(viewpoints))
}

func (t *boxTree) split(from, to int) {
	b := box{low: t.viewpoints[from], high: t.viewpoints[from], from: from, to: to}
	for _, v := range t.viewpoints[from:to] {
		for axis, coordinate := range v {
			b.low[axis], b.high[axis] = min(b.low[axis], coordinate), max(b.high[axis], coordinate)
		}
	}
	at := len(t.boxes)
	t.boxes = append(t.boxes, b)
	if to-from > fewViewpoints {
		if middle := t.partition(&b); middle != from && middle != to {
			t.split(from, middle)
			t.split(middle, to)
		}
	}
	t.boxes[at].end = len(t.boxes)
}

func (b *box) longestSide() (axis int, length float64) {
	for i := range b.low {
		if side := b.high[i] - b.low[i]; side > length {
			axis, length = i, side
		}
	}
	return axis, length
}

// partition puts first the viewpoints in the lower half of a box's longest side, and returns where the rest begin.
func (t *boxTree) partition(b *box) int {
	axis, _ := b.longestSide()
	half, middle := b.low[axis]/2+b.high[axis]/2, b.from
	for i := b.from; i < b.to; i++ {
		if v := t.viewpoints[i]; v[axis] < half {
			t.viewpoints[i], t.viewpoints[middle] = t.viewpoints[middle], v
			middle++
		}
	}
	return middle
}

// sees must agree with anySees.
func (t *boxTree) sees(at [3]float64, reach float64) bool {
	for i := 0; i < len(t.boxes); {
		b := &t.boxes[i]
		gap := func(axis int) float64 { return max(b.low[axis]-at[axis], at[axis]-b.high[axis], 0) }
		if !(squaredLength(gap(0), gap(1), gap(2)) <= reach) {
			i = b.end
			continue
		}
		if i++; i == b.end && anySees(t.viewpoints[b.from:b.to], at, reach) {
			return true
		}
	}
	return false
}
