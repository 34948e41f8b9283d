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
	resolver *resolver
	table    *table[V]
}

// A resolver is a [Resolver] without its type.
type resolver struct {
	config
	db      *database.DB
	members database.Members
	table   anyTable
	pool    *pool // nil unless views are pooled
	run     *run  // nil unless started

	bindings []binding            // in an order that depends only on what has happened
	places   core.KeyMap[int]     // in bindings
	entities []core.Key           // by id; zero for a view that shows none of these members
	absent   core.KeyMap[absence] // the members that go without a view
}

type binding struct {
	key    core.Key
	view   viewID
	active bool
}

// New returns a resolver that has not started. A view that cannot be created is
// reported to the world's error handler, and its member goes without until it
// joins again.
func New[V comparable](members database.Members, handler Handler[V], options ...Option) *Resolver[V] {
	t := newTable(handler)
	return &Resolver[V]{newResolver(members, t, nil, options), t}
}

// NewPooled is like [New], but the resolver takes views from a pool and returns them
// to it. Several may share a pool; the last of them to stop empties it.
func NewPooled[V comparable](members database.Members, pool *Pool[V], options ...Option) *Resolver[V] {
	return &Resolver[V]{newResolver(members, pool.table, pool.pool, options), pool.table}
}

func newResolver(members database.Members, t anyTable, p *pool, options []Option) *resolver {
	c := configure(members, options)
	return &resolver{config: c, db: members.DB(), members: members, table: t, pool: p}
}

// View returns an entity's view. The key may be forged.
func (r *Resolver[V]) View(key core.Key) (view V, ok bool) {
	if key.IsForged() {
		key, _ = r.resolver.db.Resolve(key)
	}
	if b := r.resolver.binding(key); b != nil {
		return r.table.views[b.view], true
	}
	return view, false
}

// binding returns a member's binding, or nil. It is good until the handler is next called.
func (r *resolver) binding(key core.Key) *binding {
	if place := r.places.Get(key); place != nil {
		return &r.bindings[*place]
	}
	return nil
}

// Entity returns the entity that a view shows.
func (r *Resolver[V]) Entity(view V) (core.Key, bool) { return r.resolver.entity(r.table.idOf(view)) }

func (r *resolver) entity(id viewID) (key core.Key, ok bool) {
	if id != noView && int(id) < len(r.entities) {
		key = r.entities[id]
	}
	return key, !key.IsZero()
}

// Count returns the number of members that have a view.
func (r *Resolver[V]) Count() int { return len(r.resolver.bindings) }

// All yields the members that have a view, with it, in the set's own order. It is
// a loop, so structural changes are queued until it ends.
func (r *Resolver[V]) All() iter.Seq2[core.Key, V] {
	return func(yield func(core.Key, V) bool) {
		for key := range r.resolver.members.All() {
			if view, ok := r.View(key); ok && !yield(key, view) {
				return
			}
		}
	}
}

// Drop says that a view has gone of its own accord, as a connection does when it
// closes. The view is destroyed, even if it is pooled, and its member goes
// without; see [DestroyEntity]. It reports false if the view shows no entity.
func (r *Resolver[V]) Drop(view V) bool { return r.resolver.drop(r.table.idOf(view)) }

func (r *resolver) drop(id viewID) bool {
	key, ok := r.entity(id)
	if !ok {
		return false
	}
	r.db.Hold()
	if r.destroysEntity {
		r.db.Destroy(key)
	}
	r.goWithout(key, givenUp)
	r.end(key, false)
	r.db.Release()
	return true
}

func (r *resolver) follow(e database.Event) {
	switch {
	case e.Type == database.Added && r.run.started:
		r.join(e.Key)
	case e.Type == database.Removed:
		r.absent.Delete(e.Key)
		r.end(e.Key, true)
	}
}

func (r *resolver) join(key core.Key) {
	if r.binding(key) == nil && r.absent.Get(key) == nil && !r.db.Doomed(key) {
		r.begin(key)
	}
}

