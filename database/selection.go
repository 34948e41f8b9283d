package database

import (
	"math/bits"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A Selection is the archetypes, present and future, that pass a test. Visiting
// it skips the empty ones, 64 at a time.
type Selection struct {
	db      *DB
	test    func(*Archetype) bool
	members bitset
	words   []int // the words of members that are not zero, ascending
}

// NewSelection returns the selection of the archetypes that pass test, which is asked
// once about each and must not change the world.
func (db *DB) NewSelection(test func(*Archetype) bool) *Selection {
	s := &Selection{db: db, test: test}
	for a := range db.Archetypes() {
		s.consider(a)
	}
	db.selections = append(db.selections, s)
	return s
}

func (s *Selection) consider(a *Archetype) {
	if !s.test(a) {
		return
	}
	s.members.add(int(a.id))
	if word := int(a.id >> 6); len(s.words) == 0 || s.words[len(s.words)-1] != word {
		s.words = append(s.words, word)
	}
}

// Close empties the selection and stops keeping it up to date.
func (s *Selection) Close() {
	s.db.selections = slices.DeleteFunc(s.db.selections, func(other *Selection) bool { return other == s })
	s.members, s.words = nil, nil
}

// Contains reports whether a is selected. A nil a is not.
func (s *Selection) Contains(a *Archetype) bool { return a != nil && s.members.has(int(a.id)) }

func (s *Selection) occupied(yield func(*Archetype) bool) {
	for _, i := range s.words {
		for word := s.members[i] & s.db.occupied[i]; word != 0; word &= word - 1 {
			if !yield(s.db.archetypes[i<<6+bits.TrailingZeros64(word)]) {
				return
			}
		}
	}
}

// Count returns the number of entities in the selected archetypes.
func (s *Selection) Count() int {
	count := 0
	for a := range s.occupied {
		count += len(a.keys)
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
	keys, records := c.untyped().sparseSet().keys, s.db.records
	n := len(runs)
	runs = slices.Grow(runs, len(keys))[:n+len(keys)]
	for len(keys) > 0 {
		taken, made := 1, 0
		if id := records[keys[0].Slot()].archetype; s.members.has(int(id)) {
			taken, made = s.db.archetypes[id].findRuns(runs[n:], keys, records)
		}
		keys, n = keys[taken:], n+made
	}
	return runs[:n]
}

// findRuns fills runs with the rows of keys, for as long as those are in a. Apart
// from its caller, it keeps its state in registers.
//
//go:noinline
func (a *Archetype) findRuns(runs []Rows, keys []core.Key, records []record) (taken, made int) {
	id, end := a.id, -1 // end is that of the last run
	for i, key := range keys {
		r := &records[key.Slot()]
		if r.archetype != id {
			return i, made
		}
		if row := int(r.row); row == end {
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
