package timeline

import (
	"math"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// membership is the members of a rule's groups. All of it can be derived from the
// world, and is after a restore or a rewind.
//
// stamps and ids are plain slices rather than a [core.KeyMap]. Every entry of the queue is
// tested against stamps several times, and a KeyMap there adds 12% to the instructions
// that a collision in the gas takes.
type membership struct {
	outdated bool     // it must be derived again
	stamps   []uint64 // by slot: the timeline's stamp at the last change
	ids      []int32  // by slot: the index in members, plus one
	members  []member
	vacant   []int32
	changed  []int32

	// A side is a distinct group, numbered by the first place that it has in For.
	sideOf [maxGroups]uint8
	sides  [maxGroups][]int32
}

type member struct {
	key     core.Key
	sides   uint8 // a bit for each side that it is on
	changed bool
	joined  uint64           // the timeline's stamp then
	places  [maxGroups]int32 // in the lists of its sides
	active  []*activeCase
}

// lasting is the stamp of an entry that no change makes stale.
const lasting = math.MaxUint64

func (r *rule) watchGroups() {
	for place, group := range r.For {
		side := uint8(slices.Index(r.For, group))
		if r.sideOf[place] = side; int(side) != place {
			continue
		}
		r.cleanups = append(r.cleanups,
			group.Added().Subscribe(func(e database.Event) {
				if !r.outdated {
					r.join(e.Key, side)
				}
			}, core.Derived(), core.For(r.owner)),
			group.Removed().Subscribe(func(e database.Event) {
				if !r.outdated {
					r.leave(e.Key, side)
				} else if len(r.active) != 0 && !isHistoryEvent(e) {
					r.setDepartures(append(r.departures, departure{e.Key, side}))
				}
			}, core.Derived(), core.For(r.owner)))
	}
}

// isHistoryEvent reports whether an event only tells of a restore or a rewind. A computed
// group may drop a member and take it back while it catches up with one, and that ends no
// case, since the docs promise that a rewind runs no handler and that the same bits repeat. They also
// promise an End for a member that the program removes, even before the world has settled.
// [database.DB.History] has no step between the two, so only the origin tells them apart.
func isHistoryEvent(e database.Event) bool {
	return e.Origin == database.Restored || e.Origin == database.Rewound
}

func (r *rule) fresh(e *entry) bool {
	if r.outdated {
		return false
	}
	if e.stamp == lasting {
		return true
	}
	for _, key := range &e.keys { // the members come first, and zero keys fill the rest
		if key.IsZero() {
			break
		}
		if r.stamps[key.Slot()] > e.stamp {
			return false
		}
	}
	return true
}

// id returns the index of a member, or -1.
func (r *membership) id(key core.Key) int32 {
	if slot := uint(key.Slot()); slot < uint(len(r.ids)) {
		if id := r.ids[slot] - 1; id >= 0 && r.members[id].key == key {
			return id
		}
	}
	return -1
}

// member is for a key that is known to be one.
func (r *membership) member(key core.Key) *member { return &r.members[r.ids[key.Slot()]-1] }

func (r *rule) join(key core.Key, side uint8) {
	id := r.id(key)
	if id < 0 {
		slot := int(key.Slot())
		r.ids, r.stamps = grown(r.ids, slot), grown(r.stamps, slot)
		// A group that lags may tell of a slot's new entity before its last has left.
		for old := range uint8(r.arity) {
			if r.ids[slot] != 0 {
				r.leave(r.member(key).key, old)
			}
		}
		if last := len(r.vacant) - 1; last >= 0 {
			id, r.vacant = r.vacant[last], r.vacant[:last]
		} else {
			id, r.members = int32(len(r.members)), append(r.members, member{})
		}
		r.ids[slot], r.members[id].key = id+1, key
	}
	m := &r.members[id]
	if m.sides&(1<<side) != 0 {
		return
	}
	m.sides |= 1 << side
	m.places[side], r.sides[side] = int32(len(r.sides[side])), append(r.sides[side], id)
	r.change(id)
	m.joined = r.timeline.stamp
}

func (r *rule) leave(key core.Key, side uint8) {
	id := r.id(key)
	if id < 0 || r.members[id].sides&(1<<side) == 0 {
		return
	}
	m := &r.members[id]
	for _, active := range slices.Backward(m.active) { // unlinking moves only the last
		if r.sideOf[slices.Index(active.keys[:], key)] == side {
			r.unlink(active)
			r.abandon(active)
			r.expectLeaving(active)
		}
	}
	list := r.sides[side]
	last := list[len(list)-1]
	list[m.places[side]], r.members[last].places[side] = last, m.places[side]
	r.sides[side] = list[:len(list)-1]
	r.change(id)
	if m.sides &^= 1 << side; m.sides == 0 {
		m.key, m.changed = core.Key{}, false
		r.ids[key.Slot()], r.vacant = 0, append(r.vacant, id)
	}
}

// touch notes that an entity, which need not be a member, was written to.
func (r *rule) touch(key core.Key) {
	if id := r.id(key); id >= 0 && !r.outdated {
		r.change(id)
	}
}

// change makes a member's entries stale, until refresh replaces them.
func (r *rule) change(id int32) {
	t, m := r.timeline, &r.members[id]
	t.stamp++
	r.stamps[m.key.Slot()] = t.stamp
	if m.changed {
		return
	}
	m.changed, r.changed, t.pending = true, append(r.changed, id), true
	if r.grid != nil {
		r.grid.remove(id)
	}
}

// rebuild derives the membership from the groups. The rule has no entries then.
func (r *rule) rebuild() {
	r.applyDepartures()
	clear(r.ids)
	r.outdated, r.members, r.vacant, r.changed = false, r.members[:0], r.vacant[:0], r.changed[:0]
	if r.grid != nil {
		r.grid.empty()
	}
	for place, group := range r.For {
		if r.sides[place] = r.sides[place][:0]; int(r.sideOf[place]) == place {
			for key := range group.All() {
				r.join(key, uint8(place))
			}
		}
	}
	for _, active := range r.activeInOrder() {
		if !active.left && !r.isCase(&active.keys) {
			r.abandon(active)
		}
		if active.left {
			r.expectLeaving(active)
		} else {
			r.link(active)
		}
	}
}

// isCase reports whether each key is a member for its place, and in order: they
// may have been saved by a rule that was for other groups.
func (r *rule) isCase(k *keys) bool {
	var earlier keys
	for place, key := range k[:r.arity] {
		if id := r.id(key); id < 0 || r.members[id].sides&(1<<r.sideOf[place]) == 0 || !r.fits(&earlier, place, key) {
			return false
		}
		earlier[place] = key
	}
	return true
}
