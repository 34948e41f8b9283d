package database

// "Changed" is delivered in rounds. A round takes an audience's writes as runs, and gives each
// subscriber in turn all the runs of its component. What is the same for a whole run or a whole
// subscriber is done once: the guard, the actor, the origin, and finding the values. That leaves
// a typed loop which only calls the subscriber's function.

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A listener is a subscriber to one component's changes.
type listener struct {
	sub       *core.AnySubscriber
	component *component
	stream    string
	// deliver gives the subscriber the entities of round.run from round.next up to round.end. It
	// counts each in round.next before the call, and may return early; see round.rewritten.
	deliver   func(handler any, r *round)
	takesRuns bool // it takes each run in one call
}

// listeners caches a component's listeners.
type listeners struct {
	byAudience   [audiences][]*listener
	dependencies dependencies
	runs         [audiences][]valueRun // of the round under way
}

// A round is the state of delivering one audience's writes.
type round struct {
	db         *DB
	audience   audience
	components []*component
	listeners  []*listener

	listener  *listener  // whose turn it is
	runs      []valueRun // that it has yet to finish
	run       *valueRun  // the first of those
	next, end int        // indexes in run
	part      valueRun   // of run; see takeRun
	// rewritten is true while the component has writes that derived state has yet to hear of, if
	// the audience is logic. The round then looks at each entity before delivering it.
	rewritten *bool
	checked   bool // derived state has had its chance to catch up before the next entity
	stale     bool // it needs that chance

	deliverAsActor, deliverRuns func() // made once, so that a round allocates nothing
}

// never is what round.rewritten points at for other audiences than logic.
var never bool

// deliverKeys is listener.deliver for a func(Event). Register has its twin for a func(ValueEvent[T]).
func deliverKeys(handler any, r *round) {
	fn, sub, keys, origin, rewritten := handler.(func(Event)), r.listener.sub, r.run.keys[:r.end], r.run.origin, r.rewritten
	for i := r.next; uint(i) < uint(len(keys)); i++ {
		if r.next = i + 1; sub.Wants() {
			fn(Event{keys[i], Changed, origin})
		}
		if *rewritten {
			return
		}
	}
}

// deliverWholeRun is listener.deliver for a func(*valueRun).
func deliverWholeRun(handler any, r *round) {
	if run := r.takeRun(); r.listener.sub.Wants() {
		handler.(func(*valueRun))(run)
	}
}

// takeRun returns the values for one call of a subscriber to runs. While tracing, derived state gets
// them one at a time, so that what it makes of each has that entity's write as its cause. Logic
// always gets the whole run, because a trace must not change what it does.
func (r *round) takeRun() *valueRun {
	run, from := r.run, r.next
	if r.next = len(run.keys); !r.listener.sub.IsDerived() || r.end-from == len(run.keys) {
		return run
	}
	r.part, r.next = *run, r.end
	r.part.keys, r.part.first = run.keys[from:r.end:r.end], r.listener.component.store.Offset(run.first, from)
	return &r.part
}
func compareListeners(x, y *listener) int { return x.sub.Order().Compare(y.sub.Order()) }

// listenersOf returns a component's listeners in an audience, in their order.
func (c *component) listenersOf(a audience) []*listener {
	cache, s := &c.listeners, &c.streams
	if hub := c.db.hub; cache.dependencies.changed(hub) {
		cache.dependencies.reset(hub)
		cache.dependencies.add(&s.changes)
		cache.byAudience = [audiences][]*listener{}
		for _, source := range s.changeSources() {
			for _, sub := range source.Subscribers() {
				l := &listener{sub: sub, component: c, stream: source.Name(), deliver: s.deliverRun}
				switch source {
				case s.changedKeys:
					l.deliver = deliverKeys
				case s.changedRuns:
					l.deliver, l.takesRuns = deliverWholeRun, true
				}
				a := audienceOf(sub)
				cache.byAudience[a] = append(cache.byAudience[a], l)
			}
		}
		for _, listeners := range cache.byAudience {
			slices.SortFunc(listeners, compareListeners)
		}
	}
	return cache.byAudience[a]
}

