package timeline

import (
	"fmt"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Case is the entities that a prediction is about. It is good only during the
// call that it is passed to.
type Case struct {
	rule  *rule
	keys  keys
	image [3]float64 // what takes the second member to the first's side of a wrapping space
}

// Key returns the member from the rule's group of that index.
func (c *Case) Key(member int) core.Key {
	if uint(member) >= maxArity || c.keys[member].IsZero() {
		panic(fmt.Sprintf("timeline: %s has no member %d: count its groups from 0", c.rule.describe(&c.keys), member))
	}
	return c.keys[member]
}

// Read returns a member's value of a component, and is how a rule depends on it:
// from then on, a member whose value is written, added or removed has its cases
// predicted again.
func Read[T any](c *Case, member int, component *database.Component[T]) (T, bool) {
	if id := component.ID(); id >= len(c.rule.reads) || !c.rule.reads[id] {
		watch(c.rule, component)
	}
	return component.Get(c.Key(member))
}

func watch[T any](r *rule, component *database.Component[T]) {
	if component.DB() != r.timeline.db {
		panic(fmt.Sprintf("timeline: rule %q reads %s of another world: register it in this one", r.Name, component.Name()))
	}
	r.reads = grown(r.reads, component.ID())
	r.reads[component.ID()] = true
	touch := func(e database.ValueEvent[T]) { r.touch(e.Key) }
	r.cleanups = append(r.cleanups,
		component.ChangedKeys().Subscribe(func(e database.Event) { r.touch(e.Key) }),
		component.Added().Subscribe(touch),
		component.Removed().Subscribe(touch))
}

// grown returns s with an element at the index.
func grown[T any](s []T, index int) []T {
	if index < len(s) {
		return s
	}
	return append(s, make([]T, index+1-len(s))...)
}

// refresh predicts the cases of the members that have changed. A case with
// several such is left to the last of them.
func (r *rule) refresh() {
	if r.outdated {
		r.rebuild()
	}
	for _, id := range r.changed {
		m := &r.members[id]
		if !m.changed {
			continue // it has left, or is listed twice
		}
		m.changed = false
		if r.grid != nil {
			r.grid.insert(id)
		} else {
			r.predictAll(m)
		}
		for _, active := range m.active {
			if r.settled(&active.keys) {
				r.predictNear(&active.keys, ending)
			}
		}
	}
	r.changed = r.changed[:0]
}

func (r *rule) settled(k *keys) bool {
	for _, key := range k[:r.arity] {
		if r.member(key).changed {
			return false
		}
	}
	return true
}

// predictAll considers every case that a member is in.
func (r *rule) predictAll(m *member) {
	for place := range r.arity {
		if m.sides&(1<<r.sideOf[place]) != 0 {
			var k keys
			k[place] = m.key
			r.complete(&k, 0)
		}
	}
}

// complete considers every way to fill the empty places of k, from one on.
func (r *rule) complete(k *keys, place int) {
	switch {
	case place == r.arity:
		r.consider(k, [3]float64{})
	case !k[place].IsZero():
		r.complete(k, place+1)
	default:
		for _, id := range r.sides[r.sideOf[place]] {
			if m := &r.members[id]; !m.changed && r.fits(k, place, m.key) {
				k[place] = m.key
				r.complete(k, place+1)
				k[place] = core.Key{}
			}
		}
	}
}

// fits reports whether key may take an empty place.
func (r *rule) fits(k *keys, place int, key core.Key) bool {
	for other, taken := range k[:r.arity] {
		ordered := !taken.IsZero() && r.sideOf[other] == r.sideOf[place]
		if taken == key || ordered && taken.Compare(key) < 0 != (other < place) {
			return false
		}
	}
	return true
}

// consider predicts when a case next begins. One that is active waits for its
// end, unless space wraps, when this may be its meeting on another lap.
func (r *rule) consider(k *keys, image [3]float64) {
	if r.grid != nil && r.grid.wraps || r.find(k, false) == nil {
		r.predict(k, image, beginning)
	}
}

// predictNear predicts a case whose members are in reach, if any has one.
func (r *rule) predictNear(k *keys, what happening) {
	var image [3]float64
	if r.grid != nil && r.grid.wraps {
		image = r.grid.nearestImage(r.id(k[0]), r.id(k[1]))
	}
	r.predict(k, image, what)
}

func (r *rule) predict(k *keys, image [3]float64, what happening) {
	r.subject.keys, r.subject.image = *k, image
	p := r.Predict(&r.subject)
	if p.refused {
		r.refuse(k, ErrNotFinite)
	}
	r.expect(p.next(r.timeline.now, what == beginning), what, k)
}

func (r *rule) expect(at time.Duration, what happening, k *keys) {
	if t := r.timeline; at <= Forever {
		t.queue.push(&entry{at: at, stamp: t.stamp, keys: *k, rule: r.index, what: what})
	}
}
