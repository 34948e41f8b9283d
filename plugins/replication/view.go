package replication

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A view is what one client has been sent.
type view struct {
	sightings []sighting // in the order of their numbers
	numbered  uint64     // the last number given; none is given twice
	round     uint64     // of the last update
	keyed     keyedValues
	lags      map[uint32]lag // by life, the entities whose news the last update had no room for
}

// A sighting is an entity in a view.
type sighting struct {
	record  *record
	number  uint64
	life    uint32
	owned   bool
	fresh   bool // the client has none of it
	lagging bool // it has an entry in lags
}

// keyedValues are the components with keys that a client has, as it has them, in
// the order of entity and column. What they refer to can come into view or leave
// it while they stay the same, and can change unseen, so only their bytes tell
// whether the client has news.
type keyedValues struct {
	values []keyedValue
	data   []byte
}

type keyedValue struct {
	number   uint64
	column   int
	from, to int
	named    bool // it holds a forged key, which can pass to another entity while the view stays the same, or it was withheld
}

// key returns the entity that a client means by a number, or else zero.
func (v *view) key(number uint64) core.Key {
	i, ok := slices.BinarySearchFunc(v.sightings, number, func(s sighting, n uint64) int { return cmp.Compare(s.number, n) })
	if !ok || v.sightings[i].life != v.sightings[i].record.life {
		return core.Key{}
	}
	return v.sightings[i].record.key
}
