package database

// A plan is everyone who must hear of the entities that take one edge, merged from all
// streams into the order in which they run. The edge "+Velocity from {Position}" might have:
//
//	derived, after:  a total of speeds     (subscribed to Velocity's events)
//	logic, after:    a plain subscriber    (to the group {Position, Velocity})
//	                 the system "trails"   (to the same group)
//
// A plan is made when its edge is next taken, and is kept until something that it depends on
// changes. The streams of a component or a set share a topic, which counts the subscribers that
// come and go. When the hub's revision has changed, a plan whose own topics have not is kept.

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shoal-ecs/shoal/core"
)

// A step is one of the four lists of a plan's hooks.
type step uint8

const (
	derivedBefore step = iota
	logicBefore
	derivedAfter
	logicAfter
	stepCount
)

// steps has a bit for each step that has hooks.
type steps uint8

const keepsOrCounts steps = 1 << stepCount

type plan struct {
	// simple says that the plan has only hooks of logic, with no conditions.
	simple bool
	// unconditional says that the plan has only hooks, with no conditions. They may be derived.
	unconditional bool
	// changesTable says that a living entity moves to another table, along an edge that isDirect.
	changesTable bool
	steps        steps
	hooks        [stepCount][]hook
	conditions   []func(core.Key) bool
	keeps        []keep
	counters     []counter
	description  string // of the edge, while tracing
}

// A condition is an index in plan.conditions. Sparse components need them,
// because an archetype does not say whether an entity has one.
type condition int

const always condition = -1

func (c condition) holds(results []bool) bool { return c == always || results[c] }

// A hook is one subscriber's share of a plan.
type hook struct {
	sub     *core.AnySubscriber
	deliver func(Event) // unless sub has ended
	asIs    func(Event) // deliver, for a caller that does not trace and makes actor the running one
	actor   *core.Actor // of sub, or nil
	when    condition
	what    EventType
	stream  string
}

// spanName names an event in a trace. For a stream of several types, it says which.
func spanName(stream string, what EventType) string {
	if subject, ok := strings.CutSuffix(stream, " events"); ok {
		return subject + " " + what.String()
	}
	return stream
}

// A keep is a removed value that somebody wants to see.
type keep struct {
	component *component
	when      condition
}

// A counter is the Count of a Route.
type counter struct {
	count *int
	delta int
	when  condition
}

// A topic counts the subscribers that come to and leave some streams.
type topic struct{ revision atomic.Uint64 }

// revise may be called on any goroutine, since observers come and go there.
func (t *topic) revise(hub *core.Hub) {
	t.revision.Add(1) // first, so that whoever sees the hub's new revision sees this too
	hub.ReviseSubscriptions()
}

// dependencies is the revisions that a cached list of subscribers was made from.
type dependencies struct {
	full   uint64 // the hub's full revision
	topics []seenTopic
}

type seenTopic struct {
	topic    *topic
	revision uint64
}

// reset and add must come before the subscribers are read. An observer that arrives in
// between then only causes the list to be made once more.
func (d *dependencies) reset(hub *core.Hub) { d.full, d.topics = hub.FullRevision(), emptied(d.topics) }

func (d *dependencies) add(t *topic) { d.topics = append(d.topics, seenTopic{t, t.revision.Load()}) }

func (d *dependencies) changed(hub *core.Hub) bool {
	for _, seen := range d.topics {
		if seen.topic.revision.Load() != seen.revision {
			return true
		}
	}
	return d.full != hub.FullRevision()
}

// planOf returns an edge's plan, which is nil if the edge is quiet.
func (db *DB) planOf(e *edge) *plan {
	if e.revision != db.hub.Revision() {
		db.reviewPlan(e)
	}
	return e.plan
}

// knownQuiet is the part of planOf(e) == nil that is inlined. e may be nil. If it reports
// false, the edge may still be quiet.
func (db *DB) knownQuiet(e *edge) bool {
	return e != nil && e.plan == nil && e.revision == db.hub.Revision()
}

func (db *DB) reviewPlan(e *edge) {
	revision := db.hub.Revision()
	if e.dependencies.changed(db.hub) {
		e.plan = db.newPlan(e)
		e.sole = e.plan.soleHook()
	}
	e.revision = revision
}

// soleHook returns the hook of a simple plan that has only one, and otherwise nil. p may be nil.
func (p *plan) soleHook() *hook {
	switch {
	case p == nil || !p.simple || p.size() != 1:
		return nil
	case len(p.hooks[logicBefore]) != 0:
		return &p.hooks[logicBefore][0]
	}
	return &p.hooks[logicAfter][0]
}

// A planner makes one plan.
type planner struct {
	*plan
	edge *edge
}

