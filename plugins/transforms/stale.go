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
// Say a turret is marked, and then its ship. ordered adds the turret's barrel, and
// lists the ship, the turret and the barrel, in that order.
type staleSet struct {
	db    *database.DB
	tree  *relations.Hierarchy
	local database.AnyComponent

	entries []staleEntry // in the order they were marked; at most one for a slot
	// places has each slot's index in entries. That counts only if the entry there has
	// the slot, so places is never cleared. A core.KeyMap takes three times as long.
	places []int32
	order  []int32          // the result of ordered
	stamps []database.Stamp // of the changes that marked the entries; consecutive marks share one

	// A loop writes the same entities in the same order, tick after tick. Their last entries are
	// then still in the memory of entries, and so are their links and their order.
	repeatable int // how many entries the last propagation had, or zero if those are of no use
	repeated   int // how many of the first entries are repeats, which still have their links
}

type staleEntry struct {
	key      core.Key
	parent   int32 // index in entries of the parent, or none if that is not stale
	unlinked int32 // how many of its children linkParents has not found
	newcomer int32 // index among the newcomers, or none
	run      int32 // index among the column runs, or none
	stamp    int32 // index in stamps of the change that made it stale, or none until it inherits one
	listed   bool  // it is in staleSet.order
	isRoot   bool  // it is known to have no parent
}

// inSlot returns the entry of whichever entity has, or last had, a slot, or nil.
func (s *staleSet) inSlot(slot uint32) *staleEntry {
	if uint(slot) < uint(len(s.places)) {
		if place := uint(s.places[slot]); place < uint(len(s.entries)) && s.entries[place].key.Slot() == slot {
			return &s.entries[place]
		}
	}
	return nil
}

// find returns an entity's entry, or nil.
func (s *staleSet) find(key core.Key) *staleEntry {
	if e := s.inSlot(key.Slot()); e != nil && e.key == key {
		return e
	}
	return nil
}

// entry returns the entry of a living entity, which it adds if there is none.
func (s *staleSet) entry(key core.Key) *staleEntry {
	slot := key.Slot()
	e := s.inSlot(slot)
	switch {
	case e == nil:
		if missing := int(slot) + 1 - len(s.places); missing > 0 {
			s.places = append(s.places, make([]int32, missing)...)
		}
		s.places[slot], s.entries = int32(len(s.entries)), append(s.entries, staleEntry{})
		e = &s.entries[len(s.entries)-1]
	case e.key == key:
		return e
	default:
		*e = staleEntry{} // whatever else had the slot is dead
	}
	e.key, e.parent, e.newcomer, e.run, e.stamp = key, none, none, none, none
	return e
}

// mark marks living entities, with the stamp of the change that is being handled.
func (s *staleSet) mark(keys ...core.Key) {
	stamp := s.currentStamp()
	for _, key := range keys[s.repeat(keys, stamp):] {
		if e := s.entry(key); e.stamp != stamp {
			s.blame(e, stamp)
		}
	}
}

// markRelinked is forgetLinks, and then mark for one entity.
func (s *staleSet) markRelinked(key core.Key) {
	s.forgetLinks()
	if stamp, e := s.currentStamp(), s.entry(key); e.stamp != stamp {
		s.blame(e, stamp)
	}
}

// currentStamp returns the index in stamps of the change that is being handled.
func (s *staleSet) currentStamp() int32 {
	if now := s.db.Stamp(); len(s.stamps) == 0 || s.stamps[len(s.stamps)-1] != now {
		s.stamps = append(s.stamps, now)
	}
	return int32(len(s.stamps) - 1)
}

// blame notes one more change that has made e stale.
func (s *staleSet) blame(e *staleEntry, stamp int32) {
	if e.stamp == none || s.db.Overrules(s.stamps[stamp], s.stamps[e.stamp]) {
		e.stamp = stamp
	}
}

// repeat is the fast path for mark. It takes keys for as long as they are those of the
// last propagation, and returns how many.
func (s *staleSet) repeat(keys []core.Key, stamp int32) (taken int) {
	if s.repeated != len(s.entries) || s.repeated >= s.repeatable {
		return 0
	}
	last := s.entries[s.repeated:s.repeatable]
	for ; taken < len(keys) && taken < len(last) && last[taken].key == keys[taken]; taken++ {
		e := &last[taken]
		e.newcomer, e.run, e.stamp = none, none, stamp
	}
	s.repeated += taken
	s.entries = s.entries[:s.repeated]
	return taken
}

// forgetLinks must follow any change to who has a transform, or to the parent of one who has.
func (s *staleSet) forgetLinks() { s.repeatable = 0 }

// ordered adds the descendants of the entries, and returns the indexes of them all, parents
// before children. It does not recurse. Call clear when they have been recomputed.
func (s *staleSet) ordered() []int32 {
	marked := len(s.entries)
	if s.repeated == marked && s.repeatable == marked && marked != 0 {
		return s.order
	}
	for i := range s.entries[:s.repeated] {
		e := &s.entries[i]
		e.parent, e.unlinked, e.listed, e.isRoot = none, 0, false, false
	}
	if !s.linkParents() {
		s.addDescendants()
	}
	if s.repeatable = marked; len(s.entries) != marked || s.db.Debugging() {
		s.repeatable = 0
	}
	entries, order := s.entries, s.order[:0]
	for i := range entries {
		first := len(order)
		for place := int32(i); place != none && !entries[place].listed; place = entries[place].parent {
			entries[place].listed, order = true, append(order, place)
		}
		if len(order)-first > 1 {
			slices.Reverse(order[first:])
		}
	}
	s.order = order
	return order
}

// inherit returns e's parent if that is stale too, and gives e its stamp where that counts.
func (s *staleSet) inherit(e *staleEntry) (parent *staleEntry) {
	if e.parent == none {
		return nil
	}
	if parent = &s.entries[e.parent]; e.stamp != parent.stamp {
		s.blame(e, parent.stamp)
	}
	return parent
}

func (s *staleSet) clear() { s.entries, s.stamps, s.repeated = s.entries[:0], s.stamps[:0], 0 }

// linkParents links the entries to each other, which takes less time than a walk over their
// children. It reports whether all their children are among them.
func (s *staleSet) linkParents() (complete bool) {
	entries, unlinked := s.entries, 0
	for i := range entries {
		e := &entries[i]
		children := s.tree.ChildCount(e.key)
		e.unlinked += int32(children)
		unlinked += children
		if key, ok := s.tree.Parent(e.key); !ok {
			e.isRoot = true
		} else if parent := s.find(key); parent != nil {
			e.parent = s.places[key.Slot()]
			parent.unlinked--
			unlinked--
		}
	}
	return unlinked == 0
}

// addDescendants goes down from each entry, as far as any child that has no transform.
func (s *staleSet) addDescendants() {
	for i, linked := 0, len(s.entries); i < len(s.entries); i++ { // the entries grow meanwhile
		if key := s.entries[i].key; s.entries[i].unlinked != 0 || i >= linked && s.tree.ChildCount(key) != 0 {
			for child := range s.tree.Children(key) {
				if e := s.find(child); e != nil {
					e.parent = int32(i)
				} else if s.local.Has(child) {
					s.entry(child).parent = int32(i)
				}
			}
		}
	}
}
