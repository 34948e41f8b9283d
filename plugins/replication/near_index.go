package replication

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A SpatialIndex finds entities by their position. The *Index of package transforms is one, in 2D and
// in 3D, and documents these methods.
type SpatialIndex interface {
	DB() *database.DB
	Contains(key core.Key) bool
	Locate(key core.Key) (at [3]float64, ok bool)
	Visit(low, high [3]float64, fn func(key core.Key, at [3]float64))
	Follow(note func(core.Key)) (stop func())
}

// NearIn is [Near] for the entities in a spatial index, by their positions in the world. It looks only at what
// is around a client and at what has moved, so the size of the world does not matter. The entities
// that the client owns must be in the index's space, and need not be in the index.
func NearIn(index SpatialIndex, radius float64) Interest {
	checkRadius(radius)
	n := &nearIndex{index: index, radius: radius}
	n.visit = func(key core.Key, at [3]float64) {
		if n.tree.sees(at, radius*radius) {
			n.selector.see(key)
		}
	}
	return Interest{db: index.DB(), source: n}
}

type nearIndex struct {
	index        SpatialIndex
	radius       float64
	subscription subscription

	// During list.
	selector *selector
	tree     boxTree
	visit    func(core.Key, [3]float64)
}

func (n *nearIndex) locate(key core.Key) ([3]float64, bool) { return n.index.Locate(key) }

func (n *nearIndex) follow(s *selector) uint64 {
	if n.subscription.stop == nil {
		s.subscribed(&n.subscription, n.index.Follow(s.log.add))
	}
	return n.subscription.use(s.round)
}

func (n *nearIndex) contains(_ *selector, viewpoints []viewpoint, key core.Key) bool {
	at, ok := n.index.Locate(key)
	return ok && anySees(viewpoints, at, n.radius*n.radius) && n.index.Contains(key)
}

// list makes one query for viewpoints that are close together, or a crowd of them would find each entity many times.
func (n *nearIndex) list(s *selector, viewpoints []viewpoint) {
	if len(viewpoints) == 0 {
		return
	}
	n.selector = s
	n.tree.build(viewpoints)
	for i := 0; i < len(n.tree.boxes); {
		b := &n.tree.boxes[i]
		if _, length := b.longestSide(); length <= 2*n.radius {
			n.visitAround(b.low, b.high)
			i = b.end
		} else if i++; i == b.end {
			for _, v := range n.tree.viewpoints[b.from:b.to] {
				n.visitAround(v, v)
			}
		}
	}
}

func (n *nearIndex) visitAround(low, high [3]float64) {
	margin := n.radius * 1.001 // for rounding
	for axis := range low {
		low[axis], high[axis] = low[axis]-margin, high[axis]+margin
	}
	n.index.Visit(low, high, n.visit)
}
