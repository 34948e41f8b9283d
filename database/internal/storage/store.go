// Package storage holds a world's values in memory. It has all of the database's unsafe
// code, apart from codec's. It tells nobody of a change, queues nothing and checks no argument.
//
// Entities with the same set of types share a [Table], which has a [Column] for each type
// and a row for each entity. Giving an entity another type moves it to another table, and
// the last row of the old table fills the gap:
//
//	{Position}  a b c   =>  {Position}            c b
//	                        {Position, Velocity}  a
//
// A sparse type is in no table, and keeps its values in a [SparseSet].
package storage

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// A Store is the entities of one world.
type Store struct {
	slots.Index
	Count    int      // of living entities
	Tables   []*Table // by id; the first is [slots.Nowhere]
	Occupied Bitset   // the ids of the tables that have rows
	Types    []*Type  // by id
	Sparse   []*Type  // those that have a SparseSet

	// OnVacate is called before one entity leaves a Pinned table, and the last takes its row.
	OnVacate func(t *Table, row uint32)
	// OnUnpin is called before rows of a Pinned table change hands in any other way. It must clear Pinned.
	OnUnpin func()
}

// Init readies the zero Store. nowhere becomes the table of free and reserved slots.
func (s *Store) Init(nowhere *Table) {
	s.OnMove = func() {
		for _, t := range s.Types {
			t.Records = s.Records[:cap(s.Records)]
		}
	}
	s.AddTable(nowhere)
}

// AddType numbers a type, whose Copy and Clone are set. It must then stay where it is.
func (s *Store) AddType(t *Type, of reflect.Type, sparse bool) {
	t.ID, t.Records = len(s.Types), s.Records[:cap(s.Records)]
	t.slice, t.Size, t.pointerFree = reflect.SliceOf(of), of.Size(), core.PointerFree(of)
	if !t.pointerFree {
		t.zero = t.Allocate(1)
	}
	s.Types = append(s.Types, t)
	if sparse {
		t.Sparse = &SparseSet{Values: newColumn(t), pool: s.Pool}
		if t.Size == 0 {
			t.Sparse.Values.base = nothing()
		}
		s.Sparse = append(s.Sparse, t)
	}
}

// AddTable gives a table the next id.
func (s *Store) AddTable(t *Table) {
	t.store, t.ID = s, uint32(len(s.Tables))
	s.Tables = append(s.Tables, t)
	if len(s.Occupied) <= int(t.ID>>6) {
		s.Occupied = append(s.Occupied, 0)
	}
	for _, tag := range t.tags { // a tag has any number of rows in no memory
		tag.setBase(t.ID, nothing())
	}
	t.rebind()
}

// ForgetTables drops every table but the first. A table that has rows must be added
// again, under the id that it had.
func (s *Store) ForgetTables() {
	s.Tables = s.Tables[:1:1]
	for _, t := range s.Types {
		t.Bases = nil
	}
}

// Shrink gives back the memory that living entities do not use.
func (s *Store) Shrink() {
	for _, t := range s.Tables[1:] {
		t.Shrink()
	}
	for _, t := range s.Sparse {
		t.Sparse.Shrink()
	}
	s.Index.Shrink()
}
