package undo

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// Each method in this file must be called just before the change that it records, unless
// it says otherwise.

// RecordAllocated follows [slots.Index.Take]. added says that the slot was new.
func (l *Log) RecordAllocated(key core.Key, added bool) {
	e := Entry{Kind: Allocated, Key: key}
	if added {
		e.row = 1
	}
	l.add(e)
}

// RecordRecycled records that the slot of an entity which was never placed is freed.
func (l *Log) RecordRecycled(key core.Key) { l.add(Entry{Kind: Recycled, Key: key}) }

// RecordBound records that an entity gets a name.
func (l *Log) RecordBound(key core.Key) { l.add(Entry{Kind: Bound, Key: key}) }

// RecordTableAdded records that a table is made.
func (l *Log) RecordTableAdded() { l.add(Entry{Kind: TableAdded}) }

// RecordCustom has undo called if the log goes back past this point. undo may be nil, for
// an entry that only tells two checkpoints apart.
func (l *Log) RecordCustom(undo func()) { l.add(Entry{Kind: Custom, undo: undo}) }

// RecordGained records that an entity is given a type, unless it has that already.
// withPast asks for what [Log.Past] needs.
func (l *Log) RecordGained(t *storage.Type, key core.Key, r *slots.Record, withPast bool) {
	if t.Has(key.Slot(), r) {
		return
	}
	if withPast {
		l.add(Entry{Kind: Absent, Key: key, Type: t})
	}
	if t.Sparse != nil {
		l.add(Entry{Kind: Inserted, Key: key, Type: t})
	}
}

// RecordLost records that an entity loses a type, if it has it. For a type in a table,
// [Log.RecordMoved] must follow.
func (l *Log) RecordLost(t *storage.Type, key core.Key, r *slots.Record) {
	switch value := t.Find(key.Slot(), r); {
	case value == nil:
	case t.Sparse != nil:
		l.add(Entry{Kind: Evicted, Key: key, Type: t, value: l.keep(t, value), row: t.Sparse.Index.Get(key.Slot()) - 1})
	default:
		l.add(Entry{Kind: Dropped, Key: key, Type: t, value: l.keep(t, value)})
	}
}

// RecordMoved records that an entity leaves its table, which for a spawn is [slots.Nowhere].
func (l *Log) RecordMoved(key core.Key, r *slots.Record) {
	t := l.store.Tables[r.Table]
	// Only a block refers to entities by row, so without one, nobody asks where they were.
	if last := len(t.Keys) - 1; last > int(r.Row) && l.blocks.any() {
		l.add(Entry{Kind: Displaced, Key: t.Keys[last], Table: t.ID, row: uint32(last)})
	}
	l.add(Entry{Kind: Moved, Key: key, Table: t.ID, row: r.Row})
	t.MovedAt = l.serial
}

// RecordErased records that an entity is destroyed. [Log.RecordLost] must come first for
// the types in its table.
func (l *Log) RecordErased(key core.Key, r *slots.Record) {
	for i := 0; r.Sparse != 0 && i < len(l.store.Sparse); i++ {
		l.RecordLost(l.store.Sparse[i], key, r)
	}
	l.RecordMoved(key, r)
	if r.Flags&slots.Named != 0 {
		l.add(Entry{Kind: Unbound, Key: key, name: l.store.NameOf(key)})
	}
	l.RecordRecycled(key)
}

// RecordValue records a write to one entity's value.
func (l *Log) RecordValue(t *storage.Type, key core.Key, r *slots.Record) {
	if t.Size == 0 {
		return
	}
	if t.Clone != nil && l.clonedAlready(t, key) {
		return
	}
	value := l.keep(t, t.Find(key.Slot(), r))
	l.add(Entry{Kind: Written, Key: key, Type: t, value: value})
	l.detach(t, value, 1)
}

// A recentClone is a value that RecordValue has cloned, and the serial of its entry.
type recentClone struct {
	of     *storage.Type
	key    core.Key
	serial uint64
}

// clonedAlready reports whether a value is known to have been recorded since the last checkpoint, and
// otherwise notes that it is about to be. Without it, a list that grows by n writes would be kept n times.
func (l *Log) clonedAlready(t *storage.Type, key core.Key) bool {
	if l.recentClones == nil {
		l.recentClones = make([]recentClone, 256)
	}
	recent := &l.recentClones[(uint(key.Slot())+7*uint(t.ID))%uint(len(l.recentClones))]
	if recent.of == t && recent.key == key && recent.serial > l.checkpoint {
		return true
	}
	*recent = recentClone{t, key, l.serial + 1}
	return false
}

// keep copies a value to the page of the next entry.
func (l *Log) keep(t *storage.Type, value storage.Address) storage.Address {
	return l.open().values.Keep(t, value)
}

// detach clones the copies of values that stay in the store. A value that leaves the store
// needs no clone.
func (l *Log) detach(t *storage.Type, first storage.Address, n int) {
	for next := 0; t.Clone != nil && next < n; {
		l.cloning = cloning{t, first, next, n}
		l.protect(l.cloneRest())
		next = l.cloning.next
	}
}

// A cloning is the values that detach has yet to clone. It is kept in the log, so that
// protect can be given a function that is made only once.
type cloning struct {
	of      *storage.Type
	first   storage.Address
	next, n int
}

func (l *Log) cloneRest() func() {
	if l.clone == nil {
		l.clone = func() {
			for c := &l.cloning; c.next < c.n; {
				spoiled := l.spoiled
				c.next, l.spoiled = c.next+1, l.serial // in case it panics
				c.of.Clone(c.of.Offset(c.first, c.next-1))
				l.spoiled = spoiled
			}
		}
	}
	return l.clone
}
