package transforms

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// orphans keeps the children of a destroyed entity where they were, until they are destroyed in turn.
//
// Say a ship at 100 is destroyed, and has a turret at 2. The turret's teardown runs in a later change,
// when the ship and the link to it are gone. The ship's transform is kept here until then, so the
// turret's kine reads 102.
//
// An entity that takes a dead parent's slot is spawned after the children's destruction, which was
// queued first. So the maps, which hold one key for each slot, lose nothing that is needed.
type orphans[T any] struct {
	parents core.KeyMap[core.Key] // by living child
	dead    core.KeyMap[deadParent[T]]
	needed  core.KeyMap[struct{}] // living parents of the dead, which must be kept too if they die
}

type deadParent[T any] struct {
	local  T
	parent core.Key // that it was placed relative to, or zero
}

// keepForChildren is called while an entity's transform is being removed. It costs a step for each
// child, whatever the depth.
func (s *space[T, W, V, R]) keepForChildren(key core.Key) {
	o := &s.orphans
	needed := o.needed.Get(key) != nil
	if !needed && s.tree.ChildCount(key) == 0 || !s.db.Doomed(key) || s.db.Origin() != database.Live {
		return
	}
	for child := range s.tree.Children(key) {
		if s.local.Has(child) {
			parent, _ := o.parents.Put(child)
			*parent, needed = key, true
		}
	}
	if needed {
		dead, _ := o.dead.Put(key)
		dead.local, _ = s.local.Get(key)
		if dead.parent = s.placedUnder(key); !dead.parent.IsZero() {
			o.needed.Put(dead.parent)
		}
	}
}

// remove forgets a child that has lost its transform or has another parent.
func (o *orphans[T]) remove(child core.Key) {
	if o.parents.Len() != 0 && o.parents.Delete(child) && o.parents.Len() == 0 {
		o.dead.Clear()
		o.needed.Clear()
	}
}

// placedUnder is parentOf, but also for dead parents that are kept, as the result and as key.
func (s *space[T, W, V, R]) placedUnder(key core.Key) core.Key {
	parent, o := s.parentOf(key), &s.orphans
	if !parent.IsZero() || o.dead.Len() == 0 {
		return parent
	}
	if living, ok := s.db.Resolve(key); ok {
		if kept := o.parents.Get(living); kept != nil {
			parent = *kept
		}
	} else if dead := o.dead.Get(key); dead != nil {
		parent = dead.parent
	}
	if o.dead.Get(parent) == nil && !s.local.Has(parent) {
		return core.Key{}
	}
	return parent
}
