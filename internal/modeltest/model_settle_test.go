package modeltest

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A stage is the subscribers that hear of a change together.
type stage int

const (
	derived stage = iota
	logic
	stages
)

func (s stage) String() string { return [...]string{"derived", "logic"}[s] }

// A write is a value that is yet to be delivered as "changed".
type write struct {
	key       core.Key
	component component
	origin    database.Origin
}

func (m *model) mark(key core.Key, c component) {
	key, _ = m.resolve(key)
	if !m.entities[key].has(c) {
		return
	}
	for _, r := range m.readers {
		r.written[write{key: key, component: c}] = true
	}
	for stage := range stages {
		if !slices.ContainsFunc(m.subscribers, func(s *subscriber) bool { return s.stage == stage && s.tracks(c) }) {
			continue
		}
		if at := m.findWrite(stage, key, c); at < 0 {
			m.written[stage] = append(m.written[stage], write{key, c, m.origin})
		} else if m.origin == database.Live { // logic that skips other origins must not miss it
			m.written[stage][at].origin = database.Live
		}
	}
}

func (m *model) findWrite(stage stage, key core.Key, c component) int {
	return slices.IndexFunc(m.written[stage], func(w write) bool { return w.key == key && w.component == c })
}

func (m *model) atSettle(fn func()) { m.tasks = append(m.tasks, fn) }

// settle has derived state catch up before each round of logic. A round and what it
// queues are one generation.
func (m *model) settle() {
	for generations := 0; m.catchUp() && m.dropping == dropNothing && (m.logicHasWork() || m.unsettled); {
		generations++
		m.depth++
		switch {
		case generations > m.cascadeLimit && (m.logicHasWork() || generations-1 > m.cascadeLimit):
			m.abandon()
		case len(m.written[logic]) != 0:
			m.deliverChanges(logic)
		case len(m.tasks) != 0:
			m.runTasks()
		default:
			m.noteSettled()
		}
		m.depth--
		generations = max(generations, m.drain(generations-1))
	}
	if m.dropping != dropNothing && m.catchUp() { // what logic has left waits for the next settling
		m.noteSettled()
	}
	m.dropping = dropNothing
}

func (m *model) logicHasWork() bool { return len(m.written[logic])+len(m.tasks) != 0 }

func (m *model) noteSettled() {
	if m.unsettled {
		m.unsettled = false
		m.log.note("history", database.HistorySettled, database.ByCascade)
	}
}

// catchUp reports false if derived state itself has run away.
func (m *model) catchUp() bool {
	for len(m.written[derived]) != 0 && m.dropping != dropEverything {
		m.depth++
		m.deliverChanges(derived)
		m.depth--
		m.drain(0)
	}
	return m.dropping != dropEverything
}

// catchUpHeld is for the middle of a round of logic. It stops once derived state has
// queued a change, which cannot be applied there.
func (m *model) catchUpHeld() {
	for len(m.written[derived]) != 0 && !slices.ContainsFunc(m.queue, func(c change) bool { return c.derived && c.verb != grouping }) {
		m.deliverChanges(derived)
	}
}

func (m *model) runTasks() {
	tasks := m.tasks
	m.tasks = nil
	for _, task := range tasks {
		m.catchUpHeld()
		m.protect(task)
	}
}

// deliverChanges runs one round. Derived state catches up before each subscriber of
// logic, and before an event whose value has been written again meanwhile.
func (m *model) deliverChanges(stage stage) {
	round := slices.DeleteFunc(m.written[stage], func(w write) bool { return !m.entities[w.key].has(w.component) })
	m.written[stage] = nil
	for _, s := range slices.DeleteFunc(m.audience(stage), func(s *subscriber) bool { return !s.tracks(s.Component) }) {
		first := true
		for _, w := range round {
			if w.component != s.Component {
				continue
			}
			if stage == logic && (first || m.findWrite(derived, w.key, w.component) >= 0) {
				m.catchUpHeld()
			}
			first = false
			value := m.entities[w.key][w.component]
			if s.KeysOnly {
				value = 0
			}
			m.withOrigin(w.origin, func() { m.deliver(s, w.key, database.Changed, noComponent, value) })
		}
	}
}
