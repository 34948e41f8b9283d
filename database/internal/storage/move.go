package storage

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// A Route is the columns to copy when an entity moves from one table to another.
type Route struct {
	From, To *Table
	carried  []columnPair // in both tables, if those differ
	dropped  []*Column    // only in From
}

type columnPair struct{ from, to *Column }

// NewRoute works out the route between two tables.
func NewRoute(from, to *Table) Route {
	route := Route{From: from, To: to}
	for i := range from.Columns {
		c := &from.Columns[i]
		if other := to.Column(c.Type); other == nil {
			route.dropped = append(route.dropped, c)
		} else if to != from {
			route.carried = append(route.carried, columnPair{c, other})
		}
	}
	return route
}

// Place puts a new entity in the last row of a table that is [Table.Ready]. The caller
// must set its values.
func (s *Store) Place(t *Table, key core.Key, r *slots.Record) {
	r.Table, r.Row = t.ID, t.push(key)
	r.Flags &^= slots.Reserved
	s.Count++
}

// Move takes an entity to the last row of another table. The caller must set the values
// that it gains.
func (s *Store) Move(route *Route, key core.Key, r *slots.Record) {
	if route.From.Pinned {
		s.OnVacate(route.From, r.Row)
	}
	if !route.To.Ready() {
		route.To.Prepare()
	}
	row, last, target := r.Row, uint32(len(route.From.Keys)-1), route.To.push(key)
	for _, pair := range route.carried {
		if c := pair.from; c.plainSize == 16 {
			cell, lastCell := at16(c.base, row), at16(c.base, last)
			copy16(at16(pair.to.base, target), cell)
			copy16(cell, lastCell)
		} else {
			c.copyValue(pair.to.At(target), c.At(row))
			c.evict(row, last)
		}
	}
	for _, c := range route.dropped {
		if c.plainSize == 16 {
			copy16(at16(c.base, row), at16(c.base, last))
		} else {
			c.evict(row, last)
		}
	}
	s.fillGap(route.From, row, last)
	r.Table, r.Row = route.To.ID, target
}

// MoveSeries is [Store.Move] for the first of some keys, which must be in route.From, and for as
// many of those that follow as it can take along. It returns how many have moved; they are the
// last rows of route.To. It moves the keys first, and then the values a column at a time.
func (s *Store) MoveSeries(route *Route, keys []core.Key) int {
	from, to := route.From, route.To
	if from.Pinned || len(keys) == 1 {
		s.Move(route, keys[0], s.Match(keys[0]))
		return 1
	}
	if !to.Ready() {
		to.Prepare()
	}
	var vacated [128]uint32
	first, count := uint32(len(to.Keys)), uint32(len(from.Keys))
	rows := vacated[:min(len(keys), len(vacated), max(to.room-int(first), 1))]
	records, fromKeys, fromID, toID := s.Records, from.Keys, from.ID, to.ID
	for i, key := range keys[:len(rows)] {
		r := s.Match(key)
		if r == nil || r.Table != fromID {
			rows = rows[:i]
			break
		}
		row, moved := r.Row, fromKeys[count-1-uint32(i)]
		rows[i], fromKeys[row] = row, moved
		records[moved.Slot()].Row = row
		r.Table, r.Row = toID, first+uint32(i)
	}
	to.Keys = append(to.Keys, keys[:len(rows)]...)
	from.truncate(count - uint32(len(rows)))
	for _, pair := range route.carried {
		pair.from.carry(rows, count-1, pair.to, first)
	}
	for _, c := range route.dropped {
		c.drop(rows, count-1)
	}
	return len(rows)
}

// carry moves the values of some rows, in turn, to another column from row first on. The value
// that is last at that moment fills each gap.
func (c *Column) carry(rows []uint32, last uint32, to *Column, first uint32) {
	if c.plainSize != 16 {
		for i, row := range rows {
			c.copyValue(to.At(first+uint32(i)), c.At(row))
			c.evict(row, last-uint32(i))
		}
		return
	}
	source, target := c.base, to.At(first)
	for i, row := range rows {
		copy16(at16(target, uint32(i)), at16(source, row))
		copy16(at16(source, row), at16(source, last-uint32(i)))
	}
}

// drop is carry for values that go nowhere.
func (c *Column) drop(rows []uint32, last uint32) {
	for i, row := range rows {
		if c.plainSize == 16 {
			copy16(at16(c.base, row), at16(c.base, last-uint32(i)))
		} else {
			c.evict(row, last-uint32(i))
		}
	}
}

// Erase destroys an entity of a table, and frees its slot and its name.
func (s *Store) Erase(t *Table, key core.Key, r *slots.Record) {
	if t.Pinned {
		s.OnVacate(t, r.Row)
	}
	row, last := r.Row, uint32(len(t.Keys)-1)
	for i := range t.Columns {
		if c := &t.Columns[i]; c.plainSize == 16 {
			copy16(at16(c.base, row), at16(c.base, last))
		} else {
			c.evict(row, last)
		}
	}
	s.fillGap(t, row, last)
	if r.Flags|r.Sparse != 0 {
		s.detach(key, r)
	}
	s.Recycle(key.Slot(), r)
	s.Count--
}

