package views

import (
	"fmt"
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Resolver keeps a view for each member of a set, from when it starts until it
// stops. A view is made as its entity joins and ended once that has left, so
// whatever hears of the leaving first can still look it up.
//
// Its methods are for the goroutine that owns the world, and are safe in a
// callback, including the handler's.
type Resolver[V comparable] struct {
	config
	db      *database.DB
	members database.Members
	handler Handler[V]
	pool    *Pool[V] // nil unless views are pooled
	run     *run     // nil unless started

	bindings []binding[V] // in an order that depends only on what has happened
	places   map[core.Key]int
	entities map[V]core.Key
}

type binding[V any] struct {
	key    core.Key
	view   V
	active bool
}

// New returns a resolver that has not started. A view that cannot be created is
// reported to the world's error handler, and its member goes without until it
// joins again.
func New[V comparable](members database.Members, handler Handler[V], options ...Option) *Resolver[V] {
	c := configure(members, options)
	return &Resolver[V]{
		config: c, db: members.DB(), members: members, handler: handler.complete(),
		places: map[core.Key]int{}, entities: map[V]core.Key{},
	}
}

// NewPooled is like [New], but the resolver takes views from a pool and returns them
// to it. Several may share a pool; the last of them to stop empties it.
func NewPooled[V comparable](members database.Members, pool *Pool[V], options ...Option) *Resolver[V] {
	r := New(members, pool.handler, options...)
	r.pool = pool
	return r
}

// View returns an entity's view. The key may be forged.
func (r *Resolver[V]) View(key core.Key) (view V, ok bool) {
	if key.IsForged() {
		key, _ = r.db.Resolve(key)
	}
	if place, ok := r.places[key]; ok {
		return r.bindings[place].view, true
	}
	return view, false
}

// Entity returns the entity that a view shows.
func (r *Resolver[V]) Entity(view V) (core.Key, bool) {
	key, ok := r.entities[view]
	return key, ok
}

// Count returns the number of members that have a view.
func (r *Resolver[V]) Count() int { return len(r.bindings) }

// All yields the members that have a view, with it, in the set's own order. It is
// a loop, so structural changes are queued until it ends.
func (r *Resolver[V]) All() iter.Seq2[core.Key, V] {
	return func(yield func(core.Key, V) bool) {
		for key := range r.members.All() {
			if view, ok := r.View(key); ok && !yield(key, view) {
				return
			}
		}
	}
}

// Drop says that a view has gone of its own accord, as a connection does when it
// closes. The view is destroyed, even if it is pooled, and its member goes
// without; see [DestroyEntity]. It reports false if the view shows no entity.
func (r *Resolver[V]) Drop(view V) bool {
	key, ok := r.entities[view]
	if !ok {
		return false
	}
	r.db.Hold()
	if r.destroysEntity {
		r.db.Destroy(key)
	}
	r.end(key, false)
	r.db.Release()
	return true
}

func (r *Resolver[V]) follow(e database.Event) {
	switch {
	case e.Type == database.Added && !r.db.Doomed(e.Key):
		r.begin(e.Key)
	case e.Type == database.Removed:
		r.end(e.Key, true)
	}
}

// begin looks the member up afresh after each call of the handler, which may have
// dropped the view or stopped the resolver.
func (r *Resolver[V]) begin(key core.Key) {
	run := r.run
	view, ok, err := r.obtain(key)
	if err != nil {
		run.report(fmt.Errorf("entity %v of %s: %w", key, r.members.Name(), err))
	}
	if r.run != run {
		if ok {
			r.destroy(view)
		}
		r.emptyPool()
		return
	}
	if ok {
		r.places[key], r.entities[view] = len(r.bindings), key
		r.bindings = append(r.bindings, binding[V]{key: key, view: view})
		r.handler.Update(key, view)
		r.activate(key, r.activeIn == nil || r.activeIn.Contains(key))
	}
}

// obtain returns both a view and an error if a pool grew by less than its step.
func (r *Resolver[V]) obtain(key core.Key) (view V, ok bool, err error) {
	if r.pool != nil {
		if err = r.pool.refill(); r.pool.IdleCount() == 0 {
			return view, false, err
		}
		return r.pool.take(), true, err
	}
	if view, err = r.handler.Create(key); err == nil {
		if _, exists := r.entities[view]; !exists {
			return view, true, nil
		}
		err = errDuplicate
	}
	return view, false, fmt.Errorf("views: cannot create a %T: %w", view, err)
}

func (r *Resolver[V]) update(e database.Event) {
	// A member that is leaving loses its components before it loses its view.
	if view, ok := r.View(e.Key); ok && r.db.Alive(e.Key) && !r.db.Doomed(e.Key) && r.members.Contains(e.Key) {
		r.handler.Update(e.Key, view)
	}
}

func (r *Resolver[V]) activate(key core.Key, active bool) {
	if place, ok := r.places[key]; ok && r.bindings[place].active != active {
		r.bindings[place].active = active
		r.handler.Activate(r.bindings[place].view, active)
	}
}

// end takes away a member's view, if it has one.
func (r *Resolver[V]) end(key core.Key, reusable bool) {
	place, ok := r.places[key]
	if !ok {
		return
	}
	b, last := r.bindings[place], len(r.bindings)-1
	r.bindings[place], r.places[r.bindings[last].key] = r.bindings[last], place
	r.bindings[last], r.bindings = binding[V]{}, r.bindings[:last]
	delete(r.places, key)
	delete(r.entities, b.view)

	defer func() { // a view is not lost to a panic in Activate
		if reusable && r.pool != nil && r.pool.resolvers != 0 {
			r.pool.put(b.view)
		} else {
			r.destroy(b.view)
		}
	}()
	if b.active {
		r.handler.Activate(b.view, false)
	}
}

func (r *Resolver[V]) destroy(view V) {
	if r.pool != nil {
		r.pool.destroy(view)
	} else {
		r.handler.Destroy(view)
	}
}

// emptyPool empties the pool unless a resolver is using it.
func (r *Resolver[V]) emptyPool() {
	if r.pool != nil && r.pool.resolvers == 0 {
		r.pool.Clear()
	}
}
