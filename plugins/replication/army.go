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

// fewEyes is how many positions are checked one by one.
const fewEyes = 8

// An army is a bounding-volume tree over the eyes of one client.
type army struct {
	eyes  []eye
	boxes []box // each is followed by those inside it
}

type box struct {
	minX, minY, maxX, maxY float64
	from, to               int // its eyes
	end                    int // the index of the first box after it that is not inside it
}

// build reorders the eyes, which must be finite, and keeps them.
func (a *army) build(eyes []eye) {
	a.eyes, a.boxes = eyes, a.boxes[:0]
	a.split(0, len(eyes))
}

func (a *army) split(from, to int) {
	first := a.eyes[from]
	b := box{minX: first.x, minY: first.y, maxX: first.x, maxY: first.y, from: from, to: to}
	for _, e := range a.eyes[from:to] {
		b.minX, b.minY, b.maxX, b.maxY = min(b.minX, e.x), min(b.minY, e.y), max(b.maxX, e.x), max(b.maxY, e.y)
	}
	at := len(a.boxes)
	a.boxes = append(a.boxes, b)
	if to-from > fewEyes {
		if middle := a.partition(b); middle != from && middle != to {
			a.split(from, middle)
			a.split(middle, to)
		}
	}
	a.boxes[at].end = len(a.boxes)
}

// partition puts first the eyes in the lower half of a box's longer side, and returns where the rest begin.
func (a *army) partition(b box) int {
	wide := b.maxX-b.minX >= b.maxY-b.minY
	x, y, middle := b.minX/2+b.maxX/2, b.minY/2+b.maxY/2, b.from
	for i := b.from; i < b.to; i++ {
		if e := a.eyes[i]; wide && e.x < x || !wide && e.y < y {
			a.eyes[i], a.eyes[middle] = a.eyes[middle], e
			middle++
		}
	}
	return middle
}

// sees takes the square of the radius.
func (a *army) sees(x, y, reach float64) bool {
	for i := 0; i < len(a.boxes); {
		b := &a.boxes[i]
		if dx, dy := max(b.minX-x, x-b.maxX, 0), max(b.minY-y, y-b.maxY, 0); !(dx*dx+dy*dy <= reach) {
			i = b.end
			continue
		}
		if i++; i != b.end {
			continue
		}
		for _, e := range a.eyes[b.from:b.to] {
			if e.sees(x, y, reach) {
				return true
			}
		}
	}
	return false
}
