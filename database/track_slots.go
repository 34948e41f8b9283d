package database

// A Reader says which entities and values have changed. A copy of the world that must go on exactly
// as the original would also needs the order of rows and of free slots. A SlotReader gives that:
//
//	rows a b c d    b is destroyed, and d fills its row    the slots of b and d are reported

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A SlotReader follows where a world keeps its entities. With a [Reader] for the values, it has all that
// is needed to bring an [Image] up to date, at a cost that follows the change. It follows rewinds. After
// a restore, capture a new image.
//
// While one is open, structural changes take the same slower path as under a [Journal].
type SlotReader struct {
	db      *DB
	touched keySet // has one key, of any generation, for each slot that may have changed
	changes SlotChanges
}

// SlotChanges is what a [SlotReader] reports.
type SlotChanges struct {
	// Count is how many slots the world has. A rewind can lower it.
	Count int
	// FirstFree is the slot that will be used next, or -1 if none is free.
	FirstFree int
	// Slots has those that may have changed, in ascending order.
	Slots []Slot
	// Sparse has every sparse component of the entities in Slots, in the same order.
	Sparse []SparseRow
}

// A Slot is the state of one of a world's slots.
type Slot struct {
	Number uint32
	// Archetype is nil if the slot has no entity.
	Archetype *Archetype
	// Key, Name and Row are those of the entity. Name is zero if it has none.
	Key, Name core.Key
	Row       int
	// Generation is that of the next key in a free slot, and NextFree is the slot that will be used after
	// it, or -1. A slot without an entity that this list does not lead to is retired.
	Generation uint32
	NextFree   int
}

// A SparseRow is an entity's place among those that have a sparse component.
type SparseRow struct {
	Key       core.Key
	Component AnyComponent
	Row       int
}

// NewSlotReader returns a reader of the changes from now on. Close it when it is no longer needed.
// It panics inside a loop or a callback.
func (db *DB) NewSlotReader() *SlotReader {
	db.mustBeAtRest("NewSlotReader")
	r := &SlotReader{db: db}
	db.slotReaders = append(db.slotReaders, r)
	db.hub.Revise() // no edge is quiet any more
	return r
}

// Read returns what has changed since the last call. The result is the reader's own memory, and is good
// until the next call. Read panics inside a loop or a callback.
func (r *SlotReader) Read() *SlotChanges {
	r.db.mustBeAtRest("SlotReader.Read")
	store, c := &r.db.store, &r.changes
	*c = SlotChanges{len(store.Records), int(store.Free) - 1, c.Slots[:0], c.Sparse[:0]}
	for key := range asMap(&r.touched).All() {
		if int(key.Slot()) < c.Count {
			r.readSlot(key.Slot())
		}
	}
	asMap(&r.touched).Clear()
	return c
}

func (r *SlotReader) readSlot(number uint32) {
	db, c := r.db, &r.changes
	record := &db.store.Records[number]
	if record.Table == nowhere {
		c.Slots = append(c.Slots, Slot{Number: number, Generation: record.Stamp, NextFree: int(record.Row) - 1})
		return
	}
	key := slots.KeyOf(record.Stamp, number)
	c.Slots = append(c.Slots, Slot{Number: number, Archetype: db.archetypes.all[record.Table], Key: key, Name: db.store.NameOf(key), Row: int(record.Row)})
	for i := 0; record.Sparse != 0 && i < len(db.store.Sparse); i++ {
		if t := db.store.Sparse[i]; t.Sparse.Has(number) {
			c.Sparse = append(c.Sparse, SparseRow{key, db.registry.components[t.ID].handle, int(t.Sparse.Index.Get(number)) - 1})
		}
	}
}

// Close stops following the world. Closing twice is harmless.
func (r *SlotReader) Close() {
	r.db.mustOwn()
	r.db.slotReaders = slices.DeleteFunc(r.db.slotReaders, func(other *SlotReader) bool { return other == r })
	r.touched = keySet{}
	r.db.hub.Revise()
}

// touchSlot tells the slot readers that the slot of an allocated key changes.
func (db *DB) touchSlot(key core.Key) {
	for _, r := range db.slotReaders {
		asMap(&r.touched).Put(key)
	}
}

// touchMove comes just before an entity takes e. It also touches those that will fill its rows.
func (db *DB) touchMove(e *edge, key core.Key, r *slots.Record) {
	db.touchSlot(key)
	if keys := e.from.table.Keys; e.to != e.from && len(keys) != 0 {
		db.touchSlot(keys[len(keys)-1])
	}
	leave := func(set *storage.SparseSet) {
		if set.Has(key.Slot()) {
			db.touchSlot(set.Keys[len(set.Keys)-1])
		}
	}
	for i := 0; e.shape == nil && r.Sparse != 0 && i < len(db.store.Sparse); i++ {
		leave(db.store.Sparse[i].Sparse)
	}
	for _, c := range e.unsets {
		leave(c.store.Sparse)
	}
}

// Gather copies the values that some entities have for a column's component into its Values, which must
// be a []T with an element for each key. It is [Component.Get] for many, without the type: the copies share
// what they point to with the world. An entity that lacks the component gives the zero value.
func (c Column) Gather(keys []core.Key) {
	component := c.Component.untyped()
	store := &component.store
	first, n, ok := store.Unwrap(c.Values)
	if !ok || n != len(keys) {
		panic("database: Gather of " + component.name + " needs a slice of its type, with an element for each key")
	}
	for i := 0; store.Size != 0 && i < n; i++ {
		if value := component.find(keys[i]); value != nil {
			store.Copy(store.Offset(first, i), value, 1)
		} else {
			store.Clear(store.Offset(first, i), 1)
		}
	}
}
