package modeltest

import (
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type verb int

const (
	spawning verb = iota
	editing
	destroying
	calling
	grouping // the marker of a Together
)

// A change is a bulk change. A single one is a bulk change of one.
type change struct {
	verb          verb
	keys          []core.Key // zero ones only keep places for OfEach
	parts         map[component]part
	name          core.Key
	origin        database.Origin
	derived       bool // derived code has queued it
	call, dropped func()
	grouped       int // how many of the changes that follow a marker belong to it
}

func concerning(key core.Key) func(change) bool {
	return func(c change) bool { return slices.Contains(c.keys, key) }
}

// only returns the i-th entity's share of c.
func (c change) only(i int) change {
	c.keys, c.parts = []core.Key{c.keys[i]}, maps.Clone(c.parts)
	for component, p := range c.parts {
		if p.role == ofEach {
			c.parts[component] = part{role: of, component: component, value: p.value + i}
		}
	}
	return c
}

// outcome returns what a single change makes of its entity's values.
func (c change) outcome(before values) values {
	if c.verb == destroying {
		return nil
	}
	after := values{}
	maps.Copy(after, before)
	for component, p := range c.parts {
		if after[component] = component.stored(p.value); p.role == without {
			delete(after, component)
		}
	}
	return after
}

func (m *model) held() bool { return m.depth > 0 }
func (m *model) hold()      { m.depth++ }

func (m *model) release() {
	if m.depth--; m.depth == 0 {
		m.applyQueue()
	}
}

// submit applies or queues c, and reports whether it concerns any entity.
func (m *model) submit(c change) bool {
	if !slices.ContainsFunc(c.keys, func(key core.Key) bool { return !key.IsZero() }) {
		return false
	}
	if c.origin = m.origin; m.held() {
		m.enqueue(c)
		return true
	}
	m.hold()
	m.apply(c)
	m.release()
	return true
}

func (m *model) enqueue(c change) {
	c.origin, c.derived = m.origin, c.derived || m.deriving
	m.queue = append(m.queue, c)
}

func (m *model) later(call deferredCall) {
	m.hold()
	m.enqueue(change{verb: calling, call: call.run, dropped: call.dropped, derived: call.stage == derived})
	m.release()
}

func (m *model) apply(c change) {
	switch c.verb {
	case calling:
		m.callBack(c.derived, c.call)
	case grouping:
		m.transact(m.merge(m.queue[:c.grouped]), true)
	default:
		var singles []change
		for i, key := range c.keys {
			if m.entities[key] != nil || c.verb == spawning && !key.IsZero() {
				singles = append(singles, c.only(i))
			}
		}
		m.transact(singles, false)
	}
}

// A transition is an entity's values on both sides of a single change.
type transition struct{ before, after values }

// transact sends every "removing" of some single changes, then makes all, then sends
// the rest. Each time, derived state hears of all before logic hears of any. It tells
// only those who had subscribed when it began. In a Together, derived state also hears
// of the values that were written, before logic hears "added" or "removed".
func (m *model) transact(singles []change, together bool) {
	transitions := make([]transition, len(singles))
	for i, c := range singles {
		before := m.entities[c.keys[0]]
		transitions[i] = transition{before, c.outcome(before)}
	}
	ofDerived, ofLogic := m.audience(derived), m.audience(logic)
	tellAll := func(audience []*subscriber, types ...database.EventType) {
		for i, c := range singles {
			m.withOrigin(c.origin, func() { m.tell(audience, c.keys[0], transitions[i], types...) })
		}
	}
	m.underWay = singles
	tellAll(ofDerived, database.Removing)
	tellAll(ofLogic, database.Removing)
	m.underWay = nil
	for i, c := range singles {
		m.withOrigin(c.origin, func() { transitions[i].before = m.commit(c) })
	}
	if tellAll(ofDerived, database.Removed, database.Added); together {
		m.deliverChanges(derived)
	}
	tellAll(ofLogic, database.Removed, database.Added)
}

// commit makes a single change, and returns the entity's last values.
func (m *model) commit(c change) values {
	key := c.keys[0]
	before := m.entities[key]
	for component, p := range c.parts {
		if p.role != without {
			m.mark(key, component)
			for _, r := range m.readers {
				r.written[write{key: key, component: component}] = true
			}
		}
	}
	if m.entities[key] = c.outcome(before); c.verb == destroying {
		delete(m.entities, key)
		maps.DeleteFunc(m.names, func(_, holder core.Key) bool { return holder == key })
	}
	// A name is still taken if a cascade has dropped the destruction of its holder.
	if !c.name.IsZero() && m.names[c.name].IsZero() {
		m.names[c.name] = key
	}
	return before
}

// callBack calls fn as derived code, or as logic.
func (m *model) callBack(deriving bool, fn func()) {
	defer func(outer bool) { m.deriving = outer }(m.deriving)
	m.deriving = deriving
	m.protect(fn)
}

func (m *model) withOrigin(origin database.Origin, fn func()) {
	defer func(outer database.Origin) { m.origin = outer }(m.origin)
	m.origin = origin
	fn()
}

func (m *model) guard(fn func()) any {
	outer := m.panicked
	m.panicked = nil
	m.guards++
	m.protect(fn)
	if !m.held() {
		m.applyQueue()
	}
	m.guards--
	first := m.panicked
	m.panicked = outer
	return first
}

// protect cuts fn short at a panic, if there is a guard.
func (m *model) protect(fn func()) {
	if depth := m.depth; m.guards > 0 {
		defer func() {
			if value := recover(); m.panicked == nil {
				m.panicked = value
			}
			m.depth = depth
		}()
	}
	fn()
}
