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
	untyped *relation
	data    []R // by edge, so that an event has it when the component has not
	dataOf  func(database.LinkID) R
	of      func(link[R]) database.Value
	streams [eventKinds]*core.Stream[Event[R]]
}

// relation is the part of a [Relation] that does not depend on its type, and so is
// compiled only once. It refers to the data of a link by its edge.
type relation struct {
	db        *database.DB
	config    config
	component database.AnyComponent
	store     store
	reaper    *reaper
	handle    any                         // the *Relation
	sources   [eventKinds]*core.AnySource // of its streams

	index     index
	dataCount int         // the length of Relation.data
	hasData   bool        // its type is not empty
	hasEvents bool        // some are pending
	draft     []draftLink // scratch of reconcile
	followers []*follower
	neighbors [2]core.KeyMap[neighbors] // by role, for the entities that a loop over rows has met
	errors    []error                   // to report with the pending events

	search        search // for cycles, in a relation to many targets
	isHierarchy   bool
	directRefused bool // the last request that was not queued would have closed a cycle

	requests       *database.Deferred[request] // the user's calls, which a runaway cascade drops
	queuedRequests int
	upkeep         *database.Deferred[task] // the relation's own work, which it does not drop

	undo        *database.Undo[core.Key] // adds to rewound
	rewound     []core.Key               // sources that the rewind under way has changed
	needsResync bool                     // the index may have missed events; see resync
}

// Link links source to target, after the other links of each. In a relation from
// [One] it replaces the source's link. If the two are linked already, it only sets
// the data. It reports false if either is absent or [database.DB.Doomed]; one
// whose spawn is queued can be linked.
//
// Inside a loop or a callback it is queued, and is dropped if either has died by
// its turn. In an [Acyclic] relation it also reports false if the link would close a
// cycle, unless it is queued: then only the world's error handler is told.
func (r *Relation[R]) Link(source, target core.Key, data R) bool {
	q, ok := r.untyped.beginLink(source, target)
	if ok {
		r.data[q.data] = data
		ok = r.untyped.askLink(q)
	}
	return ok
}

// Unlink removes the link from source to target. It reports false if either is
// absent or doomed, or if there is no such link. Inside a loop or a callback it is
// queued, and so does not yet know of the link.
func (r *Relation[R]) Unlink(source, target core.Key) bool {
	return r.untyped.askUnlink(source, target)
}

// UnlinkAll is [Relation.Unlink] for every target of source.
func (r *Relation[R]) UnlinkAll(source core.Key) bool { return r.untyped.askUnlinkAll(source) }

// To returns a link as a value for a spawn, a clone or a prefab, so that an entity
// is linked before anyone is told of it:
//
//	db.Spawn(pos.Of(muzzle), firedBy.To(ship, FiredBy{}))
//
// A target that is gone by then is treated as if it had just died, and the zero
// key is no link. If the target is a name that nobody has, the world's error handler
// also gets an [ErrAbsent].
//
// In an edit of an entity that has links, the value replaces them all, but look-ups
// and streams may not show it until the world settles.
//
// Several in one list add up with [Many], and with [One] the last wins. Together they
// replace the links of a prefab.
func (r *Relation[R]) To(target core.Key, data R) database.Value {
	return r.of(link[R]{Data: data, Target: target})
}

// Has reports whether source is linked to target.
func (r *Relation[R]) Has(source, target core.Key) bool {
	return r.untyped.index.lookUp(source, target) != 0
}

// Get returns a shallow copy of the data of the link from source to target.
func (r *Relation[R]) Get(source, target core.Key) (R, bool) {
	e := r.untyped.index.lookUp(source, target)
	return r.data[e], e != 0
}

// Target returns the target of source or, if it has many, the first.
func (r *Relation[R]) Target(source core.Key) (core.Key, bool) {
	return r.untyped.index.firstTarget(source)
}

// Targets yields the targets of source, in the order they were linked. It is a
// loop, so structural changes are queued until it ends.
func (r *Relation[R]) Targets(source core.Key) iter.Seq[core.Key] {
	return r.untyped.index.others(source, asSource)
}

// Sources is [Relation.Targets] the other way: it yields who is linked to target.
func (r *Relation[R]) Sources(target core.Key) iter.Seq[core.Key] {
	return r.untyped.index.others(target, asTarget)
}

// TargetCount returns how many targets source has.
func (r *Relation[R]) TargetCount(source core.Key) int {
	return r.untyped.index.count(source, asSource)
}

// SourceCount returns how many sources target has.
func (r *Relation[R]) SourceCount(target core.Key) int {
	return r.untyped.index.count(target, asTarget)
}

// Component returns the component that an entity has while it has a target, for a
// group's terms:
//
//	idle := groups.New(db, groups.With(turret), groups.Without(aims.Component()))
//
// Removing it removes the entity's links. It is "changed" when they or their data
// change. When a last target dies, its removal is queued behind that death.
func (r *Relation[R]) Component() database.AnyComponent { return r.untyped.component }
