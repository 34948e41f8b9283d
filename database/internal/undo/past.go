package undo

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// An index chains the entries about each value, and about each entity's position. Only
// [Log.Past] needs it, so it is brought up to date there, and costs nothing otherwise.
type index struct {
	latest  map[subject]uint64 // the serial of the last entry about each
	through uint64             // the serial up to which entries are indexed
}

// A subject is an entity's value of a type or, if that is nil, its position.
type subject struct {
	of  *storage.Type
	key core.Key
}

func (e *Entry) subject() (s subject, indexed bool) {
	switch e.Kind {
	case Moved, Displaced, Dropped, Evicted, Absent, Written:
		return subject{e.Type, e.Key}, true
	default:
		return s, false
	}
}

func (l *Log) updateIndex() {
	if l.index.latest == nil {
		l.index.latest = map[subject]uint64{}
	}
	for serial, e := range l.After(max(l.index.through, l.oldest)) {
		if s, indexed := e.subject(); indexed {
			e.previous, l.index.latest[s] = l.index.latest[s], serial
		}
	}
	l.index.through = l.serial
}

// forget must be told of each page that the log forgets.
func (x *index) forget(p *page) {
	for i := 0; i < len(p.entries) && p.first+uint64(i) <= x.through; i++ {
		if s, indexed := p.entries[i].subject(); indexed && x.latest[s] == p.first+uint64(i) {
			delete(x.latest, s)
		}
	}
}

// drop must be told of each entry that is undone, newest first. previous is the entry's,
// or zero if that has been forgotten.
func (x *index) drop(serial uint64, e *Entry, previous uint64) {
	if s, indexed := e.subject(); indexed && serial <= x.through {
		if x.latest[s] = previous; previous == 0 {
			delete(x.latest, s)
		}
	}
}

// Past returns where the value that an entity had at a checkpoint is, or nil if it had
// none. Every write to the type since then must have been recorded. The cost follows the
// entity's own writes and moves since then.
func (l *Log) Past(t *storage.Type, key core.Key, at uint64) storage.Address {
	if l.index.through != l.serial {
		l.updateIndex()
	}
	var value storage.Address
	var now slots.Record
	if _, r := l.store.Living(key); r != nil {
		value, now = t.Find(key.Slot(), r), *r
	}
	// The oldest entry after the checkpoint that saved the value has the answer.
	found := l.serial + 1
	for serial := l.index.latest[subject{t, key}]; serial > at; {
		e := l.entry(serial)
		value, found, serial = e.value, serial, e.previous
	}
	if !l.blocks.any() {
		return value
	}
	// Blocks go by row, so follow the entity back through the rows that it has had.
	table, row, until := now.Table, now.Row, l.serial+1
	for moved := l.index.latest[subject{nil, key}]; ; {
		since := max(moved, at)
		for serial := l.blocks.latest[blockID{t, table, row / blockRows}]; serial > since; {
			e := l.entry(serial)
			if b := e.block; serial < min(until, found) && b.holds(row) {
				value, found = t.Offset(b.values, int(row-b.from)), serial
			}
			serial = e.previous
		}
		if moved <= at {
			return value
		}
		e := l.entry(moved)
		table, row, until, moved = e.Table, e.row, moved, e.previous
	}
}
