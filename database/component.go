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
	face
	sources eventSources[ValueEvent[T]]
	changed *core.Source[ValueEvent[T]]
	events  *core.Source[ValueEvent[T]]
}

// face is a component with only its exported methods. Every method of a Component,
// promoted ones too, is compiled again for each T, so the rest are kept from it.
type face component

func (c *face) untyped() *component { return (*component)(c) }

func (c *component) public() *face { return (*face)(c) }

// component is the part of a handle that does not depend on its type.
type component struct {
	db      *DB
	records []record      // the world's, at full capacity, which spares a read by key one load
	bases   []address     // of its column, by archetype id; nil where it is absent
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
	aliases     error // why copies cannot be made, if so
	handle      AnyComponent
	store       store
	hooks       func(EventType) []hook // of the subscribers to its typed streams
	remapper    func() (func(address, func(core.Key) core.Key), error)

	set, setEach, unset *term
	tracking
	departed address // the removed value, while its event is delivered
}

// bind notes where an archetype's column now is. A tag has none, and gets any number
// of rows in no memory.
func (c *component) bind(archetype uint32, column *column) {
	for len(c.bases) <= int(archetype) {
		c.bases = append(c.bases, nil)
	}
	if column == nil {
		c.bases[archetype] = addressOf(new(struct{}))
	} else {
		c.bases[archetype] = column.base
	}
}

// find returns where an entity's value is, or nil.
func (c *component) find(key core.Key, writing bool) address {
	key, r := c.db.living(key)
	if r == nil || !c.presentAt(key, r) {
		return nil
	}
	if writing && !c.unwatched() {
		c.touch(key)
	}
	return c.addressAt(key, r)
}

// Get returns a copy of an entity's value. The copy is shallow: write to what it
// points to only through [Component.Ref], or subscribers will not know.
func (c *Component[T]) Get(key core.Key) (value T, ok bool) {
	return inlineLookup(func() (value T, ok bool) {
		if records, slot := c.records, uint(key.Slot()); slot < uint(len(records)) {
			if r := &records[slot]; r.stamp == stampOf(key) && uint(r.archetype) < uint(len(c.bases)) {
				if base := c.bases[r.archetype]; base != nil {
					return *elementAt[T](base, r.row), true
				}
			}
		}
		if p := c.untyped().find(key, false); p != nil {
			return *(*T)(p), true
		}
		return value, false
	})
}

// Has reports whether an entity has the component.
func (c *face) Has(key core.Key) bool {
	key, r := c.db.living(key)
	return r != nil && c.untyped().presentAt(key, r)
}

// Queued reports whether a change to an entity's component waits in the queue: a
// spawn with it, a write, a removal or a [Deferred.CallOn].
func (c *face) Queued(key core.Key) bool {
	if len(c.db.queue.changes) == 0 {
		return false
	}
	key, r := c.db.writable(key)
	return r != nil && c.untyped().isQueued(key)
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
	return inlineLookup(func() (*T, bool) {
		if records, slot := c.records, uint(key.Slot()); slot < uint(len(records)) && c.untyped().unwatched() {
			if r := &records[slot]; r.stamp == stampOf(key) && uint(r.archetype) < uint(len(c.bases)) {
				if base := c.bases[r.archetype]; base != nil {
					return elementAt[T](base, r.row), true
				}
			}
		}
		p := c.untyped().find(key, true)
		return (*T)(p), p != nil
	})
}

// Set gives an entity a value, adding the component if need be. It reports
// false if there is no such entity.
func (c *Component[T]) Set(key core.Key, value T) bool {
	db := c.db
	switch r := db.match(key); {
	case r == nil || len(db.queue.changes) != 0 && c.untyped().isQueued(key):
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
		} else if !c.untyped().unwatched() {
			break
		}
		if c.size != 0 {
			*elementAt[T](s.values.base, *place-1) = value
		}
		return true
	case uint(r.archetype) < uint(len(c.bases)) && c.bases[r.archetype] != nil:
		if !c.untyped().unwatched() {
			c.untyped().touch(key)
		}
		*elementAt[T](c.bases[r.archetype], r.row) = value
		return true
	case db.held == 0 && r.archetype != nowhere:
		if e := c.adder.known(r.archetype); db.knownQuiet(e) {
			db.relocate(e, key, r)
			*elementAt[T](c.bases[r.archetype], r.row) = value
			return true
		} else if e != nil {
			db.change(e, key, []Value{c.Of(value)})
			return true
		}
	}
	return c.untyped().setAnyhow(key, addressOf(&value))
}

func (c *component) setAnyhow(key core.Key, value address) bool {
	return c.db.edit(c.adder, key, []Value{{c.set, value}})
}

// Remove takes the component from an entity. It reports false if there is no
// such entity or it is [DB.Doomed], or if it neither has the component nor may be
// about to get it.
func (c *face) Remove(key core.Key) bool {
	db := c.db
	if r := db.match(key); r != nil && r.archetype != nowhere && db.held == 0 {
		switch e := c.remover.known(r.archetype); {
		case !db.knownQuiet(e):
			if e != nil && e.to != e.from {
				db.change(e, key, []Value{c.Without()})
				return true
			}
		case c.sparse != nil:
			return c.sparse.remove(key.Slot(), r)
		case e.to != e.from:
			db.relocate(e, key, r)
			return true
		}
	}
	return c.untyped().removeAnyhow(key)
}

func (c *component) removeAnyhow(key core.Key) bool {
	db := c.db
	key, r := db.writable(key)
	// While "removing" is delivered, the change under way may be adding c.
	return r != nil && (c.presentAt(key, r) || c.isQueued(key) || db.announcing) &&
		db.edit(c.remover, key, []Value{c.public().Without()})
}
