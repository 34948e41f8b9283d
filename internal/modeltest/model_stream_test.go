package modeltest

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type subscriber struct {
	subscription
	waiting, ended bool // a replay waits for its turn
}

// A write is a value that is yet to be delivered as "changed".
type write struct {
	key       core.Key
	component component
	origin    database.Origin
}

func (m *model) subscribe(s subscription) func() {
	sub := &subscriber{subscription: s, waiting: s.Replay}
	m.subscribers = append(m.subscribers, sub)
	if s.Replay && !sub.over() {
		m.later(func() {
			sub.waiting = false
			for _, key := range *s.present {
				m.deliver(sub, key, database.Added, noComponent, 0)
			}
		})
	}
	return func() { sub.ended = true }
}

func (s *subscriber) over() bool {
	g, _ := s.group.(*modelGroup)
	return s.ended || g != nil && g.users == 0
}

func (s *subscriber) wants(what database.EventType) bool { return s.Type == 0 || s.Type == what }

func (s *subscriber) tracks(c component) bool {
	return s.Of == ofComponent && s.Component == c && s.wants(database.Changed) && !s.over()
}

// audience returns the present subscribers, in the order in which they run.
func (m *model) audience() []*subscriber {
	all := slices.DeleteFunc(slices.Clone(m.subscribers), func(s *subscriber) bool { return s.waiting || s.over() })
	slices.SortStableFunc(all, func(a, b *subscriber) int { return cmp.Compare(a.rank, b.rank) })
	return all
}

func (m *model) deliver(s *subscriber, key core.Key, what database.EventType, c component, value int) {
	if s.wants(what) && !s.over() {
		m.protect(func() { s.fn(event{database.Event{Key: key, Type: what, Origin: m.origin}, c, value}) })
	}
}

// tell gives each subscriber in turn its events of some types of a transition.
func (m *model) tell(audience []*subscriber, key core.Key, t transition, types ...database.EventType) {
	for _, s := range audience {
		for _, what := range types {
			m.tellOne(s, key, t, what)
		}
	}
}

func (m *model) tellOne(s *subscriber, key core.Key, t transition, what database.EventType) {
	inside, outside := t.before, t.after
	if what == database.Added {
		inside, outside = outside, inside
	}
	crosses := func(c component) bool { return inside.has(c) && !outside.has(c) }
	exists := inside != nil && outside == nil
	switch g, _ := s.group.(*modelGroup); {
	case s.Of == ofEntities && exists, s.Of == ofGroup && g.admits(inside) && !g.admits(outside):
		m.deliver(s, key, what, noComponent, 0)
	case s.Of == ofComponent && crosses(s.Component) && what == database.Removed:
		m.deliver(s, key, what, noComponent, t.before[s.Component])
	case s.Of == ofComponent && crosses(s.Component):
		m.deliver(s, key, what, noComponent, m.entities[key][s.Component])
	case s.Of == ofWorld:
		all := listed(crosses)
		if exists && what == database.Added {
			all = slices.Insert(all, 0, noComponent)
		} else if exists {
			all = append(all, noComponent)
		}
		for _, c := range all {
			m.deliver(s, key, what, c, 0)
		}
	}
}

func (m *model) mark(key core.Key, c component) {
	key, _ = m.resolve(key)
	if !m.entities[key].has(c) || !slices.ContainsFunc(m.subscribers, func(s *subscriber) bool { return s.tracks(c) }) {
		return
	}
	at := slices.IndexFunc(m.written, func(w write) bool { return w.key == key && w.component == c })
	if at < 0 {
		m.written = append(m.written, write{key, c, m.origin})
	} else if m.origin == database.Live { // logic that skips other origins must not miss it
		m.written[at].origin = database.Live
	}
}

func (m *model) atSettle(fn func()) { m.tasks = append(m.tasks, fn) }

// settle goes in rounds. A round and what it queues are one generation.
func (m *model) settle() {
	for generations, ok := 0, true; ok && len(m.written)+len(m.tasks) != 0; {
		if generations == m.cascadeLimit {
			m.abandon()
			return
		}
		m.depth++
		if len(m.written) != 0 {
			m.deliverChanges()
		} else {
			tasks := m.tasks
			m.tasks = nil
			for _, task := range tasks {
				m.protect(task)
			}
		}
		m.depth--
		var total int
		total, ok = m.drain(generations)
		generations = max(generations+1, total)
	}
}

func (m *model) deliverChanges() {
	round := m.written
	m.written = nil
	for _, s := range m.audience() {
		for _, w := range round {
			if value, ok := m.get(w.key, w.component); ok && s.tracks(w.component) {
				if s.KeysOnly {
					value = 0
				}
				m.withOrigin(w.origin, func() { m.deliver(s, w.key, database.Changed, noComponent, value) })
			}
		}
	}
}
