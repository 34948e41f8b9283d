package timeline

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A warmer brings into the cache what a rule's next events will read. Events fall
// all over a large world, and each would wait for memory a dozen times in a row;
// in a loop that does nothing else, those waits overlap. It alters no outcome.
type warmer struct {
	warmKeys       []core.Key
	warmIDs        []int32
	warmComponents []func([]core.Key)
	warmth         uint64 // what was read, so that the reads are not compiled away
}

// warm reads the members of those entries that are fresh. They are all due soon.
func (t *Timeline) warm(entries []entry) {
	var gathering *rule
	for i := range entries {
		e := &entries[i]
		r := t.rules[e.rule]
		if r == nil || e.stamp == lasting || !r.fresh(e) {
			continue
		}
		if r != gathering {
			gathering.warmMembers()
			gathering = r
		}
		for _, key := range e.keys[:r.arity] {
			if !key.IsZero() {
				r.warmKeys = append(r.warmKeys, key)
			}
		}
	}
	gathering.warmMembers()
}

// warmMembers has a loop for each step of a look-up, as each needs the last.
func (r *rule) warmMembers() {
	if r == nil {
		return
	}
	var sum uint64
	ids := r.warmIDs[:0]
	for _, key := range r.warmKeys {
		ids = append(ids, r.ids[key.Slot()]-1)
	}
	for _, id := range ids {
		sum += r.members[id].joined
	}
	for _, warm := range r.warmComponents {
		warm(r.warmKeys)
	}
	if r.grid != nil && len(r.grid.heads) != 0 {
		sum += uint64(r.grid.warm(ids))
	}
	r.warmth, r.warmKeys, r.warmIDs = r.warmth+sum, r.warmKeys[:0], ids
}

// warm reads some bodies and, but for those at the edge of a lap, the rows of
// cells around them.
func (g *grid) warm(ids []int32) (sum int32) {
	for _, id := range ids {
		sum += int32(g.occupants[id].hash) + g.bodies[id].place + g.next[id]
	}
	heads, y, z := g.heads, g.strides[1], g.strides[2]
	mask := uint32(len(heads) - 1)
	for _, id := range ids {
		hash := g.occupants[id].hash
		sum += heads[(hash-y)&mask] + heads[hash&mask] + heads[(hash+y)&mask]
		if g.axes == 3 {
			sum += heads[(hash-z-y)&mask] + heads[(hash-z)&mask] + heads[(hash-z+y)&mask] +
				heads[(hash+z-y)&mask] + heads[(hash+z)&mask] + heads[(hash+z+y)&mask]
		}
	}
	return sum
}

func warmerOf[T any](component *database.Component[T]) func([]core.Key) {
	db, value := component.DB(), new(T)
	return func(keys []core.Key) {
		for _, key := range keys {
			db.Alive(key) // reads where the entity is
		}
		for _, key := range keys {
			*value, _ = component.Get(key)
		}
		*value = *new(T)
	}
}
