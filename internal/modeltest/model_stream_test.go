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

func (m *model) subscribe(s subscription) func() {
	sub := &subscriber{subscription: s, waiting: s.Replay}
	m.subscribers = append(m.subscribers, sub)
	if s.Replay && !sub.over() {
		m.later(replayCall(m, s.stage, func() {
			sub.waiting = false
			for _, key := range *s.present {
				m.deliver(sub, key, database.Added, noComponent, 0)
			}
		}))
	}
	return func() { sub.ended = true }
}

// replayCall takes the turn of a replay: in the queue or, if that is dropped, as the world settles.
func replayCall(w world, stage stage, run func()) deferredCall {
	return deferredCall{stage, run, func() { w.atSettle(run) }}
}

func (s *subscriber) over() bool {
	g, _ := s.group.(*modelGroup)
	return s.ended || g != nil && g.users == 0
}

func (s *subscriber) wants(what database.EventType) bool { return s.Type == 0 || s.Type == what }

func (s *subscriber) tracks(c component) bool {
	return s.Of == ofComponent && s.Component == c && s.wants(database.Changed) && !s.over()
}

// audience returns the present subscribers of a stage, in the order in which they run.
func (m *model) audience(stage stage) []*subscriber {
	all := slices.DeleteFunc(slices.Clone(m.subscribers), func(s *subscriber) bool { return s.stage != stage || s.waiting || s.over() })
	slices.SortStableFunc(all, func(a, b *subscriber) int { return cmp.Compare(a.rank, b.rank) })
	return all
}

func (m *model) deliver(s *subscriber, key core.Key, what database.EventType, c component, value int) {
	if s.wants(what) && !s.over() && (!s.liveOnly || m.origin == database.Live) {
		m.callBack(s.stage == derived, func() { s.fn(event{database.Event{Key: key, Type: what, Origin: m.origin}, c, value}) })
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
