package transforms

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// A staleSet is the entities whose world transforms are out of date. Its work
// follows what has moved, not the size or the depth of the hierarchy.
//
// Say a turret is marked, and then its ship. drain adds the turret's barrel, and
// visits the ship, the turret and the barrel, in that order.
type staleSet struct {
	tree  *relations.Hierarchy
	local database.AnyComponent

	entries []staleEntry       // in the order they were marked; at most one for a slot
	places  core.KeyMap[int32] // index in entries
	path    []int32            // scratch of drain
}

type staleEntry struct {
	key      core.Key
	parent   int32           // index in entries of the parent, or none if that is not stale
	newcomer int32           // index among the newcomers, or none
	origin   database.Origin // of the change that made it stale
	marked   bool            // origin is that of a change to the entity itself, not to an ancestor
	visited  bool
}

// entry returns the entry of a living entity, which it adds if there is none.
func (s *staleSet) entry(key core.Key) *staleEntry {
	if place := s.places.Get(key); place != nil {
		return &s.entries[*place]
	}
	place := int32(len(s.entries))
	if _, taken := s.places.InSlot(key.Slot()); taken != nil {
		place = *taken // whatever else had the slot is dead
	} else {
		s.entries = append(s.entries, staleEntry{})
	}
	known, _ := s.places.Put(key)
	e := &s.entries[place]
	*known, *e = place, staleEntry{}
	e.key, e.parent, e.newcomer = key, none, none
	return e
}

func (s *staleSet) has(key core.Key) bool { return s.places.Get(key) != nil }

// unmark lets the next mark decide each entry's origin, as a rewind may undo the
// change that made the entry.
func (s *staleSet) unmark() {
	for i := range s.entries {
		s.entries[i].marked = false
	}
}

// drain empties the set. It visits each entry and each of their descendants
// once, parents before children, without recursion. parent is nil unless the
// entity's parent is stale too.
func (s *staleSet) drain(visit func(e, parent *staleEntry)) {
	s.addDescendants()
	for i := range s.entries {
		for place := int32(i); place != none && !s.entries[place].visited; place = s.entries[place].parent {
			s.entries[place].visited, s.path = true, append(s.path, place)
		}
		for _, place := range slices.Backward(s.path) {
			e := &s.entries[place]
			if s.places.Delete(e.key); e.parent == none {
				visit(e, nil)
				continue
			}
			parent := &s.entries[e.parent]
			if !e.marked || parent.origin == database.Live {
				e.origin = parent.origin
			}
			visit(e, parent)
		}
		s.path = s.path[:0]
	}
	s.entries = s.entries[:0]
}

// addDescendants goes down from each entry, as far as any child that has no transform.
func (s *staleSet) addDescendants() {
	for i := 0; i < len(s.entries); i++ { //nolint:intrange // the entries grow meanwhile
		if key := s.entries[i].key; s.tree.ChildCount(key) != 0 {
			for child := range s.tree.Children(key) {
				if s.has(child) || s.local.Has(child) {
					s.entry(child).parent = int32(i)
				}
			}
		}
	}
}
