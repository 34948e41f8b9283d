package reactive_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// A storm does random things to a world and its systems, from outside, from
// loops and from the systems' own handlers.
type storm struct {
	*world
	t       *rapid.T
	keys    []core.Key
	ledgers []*ledger
	budget  int // of actions that handlers may still take
}

// A ledger is what one system has been told.
type ledger struct {
	name     string
	members  *groups.Group
	picky    bool
	removed  bool
	open     map[core.Key]int // setups less teardowns
	own      []*core.Source[int]
	reacting bool // it subscribes for each member, rather than setting it up
}

func (s *storm) key() core.Key { return rapid.SampledFrom(s.keys).Draw(s.t, "key") }

func (s *storm) strong(key core.Key) bool {
	points, _ := s.hull.Get(key)
	return points >= 2
}

func (s *storm) act() {
	points := hull(rapid.IntRange(0, 3).Draw(s.t, "points"))
	switch rapid.SampledFrom([]string{
		"spawn", "spawn", "set", "set", "remove", "shield", "unshield", "destroy", "bulk", "clear", "loop",
		"add", "add", "drop", "toggle", "emit",
	}).Draw(s.t, "action") {
	case "spawn":
		s.keys = append(s.keys, s.ship(points))
	case "set":
		s.hull.Set(s.key(), points)
	case "remove":
		s.hull.Remove(s.key())
	case "shield":
		s.shield.Set(s.key(), 1)
	case "unshield":
		s.shield.Remove(s.key())
	case "destroy":
		s.db.Destroy(s.key())
	case "bulk":
		s.db.EditMany(s.keys, s.hull.Of(points), s.shield.Without())
	case "clear":
		s.ships.Destroy()
	case "loop":
		for range s.ships.All() {
			s.meddle()
		}
	case "add":
		s.addSystem()
	case "drop":
		if l := s.ledger(); l != nil {
			l.removed = true
			require.NoError(s.t, s.Remove(l.name))
		}
	case "toggle":
		if l := s.ledger(); l != nil {
			require.NoError(s.t, s.SetEnabled(l.name, points < 2))
		}
	case "emit":
		if l := s.ledger(); l != nil {
			for _, source := range l.own {
				source.Publish(1)
			}
		}
	}
}

func (s *storm) meddle() {
	if s.budget > 0 && rapid.Bool().Draw(s.t, "meddle") {
		s.budget--
		s.act()
	}
}

func (s *storm) running() []*ledger {
	return slices.DeleteFunc(slices.Clone(s.ledgers), func(l *ledger) bool { return l.removed })
}

func (s *storm) ledger() *ledger {
	if running := s.running(); len(running) != 0 {
		return rapid.SampledFrom(running).Draw(s.t, "system")
	}
	return nil
}

func (s *storm) addSystem() {
	flip := func(label string) bool { return rapid.Bool().Draw(s.t, label) }
	l := &ledger{name: strconv.Itoa(len(s.ledgers)), members: s.ships, open: map[core.Key]int{}, picky: flip("picky"), reacting: flip("reacting")}
	s.ledgers = append(s.ledgers, l)
	if flip("unshielded") {
		l.members = groups.New(s.db, groups.All(s.hull), groups.None(s.shield))
	}
	var options []reactive.Option
	if l.picky {
		options = append(options, reactive.When(s.strong, s.hull))
	}
	kept := reactive.Keep(s.hull)
	if collects := flip("collects"); collects && l.reacting {
		options = append(options, reactive.Collect())
	} else if collects {
		options = append(options, reactive.Collect(kept))
	}
	called := func(key core.Key) {
		require.True(s.t, l.members.Contains(key), "called for no member")
		require.False(s.t, s.db.Doomed(key), "called for a doomed member")
		require.True(s.t, !l.picky || s.strong(key), "called against its condition")
		require.False(s.t, l.removed, "called after its removal")
	}
	logic := reactive.Lifecycle(l.members, func(key core.Key) {
		called(key)
		l.open[key]++
		require.Equal(s.t, 1, l.open[key], "set up twice")
		s.meddle()
	}, func(key core.Key) {
		require.Equal(s.t, 1, l.open[key], "torn down with no setup")
		delete(l.open, key)
		_, readable := kept.Get(key)
		require.True(s.t, readable, "torn down with no data")
		s.meddle()
	}, options...)
	if l.reacting {
		logic = reactive.ToEntity(l.members, reactive.Each(func(core.Key) reactive.Trigger[int] {
			source := core.NewSource[int](s.db.Hub(), "own")
			l.own = append(l.own, source)
			if flip("debounced") {
				return reactive.On(source.Stream()).Debounce(tick)
			}
			return reactive.On(source.Stream())
		}), func(key core.Key) {
			called(key)
			s.meddle()
		}, options...)
	}
	s.add(l.name, logic, app.Priority(rapid.IntRange(-1, 1).Draw(s.t, "priority")), app.Every(rapid.IntRange(1, 3).Draw(s.t, "every")))
}

func (l *ledger) subscriptions() (n int) {
	for _, source := range l.own {
		if source.Subscribed() {
			n++
		}
	}
	return n
}

// calm lets every system catch up, and checks that each is true to its members.
func (s *storm) calm() {
	s.budget = 0
	for _, l := range s.running() {
		require.NoError(s.t, s.SetEnabled(l.name, true))
	}
	s.step(3)
	for _, l := range s.running() {
		if l.reacting {
			require.Equal(s.t, l.members.Count(), l.subscriptions())
			continue
		}
		members := slices.Collect(l.members.All())
		require.Subset(s.t, members, slices.Collect(maps.Keys(l.open)))
		for _, key := range members {
			require.True(s.t, l.open[key] == 1 || l.picky && !s.strong(key), "a member was never set up")
		}
	}
}

func TestSetupsAndTeardownsBalance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &storm{world: openWorld(t), t: t, keys: []core.Key{{}}}
		s.addSystem()
		for range rapid.IntRange(20, 150).Draw(t, "rounds") {
			s.budget = 6
			switch rapid.IntRange(0, 7).Draw(t, "round") {
			case 6:
				s.step(1)
			case 7:
				s.calm()
			default:
				s.act()
			}
		}
		s.budget = 0
		require.NoError(t, s.Close())
		require.Empty(t, s.errs)
		for _, l := range s.ledgers {
			require.Empty(t, l.open, "setups with no teardown")
			require.Zero(t, l.subscriptions())
		}
		require.False(t, s.hull.Tracked(), "a subscription outlived its system")
		require.False(t, s.db.Held())
	})
}

func TestCollectingLosesAndReordersNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &storm{world: openWorld(t), t: t, keys: []core.Key{{}}}
		var want, got []database.ValueEvent[hull]
		s.hull.Events().Subscribe(func(e database.ValueEvent[hull]) { want = append(want, e) })
		s.add("audit", reactive.ToEvent(reactive.On(s.hull.Events()), func(e database.ValueEvent[hull]) {
			got = append(got, e)
			s.meddle()
		}, reactive.Collect()), app.In(app.Input), app.Every(rapid.IntRange(1, 10).Draw(t, "every")))
		for range rapid.IntRange(1, 50).Draw(t, "rounds") {
			s.budget = 3
			s.act()
			s.step(1)
		}
		s.budget = 0
		require.NoError(t, s.Close())
		require.Equal(t, want, got)
	})
}
