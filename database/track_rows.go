package database

// A Reader may wait many ticks between reads, and a world spawns and destroys in most of them.
// A writeSet would turn its runs into keys at the first destruction, and then pay for every row of
// every loop. A reader needs neither the order nor the origin of writes, so it keeps a bit for
// each row instead, which follows the row's entity:
//
//	rows a b c d    a loop writes a, b and c    bits 1 1 1 0
//	rows a d c      b leaves, and d fills in    bits 1 0 1      keys {b}

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A rowSet is the entities whose value of one component was written, in no order. An entity
// may be in both rows and keys.
type rowSet struct {
	listed bool             // it is in tracker.withRows
	rows   []storage.Bitset // by table id
	tables []uint32         // those whose rows are not empty; they are pinned
	keys   keySet
	sorted []uint64 // scratch space for takeFew
}

// keySet is a KeyMap without its methods. Every package that uses a DB would compile those again
// if a field named the generic type.
type keySet core.KeyMap[struct{}]

func asMap(s *keySet) *core.KeyMap[struct{}] { return (*core.KeyMap[struct{}])(s) }

func (s *rowSet) addRows(table uint32, from, to int) {
	for len(s.rows) <= int(table) {
		s.rows = append(s.rows, nil)
	}
	if len(s.rows[table]) == 0 {
		s.tables = append(s.tables, table)
	}
	s.rows[table].AddRange(from, to)
}

// vacate must be called before an entity leaves a row, and that of the last row takes its place.
func (s *rowSet) vacate(table *storage.Table, row int) {
	if int(table.ID) >= len(s.rows) {
		return
	}
	rows, last := &s.rows[table.ID], len(table.Keys)-1
	if rows.Has(row) {
		asMap(&s.keys).Put(table.Keys[row])
		rows.Remove(row)
	}
	if rows.Has(last) {
		rows.Add(row)
		rows.Remove(last)
	}
}

// expandRows replaces the rows with their keys.
func (s *rowSet) expandRows(store *storage.Store) {
	for _, table := range s.tables {
		keys := store.Tables[table].Keys
		for row := range s.rows[table].All() {
			asMap(&s.keys).Put(keys[row])
		}
		s.rows[table] = s.rows[table][:0]
	}
	s.tables = s.tables[:0]
}

// take empties the set. It appends to runs its entities that still have the component, apart from
// the living ones in except, in the order of storage. A sparse component's runs have one row each.
func (s *rowSet) take(c *component, except []core.Key, runs []Rows) []Rows {
	db := c.db
	if len(s.tables) == 0 && asMap(&s.keys).Len() <= db.store.Count/rowsPerFewKeys && !db.debug {
		return s.takeFew(c, except, runs)
	}
	for key := range asMap(&s.keys).All() {
		if _, r := db.store.Living(key); r != nil && c.store.Has(key.Slot(), r) {
			s.addRows(r.Table, int(r.Row), int(r.Row)+1)
		}
	}
	asMap(&s.keys).Clear()
	for _, key := range except {
		if r := &db.store.Records[key.Slot()]; int(r.Table) < len(s.rows) {
			s.rows[r.Table].Remove(int(r.Row))
		}
	}
	slices.Sort(s.tables)
	for _, table := range s.tables {
		for from, to := range s.rows[table].Ranges() {
			for ; c.store.Sparse != nil && from < to-1; from++ {
				runs = append(runs, Rows{db.archetypes.all[table], from, from + 1})
			}
			runs = append(runs, Rows{db.archetypes.all[table], from, to})
		}
		s.rows[table] = s.rows[table][:0]
	}
	s.tables = s.tables[:0]
	return runs
}

// rowsPerFewKeys is how many rows' bits cost as much to clear and scan as one key does to sort.
const rowsPerFewKeys = 256

// takeFew is the fast path for take, for a set with only a few keys. It sorts them, where take would
// spend time on a bit for every row of their tables.
func (s *rowSet) takeFew(c *component, except []core.Key, runs []Rows) []Rows {
	db, keys := c.db, asMap(&s.keys)
	for _, key := range except {
		keys.Delete(key)
	}
	s.sorted = s.sorted[:0]
	for key := range keys.All() {
		if _, r := db.store.Living(key); r != nil && c.store.Has(key.Slot(), r) {
			s.sorted = append(s.sorted, uint64(r.Table)<<32|uint64(r.Row))
		}
	}
	keys.Clear()
	slices.Sort(s.sorted)
	for i, place := range s.sorted {
		if row := int(uint32(place)); i > 0 && place == s.sorted[i-1]+1 && c.store.Sparse == nil {
			runs[len(runs)-1].To++
		} else {
			runs = append(runs, Rows{db.archetypes.all[place>>32], row, row + 1})
		}
	}
	return runs
}

func (s *rowSet) check(store *storage.Store) error {
	for _, id := range s.tables {
		table := store.Tables[id]
		for row := range s.rows[id].All() {
			if !s.listed || !table.Pinned || row >= len(table.Keys) {
				return errors.New("a bit refers to a row that may have changed hands")
			}
		}
	}
	return nil
}