// fillGap gives row to the entity of the last row, whose values have moved there.
func (s *Store) fillGap(t *Table, row, last uint32) {
	moved := t.Keys[last]
	t.Keys[row] = moved
	s.Records[moved.Slot()].Row = row
	t.truncate(last)
}

// detach removes what a dying entity has outside its table.
func (s *Store) detach(key core.Key, r *slots.Record) {
	if r.Flags&slots.Named != 0 {
		s.Unbind(key)
	}
	for i := 0; r.Sparse != 0; i++ {
		s.Sparse[i].Sparse.Remove(key.Slot(), r)
	}
}

// MoveBack is the inverse of Place, of Move, or of what Erase does to a table. It takes an
// entity from the last row of its table to the row that it had in another, and moves that
// row's entity back to the end. The caller must set the values that it gains.
func (s *Store) MoveBack(key core.Key, to *Table, row uint32) {
	r := &s.Records[key.Slot()]
	from := s.Tables[r.Table]
	if from.Pinned || to.Pinned {
		s.OnUnpin()
	}
	if to.ID == slots.Nowhere {
		s.Count--
	} else {
		last := to.Extend(1)
		if last != row {
			to.Keys[last] = to.Keys[row]
			s.Records[to.Keys[last].Slot()].Row = last
		}
		to.Keys[row] = key
		for i := range to.Columns {
			c := &to.Columns[i]
			c.Set(last, c.At(row))
			if carried := from.Column(c.Type); carried != nil {
				c.Set(row, carried.At(r.Row))
			}
		}
	}
	if from.ID == slots.Nowhere {
		s.Count++
	} else {
		for i := range from.Columns {
			from.Columns[i].evict(r.Row, r.Row)
		}
		from.truncate(r.Row)
	}
	r.Table, r.Row = to.ID, row
}

// The rest of this file works on whole tables, a column at a time. Rows and slots must end
// up as if each entity had been handled in turn, because an observer, which comes and goes
// with goroutine timing, can decide which of the two ways is taken.

// PlaceMany adds n new entities to a table, and returns the first row. The caller must
// set their values.
func (s *Store) PlaceMany(t *Table, kind uint8, n int) uint32 {
	first := t.Extend(n)
	s.TakeMany(t.Keys[first:], kind, t.ID, first)
	s.Count += n
	return first
}

// MoveAll is [Store.Move] for every entity of a table. It returns their first new row.
func (s *Store) MoveAll(route *Route) uint32 {
	from, to := route.From, route.To
	if from.Pinned {
		s.OnUnpin()
	}
	n, first := len(from.Keys), uint32(len(to.Keys))
	if first == 0 {
		s.swapMemory(route)
	} else {
		to.Extend(n)
		copy(to.Keys[first:], from.Keys)
		for _, pair := range route.carried {
			pair.from.Type.Copy(pair.to.At(first), pair.from.base, n)
			pair.from.wipe(n)
		}
		for i, key := range from.Keys {
			r := &s.Records[key.Slot()]
			r.Table, r.Row = to.ID, first+uint32(i)
		}
	}
	for _, c := range route.dropped {
		c.wipe(n)
	}
	from.truncate(0)
	if first == 0 && (from.room < from.reserved || to.room < to.reserved) { // the swap gave reserved memory away
		from.grow(from.reserved)
		to.grow(to.reserved)
	}
	return first
}

// swapMemory moves all rows to an empty table by exchanging the tables' arrays.
func (s *Store) swapMemory(route *Route) {
	from, to, n := route.From, route.To, len(route.From.Keys)
	from.Keys, to.Keys = to.Keys, from.Keys[:0]
	for _, pair := range route.carried {
		*pair.from, *pair.to = *pair.to, *pair.from
	}
	for i := range to.Columns {
		if c := &to.Columns[i]; c.capacity < n {
			c.resize(0, cap(to.Keys))
		}
	}
	from.rebind()
	to.rebind()
	to.Extend(n)
	records, id := s.Records, to.ID
	for _, key := range to.Keys {
		records[key.Slot()].Table = id
	}
}

// EraseAll is [Store.Erase] for every entity of a table.
func (s *Store) EraseAll(t *Table) {
	if t.Pinned {
		s.OnUnpin()
	}
	records, free := s.Records, s.Free
	for _, key := range t.Keys {
		r := &records[key.Slot()]
		if r.Flags|r.Sparse != 0 {
			s.detach(key, r)
		}
		free = r.Recycle(key.Slot(), free)
	}
	s.Free = free
	for i := range t.Columns {
		t.Columns[i].wipe(len(t.Keys))
	}
	s.Count -= len(t.Keys)
	t.truncate(0)
}
