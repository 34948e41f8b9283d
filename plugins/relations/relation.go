package relations

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Relation is a world's links of one type, each from a source to a target and
// with an R for data. Get one from [One] or [Many].
//
// Its methods take any key: a forged one stands for the entity that it names, and
// one that names no entity has no links. They return allocated keys. Those that
// only read and are not loops are O(1), and safe in a parallel pass.
type Relation[R any] struct {
	db        *database.DB
	config    config
	component database.AnyComponent
	store     store[R]
	reaper    *reaper

	index index
	data  []R       // by edge, so that an event has it when the component has not
	draft []link[R] // scratch of reconcile

	requests       *database.Deferred[request[R]] // the user's calls, which a runaway cascade drops
	queuedRequests int
	upkeep         *database.Deferred[task] // the relation's own work, which it does not drop

	rewound     []core.Key // sources that the rewind under way has changed
	needsResync bool       // the index may have missed events; see resync

	linked, unlinked, refused *database.Emitter[Event[R]]
	events                    []pendingEvent[R]
}

// Link links source to target, after the other links of each. In a relation from
// [One] it replaces the source's link. If the two are linked already, it only sets
// the data. It reports false if either is absent or [database.DB.Doomed]; one
// whose spawn is queued can be linked.
//
// Inside a loop or a callback it is queued, and is dropped if either has died by
// its turn.
func (r *Relation[R]) Link(source, target core.Key, data R) bool {
	source, ok := r.db.Writable(source)
	target, found := r.db.Writable(target)
	if ok && found {
		r.ask(request[R]{data, toLink, source, target})
	}
	return ok && found
}

// Unlink removes the link from source to target. It reports false if either is
// absent or doomed, or if there is no such link. Inside a loop or a callback it is
// queued, and so does not yet know of the link.
func (r *Relation[R]) Unlink(source, target core.Key) bool {
	source, ok := r.db.Writable(source)
	target, found := r.db.Writable(target)
	if ok = ok && found && (r.db.Held() || r.Has(source, target)); ok {
		r.ask(request[R]{verb: toUnlink, source: source, target: target})
	}
	return ok
}

// UnlinkAll is [Relation.Unlink] for every target of source.
func (r *Relation[R]) UnlinkAll(source core.Key) bool {
	source, ok := r.db.Writable(source)
	if ok = ok && (r.db.Held() || r.component.Has(source)); ok {
		r.ask(request[R]{verb: toUnlinkAll, source: source})
	}
	return ok
}

// To returns a link as a value for a spawn, a clone or a prefab, so that an entity
// is linked before anyone is told of it:
//
//	db.Spawn(pos.Of(muzzle), firedBy.To(ship, FiredBy{}))
//
// A target that is gone by then is treated as if it had just died, and the zero
// key is no link. In an edit of an entity that has links, the value replaces them
// all, but look-ups and streams may not show it until the world settles.
//
// Several in one list add up with [Many], and with [One] the last wins. Together they
// replace the links of a prefab.
func (r *Relation[R]) To(target core.Key, data R) database.Value {
	return r.store.of(link[R]{Data: data, Target: target})
}

// Has reports whether source is linked to target.
func (r *Relation[R]) Has(source, target core.Key) bool {
	_, ok := r.Get(source, target)
	return ok
}

// Get returns a shallow copy of the data of the link from source to target.
func (r *Relation[R]) Get(source, target core.Key) (R, bool) {
	e := r.index.find(r.index.allocated(source), r.index.allocated(target))
	return r.data[e], e != 0
}

// Target returns the target of source or, if it has many, the first.
func (r *Relation[R]) Target(source core.Key) (core.Key, bool) { return r.index.firstTarget(source) }

// Targets yields the targets of source, in the order they were linked. It is a
// loop, so structural changes are queued until it ends.
func (r *Relation[R]) Targets(source core.Key) iter.Seq[core.Key] {
	return r.index.others(source, asSource)
}

// Sources is [Relation.Targets] the other way: it yields who is linked to target.
func (r *Relation[R]) Sources(target core.Key) iter.Seq[core.Key] {
	return r.index.others(target, asTarget)
}

// TargetCount returns how many targets source has.
func (r *Relation[R]) TargetCount(source core.Key) int { return r.index.count(source, asSource) }

// SourceCount returns how many sources target has.
func (r *Relation[R]) SourceCount(target core.Key) int { return r.index.count(target, asTarget) }

// Component returns the component that an entity has while it has a target, for a
// group's terms:
//
//	idle := groups.New(db, groups.With(turret), groups.Without(aims.Component()))
//
// Removing it removes the entity's links. It is "changed" when they or their data
// change. When a last target dies, its removal is queued behind that death.
func (r *Relation[R]) Component() database.AnyComponent { return r.component }
