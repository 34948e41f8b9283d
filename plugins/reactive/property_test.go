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
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// A script is a test's choices, drawn beforehand: the room would take rapid's own
// way of ending a draw for a panic of the system that made it.
type script []byte

func drawScript(t *rapid.T) script { return rapid.SliceOfN(rapid.Byte(), 300, 900).Draw(t, "script") }

// pick returns a number below n, which is zero once the script has run out.
func (s *script) pick(n int) int {
	if len(*s) == 0 {
		return 0
	}
	choice := int((*s)[0])
	*s = (*s)[1:]
	return choice % n
}

func (s *script) flip() bool { return s.pick(2) == 1 }

// A storm does random things to a world and its systems, from outside, from
// loops and from the systems' own handlers.
type storm struct {
	*world
	script
	keys     []core.Key
	ledgers  []*ledger
	computed bool // some members are, which tracks hulls for good
	budget   int  // of actions that handlers may still take
}

// A ledger is what one system has been told.
type ledger struct {
	name     string
	members  database.Members
	picky    bool
	removed  bool
	open     map[core.Key]int // setups less teardowns
	own      []*core.Source[int]
	reacting bool // it subscribes for each member, rather than setting it up
}

func (s *storm) key() core.Key { return s.keys[len(s.keys)-1-s.pick(len(s.keys))] }

func (s *storm) strong(key core.Key) bool {
	points, _ := s.hull.Get(key)
	return points >= 2
}

func (s *storm) act() {
	points := hull(s.pick(4))
	actions := []string{
		"spawn", "spawn", "set", "set", "remove", "shield", "unshield", "destroy", "bulk", "clear", "loop",
		"add", "add", "drop", "toggle", "emit",
	}
	switch actions[s.pick(len(actions))] {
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
		s.ships.DestroyMembers()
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
	if s.budget > 0 && s.flip() {
		s.budget--
		s.act()
	}
}

func (s *storm) running() []*ledger {
	return slices.DeleteFunc(slices.Clone(s.ledgers), func(l *ledger) bool { return l.removed })
}

func (s *storm) ledger() *ledger {
	if running := s.running(); len(running) != 0 {
		return running[s.pick(len(running))]
	}
	return nil
}

func (s *storm) addSystem() {
	l := &ledger{name: strconv.Itoa(len(s.ledgers)), members: s.ships, open: map[core.Key]int{}, picky: s.flip(), reacting: s.flip()}
	s.ledgers = append(s.ledgers, l)
	switch s.pick(4) {
	case 1:
		l.members = groups.New(s.db, groups.With(s.hull), groups.Without(s.shield))
	case 2:
		l.members, s.computed = computeds.Filter(s.ships, s.hull, func(h hull) bool { return h != 1 }), true
	case 3:
		l.members, s.computed = computeds.Top(computeds.Map(s.ships, s.hull, func(h hull) hull { return h }), 2, computeds.Descending), true
	}
	var options []reactive.Option
	if l.picky {
		options = append(options, reactive.When(s.strong, s.hull))
	}
	kept := reactive.Keep(s.hull)
	if collects := s.flip(); collects && l.reacting {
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
		logic = reactive.ToEntity(l.members, reactive.PerMember(func(core.Key) reactive.Trigger[int] {
			source := core.NewSource[int](s.db.Hub(), "own")
			l.own = append(l.own, source)
			if s.flip() {
				return reactive.On(source.Stream()).Debounce(tick)
			}
			return reactive.On(source.Stream())
		}), func(key core.Key) {
			called(key)
			s.meddle()
		}, options...)
	}
	s.add(l.name, logic, app.Priority(s.pick(3)), app.Every(1+s.pick(3)))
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
		s := &storm{world: openWorld(t), script: drawScript(t), keys: []core.Key{{}}}
		s.addSystem()
		for len(s.script) != 0 {
			s.budget = 6
			switch s.pick(8) {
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
		require.Equal(t, s.computed, s.hull.Tracked(), "a subscription outlived its system")
		require.False(t, s.db.Held())
	})
}

func TestCollectingLosesAndReordersNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &storm{world: openWorld(t), script: drawScript(t), keys: []core.Key{{}}}
		var want, got []database.ValueEvent[hull]
		// It is next to the other in the order, so that no handler writes in between.
		s.add("witness", reactive.ToEvent(reactive.On(s.hull.Events()), func(e database.ValueEvent[hull]) {
			want = append(want, e)
		}), app.In(app.Input))
		s.add("audit", reactive.ToEvent(reactive.On(s.hull.Events()), func(e database.ValueEvent[hull]) {
			got = append(got, e)
			s.meddle()
		}, reactive.Collect()), app.In(app.Input), app.Every(rapid.IntRange(1, 10).Draw(t, "every")))
		for len(s.script) != 0 {
			s.budget = 3
			s.act()
			s.step(1)
		}
		s.budget = 0
		require.NoError(t, s.Remove("audit"))
		require.Equal(t, want, got)
		require.NoError(t, s.Close())
	})
}