func (r *resolver) goWithout(key core.Key, why absence) {
	entry, _ := r.absent.Put(key)
	*entry = why
}

// begin looks the member up afresh after each call of the handler, which may have
// dropped the view or stopped the resolver.
func (r *resolver) begin(key core.Key) {
	run := r.run
	view, ok, err := r.obtain(key)
	if err != nil {
		r.call(func() { run.report(fmt.Errorf("entity %v of %s: %w", key, r.members.Name(), err)) })
	}
	switch {
	case r.run != run:
		if ok {
			r.destroy(view)
		}
		r.emptyPool()
	case ok:
		place, _ := r.places.Put(key)
		r.entities = cover(r.entities, view)
		*place, r.entities[view] = len(r.bindings), key
		r.bindings = append(r.bindings, binding{key: key, view: view})
		r.update(key, view)
		r.activate(key, r.shouldBeActive(key))
	case err != nil:
		r.goWithout(key, givenUp)
	default:
		r.goWithout(key, panicked)
		r.retryLater(key)
	}
}

// obtain returns both a view and an error if a pool grew by less than its step, and
// neither if Create panicked.
func (r *resolver) obtain(key core.Key) (view viewID, ok bool, err error) {
	if r.pool != nil {
		if r.call(func() { err = r.pool.refill() }); len(r.pool.idle) == 0 {
			return view, false, err
		}
		return r.pool.take(), true, err
	}
	if !r.call(func() { view, err = r.table.create(key) }) {
		return view, false, nil
	}
	if err == nil {
		return view, true, nil
	}
	return view, false, fmt.Errorf("views: cannot create a %v: %w", r.table.viewType(), err)
}

func (r *resolver) followInput(e database.Event) {
	if e.Type != database.Removing {
		r.refresh(e.Key)
	}
}

// refresh updates a member's view or, if Create panicked for it, makes one.
func (r *resolver) refresh(key core.Key) {
	b, why := r.binding(key), r.absent.Get(key)
	switch {
	case b == nil && (why == nil || *why != panicked):
	case r.db.Doomed(key) || !r.db.Alive(key) || !r.members.Contains(key):
		// A member that is leaving loses its components before it loses its view.
	case b != nil:
		r.update(key, b.view)
	default:
		r.absent.Delete(key)
		r.begin(key)
	}
}

func (r *resolver) update(key core.Key, view viewID) {
	if !r.call(func() { r.table.update(key, view) }) {
		r.retryLater(key)
	}
}

func (r *resolver) shouldBeActive(key core.Key) bool {
	return r.activeIn == nil || r.activeIn.Contains(key)
}

func (r *resolver) activate(key core.Key, active bool) {
	if b := r.binding(key); b != nil && b.active != active {
		b.active = active
		r.call(func() { r.table.activate(b.view, active) })
	}
}

// end takes away a member's view, if it has one.
func (r *resolver) end(key core.Key, reusable bool) {
	if r.places.Get(key) == nil {
		return
	}
	place, last := *r.places.Get(key), len(r.bindings)-1
	b := r.bindings[place]
	r.bindings[place], *r.places.Get(r.bindings[last].key) = r.bindings[last], place
	r.bindings[last], r.bindings = binding{}, r.bindings[:last]
	r.places.Delete(key)
	r.entities[b.view] = core.Key{}

	if b.active {
		r.call(func() { r.table.activate(b.view, false) })
	}
	if reusable && r.pool != nil && r.pool.resolvers != 0 {
		r.pool.put(b.view)
	} else {
		r.destroy(b.view)
	}
}

func (r *resolver) destroy(view viewID) {
	r.call(func() {
		if r.pool != nil {
			r.pool.destroy(view)
		} else {
			r.table.destroy(view)
		}
	})
}

// emptyPool empties the pool unless a resolver is using it.
func (r *resolver) emptyPool() {
	for r.pool != nil && r.pool.resolvers == 0 && len(r.pool.idle) != 0 {
		r.destroy(r.pool.take())
	}
}
