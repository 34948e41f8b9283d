package database

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// An edge is what a shape does to the entities of one archetype, worked out
// once. A spawn comes from nowhere, and a destruction goes there.
type edge struct {
	revision uint64 // the hub's when plan was made
	plan     *plan  // nil if nobody needs to hear of the move
	from, to *Archetype
	carried  []columnPair // in both archetypes, if those differ
	dropped  []*column    // only in from
	copies   []columnCopy // writes that are a plain copy into a new cell
	direct   []*column    // by Value, if each is small and pointer-free, or a tag (nil)
	others   []columnWrite
	unsets   []*component // sparse
	shape    *shape       // nil for a destruction
}

type columnPair struct{ from, to *column }

type columnCopy struct {
	column   *column
	argument int
}

type columnWrite struct {
	write
	column  *column // nil for a tag or a sparse component
	present bool    // the archetype has the component already
}

// known returns the edge that leaves an archetype, or nil if none has yet.
func (s *shape) known(from uint32) *edge {
	if uint(from) < uint(len(s.edges)) {
		return s.edges[from]
	}
	return nil
}

func (db *DB) edge(s *shape, from uint32) *edge {
	if e := s.known(from); e != nil {
		return e
	}
	return db.newEdge(s, from)
}

func (db *DB) newEdge(s *shape, id uint32) *edge {
	from := db.archetypes[id]
	e := &edge{shape: s, from: from}
	mask := slices.Clone(from.mask)
	for _, c := range s.removes {
		if c.sparse != nil {
			e.unsets = append(e.unsets, c)
		}
		mask.remove(c.id)
	}
	for _, w := range s.writes {
		if w.component.sparse == nil {
			mask.add(w.component.id)
		}
	}
	e.to = db.archetype(mask)

	for i := range from.columns {
		if c := &from.columns[i]; !mask.has(c.component.id) {
			e.dropped = append(e.dropped, c)
		} else if e.to != from {
			e.carried = append(e.carried, columnPair{c, e.to.column(c.component)})
		}
	}
	for _, w := range s.writes {
		c := w.component
		switch column, present := e.to.column(c), from.mask.has(c.id); {
		case column != nil && !present && w.plain() && c.store.clone == nil:
			e.copies = append(e.copies, columnCopy{column, w.argument})
		case column != nil || present || c.sparse != nil:
			e.others = append(e.others, columnWrite{w, column, present})
		}
	}
	e.direct = e.findDirect()
	for len(s.edges) <= int(id) {
		s.edges = append(s.edges, nil)
	}
	s.edges[id] = e
	return e
}

func (e *edge) findDirect() []*column {
	if len(e.others)+len(e.unsets) != 0 {
		return nil
	}
	direct := make([]*column, len(e.shape.terms))
	for _, w := range e.copies {
		if !w.column.small() {
			return nil
		}
		direct[w.argument] = w.column
	}
	return direct
}

// alone is the index of an entity that is not part of a bulk change.
const alone = -1

// move takes one entity along e and tells nobody. index is its place in a bulk
// change.
func (db *DB) move(e *edge, key core.Key, values []Value, index int) {
	r := &db.records[key.Slot()]
	if db.journal != nil {
		db.journal.recordMove(e, key, r)
	}
	switch {
	case e.shape == nil:
		db.erase(e.from, key, r)
		return
	case r.archetype == nowhere:
		if !e.to.ready() {
			e.to.prepare()
		}
		db.place(e.to, key, r)
	case e.to != e.from:
		db.relocate(e, key, r)
	}
	if e.direct != nil {
		writeDirect(e.direct, r.row, values)
	} else {
		db.write(e, key, r, values, index)
	}
}

// place puts a new entity in an archetype that is ready.
func (db *DB) place(a *Archetype, key core.Key, r *record) {
	r.archetype, r.row = a.id, a.push(key)
	r.flags &^= reserved
	db.count++
}

func (db *DB) relocate(e *edge, key core.Key, r *record) {
	if !e.to.ready() {
		e.to.prepare()
	}
	row, last, target := r.row, uint32(len(e.from.keys)-1), e.to.push(key)
	for _, pair := range e.carried {
		if c := pair.from; c.plainSize == 16 {
			cell := c.at(row)
			copy16(pair.to.at(target), cell)
			copy16(cell, c.at(last))
		} else {
			c.copyValue(pair.to.at(target), c.at(row))
			c.evict(row, last)
		}
	}
	for _, c := range e.dropped {
		if c.plainSize == 16 {
			copy16(c.at(row), c.at(last))
		} else {
			c.evict(row, last)
		}
	}
	db.vacate(e.from, row, last)
	r.archetype, r.row = e.to.id, target
}

func (db *DB) erase(a *Archetype, key core.Key, r *record) {
	row, last := r.row, uint32(len(a.keys)-1)
	for i := range a.columns {
		if c := &a.columns[i]; c.plainSize == 16 {
			copy16(c.at(row), c.at(last))
		} else {
			c.evict(row, last)
		}
	}
	db.vacate(a, row, last)
	if r.flags|r.sparse != 0 {
		db.detach(key, r)
	}
	db.recycle(key.Slot(), r)
	db.count--
}

// vacate gives row to the entity of the last row, whose values have moved there.
func (db *DB) vacate(a *Archetype, row, last uint32) {
	moved := a.keys[last]
	a.keys[row] = moved
	db.records[moved.Slot()].row = row
	a.truncate(last)
}

// detach removes what a dying entity has outside its archetype.
func (db *DB) detach(key core.Key, r *record) {
	if r.flags&named != 0 {
		db.unbind(key)
	}
	for i := 0; r.sparse != 0; i++ {
		db.sparse[i].sparse.remove(key.Slot(), r)
	}
}

// write gives its values to an entity that has arrived.
func (db *DB) write(e *edge, key core.Key, r *record, values []Value, index int) {
	row := r.row
	for _, w := range e.copies {
		if c := w.column; c.plainSize == 16 {
			copy16(c.at(row), values[w.argument].data)
		} else {
			c.copyValue(c.at(row), values[w.argument].data)
		}
	}
	for i := range e.others {
		e.others[i].apply(key, r, values, index)
	}
	for _, c := range e.unsets {
		c.sparse.remove(key.Slot(), r)
	}
}

func (w *columnWrite) apply(key core.Key, r *record, values []Value, index int) {
	c, column, row := w.component, w.column, r.row
	if !c.unwatched() && (w.present || c.sparse != nil && c.sparse.has(key.Slot())) {
		c.touch(key)
	}
	if c.sparse != nil {
		column, row = &c.sparse.values, c.sparse.insert(key, r)
	}
	switch from := w.from(values); {
	case c.size == 0:
	case w.each:
		first, _ := c.store.elements(borrow(from))
		column.copyValue(column.at(row), offset(first, max(index, 0), c.size))
	case c.store.clone != nil && (w.fixed != nil || index != alone):
		c.store.clone(column.at(row), borrow(from), 1)
	default:
		column.copyValue(column.at(row), from)
	}
}
