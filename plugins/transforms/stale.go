package transforms

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// A staleSet is the entities whose world transforms are out of date. Its work
// follows what has moved, not the size or the depth of the hierarchy.
type staleSet struct {
	db     *database.DB
	tree   *relations.Hierarchy
	local  database.AnyComponent
	name   string
	update func() // runs when the world settles

	entries []staleEntry // in the order they were marked; at most one for a slot
	places  []uint32     // by slot; never cleared, as an entry must lead back to it
	path    []*staleEntry

	scheduled bool
	origin    database.Origin // live if any cause was
	restored  bool
}

type staleEntry struct {
	key      core.Key
	newcomer uint32 // its place among the newcomers plus one, if it is one
	done     bool
}

func (s *staleSet) schedule() {
	origin := s.db.Origin()
	if !s.scheduled || origin == database.Live {
		s.origin = origin
	}
	if s.restored = s.restored || origin == database.Restored; !s.scheduled {
		s.scheduled = true
		s.db.AtSettle(s.name, s.update)
	}
}

// mark takes an allocated key, and ignores a dead one.
func (s *staleSet) mark(key core.Key) {
	if s.db.Alive(key) {
		s.schedule()
		s.add(key)
	}
}

func (s *staleSet) add(key core.Key) {
	if e := s.find(key); e != nil {
		e.key = key // whatever else had the slot is dead
		return
	}
	slot := int(key.Slot())
	if slot >= len(s.places) {
		s.places = slices.Grow(s.places, slot+1-len(s.places))
		s.places = s.places[:cap(s.places)]
	}
	s.places[slot], s.entries = uint32(len(s.entries)), append(s.entries, staleEntry{key: key})
}

// find returns the entry of a key's slot, or nil.
func (s *staleSet) find(key core.Key) *staleEntry {
	if slot := key.Slot(); uint(slot) < uint(len(s.places)) && int(s.places[slot]) < len(s.entries) {
		if e := &s.entries[s.places[slot]]; e.key.Slot() == slot {
			return e
		}
	}
	return nil
}

// entryOf returns a key's own entry, or nil.
func (s *staleSet) entryOf(key core.Key) *staleEntry {
	if e := s.find(key); e != nil && e.key == key {
		return e
	}
	return nil
}

// drain empties the set. It visits each entry and each of their descendants
// once, parents before children, without recursion.
func (s *staleSet) drain(visit func(*staleEntry)) {
	s.spread()
	for i := range s.entries {
		for e := &s.entries[i]; e != nil && !e.done; {
			e.done, s.path = true, append(s.path, e)
			parent, _ := s.tree.Parent(e.key)
			e = s.entryOf(parent)
		}
		for _, e := range slices.Backward(s.path) {
			visit(e)
		}
		s.path = s.path[:0]
	}
	s.entries, s.scheduled, s.restored = s.entries[:0], false, false
}

// spread adds the descendants, down to any that has no transform.
func (s *staleSet) spread() {
	for i := 0; i < len(s.entries); i++ { //nolint:intrange // the entries grow meanwhile
		if key := s.entries[i].key; s.tree.ChildCount(key) != 0 {
			for child := range s.tree.Children(key) {
				if s.local.Has(child) {
					s.add(child)
				}
			}
		}
	}
}
