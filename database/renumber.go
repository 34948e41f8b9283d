package database

import "slices"

// Loops visit archetypes in the order they were made, so that order is part of a
// world's state, which restoring and rewinding must bring back.

// renumber makes kept the world's archetypes. Those with entities must keep their
// places.
func (db *DB) renumber(kept []*Archetype) {
	db.archetypes = slices.Concat(db.archetypes[:1], kept)
	clear(db.byMask)
	for _, c := range db.components {
		c.bases = nil
	}
	for _, s := range db.shapes {
		s.edges = emptied(s.edges)
	}
	for _, s := range db.selections {
		s.members, s.words = nil, nil
	}
	for i, a := range kept {
		a.id = uint32(i + 1)
		db.enrol(a)
	}
	db.hub.Revise()
}
