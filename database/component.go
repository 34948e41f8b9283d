package database

import (
	"reflect"
	"sync/atomic"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A Component is a world's handle for the components of type T. Get one from
// [Register] or [Define].
//
// Its methods take any key: a forged one stands for the entity that it names,
// and one that names no living entity reads as absent and is not written to.
type Component[T any] struct{ face }

// face is a component with only its exported methods. Every method of a Component,
// promoted ones too, is compiled again for each T, so the rest are kept from it.
type face component

func (c *face) untyped() *component { return (*component)(c) }

func (c *component) public() *face { return (*face)(c) }

// component is the part of a handle that does not depend on its type.
type component struct {
	db      *DB
	tracked atomic.Uint32 // a bit for each party that wants to know of writes; see track.go
	store   storage.Type  // where its values are, and how to copy them
	adder   *shape        // of Set
	remover *shape        // of Remove
	queued  slots.Map     // the queued changes to each entity's value; see queueMark

	name      string
	named     bool // its name was given by an option
	defined   bool // it is from Define, and so is known by its name and not by its type
	injected  bool // it was first registered by RegisterHandle, which takes no options
	goType    reflect.Type
	handle    AnyComponent
	callClone func(method any, value storage.Address) // given T's Clone as a func(T) T
	aliases   error                                   // why copies cannot be made, if so

	set, setEach, unset *term
	streams             componentStreams
	tracking
	audit audit

	queueCall      func(update) // calls a Deferred, which the first Update that is queued makes
	reservedWith   []*Archetype // for a sparse component, those that Reserve has paired it with
	alwaysIncluded bool         // by every journal; see DB.IncludeInJournals
	packed         atomic.Bool  // DB.OnExport has added it to a parcel; the importing world reads this
}

// find returns where an entity's value is, or nil.
func (c *component) find(key core.Key) storage.Address {
	key, r := c.db.store.Living(key)
	if r == nil {
		return nil
	}
	return c.store.Find(key.Slot(), r)
}

// Get returns a copy of an entity's value. The copy is shallow: write to what it
// points to only through [Component.Ref], or subscribers will not know.
func (c *Component[T]) Get(key core.Key) (value T, ok bool) {
	return storage.InlineLookup(func() (value T, ok bool) {
		// This is find for an allocated key and a component in a table, with no call.
		if records, slot := c.store.Records, uint(key.Slot()); slot < uint(len(records)) {
			if r := &records[slot]; r.Stamp == slots.StampOf(key) && uint(r.Table) < uint(len(c.store.Bases)) {
				if base := c.store.Bases[r.Table]; base != nil {
					return *storage.ElementAt[T](base, r.Row), true
				}
			}
		}
		if p := c.untyped().find(key); p != nil {
			return *(*T)(p), true
		}
		return value, false
	})
}

// Has reports whether an entity has the component.
func (c *face) Has(key core.Key) bool {
	key, r := c.db.store.Living(key)
	return r != nil && c.store.Has(key.Slot(), r)
}

// Ref returns a pointer to an entity's value, and counts as writing to it. The
// pointer is good until the next structural change, settling, [DB.Reserve] or [DB.Shrink].
func (c *Component[T]) Ref(key core.Key) (*T, bool) {
	return storage.InlineLookup(func() (*T, bool) {
		// This is ref for a component that nobody tracks, with no call; see Get.
		if records, slot := c.store.Records, uint(key.Slot()); slot < uint(len(records)) && c.untyped().untracked() {
			if r := &records[slot]; r.Stamp == slots.StampOf(key) && uint(r.Table) < uint(len(c.store.Bases)) {
				if base := c.store.Bases[r.Table]; base != nil {
					return storage.ElementAt[T](base, r.Row), true
				}
			}
		}
		p := c.untyped().ref(key)
		return (*T)(p), p != nil
	})
}

// ref is find for a caller that will write.
func (c *component) ref(key core.Key) storage.Address {
	db := c.db
	key, r := db.store.Living(key)
	if r == nil {
		return nil
	}
	p := c.store.Find(key.Slot(), r)
	if p == nil || c.untracked() {
		return p
	}
	if db.mode != 0 {
		defer db.enter().leave()
		db.debugger.lend(c, 0)
	}
	c.noteWrite(c.tracked.Load(), key, r)
	return p
}

// Set gives an entity a value, adding the component if need be. It reports
// false if there is no such entity.
//
// Inside a loop or a callback, adding is queued, and reads do not see the queue. To
// work a value out from the last one, use [Component.Update].
func (c *Component[T]) Set(key core.Key, value T) bool {
	if cell := c.untyped().cellToSet(key, storage.Address(&value)); cell != nil {
		*(*T)(cell) = value
		return true
	}
	return c.untyped().setSlow(key, storage.Address(&value))
}

// cellToSet is the fast paths for DB.edit, for a Set with an allocated key. If it can make the
// whole change apart from storing the value, it does, and returns where the value goes. If a subscriber
// had to see the value, it has stored that too, and returns value itself.
func (c *component) cellToSet(key core.Key, value storage.Address) storage.Address {
	db := c.db
	r := db.store.Match(key)
	if r == nil || r.Table == nowhere || db.mode != 0 {
		return nil
	}
	var cell storage.Address
	if s := c.store.Sparse; s != nil {
		place := s.Index.Find(key.Slot())
		switch {
		case place == nil:
			return nil
		case *place != 0:
			cell = s.Values.At(*place - 1)
		case db.held == 0 && len(s.Keys) < s.Room && db.knownQuiet(c.adder.known(r.Table)):
			s.Push(key, r, place)
			return s.Values.At(*place - 1)
		}
	} else if base := c.store.Base(r.Table); base != nil {
		cell = c.store.Offset(base, int(r.Row))
	} else if db.held == 0 {
		e := c.adder.known(r.Table)
		if !db.knownQuiet(e) {
			if !db.canNotifySole(e) || e.sole.what == Removing {
				return nil
			}
			if db.store.Move(&e.route, key, r); len(e.writes) != 0 {
				e.writes[0].column.Set(r.Row, value)
			}
			db.notifySole(e.sole, key)
			db.release()
			return value
		}
		db.store.Move(&e.route, key, r)
		return c.store.Offset(c.store.Bases[r.Table], int(r.Row))
	}
	if cell == nil || db.queue.active && c.isQueued(key) {
		return db.queue.extend(db, c.adder, key, r)
	}
	if tracked := c.tracked.Load(); tracked != 0 {
		c.noteWrite(tracked, key, r)
	}
	return cell
}

func (c *component) setSlow(key core.Key, value storage.Address) bool {
	db, values := c.db, []Value{{c.set, value}}
	if db.mode != 0 {
		defer db.enter().leave()
	} else if r := db.store.Match(key); r != nil && r.Table != nowhere && db.held == 0 {
		db.change(db.edge(c.adder, r.Table), key, values) // as edit would, a call sooner
		return true
	}
	return db.edit(c.adder, key, values)
}

// Remove takes the component from an entity. It reports false if there is no
// such entity or it is [DB.Doomed], or if it neither has the component nor may be
// about to get it.
//
// Inside a loop or a callback it is queued, so a second call reports true as well.
// To act on the result, use [Component.RemoveOnce].
func (c *face) Remove(key core.Key) bool {
	// Each case is a fast path for removeSlow, with the allocated key of a living entity.
	db := c.db
	switch r := db.store.Match(key); {
	case r == nil || r.Table == nowhere || db.mode != 0:
	case db.held != 0:
		if c.store.Has(key.Slot(), r) && db.queue.extend(db, c.remover, key, r) != nil {
			return true
		}
	default:
		switch e := c.remover.known(r.Table); {
		case !db.knownQuiet(e):
			switch {
			case e == nil || e.to == e.from:
				return c.untyped().removeSlow(key)
			case !db.canNotifySole(e):
				db.change(e, key, nil)
				return true
			case e.sole.what == Removing:
				db.beginAnnouncing(e, key)
				db.notifySole(e.sole, key)
				db.announcing = false
				db.store.Move(&e.route, key, &db.store.Records[key.Slot()]) // a queued spawn may have moved r
			default:
				db.store.Move(&e.route, key, r)
				db.notifySole(e.sole, key)
			}
			db.release()
			return true
		case c.store.Sparse != nil:
			return c.store.Sparse.Remove(key.Slot(), r)
		case e.to != e.from:
			db.store.Move(&e.route, key, r)
			return true
		}
	}
	return c.untyped().removeSlow(key)
}

func (c *component) removeSlow(key core.Key) bool {
	db := c.db
	key, r := db.store.Writable(key)
	// While "removing" is delivered, the change under way may be adding c.
	if r == nil || !c.store.Has(key.Slot(), r) && !c.isQueued(key) && !db.announcing {
		return false
	}
	if db.mode != 0 {
		defer db.enter().leave()
	}
	return db.edit(c.remover, key, []Value{c.public().Without()})
}
