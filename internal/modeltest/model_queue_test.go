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
)

// A change is a bulk change. A single one is a bulk change of one.
type change struct {
	verb   verb
	keys   []core.Key // zero ones only keep places for OfEach
	parts  map[component]part
	name   core.Key
	origin database.Origin
	call   func()
}

// outcome returns what c makes of the values of its i-th entity.
func (c change) outcome(i int, before values) values {
	if c.verb == destroying {
		return nil
	}
	after := values{}
	maps.Copy(after, before)
	for component, p := range c.parts {
		switch p.role {
		case without:
			delete(after, component)
		case ofEach:
			after[component] = component.stored(p.value + i)
		default:
			after[component] = component.stored(p.value)
		}
	}
	return after
}

func (m *model) held() bool { return m.depth > 0 }
func (m *model) hold()      { m.depth++ }

func (m *model) release() {
	if m.depth--; m.depth == 0 {
		m.drain(0)
	}
}

// submit applies or queues c, and reports whether it concerns any entity.
func (m *model) submit(c change) bool {
	if !slices.ContainsFunc(c.keys, func(key core.Key) bool { return !key.IsZero() }) {
		return false
	}
	if c.origin = m.origin; m.held() {
		m.queue = append(m.queue, c)
		return true
	}
	m.hold()
	m.apply(c)
	m.release()
	return true
}

func (m *model) later(fn func()) {
	m.hold()
	m.queue = append(m.queue, change{verb: calling, call: fn, origin: m.origin})
	m.release()
}

// drain goes on with a cascade that has had some generations.
func (m *model) drain(generations int) (total int, withinLimit bool) {
	for len(m.queue) != 0 {
		if slices.ContainsFunc(m.queue, func(c change) bool { return c.verb != destroying }) {
			if generations++; generations > m.cascadeLimit {
				m.abandon()
				return generations, false
			}
		}
		m.depth++
		for range len(m.queue) {
			c := m.queue[0]
			m.queue = m.queue[1:]
			m.withOrigin(c.origin, func() { m.apply(c) })
		}
		m.depth--
	}
	return generations, true
}

func (m *model) abandon() {
	m.queue, m.written = nil, nil
	m.log.note("error, cascade:", true)
}

// A transition is one entity's share of a change.
type transition struct {
	index         int
	before, after values
}

// apply sends every "removing", then changes all, then sends the rest. It tells
// only those who had subscribed when it began.
func (m *model) apply(c change) {
	if c.verb == calling {
		m.protect(c.call)
		return
	}
	var transitions []transition
	for i, key := range c.keys {
		if before := m.entities[key]; before != nil || c.verb == spawning {
			transitions = append(transitions, transition{i, before, c.outcome(i, before)})
		}
	}
	audience := m.audience()
	m.underWay = &c
	for _, t := range transitions {
		m.tell(audience, c.keys[t.index], t, database.Removing)
	}
	m.underWay = nil
	for i, t := range transitions {
		transitions[i].before = m.commit(c, t.index)
	}
	for _, t := range transitions {
		m.tell(audience, c.keys[t.index], t, database.Removed, database.Added)
	}
}

// commit changes the i-th entity of c, and returns its last values.
func (m *model) commit(c change, i int) values {
	key := c.keys[i]
	before := m.entities[key]
	for component, p := range c.parts {
		if p.role != without {
			m.mark(key, component)
		}
	}
	if m.entities[key] = c.outcome(i, before); c.verb == destroying {
		delete(m.entities, key)
		maps.DeleteFunc(m.names, func(_, holder core.Key) bool { return holder == key })
	}
	if !c.name.IsZero() {
		m.names[c.name] = key
	}
	return before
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
		m.drain(0)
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
