package database

import "github.com/shoal-ecs/shoal/core"

// undo reverses one entry, silently. All later ones have been undone, so the
// world is exactly as the entry's change left it. later is those entries.
func (db *DB) undo(e *entry, later []*entry) {
	switch e.what {
	case entryAllocated:
		db.unallocate(e.key, e.row == 1)
	case entryRecycled:
		r := &db.records[e.key.Slot()]
		if db.free == e.key.Slot()+1 { // else the slot was retired
			db.free = r.row
		}
		*r = record{stamp: stampOf(e.key)}
	case entryBound:
		db.unbind(e.key)
		db.records[e.key.Slot()].flags &^= named
	case entryUnbound:
		db.link(e.name, e.key, &db.records[e.key.Slot()])
	case entryMoved:
		db.moveBack(e, later)
	case entryInserted:
		e.component.sparse.remove(e.key.Slot(), &db.records[e.key.Slot()])
	case entryEvicted:
		e.component.sparse.reinsert(e, &db.records[e.key.Slot()])
	case entryWritten:
		e.component.store.copy(e.component.addressAt(e.key, &db.records[e.key.Slot()]), e.value, 1)
	case entryCustom:
		e.undo()
	case entryDropped, entryAbsent, entryArchetype:
	}
}

func (db *DB) unallocate(key core.Key, fresh bool) {
	if fresh {
		db.records[key.Slot()] = record{}
		db.records = db.records[:key.Slot()]
		return
	}
	db.records[key.Slot()] = record{stamp: stampOf(key) & generationMask, row: db.free}
	db.free = key.Slot() + 1
}

// moveBack takes an entity from the last row of the archetype that it reached to
// the row that it left, and that row's tenant back to the end.
func (db *DB) moveBack(e *entry, later []*entry) {
	from, to, r := e.edge.from, e.edge.to, &db.records[e.key.Slot()]
	if from.id == nowhere {
		db.count--
	} else {
		last := from.extend(1)
		if last != e.row {
			from.keys[last] = from.keys[e.row]
			db.records[from.keys[last].Slot()].row = last
		}
		from.keys[e.row] = e.key
		for i := range from.columns {
			c := &from.columns[i]
			c.copyValue(c.at(last), c.at(e.row))
			if carried := to.column(c.component); carried != nil {
				c.copyValue(c.at(e.row), carried.at(r.row))
			}
		}
		for ; len(later) > 0 && later[0].what == entryDropped; later = later[1:] {
			if c := from.column(later[0].component); c != nil {
				c.copyValue(c.at(e.row), later[0].value)
			}
		}
	}
	if to.id == nowhere {
		db.count++
	} else {
		for i := range to.columns {
			to.columns[i].evict(r.row, r.row)
		}
		to.truncate(r.row)
	}
	r.archetype, r.row = from.id, e.row
}

// reinsert is the inverse of remove.
func (s *sparseSet) reinsert(e *entry, r *record) {
	last := s.insert(e.key, r)
	tenant := s.keys[e.row]
	s.keys[last], *s.index.at(tenant.Slot()) = tenant, last+1
	s.keys[e.row], *s.index.at(e.key.Slot()) = e.key, e.row+1
	if c := &s.values; c.size != 0 {
		c.copyValue(c.at(last), c.at(e.row))
		c.copyValue(c.at(e.row), e.value)
	}
}
