package database

import (
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// Archetype 0 holds no entities. A spawn is an edge from it, and a destruction is an edge to it.
const nowhere = slots.Nowhere

// An Archetype is the table of all entities that have one set of components,
// sparse ones aside. It lasts until the world is restored or rewound.
type Archetype struct {
	table      storage.Table
	exit       *edge // destroys an entity
	components []*component
	mask       storage.Bitset // the ids of the components
	db         *DB
}

// archetypes is a world's archetypes. Loops visit them in the order they were made, so that
// order is part of a world's state, which restoring and rewinding must bring back.
type archetypes struct {
	all        []*Archetype // by the id of their table
	byMask     map[string]*Archetype
	selections []*Selection
}

// Archetypes yields the world's archetypes, empty ones too, oldest first.
func (db *DB) Archetypes() iter.Seq[*Archetype] { return slices.Values(db.archetypes.all[1:]) }

// ArchetypeOf returns the archetype of a living entity, and otherwise nil.
func (db *DB) ArchetypeOf(key core.Key) *Archetype {
	if _, r := db.store.Living(key); r != nil {
		return db.archetypes.all[r.Table]
	}
	return nil
}

// RowOf returns the one row of a living entity, and otherwise the zero Rows.
func (db *DB) RowOf(key core.Key) Rows {
	if _, r := db.store.Living(key); r != nil {
		return Rows{db.archetypes.all[r.Table], int(r.Row), int(r.Row) + 1}
	}
	return Rows{}
}

// Has reports whether c is one of the archetype's components. A sparse one never
// is.
func (a *Archetype) Has(c AnyComponent) bool { return a.mask.Has(c.ID()) }

func (a *Archetype) has(c *component) bool { return a.mask.Has(c.store.ID) }

// Components yields the archetype's components in the order of registration.
func (a *Archetype) Components() iter.Seq[AnyComponent] {
	return func(yield func(AnyComponent) bool) {
		for _, c := range a.components {
			if !yield(c.handle) {
				return
			}
		}
	}
}

// Rows returns all of the archetype's rows.
func (a *Archetype) Rows() Rows { return Rows{a, 0, len(a.table.Keys)} }

// Rows is a run of adjacent rows of one archetype, from From up to but not
// including To. It is good until the next structural change, so get and use it
// while the world is held; see [DB.Hold].
type Rows struct {
	Archetype *Archetype
	From, To  int
}

// Count returns the number of rows.
func (r Rows) Count() int { return r.To - r.From }

// Keys returns the rows' entities. The slice must not be modified.
func (r Rows) Keys() []core.Key { return r.Archetype.table.Keys[r.From:r.To:r.To] }

func (r Rows) whole() bool { return r.Count() == len(r.Archetype.table.Keys) }

// occupied yields the archetypes that have entities, oldest first.
func (db *DB) occupied(yield func(*Archetype) bool) {
	for id := range db.store.Occupied.All() {
		if !yield(db.archetypes.all[id]) {
			return
		}
	}
}

// archetype returns the archetype of the components in mask, which it keeps.
func (db *DB) archetype(mask storage.Bitset) *Archetype {
	if a := db.archetypes.byMask[mask.String()]; a != nil {
		return a
	}
	components, types := make([]*component, 0, 32), make([]*storage.Type, 0, 32) // on the stack
	for id := range mask.All() {
		c := db.registry.components[id]
		components, types = append(components, c), append(types, &c.store)
	}
	a := &Archetype{db: db, mask: mask, components: append([]*component(nil), components...)}
	a.table.Init(types)
	a.exit = newEdge(nil, a, db.archetypes.all[nowhere])
	if db.undo != nil {
		db.undo.RecordTableAdded()
	}
	db.addArchetype(a)
	return a
}

func (db *DB) addArchetype(a *Archetype) {
	as := &db.archetypes
	db.store.AddTable(&a.table)
	as.all = append(as.all, a)
	put(&as.byMask, a.mask.String(), a)
	for _, s := range as.selections {
		s.consider(a)
	}
}

// keepArchetypes makes kept the world's archetypes, in that order. Those that have entities
// must keep their places.
func (db *DB) keepArchetypes(kept []*Archetype) {
	as := &db.archetypes
	db.tracker.unpin(&db.store)
	db.store.ForgetTables()
	as.all = as.all[:1:1]
	clear(as.byMask)
	db.forgetShapes()
	for _, s := range as.selections {
		s.members, s.words = nil, nil
	}
	for _, a := range kept {
		db.addArchetype(a)
	}
	db.hub.Revise()
}
