package scenes

// This file makes a scene's prefabs usable from code. A database.Prefab is the values of one
// entity, so it cannot hold children, or refer to them. A prefab that does gets the component
// unfinished in their place:
//
//	db.Spawn(orc.Value())   the orc has Health and unfinished
//	a subscriber sees that  and queues one change: the sword is spawned, the orc gets
//	                        its link to the sword, and unfinished is removed
//
// The component points at the plan, so the world keeps no list of prefabs, and those of
// a scene that has been reloaded are collected.

import (
	"fmt"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type prefab struct {
	template *template
	plan     *plan
	made     *database.Prefab // on first use
}

// PrefabNames returns the names of the scene's prefabs, sorted.
func (s *Scene) PrefabNames() []string { return slices.Sorted(maps.Keys(s.prefabs)) }

// Prefab returns one of the scene's prefabs.
func (s *Scene) Prefab(name string) (*database.Prefab, error) {
	p := s.prefabs[name]
	if p == nil {
		return nil, s.unknownPrefab(name)
	}
	if p.made != nil {
		return p.made, nil
	}
	values, whole := p.template.identity(), len(p.plan.instances) == 1
	err := s.newBuilder(p.plan, nil).values(0, func(_ *component, value database.Value, internal bool) {
		if whole = whole && !internal; !internal {
			values = append(values, value)
		}
	})
	if err == nil {
		if !whole {
			values = append(values, finisherOf(s.db).component.Of(unfinished{scene: s, prefab: p}))
		}
		p.made, err = s.db.NewPrefab(values...)
	}
	if err != nil {
		return nil, fmt.Errorf("prefab %q: %w", name, err)
	}
	return p.made, nil
}

// PrefabValue returns a new copy of the value that a prefab gives a component.
func (s *Scene) PrefabValue(name string, c database.AnyComponent) (value any, ok bool) {
	p := s.prefabs[name]
	if p == nil {
		return nil, false
	}
	b := s.newBuilder(p.plan, nil)
	for _, part := range b.merger.merge(&p.plan.instances[0]) {
		if part.component.AnyComponent == c && len(part.layers) != 0 && part.component.Relation == nil {
			return b.filler.value(c.Type(), part.component.title, part.layers), true
		}
	}
	return nil, false
}

// unfinished asks for the rest of a prefab's plan to be spawned. No world at rest has one.
type unfinished struct {
	scene  *Scene
	prefab *prefab
	queued bool // the rest has been asked for
}

// Clone shares the scene, which nothing changes.
func (u unfinished) Clone() unfinished { return u }

// Transient leaves the component out of saves.
func (unfinished) Transient() {}

// A finisher finishes the entities of one world.
type finisher struct {
	component *database.Component[unfinished]
}

func finisherOf(db *database.DB) *finisher {
	return database.Local(db, func(db *database.DB) *finisher {
		f := &finisher{database.Register[unfinished](db, database.Name("snapshots.unfinished"), database.Sparse())}
		f.component.Added().Subscribe(func(e database.ValueEvent[unfinished]) {
			if f.component.Remove(e.Key) {
				u, _ := f.component.Ref(e.Key)
				u.queued = true
				u.finish(e.Key)
			}
		}, core.Derived())
		// An edit that was queued ahead of the removal overwrites the component, with no "added".
		f.component.Removed().Subscribe(func(e database.ValueEvent[unfinished]) {
			if _, lives := db.Writable(e.Key); lives && !e.Value.queued && e.Value.scene != nil && e.Origin == database.Live {
				e.Value.finish(e.Key)
			}
		}, core.Derived())
		return f
	})
}

func (u unfinished) finish(root core.Key) {
	if _, err := u.scene.spawn(u.prefab.plan, root); err != nil {
		u.scene.db.Report(fmt.Errorf("snapshots: cannot give %v the children of prefab %q: %w", root, u.prefab.template.prefab, err))
	}
}
