package replication

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A view is what one client has been sent. It belongs to a composer while its session has a job under
// way, so the loop must call Server.finishRound before it reads one.
type view struct {
	entries  []viewEntry         // in the order of their numbers
	numbers  map[core.Key]uint64 // of the entries
	numbered uint64              // the last number given; none is given twice
	round    uint64              // of the last update
	lags     map[uint32]lag      // by life, the entities whose news the last update had no room for
}

// A viewEntry is an entity in a view.
type viewEntry struct {
	record *record
	life   uint32 // the record is another entity's, or nobody's, if its life differs
	index  int32  // the record's

	fresh    bool // the client has none of it
	gone     bool // it departs in the update in hand
	withheld bool // the update in hand has no room for its news
	lagging  bool // the last update had none
	personal bool // its baseline depends on who the client is, or on what else the client sees

	access, sentAccess access // now, and as of its baseline

	number uint64
	key    core.Key
	// The baseline has each component that the client has. Of the fields, it has only those with
	// keys or a step. For the others, the round in which they changed says enough.
	baseline baseline
}

// find returns where the entry with a number is.
func (v *view) find(number uint64) (int, bool) {
	return slices.BinarySearchFunc(v.entries, number, func(e viewEntry, n uint64) int { return cmp.Compare(e.number, n) })
}

// key returns the entity that a client means by a number, or else zero.
func (v *view) key(number uint64) core.Key {
	i, ok := v.find(number)
	if !ok || v.entries[i].life != v.entries[i].record.life {
		return core.Key{}
	}
	return v.entries[i].key
}