func (db *DB) newPlan(e *edge) *plan {
	p := planner{new(plan), e}
	e.dependencies.reset(db.hub)
	// One topic for each component that comes or goes, and two for the world.
	e.dependencies.topics = slices.Grow(e.dependencies.topics, 2+max(len(e.from.components)-len(e.to.components), len(e.to.components)-len(e.from.components)))
	e.dependencies.add(&db.notifier.ofAll)
	if e.from.table.ID == nowhere {
		p.addEntity(Added)
	}
	p.addComponents()
	if e.shape == nil {
		p.addEntity(Removing)
		p.addEntity(Removed)
	}
	for _, watcher := range db.notifier.watchers {
		db.protect(func() { (*watcher)(&Move{p}) })
	}
	for step := range stepCount {
		if db.arrange(p.hooks[step]); len(p.hooks[step]) != 0 {
			p.steps |= 1 << step
		}
	}
	if len(p.keeps)+len(p.counters) != 0 {
		p.steps |= keepsOrCounts
	}
	if db.hub.Tracing() {
		p.description = e.String()
	}
	// The fast paths neither trace, nor record changes for a journal or a SlotReader, nor check for mistakes.
	fast := !db.hub.Tracing() && db.undo == nil && len(db.slotReaders) == 0 && !db.debug
	if fast && p.steps == 0 {
		return nil
	}
	p.simple = fast && p.steps&^(1<<logicBefore|1<<logicAfter) == 0 && len(p.conditions) == 0
	p.unconditional = fast && p.steps&keepsOrCounts == 0 && len(p.conditions) == 0
	p.changesTable = e.shape != nil && e.isDirect && e.from.table.ID != nowhere && e.to != e.from
	return p.plan
}

func (p planner) addEntity(what EventType) {
	n := &p.edge.from.db.notifier
	p.edge.dependencies.add(&n.ofEntities)
	hooks := appendHooks(nil, asEvents, n.entities[what].Load())
	p.add(appendHooks(hooks, asAnyEvents(nil), n.events.Load()), what, always)
}

func (p planner) addComponents() {
	e := p.edge
	db := e.from.db
	for _, c := range e.from.components {
		if !e.to.has(c) {
			p.addRemoval(c, always)
		}
	}
	for _, t := range db.store.Sparse {
		if c := db.registry.components[t.ID]; e.shape == nil || slices.Contains(e.unsets, c) {
			p.section(c.public().Has, func(when condition) { p.addRemoval(c, when) })
		}
	}
	for _, c := range e.to.components {
		if !e.from.has(c) {
			p.addComponent(c, Added, always)
		}
	}
	for _, t := range db.store.Sparse {
		if c := db.registry.components[t.ID]; e.shape != nil && e.shape.sets(c) {
			lacks := func(key core.Key) bool { return !c.public().Has(key) }
			p.section(lacks, func(when condition) { p.addComponent(c, Added, when) })
		}
	}
}

func (p planner) addRemoval(c *component, when condition) {
	p.addComponent(c, Removing, when)
	if p.addComponent(c, Removed, when) {
		p.keeps = append(p.keeps, keep{c, when})
	}
}

// addComponent reports whether anybody wants the value.
func (p planner) addComponent(c *component, what EventType, when condition) (wanted bool) {
	p.edge.dependencies.add(&c.streams.structural)
	hooks := appendHooks(nil, c.asValueEvents, c.streams.byType[what], c.streams.events)
	wanted = len(hooks) > 0
	hooks = appendHooks(hooks, asEvents, c.streams.keyEvents)
	if what != Removing {
		hooks = appendHooks(hooks, asEvents, c.streams.presence.Load())
	}
	p.add(appendHooks(hooks, asAnyEvents(c.handle), c.db.notifier.events.Load()), what, when)
	return wanted
}

func (p *plan) add(hooks []hook, what EventType, when condition) {
	for _, h := range hooks {
		step := logicAfter
		if what == Removing {
			step = logicBefore
		}
		if h.sub.IsDerived() {
			step--
		}
		h.what, h.when = what, when
		p.hooks[step] = append(p.hooks[step], h)
	}
}

func (p *plan) size() int {
	size := len(p.counters)
	for _, hooks := range p.hooks {
		size += len(hooks)
	}
	return size
}

// section has fill add what depends on test, which may be nil. The test is kept
// only if something does.
func (p *plan) section(test func(core.Key) bool, fill func(condition)) {
	if test == nil {
		fill(always)
		return
	}
	size := p.size()
	if fill(condition(len(p.conditions))); p.size() != size {
		p.conditions = append(p.conditions, test)
	}
}

// appendHooks appends a hook for each subscriber of some sources. adapt turns a subscriber's
// handler into a function of an Event.
func appendHooks(hooks []hook, adapt func(handler any) func(Event), sources ...*core.AnySource) []hook {
	for _, source := range sources {
		for _, sub := range subscribersOf(source) {
			deliver := adapt(sub.Handler())
			h := hook{sub: sub, deliver: deliver, asIs: deliver, actor: sub.Actor(), stream: source.Name()}
			if actor := h.actor; sub.IsConditional() {
				h.deliver = func(event Event) { sub.Run(func() { deliver(event) }) }
				h.asIs = h.deliver
			} else if actor != nil {
				h.deliver = func(event Event) { actor.Run(func() { deliver(event) }) }
			}
			hooks = append(hooks, h)
		}
	}
	return hooks
}

func asEvents(handler any) func(Event) { return handler.(func(Event)) }

func asAnyEvents(c AnyComponent) func(handler any) func(Event) {
	return func(handler any) func(Event) {
		fn := handler.(func(AnyEvent))
		return func(event Event) { fn(AnyEvent{event, c}) }
	}
}

// arrange puts hooks in their order and, while tracing, has each record a span.
func (db *DB) arrange(hooks []hook) {
	slices.SortStableFunc(hooks, func(a, b hook) int { return a.sub.Order().Compare(b.sub.Order()) })
	for i, h := range hooks {
		if db.hub.Tracing() {
			name := spanName(h.stream, h.what)
			hooks[i].deliver = func(event Event) {
				cause := db.hub.Cause()
				db.hub.RecordEvent(name, event.Key, h.sub)
				h.deliver(event)
				db.hub.SetCause(cause)
			}
		}
	}
}
