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
	warmComponents []func([]core.Key)
	warmth         uint64 // what was read, so that the reads are not compiled away
}

// warm reads the stamps of entries that are about to be tested for freshness and,
// if they are due soon, the members of the fresh ones.
func (t *Timeline) warm(entries []entry, soon bool) {
	for i := range entries {
		e := &entries[i]
		if r := t.rules[e.rule]; r != nil && len(r.stamps) != 0 {
			last := uint32(len(r.stamps) - 1)
			r.warmth += r.stamps[min(e.keys[0].Slot(), last)] + r.stamps[min(e.keys[1].Slot(), last)]
		}
	}
	if !soon {
		return
	}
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

func (r *rule) warmMembers() {
	if r == nil {
		return
	}
	var sum uint64
	for _, key := range r.warmKeys {
		id := r.ids[key.Slot()] - 1
		if sum += r.members[id].joined; r.grid != nil {
			sum += uint64(r.grid.occupants[id].hash) + uint64(r.grid.bodies[id].place+r.grid.next[id])
		}
	}
	for _, warm := range r.warmComponents {
		warm(r.warmKeys)
	}
	r.warmth, r.warmKeys = r.warmth+sum, r.warmKeys[:0]
}

func warmerOf[T any](component *database.Component[T]) func([]core.Key) {
	value := new(T)
	return func(keys []core.Key) {
		for _, key := range keys {
			*value, _ = component.Get(key)
		}
		*value = *new(T)
	}
}
