package database

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
)

// A plan is everyone who must hear of the entities that take one edge, merged
// from all streams into the order in which they run.
type plan struct {
	before, after []hook
	conditions    []func(core.Key) bool
	keeps         []keep
	tallies       []tally
	description   string // set while tracing
	simple        bool   // it has only hooks that follow the move, with no conditions
}

// A condition is an index in plan.conditions. Sparse components need them,
// because an archetype does not say whether an entity has one.
type condition int

const always condition = -1

func (c condition) holds(verdicts []bool) bool { return c == always || verdicts[c] }

// A hook is one subscriber's share of a plan.
type hook struct {
	plain    *core.Subscriber[Event] // if set, a faster way to what deliver does
	deliver  func(Event)
	when     condition
	what     EventType
	observer bool
	order    core.Order
	stream   string
}

// A keep is a removed value that somebody wants to see.
type keep struct {
	component *component
	when      condition
}

type tally struct {
	count *int
	delta int
	when  condition
}

func plainHooksOf(hooks []hook, source *core.Source[Event]) []hook {
	for _, sub := range source.Subscribers() {
		h := newHook(source, sub)
		h.plain, h.deliver = sub, sub.Deliver
		hooks = append(hooks, h)
	}
	return hooks
}

func hooksOf[T any](hooks []hook, source *core.Source[T], convert func(Event) T) []hook {
	for _, sub := range source.Subscribers() {
		h := newHook(source, sub)
		h.deliver = func(event Event) { sub.Deliver(convert(event)) }
		hooks = append(hooks, h)
	}
	return hooks
}

func newHook[T any](source *core.Source[T], sub *core.Subscriber[T]) hook {
	return hook{observer: sub.IsObserver(), order: sub.Order(), stream: source.Stream().Name()}
}

func (p *plan) add(hooks []hook, what EventType, when condition) {
	for _, h := range hooks {
		if h.what, h.when = what, when; what == Removing {
			p.before = append(p.before, h)
		} else {
			p.after = append(p.after, h)
		}
	}
}

func (p *plan) size() int { return len(p.before) + len(p.after) + len(p.tallies) }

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

// quiet reports whether entities can take e without anyone being told. If not,
// e.plan is up to date.
func (db *DB) quiet(e *edge) bool {
	if e.revision != db.hub.Revision() {
		db.replan(e)
	}
	return e.plan == nil
}

// knownQuiet is the part of quiet that is inlined. If it fails, ask quiet.
func (db *DB) knownQuiet(e *edge) bool {
	return e != nil && e.plan == nil && e.revision == db.hub.Revision()
}

func (db *DB) replan(e *edge) {
	// Read first: an observer that arrives meanwhile then causes another replan.
	e.revision = db.hub.Revision()
	p := new(plan)
	if e.from.id == nowhere {
		db.planEntity(p, Added)
	}
	planComponents(p, e)
	if e.to.id == nowhere {
		db.planEntity(p, Removing)
		db.planEntity(p, Removed)
	}
	move := &Move{e, p}
	for _, watcher := range db.watchers {
		(*watcher)(move)
	}
	if db.hub.Tracing() {
		p.description = e.String()
	}
	p.before, p.after = db.arrange(p.before), db.arrange(p.after)
	p.simple = p.size() == len(p.after) && len(p.conditions)+len(p.keeps) == 0 && p.description == ""
	if e.plan = p; p.size() == 0 && p.description == "" && db.journal == nil {
		e.plan = nil
	}
}

func (db *DB) planEntity(p *plan, what EventType) {
	hooks := plainHooksOf(nil, db.entities[what])
	p.add(hooksOf(hooks, db.events, func(event Event) AnyEvent { return AnyEvent{Event: event} }), what, always)
}

func planComponents(p *plan, e *edge) {
	for _, c := range e.from.components {
		if !e.to.mask.has(c.id) {
			c.planRemoved(p, always)
		}
	}
	for _, c := range e.from.db.sparse {
		if e.shape == nil || slices.Contains(e.unsets, c) {
			p.section(c.public().Has, func(when condition) { c.planRemoved(p, when) })
		}
	}
	for _, c := range e.to.components {
		if !e.from.mask.has(c.id) {
			c.planEvent(p, Added, always)
		}
	}
	for _, c := range e.from.db.sparse {
		if e.shape != nil && e.shape.sets(c) {
			lacks := func(key core.Key) bool { return !c.public().Has(key) }
			p.section(lacks, func(when condition) { c.planEvent(p, Added, when) })
		}
	}
}

// arrange puts hooks in their order and, while tracing, has each record a span.
func (db *DB) arrange(hooks []hook) []hook {
	slices.SortStableFunc(hooks, func(a, b hook) int { return a.order.Compare(b.order) })
	for i, h := range hooks {
		if db.hub.Tracing() && !h.observer {
			name := h.stream
			if subject, ok := strings.CutSuffix(name, " events"); ok { // say which one
				name = subject + " " + cmp.Or(h.what, Changed).String()
			}
			hooks[i].plain, hooks[i].deliver = nil, func(event Event) {
				cause := db.hub.Cause()
				db.hub.Record(core.SpanEvent, name, event.Key)
				h.deliver(event)
				db.hub.SetCause(cause)
			}
		}
	}
	return hooks
}

func (e *edge) String() string {
	switch {
	case e.shape == nil:
		return "destroy"
	case e.from.id == nowhere:
		return "spawn " + e.shape.String()
	default:
		return "edit " + e.shape.String()
	}
}
