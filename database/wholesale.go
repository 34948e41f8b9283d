package database

// This file moves whole archetypes a column at a time. Rows and slots end up in
// the same order as if each entity had moved in turn, because an observer can
// decide which of the two ways is taken.

import "github.com/shoal-ecs/shoal/core"

// wholesale reports whether entities can take e without being visited.
func (db *DB) wholesale(e *edge) bool {
	for i := range e.others {
		if e.others[i].component.sparse != nil {
			return false
		}
	}
	return len(e.unsets) == 0 && db.quiet(e)
}

func (db *DB) spawnRows(e *edge, kind uint8, n int, values []Value) []core.Key {
	a := e.to
	first := a.extend(n)
	keys := a.keys[first:]
	stamp, id, free, records := uint32(kind)<<stampKindShift, a.id, db.free, db.records
	i := 0
	for ; i < len(keys) && free != 0; i++ {
		r := &records[free-1]
		keys[i] = keyOf(r.stamp|stamp, free-1)
		r.stamp, r.archetype, r.row, free = r.stamp|stamp, id, first+uint32(i), r.row
	}
	if fresh := len(keys) - i; fresh > cap(records)-len(records) {
		db.growRecords(max(fresh, len(records)))
		records = db.records
	}
	for ; i < len(keys); i++ {
		keys[i] = keyOf(stamp, uint32(len(records)))
		records = append(records, record{stamp: stamp, archetype: id, row: first + uint32(i)})
	}
	db.free, db.records = free, records
	db.count += n
	db.writeRows(e, first, n, values, 0)
	return keys
}

// editRows takes the first n entities of e.from along e. Unless they stay where
// they are, that is all of them.
func (db *DB) editRows(e *edge, n int, values []Value, index int) {
	from, to := e.from, e.to
	first := uint32(len(to.keys))
	switch {
	case from == to:
		db.writeRows(e, 0, n, values, index)
		return
	case first == 0: // trade memory rather than copy it
		from.keys, to.keys = to.keys, from.keys[:0]
		for _, pair := range e.carried {
			*pair.from, *pair.to = *pair.to, *pair.from
		}
		for i := range to.columns {
			if c := &to.columns[i]; c.capacity < n {
				c.resize(0, cap(to.keys))
			}
		}
		from.rebind()
		to.rebind()
		to.extend(n)
		for _, key := range to.keys {
			db.records[key.Slot()].archetype = to.id
		}
	default:
		to.extend(n)
		copy(to.keys[first:], from.keys)
		for _, pair := range e.carried {
			pair.from.component.store.copy(pair.to.at(first), pair.from.base, n)
			pair.from.wipe(n)
		}
		for i, key := range from.keys {
			r := &db.records[key.Slot()]
			r.archetype, r.row = to.id, first+uint32(i)
		}
	}
	for _, c := range e.dropped {
		c.wipe(n)
	}
	from.truncate(0)
	db.writeRows(e, first, n, values, index)
}

// writeRows is DB.write for n rows of e.to, the first of which has the given
// index in the bulk change.
func (db *DB) writeRows(e *edge, first uint32, n int, values []Value, index int) {
	for _, w := range e.copies {
		w.column.component.store.fill(w.column.at(first), borrow(values[w.argument].data), n)
	}
	for i := range e.others {
		w := &e.others[i]
		c := w.component
		if w.present {
			c.touchAll(e.to.keys[first:][:n])
		}
		switch from := w.from(values); {
		case c.size == 0:
		case w.each:
			elements, _ := c.store.elements(borrow(from))
			c.store.copy(w.column.at(first), offset(elements, index, c.size), n)
		case c.store.clone != nil:
			c.store.clone(w.column.at(first), borrow(from), n)
		default:
			c.store.fill(w.column.at(first), borrow(from), n)
		}
	}
}

func (db *DB) eraseRows(a *Archetype) {
	records, free := db.records, db.free
	for _, key := range a.keys {
		r := &records[key.Slot()]
		if r.flags|r.sparse != 0 {
			db.detach(key, r)
		}
		free = r.vacate(key.Slot(), free)
	}
	db.free = free
	for i := range a.columns {
		a.columns[i].wipe(len(a.keys))
	}
	db.count -= len(a.keys)
	a.truncate(0)
}
