package database

import (
	"slices"

	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// Reserve makes room for n more entities with exactly the given components, so
// that spawning them allocates nothing. Without it, storage doubles as needed.
// Room that was reserved for other components stays reserved. It moves values, so it
// panics inside a loop or a callback.
func (db *DB) Reserve(n int, components ...AnyComponent) {
	db.mustBeAtRest("Reserve")
	slots.MustFit(n, db.store.Count)
	var mask storage.Bitset
	var sparse []*component
	for _, handle := range components {
		switch c := handle.untyped(); {
		case c.db != db:
			panic(c.foreign())
		case c.store.Sparse == nil:
			mask.Add(c.store.ID)
		default:
			sparse = append(sparse, c)
		}
	}
	a := db.archetype(mask)
	a.table.Reserve(n)
	slotCount := db.store.Count + unfilled(db.archetypes.all)
	db.store.Reserve(slotCount)
	for _, c := range sparse {
		if !slices.Contains(c.reservedWith, a) {
			c.reservedWith = append(c.reservedWith, a)
		}
		c.store.Sparse.Reserve(unfilled(c.reservedWith), max(slotCount, len(db.store.Records)))
	}
}

// unfilled returns how many entities have been reserved in some archetypes, and are yet to come.
func unfilled(archetypes []*Archetype) (n int) {
	for _, a := range archetypes {
		n += a.table.Unfilled()
	}
	return n
}

// Shrink gives back the memory that living entities do not use, except for 16
// bytes per slot ever used, which keep old keys dead. An empty archetype keeps only its
// description, so that loops keep their order. It moves values, so it panics inside a loop or a callback.
func (db *DB) Shrink() {
	db.mustBeAtRest("Shrink")
	db.store.Shrink()
	db.forgetShapes()
	for a := range db.Archetypes() {
		*a.exit = *newEdge(nil, a, db.archetypes.all[nowhere])
	}
	for _, c := range db.registry.components {
		c.queued, c.reservedWith = nil, nil
		c.shrinkTracking()
	}
	db.queue, db.notifier.scratch, db.shapes.spareCopies = queue{}, scratch{}, nil
	db.queue.init()
}

// Bytes returns the memory that is reserved for the archetype's keys and
// columns, in use or not. What values point to is not counted.
func (a *Archetype) Bytes() int { return a.table.Bytes() }

// Bytes returns the memory that is reserved for the component: its columns in
// every archetype or, if it is sparse, its own keys, values and index. What
// values point to is not counted.
func (c *face) Bytes() int {
	if s := c.store.Sparse; s != nil {
		return s.Bytes()
	}
	total := 0
	for a := range c.db.Archetypes() {
		if column := a.table.Column(&c.store); column != nil {
			total += column.Bytes()
		}
	}
	return total
}
