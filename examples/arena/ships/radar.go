package ships

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// A Radar finds ships in flight. It is for the loop's goroutine.
type Radar struct {
	index *transforms.Index[space.Vec]
	hits  []transforms.Hit
}

func newRadar(db *database.DB, c Components, plane *transforms.Space2D) *Radar {
	flying := groups.New(db, groups.With(c.Pilot, c.Hull))
	return &Radar{index: plane.NewIndex(aimRange, transforms.Among(flying))}
}

// Nearest returns the ship that is nearest to a point, apart from one.
func (r *Radar) Nearest(at space.Vec, except core.Key) (transforms.Hit, bool) {
	r.hits = r.index.AppendNearest(r.hits[:0], at, 2)
	for _, hit := range r.hits {
		if hit.Key != except {
			return hit, true
		}
	}
	return transforms.Hit{}, false
}
