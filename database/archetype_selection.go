package database

import (
	"math/bits"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A Selection is the archetypes, present and future, that pass a test. Visiting
// it skips the empty ones, 64 at a time.
type Selection struct {
	db      *DB
	test    func(*Archetype) bool
	members storage.Bitset
	words   []int // the words of members that are not zero, ascending
}

// NewSelection returns the selection of the archetypes that pass test, which is asked
// once about each and must not change the world.
func (db *DB) NewSelection(test func(*Archetype) bool) *Selection {
	s := &Selection{db: db, test: test}
	for a := range db.Archetypes() {
		s.consider(a)
	}
	db.archetypes.selections = append(db.archetypes.selections, s)
	return s
}

func (s *Selection) consider(a *Archetype) {
	passes := false
	if s.db.protect(func() { passes = s.test(a) }); !passes {
		return
	}
	s.members.Add(int(a.table.ID))
	if word := int(a.table.ID >> 6); len(s.words) == 0 || s.words[len(s.words)-1] != word {
		s.words = append(s.words, word)
	}
}

// Close empties the selection and stops keeping it up to date.
func (s *Selection) Close() {
	s.db.archetypes.selections = slices.DeleteFunc(s.db.archetypes.selections, func(other *Selection) bool { return other == s })
	s.members, s.words = nil, nil
}

// Contains reports whether a is selected. A nil a is not.
func (s *Selection) Contains(a *Archetype) bool { return a != nil && s.members.Has(int(a.table.ID)) }

func (s *Selection) occupied(yield func(*Archetype) bool) {
	for _, i := range s.words {
		for word := s.members[i] & s.db.store.Occupied[i]; word != 0; word &= word - 1 {
			if !yield(s.db.archetypes.all[i<<6+bits.TrailingZeros64(word)]) {
				return
			}
		}
	}
}

// Count returns the number of entities in the selected archetypes.
func (s *Selection) Count() int {
	count := 0
	for a := range s.occupied {
		count += len(a.table.Keys)
	}
	return count
}

// AppendRows appends to runs the rows of each selected archetype that has any,
// oldest archetype first.
func (s *Selection) AppendRows(runs []Rows) []Rows {
	for a := range s.occupied {
		runs = append(runs, a.Rows())
	}
	return runs
}

// AppendRowsWith appends to runs those rows of the selection whose entities have
// the sparse component c. Its cost follows the number of entities that have c.
func (s *Selection) AppendRowsWith(runs []Rows, c AnyComponent) []Rows {
	if !c.IsSparse() {
		panic("database: " + c.Name() + " is not sparse: register it with database.Sparse()")
	}
	keys, records := c.untyped().store.Sparse.Keys, s.db.store.Records
	n := len(runs)
	runs = slices.Grow(runs, len(keys))[:n+len(keys)]
	for len(keys) > 0 {
		taken, made := 1, 0
		if id := records[keys[0].Slot()].Table; s.members.Has(int(id)) {
			taken, made = s.db.archetypes.all[id].findRuns(runs[n:], keys, records)
		}
		keys, n = keys[taken:], n+made
	}
	return runs[:n]
}

// findRuns fills runs with the rows of keys, for as long as those are in a. Apart
// from its caller, it keeps its state in registers.
//
//go:noinline
func (a *Archetype) findRuns(runs []Rows, keys []core.Key, records []slots.Record) (taken, made int) {
	id, end := a.table.ID, -1 // end is that of the last run
	for i, key := range keys {
		r := &records[key.Slot()]
		if r.Table != id {
			return i, made
		}
		if row := int(r.Row); row == end {
			end++
			runs[made-1].To = end
		} else {
			end = row + 1
			runs[made] = Rows{a, row, end}
			made++
		}
	}
	return len(keys), made
}