// deliverChanges runs one round. Writes that its subscribers make wait for the next.
func (db *DB) deliverChanges(a audience) {
	t := &db.tracker
	r := t.roundOf(db, a)
	r.components, t.dirty[a] = t.dirty[a], r.components[:0]
	for _, c := range r.components {
		c.listeners.runs[a] = c.written[a].take(c, c.listeners.runs[a][:0])
		r.listeners = append(r.listeners, c.listenersOf(a)...)
	}
	if len(r.components) > 1 {
		slices.SortFunc(r.listeners, compareListeners)
	}
	origin, cause := db.origin, db.hub.Cause()
	for _, l := range r.listeners {
		r.serve(l)
	}
	db.origin = origin
	db.hub.SetCause(cause)
	for _, c := range r.components {
		c.listeners.runs[a] = emptied(c.listeners.runs[a])
	}
	r.listeners = emptied(r.listeners)
}

func (t *tracker) roundOf(db *DB, a audience) *round {
	if t.rounds[a] == nil {
		r := &round{db: db, audience: a}
		r.deliverRuns = r.deliver
		r.deliverAsActor = func() { r.listener.sub.Actor().Run(r.deliverRuns) }
		t.rounds[a] = r
	}
	return t.rounds[a]
}

// serve gives one listener all its runs. After a panic it goes on with the next entity.
func (r *round) serve(l *listener) {
	db, isLogic := r.db, r.audience == logicAudience
	r.listener, r.runs, r.next = l, l.component.listeners.runs[r.audience], 0
	r.rewritten, r.stale, r.checked = &never, isLogic, false
	if isLogic {
		r.rewritten = &l.component.written[derivedAudience].dirty
	}
	deliver := r.deliverRuns
	if l.sub.Actor() != nil {
		deliver = r.deliverAsActor
	}
	for r.advance() {
		if db.hub.Tracing() && !r.checked {
			r.stale = r.stale || r.isStale()
		}
		if r.stale && db.canCatchUpHeld() {
			db.catchUpHeld()
		}
		r.checked, r.stale = r.stale, false
		db.hub.SetCause(r.run.cause)
		if db.hub.Tracing() {
			db.hub.RecordEvent(spanName(l.stream, Changed), r.run.keys[r.next], l.sub)
		}
		db.protect(deliver)
	}
	r.listener, r.run = nil, nil
}

// advance moves past a run that is finished, and reports whether any is left.
func (r *round) advance() bool {
	if len(r.runs) != 0 && r.next == len(r.runs[0].keys) {
		r.runs, r.next = r.runs[1:], 0
	}
	if len(r.runs) == 0 {
		return false
	}
	r.run = &r.runs[0]
	return true
}

// deliver goes on until the runs are finished, or derived state has to catch up. While tracing,
// it makes one call, because each has a span of its own.
func (r *round) deliver() {
	db := r.db
	if db.hub.Tracing() {
		db.origin, r.end, r.checked = r.run.origin, r.next+1, false
		r.listener.deliver(r.listener.sub.Handler(), r)
		return
	}
	for r.advance() {
		if r.stale = !r.checked && r.isStale(); r.stale {
			return
		}
		db.origin, r.end, r.checked = r.run.origin, len(r.run.keys), false
		r.listener.deliver(r.listener.sub.Handler(), r)
	}
}

// isStale reports whether the next call would show logic a value that was written during this
// round, and that derived state has yet to hear of.
func (r *round) isStale() bool {
	if !*r.rewritten || !r.db.canCatchUpHeld() {
		return false
	}
	keys := r.run.keys[r.next:]
	if !r.listener.takesRuns {
		keys = keys[:1]
	}
	set := &r.listener.component.written[derivedAudience]
	return slices.ContainsFunc(keys, func(key core.Key) bool { return set.has(key, &r.db.store.Records[key.Slot()]) })
}
