package relations

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A brood asks for an entity's children to be spawned, and is removed as they are.
// It is a number so that it can be copied and saved like any component.
type brood struct{ Number uint32 }

// served is set in a brood's number once its children are queued. The removal of the
// brood waits at the end of the queue, so an edit ahead of it may overwrite the brood
// without an "added". That clears this bit.
const served = 1 << 31

// A childSpawner spawns the children that each brood stands for.
type childSpawner struct {
	tree      *Hierarchy
	component *database.Component[brood]
	prefabs   [][]*database.Prefab  // by the brood's number
	owed      core.KeyMap[[]uint32] // by parent, the broods that were overwritten or removed before they were served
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
	s := database.Local(h.relation.db, func(db *database.DB) *childSpawner {
		s := &childSpawner{tree: h, component: database.Register[brood](db, database.Sparse())}
		// Any origin will do: no world at rest has a brood, so this is always a spawn
		// or an edit that somebody has just asked for.
		s.component.Added().Subscribe(func(e database.ValueEvent[brood]) { s.serve(e.Key) }, core.Derived())
		s.component.Removed().Subscribe(s.onRemoved, core.Derived())
		db.History().Subscribe(s.onHistory, core.Derived())
		s.watchOverwrites()
		return s
	})
	number := slices.IndexFunc(s.prefabs, func(known []*database.Prefab) bool { return slices.Equal(known, children) })
	if number < 0 {
		number, s.prefabs = len(s.prefabs), append(s.prefabs, slices.Clone(children))
	}
	return s.component.Of(brood{uint32(number)})
}

// serve queues the removal of a parent's brood, and its children.
func (s *childSpawner) serve(parent core.Key) {
	if s.component.Remove(parent) {
		b, _ := s.component.Ref(parent)
		s.spawn(parent, b.Number&^served)
		b.Number |= served
	}
}

// watchOverwrites notes each brood that an edit is about to overwrite or remove. An overwrite
// has no event until the world settles, but a route is asked about it beforehand.
func (s *childSpawner) watchOverwrites() {
	db := s.component.DB()
	route := database.Route{
		Feed:  db.NewFeed("overwritten broods", func(func(core.Key) bool) {}),
		Count: new(int), // a route that leads to nothing would not be asked
		When: func(parent core.Key) bool {
			if b, ok := s.component.Get(parent); ok && b.Number&served == 0 {
				owed, _ := s.owed.Put(parent)
				*owed = append(*owed, b.Number)
			}
			return false
		},
	}
	db.Watch(func(m *database.Move) {
		if m.From() != nil && m.To() != nil && m.MayChange(s.component) {
			m.Enter(route)
		}
	})
}

func (s *childSpawner) onRemoved(e database.ValueEvent[brood]) {
	if owed := s.owed.Get(e.Key); owed != nil {
		if _, ok := s.component.DB().Writable(e.Key); ok {
			for _, number := range *owed {
				s.spawn(e.Key, number)
			}
		}
		s.owed.Delete(e.Key)
	}
}

func (s *childSpawner) spawn(parent core.Key, number uint32) {
	if uint(number) >= uint(len(s.prefabs)) {
		return // it came from another world
	}
	for _, child := range s.prefabs[number] {
		s.component.DB().Spawn(child.Value(), s.tree.Under(parent))
	}
}

// onHistory spawns the children of parents that were doomed when their brood came,
// in a call that a runaway cascade has now dropped.
func (s *childSpawner) onHistory(e database.HistoryEvent) {
	if !afterCascade(e) {
		return
	}
	for parents := range s.component.Columns() {
		for _, parent := range parents {
			if !s.component.Queued(parent) {
				s.serve(parent)
			}
		}
	}
}
