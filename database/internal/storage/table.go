package storage

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/grow"
)

// A Table is the entities that have one set of types, sparse ones aside.
type Table struct {
	Keys []core.Key // by row
	room int        // how many rows there can be before makeRoom must be called
	ID   uint32     // the place in Store.Tables
	// Pinned says that somebody refers to the table's entities by their rows. Before a row
	// changes hands, the store then calls its OnVacate or OnUnpin.
	Pinned  bool
	Columns []Column // of the types that have a size

	// MovedAt is for the undo log: its serial when an entity last left the table.
	MovedAt uint64

	tags     []*Type
	reserved int // how many rows Reserve has promised room for
	store    *Store
	ahead    grow.Ahead
}

// Init gives an empty table its types. It is of no use until [Store.AddTable] has numbered it.
func (t *Table) Init(types []*Type) {
	t.Columns = make([]Column, 0, len(types))
	for _, each := range types {
		if each.Size == 0 {
			t.tags = append(t.tags, each)
		} else {
			t.Columns = append(t.Columns, newColumn(each))
		}
	}
}

// Column returns a type's column, or nil if the table lacks the type or it is a tag.
func (t *Table) Column(of *Type) *Column {
	for i := range t.Columns {
		if t.Columns[i].Type == of {
			return &t.Columns[i]
		}
	}
	return nil
}

// Extend adds n rows and returns the first. The caller must set their keys and values.
func (t *Table) Extend(n int) uint32 {
	row := len(t.Keys)
	if row+n > t.room {
		t.makeRoom(row + n)
	}
	if row == 0 {
		t.store.Occupied[t.ID>>6] |= 1 << (t.ID & 63)
	}
	t.Keys = t.Keys[:row+n]
	return uint32(row)
}

func (t *Table) makeRoom(rows int) {
	pool, capacity := t.store.Pool, leastCapacity(t.Keys, t.Columns)
	if rows > capacity {
		t.grow(max(rows, 2*len(t.Keys), minCapacity))
	} else if rows > t.startAhead(capacity) {
		growAhead(&t.ahead, pool, &t.Keys, t.Columns)
		t.rebind()
	}
	capacity = leastCapacity(t.Keys, t.Columns)
	t.room = grow.Next(rows, t.startAhead(capacity), capacity)
}

// startAhead returns the number of rows from which the table grows ahead.
func (t *Table) startAhead(capacity int) int {
	return max(t.store.Pool.Start(capacity, rowBytes(t.Columns), 6), t.reserved)
}

// Ready reports whether a row can be added without a call of [Table.Prepare]. Keeping
// that call apart lets the common case be inlined.
func (t *Table) Ready() bool { return len(t.Keys) != 0 && len(t.Keys) < t.room }

// Prepare readies the table for one more row.
func (t *Table) Prepare() { t.Keys = t.Keys[:t.Extend(1)] }

// push is Extend for one entity, in a table that is ready.
func (t *Table) push(key core.Key) uint32 {
	row := len(t.Keys)
	t.Keys = t.Keys[:row+1]
	t.Keys[row] = key
	return uint32(row)
}

// truncate keeps the first n rows.
func (t *Table) truncate(n uint32) {
	t.Keys = t.Keys[:n]
	if n == 0 {
		t.store.Occupied[t.ID>>6] &^= 1 << (t.ID & 63)
	}
}

// Reserve makes room for n more rows.
func (t *Table) Reserve(n int) {
	t.reserved = max(t.reserved, len(t.Keys)+n)
	t.grow(t.reserved)
}

// Unfilled returns how many of the reserved rows are not in use.
func (t *Table) Unfilled() int { return max(t.reserved-len(t.Keys), 0) }

// Shrink gives back the memory of the rows that are not in use.
func (t *Table) Shrink() {
	t.reserved, t.ahead = 0, grow.Ahead{}
	t.resize(len(t.Keys), func(have int) bool { return have > len(t.Keys) })
}

func (t *Table) grow(capacity int) {
	t.resize(capacity, func(have int) bool { return have < capacity })
}

// resize gives capacity to the keys and to each column whose own capacity is unfit.
func (t *Table) resize(capacity int, unfit func(int) bool) {
	if unfit(cap(t.Keys)) {
		t.Keys = append(make([]core.Key, 0, capacity), t.Keys...)
	}
	for i := range t.Columns {
		if c := &t.Columns[i]; unfit(c.capacity) {
			c.resize(len(t.Keys), capacity)
		}
	}
	t.rebind()
}

// rebind must follow any change to where the keys or columns are.
func (t *Table) rebind() {
	capacity := leastCapacity(t.Keys, t.Columns)
	t.room = grow.Next(len(t.Keys), t.startAhead(capacity), capacity)
	for i := range t.Columns {
		t.Columns[i].Type.setBase(t.ID, t.Columns[i].base)
	}
}

// Bytes returns the memory that is reserved for the keys and the columns.
func (t *Table) Bytes() int {
	total := keyBytes(t.Keys)
	for i := range t.Columns {
		total += t.Columns[i].Bytes()
	}
	return total
}

func keyBytes(keys []core.Key) int { return cap(keys) * keySize }
