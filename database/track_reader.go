package database

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A Reader follows a world's changes at its own pace. Each [Reader.Read] returns the difference
// since the last, and costs in proportion to that difference. It suits work that runs now and
// then, such as sending updates or writing a log:
//
//	for _, c := range reader.Read().Components {
//		for _, rows := range c.Written {
//			send(c.Component, rows)
//		}
//	}
//
// Any number of readers can follow one world. One that is not read holds at most a few
// words for each entity.
type Reader struct {
	db       *DB
	entities turnover
	followed []*followed
	changes  Changes
	stops    []func() // nil until the first Read
	closed   bool
}

// Changes is the difference between a world now and as a [Reader] last saw it, whatever the
// origin of the changes. An entity that came and went in between is not mentioned.
type Changes struct {
	// Destroyed and Spawned are all the entities that have gone and come, whatever components
	// they have. A rewind or a restore can hand a key out again. It is then in both lists, so
	// apply Destroyed first.
	Destroyed, Spawned []core.Key
	// Components has an entry for each component that the reader follows, in that order.
	Components []ComponentChanges
}

// ComponentChanges is the part of [Changes] that is about one component. No entity is in
// two of its lists.
type ComponentChanges struct {
	Component AnyComponent
	// Added is the entities that have gained the component, including those that were spawned with it.
	Added []core.Key
	// Removed is the entities that have lost it, apart from those that were destroyed.
	Removed []core.Key
	// Written is the entities whose value was written, or was removed and added again, in the order
	// of storage. Read the values with [Component.Peek].
	Written []Rows
}

// turnover is who has joined and left a set since the last Read.
type turnover struct {
	joined keySet     // and is still there
	left   []core.Key // and was there at the last Read
}

func (t *turnover) follow(e Event) {
	switch {
	case e.Type == Added:
		asMap(&t.joined).Put(e.Key)
	case e.Type == Removed && !asMap(&t.joined).Delete(e.Key):
		t.left = append(t.left, e.Key)
	}
}

func (t *turnover) appendJoined(keys []core.Key) []core.Key {
	for key := range asMap(&t.joined).All() {
		keys = append(keys, key)
	}
	return keys
}

func (t *turnover) reset() {
	asMap(&t.joined).Clear()
	t.left = t.left[:0]
}

// followed is one of a reader's components.
type followed struct {
	component *component
	holders   turnover
	written   rowSet
}

// NewReader returns a reader of the world's entities and of some of its components.
// Close it when it is no longer needed, or the world goes on tracking for it.
func (db *DB) NewReader(components ...AnyComponent) *Reader {
	r := &Reader{db: db}
	for _, handle := range components {
		c := handle.untyped()
		if c.db != db {
			panic(c.foreign())
		}
		r.followed = append(r.followed, &followed{component: c})
		r.changes.Components = append(r.changes.Components, ComponentChanges{Component: handle})
	}
	return r
}

// Read returns what has changed since the last call. The first call reports the whole world as
// spawned and added, so a copy that is kept from the results alone is complete. After
// [Reader.Close] it reports nothing.
//
// The result is the reader's own memory, and is good until the next call. Its Written rows are
// good only until the next structural change. Read panics inside a loop or a callback.
func (r *Reader) Read() *Changes {
	r.db.mustBeAtRest("Reader.Read")
	if r.stops == nil && !r.closed {
		r.start()
	}
	changes := &r.changes
	changes.Destroyed = append(changes.Destroyed[:0], r.entities.left...)
	changes.Spawned = r.entities.appendJoined(changes.Spawned[:0])
	for i, f := range r.followed {
		r.readComponent(f, &changes.Components[i])
	}
	r.entities.reset()
	return changes
}

func (r *Reader) start() {
	db := r.db
	r.stops = append(r.stops,
		db.Added().Subscribe(r.entities.follow, core.Derived()),
		db.Removed().Subscribe(r.entities.follow, core.Derived()))
	for _, f := range r.followed {
		c := f.component
		r.stops = append(r.stops, c.public().KeyEvents().Subscribe(f.holders.follow, core.Derived()))
		c.readers = append(c.readers, &f.written)
		c.setTracked(trackedByReader, true)
	}
	for key := range db.All() {
		asMap(&r.entities.joined).Put(key)
		for _, f := range r.followed {
			if f.component.public().Has(key) {
				asMap(&f.holders.joined).Put(key)
			}
		}
	}
}

func (r *Reader) readComponent(f *followed, changes *ComponentChanges) {
	store, joined := &r.db.store, asMap(&f.holders.joined)
	changes.Removed = changes.Removed[:0]
	for _, key := range f.holders.left {
		switch _, record := store.Living(key); {
		case record == nil || asMap(&r.entities.joined).Get(key) != nil: // the entity that had it is in Destroyed
		case joined.Delete(key):
			asMap(&f.written.keys).Put(key)
		default:
			changes.Removed = append(changes.Removed, key)
		}
	}
	changes.Added = f.holders.appendJoined(changes.Added[:0])
	changes.Written = f.written.take(f.component, changes.Added, changes.Written[:0])
	r.db.tracker.unlist(&f.written)
	f.holders.reset()
}

// Close stops following the world. Closing twice is harmless.
func (r *Reader) Close() {
	r.db.mustOwn()
	for _, stop := range r.stops {
		stop()
	}
	for _, f := range r.followed {
		c := f.component
		c.readers = slices.DeleteFunc(c.readers, func(set *rowSet) bool { return set == &f.written })
		c.setTracked(trackedByReader, len(c.readers) != 0)
		r.db.tracker.unlist(&f.written)
		f.holders, f.written = turnover{}, rowSet{}
	}
	r.stops, r.entities, r.closed = nil, turnover{}, true
}
