package database

import (
	"reflect"
	"sync/atomic"

	"github.com/shoal-ecs/shoal/core"
)

// A Component is a world's handle for the components of type T. Get one from
// [Register].
//
// Its methods take any key: a forged one stands for the entity that it names,
// and one that names no living entity reads as absent and is not written to.
type Component[T any] struct {
	columns [][]T // by archetype id, at full capacity; nil where T is absent
	component
	cloneValue func(T) T // nil if assignment is enough
	sources    phaseSources[ValueEvent[T]]
	changed    *core.Source[ValueEvent[T]]
	events     *core.Source[ValueEvent[T]]
}

// component is the part of a handle that does not depend on its type.
type component struct {
	db      *DB
	tracked atomic.Uint32 // a bit for each audience that wants changes
	sparse  *sparseSet    // nil if stored in archetypes
	adder   *shape        // of Set
	remover *shape        // of Remove
	queued  slotMap       // the last queued change to an entity's value, as its place in the queue plus one

	id          int
	name        string
	goType      reflect.Type
	size        uintptr
	pointerFree bool
	clones      bool  // copies go through a Clone method
	aliases     error // why copies cannot be made, if so
	handle      AnyComponent
	store       store

	set, setEach, unset *term
	tracking
	departed address // the removed value, while its event is delivered
}

// column returns the values of an archetype, or nil.
func (c *Component[T]) column(archetype uint32) []T {
	if uint(archetype) < uint(len(c.columns)) {
		return c.columns[archetype]
	}
	return nil
}

// find returns an entity's allocated key, and its value or nil.
func (c *Component[T]) find(key core.Key) (core.Key, *T) {
	key, r := c.db.living(key)
	switch {
	case r == nil:
	case c.sparse != nil:
		if place := c.sparse.index.get(key.Slot()); place != 0 {
			return key, &c.sparseValues()[place-1]
		}
	case c.column(r.archetype) != nil:
		return key, &c.columns[r.archetype][r.row]
	}
	return key, nil
}

// Get returns a copy of an entity's value. The copy is shallow: write to what it
// points to only through [Component.Ref], or subscribers will not know.
func (c *Component[T]) Get(key core.Key) (value T, ok bool) {
	return inline(func() (value T, ok bool) {
		if records, slot := c.db.records, uint(key.Slot()); slot < uint(len(records)) {
			if r := &records[slot]; r.stamp == stampOf(key) && uint(r.archetype) < uint(len(c.columns)) {
				if values := c.columns[r.archetype]; uint(r.row) < uint(len(values)) {
					return values[r.row], true
				}
			}
		}
		if _, p := c.find(key); p != nil {
			return *p, true
		}
		return value, false
	})
}

// inline calls fn. The compiler does not count a function literal's body against
// the function that holds it, and inlines one that is called once. So a method
// wrapped in this is inlined whole, which halves the cost of a read.
func inline[T any](fn func() (T, bool)) (T, bool) { return fn() }

// Has reports whether an entity has the component.
func (c *component) Has(key core.Key) bool {
	key, r := c.db.living(key)
	return r != nil && c.presentAt(key, r)
}

func (c *component) presentAt(key core.Key, r *record) bool {
	if c.sparse != nil {
		return c.sparse.has(key.Slot())
	}
	return c.db.archetypes[r.archetype].mask.has(c.id)
}

// Ref returns a pointer to an entity's value, and counts as writing to it. The
// pointer is good until the next structural change or settling.
func (c *Component[T]) Ref(key core.Key) (*T, bool) {
	return inline(func() (*T, bool) {
		if records, slot := c.db.records, uint(key.Slot()); slot < uint(len(records)) && c.unwatched() {
			if r := &records[slot]; r.stamp == stampOf(key) && uint(r.archetype) < uint(len(c.columns)) {
				if values := c.columns[r.archetype]; uint(r.row) < uint(len(values)) {
					return &values[r.row], true
				}
			}
		}
		return c.touchAndFind(key)
	})
}

func (c *Component[T]) touchAndFind(key core.Key) (*T, bool) {
	key, p := c.find(key)
	if p != nil {
		c.touch(key)
	}
	return p, p != nil
}

// Set gives an entity a value, adding the component if need be. It reports
// false if there is no such entity.
func (c *Component[T]) Set(key core.Key, value T) bool {
	db := c.db
	switch r := db.match(key); {
	case r == nil || len(db.queue.changes) != 0 && c.isQueued(key):
	case c.sparse != nil:
		s := c.sparse
		place := s.index.find(key.Slot())
		if place == nil || r.archetype == nowhere {
			break
		}
		if *place == 0 {
			if db.held != 0 || len(s.keys) == cap(s.keys) || !db.knownQuiet(c.adder.known(r.archetype)) {
				break
			}
			s.push(key, r, place)
		} else if !c.unwatched() {
			break
		}
		if c.size != 0 {
			*elementAt[T](s.values.base, *place-1) = value
		}
		return true
	case uint(r.row) < uint(len(c.column(r.archetype))):
		if !c.unwatched() {
			c.touch(key)
		}
		c.columns[r.archetype][r.row] = value
		return true
	case db.held == 0 && r.archetype != nowhere:
		if e := c.adder.known(r.archetype); db.knownQuiet(e) {
			db.relocate(e, key, r)
			c.columns[r.archetype][r.row] = value
			return true
		}
	}
	return c.setAnyhow(key, value)
}

func (c *Component[T]) setAnyhow(key core.Key, value T) bool {
	return c.db.edit(c.adder, key, []Value{c.Of(value)})
}

// Remove takes the component from an entity. It reports false if there is no
// such entity or it is [DB.Doomed], or if it neither has the component nor may be
// about to get it.
func (c *component) Remove(key core.Key) bool {
	db := c.db
	if r := db.match(key); r != nil && r.archetype != nowhere && db.held == 0 {
		switch e := c.remover.known(r.archetype); {
		case !db.knownQuiet(e):
		case c.sparse != nil:
			return c.sparse.remove(key.Slot(), r)
		case e.to != e.from:
			db.relocate(e, key, r)
			return true
		}
	}
	return c.removeAnyhow(key)
}

func (c *component) removeAnyhow(key core.Key) bool {
	db := c.db
	key, r := db.writable(key)
	// While "removing" is delivered, the change under way may be adding c.
	return r != nil && (c.presentAt(key, r) || c.isQueued(key) || db.announcing) &&
		db.edit(c.remover, key, []Value{c.Without()})
}
