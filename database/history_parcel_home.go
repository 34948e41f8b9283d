package database

// This file lets a parcel return to its own world, with the keys that point out of it.
//
// Say an editor deletes a turret and then its ship, and exports each first. Undoing imports the
// ship, which gets a new key, and then the turret, whose parcel has the ship's old key. So each such
// import notes which entities it has replaced, and a parcel follows the notes since its export.

import (
	"errors"

	"github.com/shoal-ecs/shoal/core"
)

// SameWorld makes [DB.Export] keep the keys that point out of the parcel, so that links
// to other entities survive [DB.Import], as an editor's undo needs. If such an entity
// has been destroyed and has itself come back in a parcel of this sort, the key points at that.
//
// Only the same world can import the parcel, and only until its [DB.Epoch] changes,
// because the keys may then mean other entities. [DB.Capture] ignores the option.
func SameWorld() CopyOption { return func(c *copyConfig) { c.sameWorld = true } }

// A parcelHome is where and when a [SameWorld] parcel was exported.
type parcelHome struct {
	db    *DB
	epoch uint64
	since *replacements
}

// replacements is a list with a node for each import that replaced destroyed entities. The world holds
// only the last node, which is empty. So a node is collected when the parcels that precede it are.
type replacements struct {
	keys map[core.Key]core.Key // the new by the old
	next *replacements
}

func (db *DB) newParcelHome() *parcelHome {
	if db.history.replacements == nil {
		db.history.replacements = new(replacements)
	}
	return &parcelHome{db, db.Epoch(), db.history.replacements}
}

// check returns an error unless the parcel's keys still mean in db what they did. h may be nil.
func (h *parcelHome) check(db *DB) error {
	switch {
	case h == nil:
		return nil
	case h.db != db:
		return errors.New("the parcel was exported with SameWorld, from another world")
	case h.epoch != db.Epoch():
		return errors.New("the parcel was exported with SameWorld, and the world has been restored or rewound since")
	}
	return nil
}

// current returns the key that has replaced an allocated key since the export, or else that key.
func (h *parcelHome) current(key core.Key) core.Key {
	if _, ok := h.db.Writable(key); ok || key.IsZero() {
		return key
	}
	for node := h.since; node != nil; node = node.next {
		if replacement, ok := node.keys[key]; ok {
			key = replacement
		}
	}
	return key
}

// noteArrivals notes the arrivals that replace a destroyed entity. The others are copies.
func (h *parcelHome) noteArrivals(arrivals map[core.Key]core.Key) {
	replaced := map[core.Key]core.Key{}
	for original, arrival := range arrivals {
		latest := h.current(original)
		if _, lives := h.db.Writable(latest); !lives {
			replaced[original], replaced[latest] = arrival, arrival
		}
	}
	if last := h.db.history.replacements; len(replaced) != 0 {
		last.keys, last.next = replaced, new(replacements)
		h.db.history.replacements = last.next
	}
}
