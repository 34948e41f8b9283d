package computeds

import (
	"cmp"
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A membership is who is in a computed group. Its members change in a job, except
// that one which leaves the source leaves at once, so that it gets its "removing"
// while its values can be read.
type membership struct {
	graph   *graph
	job     *node
	signal  *node
	parts   parts // by key
	feed    *database.Feed
	members core.KeyMap[member]
	rules   membershipRules

	candidates backlog[core.Key] // who may have to join or leave
	leavers    backlog[core.Key]
	joiners    backlog[Entry[int]] // with their ranks
}

type member struct {
	leaving bool // its "removing" has been published
}

// membershipRules are what differs between a filter and a ranking.
type membershipRules interface {
	// belongs reports whether key should be a member. Members join in the order of rank.
	belongs(key core.Key) (rank int, ok bool)
	// warn and leave call the membership's own.
	warn(key core.Key)
	leave(key core.Key)
	// move calls moveMembers.
	move()
}

func (m *membership) open(name string, source *node, rules membershipRules, all iter.Seq[core.Key]) {
	g := source.graph
	m.graph, m.rules, m.feed = g, rules, g.db.NewFeed(name, all)
	m.job = g.newJob(name, rules.move, source)
	m.job.phase, m.job.prepare = membersPhase, m.warnLeavers
	m.signal = g.newNode(name, m.job)
	m.parts.whole = m.signal
	if m.job.peek = m.peek; source.name == name && source.peek == nil { // the catalog may list either
		source.peek = m.peek
	}
}

func (m *membership) streams() *database.Streams { return m.feed.Streams() }

// signalOf returns the node that stands for a set, if that is a computed one.
func signalOf(members database.Members) []*node {
	if computed, ok := members.(interface{ computedGroup() anyGroup }); ok {
		return []*node{membershipOf(computed.computedGroup()).signal}
	}
	return nil
}

func membershipOf(g anyGroup) *membership { return g.(interface{ self() *membership }).self() }

func (m *membership) self() *membership { return m }

func (m *membership) count() int {
	m.signal.track()
	return m.members.Len()
}

func (m *membership) contains(key core.Key) bool {
	return m.has(m.graph.trackKey(&m.parts, key))
}

func (m *membership) loop(yield func(core.Key) bool) {
	m.signal.track()
	m.graph.db.Hold()
	for key := range m.members.All() {
		if !yield(key) {
			break
		}
	}
	m.graph.db.Release()
}

func (m *membership) has(key core.Key) bool { return m.members.Get(key) != nil }

// reconsider has the job decide whether key is a member.
func (m *membership) reconsider(key core.Key) {
	m.candidates.add(m.graph, key)
	m.job.request()
}

// warnLeavers decides on the candidates, and tells of those that will leave.
func (m *membership) warnLeavers() {
	m.candidates.drain(m.graph, func(key core.Key) {
		switch rank, belongs := m.rules.belongs(key); {
		case belongs == m.has(key):
		case belongs:
			m.feed.Flush(key)
			m.joiners.add(m.graph, Entry[int]{key, rank})
		default:
			m.leavers.add(m.graph, key)
			m.rules.warn(key)
		}
	})
}

// moveMembers sees the leavers out before the joiners come in, so that a Top
// never passes its limit.
func (m *membership) moveMembers() {
	m.leavers.drain(m.graph, m.rules.leave)
	m.joiners.sort(func(a, b Entry[int]) int { return cmp.Compare(a.Value, b.Value) })
	m.joiners.drain(m.graph, func(e Entry[int]) {
		if _, belongs := m.rules.belongs(e.Key); belongs && !m.has(e.Key) {
			m.members.Put(e.Key)
			m.parts.invalidate(e.Key.Bits())
			m.feed.Publish(e.Key, database.Added)
		}
	})
}

// sync does at once what the job would.
func (m *membership) sync() {
	m.warnLeavers()
	m.rules.move()
}

func (m *membership) warn(key core.Key) {
	if state := m.members.Get(key); state != nil && !state.leaving {
		state.leaving = true
		m.feed.Publish(key, database.Removing)
	}
}

func (m *membership) leave(key core.Key) {
	if m.has(key) {
		m.warn(key)
		m.members.Delete(key)
		m.parts.invalidate(key.Bits())
		m.feed.Publish(key, database.Removed)
	}
}
