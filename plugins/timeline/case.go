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
	if uint(member) >= maxGroups || c.keys[member].IsZero() {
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
	r.warmComponents = append(r.warmComponents, warmerOf(component))
	touch := func(e database.ValueEvent[T]) { r.touch(e.Key) }
	r.cleanups = append(r.cleanups,
		database.SubscribeRuns(component, func(run database.Run[T]) {
			for _, key := range run.Keys {
				r.touch(key)
			}
		}, core.Derived(), core.For(r.owner)),
		component.Added().Subscribe(touch, core.Derived(), core.For(r.owner)),
		component.Removed().Subscribe(touch, core.Derived(), core.For(r.owner)))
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
				r.predictEnd(&active.keys)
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

// predictAll predicts every case that a member is in, but for the active ones.
func (r *rule) predictAll(m *member) {
	for place := range r.arity {
		if m.sides&(1<<r.sideOf[place]) != 0 {
			var k keys
			k[place] = m.key
			r.complete(&k, 0)
		}
	}
}

// complete tries every way to fill the empty places of k, from one on.
func (r *rule) complete(k *keys, place int) {
	switch {
	case place == r.arity:
		if r.find(k, false) == nil {
			r.predictBeginning(k, [3]float64{})
		}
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

func (r *rule) predictBeginning(k *keys, image [3]float64) {
	r.expect(r.predict(k, image).next(r.timeline.now, true), beginning, k)
}

// predictEnd predicts when an active case ends, and when it next begins.
func (r *rule) predictEnd(k *keys) {
	p := r.predict(k, r.nearestImage(k))
	end := p.next(r.timeline.now, false)
	r.expect(end, ending, k)
	r.expect(p.next(end, true), beginning, k)
}

// predict returns a prediction that is good until the next.
func (r *rule) predict(k *keys, image [3]float64) *Prediction {
	r.subject.keys, r.subject.image = *k, image
	if r.latest = r.Predict(&r.subject); r.latest.refused {
		r.refuse(k, ErrNotFinite)
	}
	return &r.latest
}

func (r *rule) nearestImage(k *keys) (image [3]float64) {
	if r.grid != nil && r.grid.wraps {
		return r.grid.nearestImage(r.id(k[0]), r.id(k[1]))
	}
	return image
}

func (r *rule) expect(at time.Duration, what happening, k *keys) {
	if t := r.timeline; at <= Forever {
		t.queue.push(&entry{at: at, stamp: t.stamp, keys: *k, rule: r.index, what: what})
	}
}
