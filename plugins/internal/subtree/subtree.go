// Package subtree decides which entities leave a world together, and when. The gates of plugins/commits and
// plugins/cluster share it, and it uses only the public API.
//
// Say a callback spawns a ship from a prefab and sends it away. The prefab's children and the ship's setups are
// queued after that departure, and none of them would run where the ship arrives. So the departure goes to the back of the queue
// for as long as [Departure.Postpone] says.
package subtree

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// ErrPanicked is the result of a departure whose export did not return.
var ErrPanicked = errors.New("a marshaller or a Clone method of one of its components panicked")

// A Departure is an entity that is to leave the world with all below it in the hierarchy.
type Departure struct {
	Root      core.Key // an allocated key
	Postponed bool     // it has gone to the back of the queue

	db   *database.DB
	tree *relations.Hierarchy
	size int // of the subtree, at the last call of Measure or Postpone
}

// NewDeparture takes an allocated key, whose spawn may still be queued.
func NewDeparture(db *database.DB, tree *relations.Hierarchy, root core.Key) Departure {
	return Departure{Root: root, db: db, tree: tree}
}

// IsDead reports whether the root has been destroyed, or is about to be. The departure is then dropped, like any change
// to such an entity.
func (d *Departure) IsDead() bool { return !d.db.Alive(d.Root) || d.db.Doomed(d.Root) }

// Keys returns the root and those below it, parents first, without the branches that are dying or leaving by themselves.
func (d *Departure) Keys() (keys []core.Key) {
	going := map[core.Key]bool{}
	for key := range d.tree.Subtree(d.Root) {
		if parent, _ := d.tree.Parent(key); key == d.Root || going[parent] && !d.db.Doomed(key) {
			keys, going[key] = append(keys, key), true
		}
	}
	return keys
}

// Measure is Keys for the moment at which the departure is queued. Postpone compares the subtree with that.
func (d *Departure) Measure() []core.Key {
	keys := d.Keys()
	d.size = len(keys)
	return keys
}

// Postpone reports whether the subtree, whose Keys it takes, is still being put together. If so, the caller must queue
// the departure again.
func (d *Departure) Postpone(keys []core.Key) bool {
	if slices.ContainsFunc(slices.Collect(d.tree.Ancestors(d.Root)), d.db.Doomed) {
		return false // it would die with that ancestor if it waited
	}
	if len(keys) <= d.size && (!d.Postponed || !d.hasQueuedChanges(keys)) {
		return false
	}
	d.size, d.Postponed = len(keys), true
	return true
}

func (d *Departure) hasQueuedChanges(keys []core.Key) bool {
	for component := range d.db.Components() {
		if slices.ContainsFunc(keys, component.Queued) {
			return true
		}
	}
	return false
}
