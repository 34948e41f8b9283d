package relations

import (
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// A brood asks for an entity's children to be spawned, and is removed as they are.
// It is a number so that it can be copied and saved like any component.
type brood struct{ Number uint32 }

// A nursery keeps the prefabs of each brood.
type nursery struct {
	tree      *Hierarchy
	component *database.Component[brood]
	broods    [][]*database.Prefab
}

// WithChildren returns a value for a prefab, a spawn or an edit, that gives each
// entity an instance of each of children. Those may have children of their own.
//
//	ship, err := db.NewPrefab(hull.Of(100), tree.WithChildren(turret, turret))
//
// The children are spawned right after their parent, a generation of the cascade
// for each level. Like a prefab, the value lasts as long as its world, so make it
// during set-up. As with any value, a later one replaces an earlier.
func (h *Hierarchy) WithChildren(children ...*database.Prefab) database.Value {
	if slices.Contains(children, nil) {
		panic("relations: WithChildren of a nil prefab: check the error of NewPrefab")
	}
	n := database.Local(h.relation.db, func(db *database.DB) *nursery {
		n := &nursery{tree: h, component: database.Register[brood](db, database.Sparse())}
		n.component.Added().Subscribe(n.hatch)
		return n
	})
	number := slices.IndexFunc(n.broods, func(known []*database.Prefab) bool { return slices.Equal(known, children) })
	if number < 0 {
		number, n.broods = len(n.broods), append(n.broods, slices.Clone(children))
	}
	return n.component.Of(brood{uint32(number)})
}

// hatch heeds every origin: no world at rest has a brood, so this is always a
// spawn or an edit that somebody has just asked for.
func (n *nursery) hatch(e database.ValueEvent[brood]) {
	if !n.component.Remove(e.Key) || uint(e.Value.Number) >= uint(len(n.broods)) {
		return
	}
	for _, child := range n.broods[e.Value.Number] {
		n.component.DB().Spawn(child.Value(), n.tree.Under(e.Key))
	}
}
