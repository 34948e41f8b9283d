package timeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/views"
)

type Score struct{ Points int }

// A game is a crowd with all that must be rewound and saved: handlers that spawn,
// destroy and roll dice, links, a plain component, a computed group with a rule of
// its own, and views.
type game struct {
	*crowd[vec2]
	score   *database.Component[Score]
	path    *timeline.Field[timeline.Vector[vec2]]
	dice    *rand.PCG
	total   *computeds.Value[int]
	leaders *computeds.Group
	views   *views.Resolver[*core.Key]
}

const window = second

func newGame(t require.TestingT, l layout) *game {
	g := &game{crowd: newCrowd[vec2](t, l, true), dice: rand.NewPCG(l.Seed, 2)}
	g.score = database.Register[Score](g.DB)
	var err error
	g.path, err = timeline.NewField("path", g.ball, func(b *Ball[vec2]) *timeline.Vector[vec2] { return &b.Path })
	require.NoError(t, err)
	_, err = g.AddState("dice", g.dice)
	require.NoError(t, err)
	g.total = computeds.Sum(computeds.Map(g.balls, g.score, func(s Score) int { return s.Points }))
	g.leaders = computeds.Filter(g.balls, g.score, func(s Score) bool { return s.Points%2 == 1 })
	g.views = views.New(g.leaders, views.Handler[*core.Key]{Create: func(key core.Key) (*core.Key, error) { return &key, nil }})
	g.views.Start()

	g.add(timeline.Rule{Name: "lead", For: timeline.Cases(g.leaders), Predict: always})
	g.add(timeline.Rule{
		Name: "east", For: timeline.Cases(g.balls),
		Predict: func(c *timeline.Case) timeline.Prediction {
			b, _ := timeline.Read(c, 0, g.ball)
			return b.Path.Axis(0).Above(timeline.Constant(1))
		},
		Begin: func(e timeline.Event) {
			s, _ := g.score.Get(e.Key(0))
			g.score.Set(e.Key(0), Score{s.Points + int(g.dice.Uint64()%10)})
		},
		End: func(e timeline.Event) {
			if roll := g.dice.Uint64(); roll%3 == 0 && !e.Left {
				g.meddle(roll)
			}
		},
	})
	require.NoError(t, g.Remember(window, g.score))
	return g
}

// An input is a change from outside, at a moment.
type input struct {
	at   time.Duration
	seed uint64
}

func (g *game) apply(in input) {
	g.advance(in.at)
	all := g.members()
	if in.seed%2 == 0 || len(all) == 0 {
		g.meddle(in.seed)
	} else {
		random := rand.New(rand.NewPCG(in.seed, 3))
		follower, source := all[random.IntN(len(all))], g.path.Of(all[random.IntN(len(all))])
		if !g.path.Unfollow(follower, source) {
			_ = g.path.Follow(follower, source, timeline.Coupling(random.IntN(2)), 0.25) // a refusal is repeatable too
		}
	}
	g.Settle()
}

// describe returns all of the game's state, once what is due has run.
func (g *game) describe() (lines []string) {
	g.advance(g.Now())
	image := g.image()
	for _, table := range image.Tables {
		if len(table.Keys) > 0 {
			lines = append(lines, fmt.Sprint(table.Keys))
			for _, column := range table.Columns {
				lines = append(lines, fmt.Sprint(column.Values))
			}
		}
	}
	for name, state := range g.States() {
		data, err := state.MarshalBinary()
		require.NoError(g.t, err)
		lines = append(lines, fmt.Sprintf("%s %x", name, data))
	}
	var viewed []core.Key
	for key := range g.views.All() {
		viewed = append(viewed, key)
	}
	slices.SortFunc(viewed, core.Key.Compare)
	return append(lines, fmt.Sprint(image.Free, g.members(), g.total.Get(), slices.SortedFunc(g.leaders.All(), core.Key.Compare), viewed))
}

func anyGame(t *rapid.T) layout {
	l := anyLayout(t)
	l.Cell, l.Balls = max(l.Cell, 1), min(l.Balls, 12)
	return l
}

func anyInput(t *rapid.T, after time.Duration) input {
	return input{after + 1 + moment(t, 300*millisecond).Abs(), rapid.Uint64().Draw(t, "input")}
}

// However a game has gone back and forth, it equals one that was given only the
// inputs that remain.
func TestAdvanceRewindAdvance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyGame(t)
		g := newGame(t, l)
		var inputs []input
		var latest time.Duration
		for range 14 {
			if rapid.IntRange(0, 2).Draw(t, "action") < 2 {
				inputs = append(inputs, anyInput(t, g.Now()))
				g.apply(inputs[len(inputs)-1])
				latest = max(latest, g.Now())
				continue
			}
			then, future, log := g.Now(), g.describe(), slices.Clone(g.log)
			to := then - moment(t, window).Abs()
			if len(log) > 0 && rapid.Bool().Draw(t, "to an event") {
				to = log[max(len(log)-rapid.IntRange(1, 9).Draw(t, "event"), 0)].At
			}
			to = max(to, latest-window, 0)
			require.NoError(t, g.Rewind(to))
			require.Len(t, g.log, len(log), "no handler runs")
			g.log = slices.DeleteFunc(g.log, func(r record) bool { return r.At > to })
			kept := slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return in.at > to })
			if rapid.Bool().Draw(t, "new history") {
				inputs = kept
				continue
			}
			for _, in := range inputs[len(kept):] {
				g.apply(in)
			}
			g.advance(then)
			require.Equal(t, future, g.describe())
			require.Equal(t, log, g.log)
		}
		straight := newGame(t, l)
		for _, in := range inputs {
			straight.apply(in)
		}
		straight.advance(g.Now())
		require.Equal(t, straight.describe(), g.describe())
		require.Equal(t, straight.log, g.log)
	})
}

// restore does what loading a saved world does.
func (g *game) restore(from *game) {
	image := from.image()
	for _, table := range image.Tables {
		for i, column := range table.Columns {
			table.Columns[i].Component, _ = g.Component(column.Component.Name())
		}
	}
	require.NoError(g.t, g.Restore(&image))
	saved := map[string][]byte{}
	for name, state := range from.States() {
		data, err := state.MarshalBinary()
		require.NoError(g.t, err)
		saved[name] = data
	}
	for name, state := range g.States() {
		require.NoError(g.t, state.UnmarshalBinary(saved[name]))
	}
}

func TestARestoredGameGoesOnAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyGame(t)
		original, restored := newGame(t, l), newGame(t, l)
		for range 8 {
			original.apply(anyInput(t, original.Now()))
		}
		restored.apply(anyInput(t, 0)) // a past of its own, to be replaced
		restored.restore(original)
		require.ErrorIs(t, restored.Rewind(restored.Now()-1), timeline.ErrWindow)
		original.log, restored.log = nil, nil
		seed := rapid.Uint64().Draw(t, "before the next advance")
		original.meddle(seed)
		restored.meddle(seed)
		for range 4 {
			in := anyInput(t, original.Now())
			original.apply(in)
			restored.apply(in)
		}
		require.Equal(t, original.describe(), restored.describe())
		require.Equal(t, original.log, restored.log)
	})
}

func stateOf(db *database.DB) database.State {
	for name, state := range db.States() {
		if name == "timeline" {
			return state
		}
	}
	return nil
}

func TestARuleAddedAfterARestoreKeepsItsCases(t *testing.T) {
	before, after := newWorld(t), newWorld(t)
	before.spawn(-2, 1)
	key := after.spawn(-2, 1)
	before.add(before.negative("low"))
	before.advance(second)
	data, err := stateOf(before.DB).MarshalBinary()
	require.NoError(t, err)
	require.NoError(t, stateOf(after.DB).UnmarshalBinary(data))
	after.add(after.negative("low"))
	assert.Equal(t, []record{event("low", "end", 2*second, key)}, after.advance(time.Hour))
}

func FuzzState(f *testing.F) {
	l := layout{Balls: 6, Cell: 1, Bouncing: true, Wraps: [3]bool{true, true}}
	g := newGame(f, l)
	for seed := range uint64(6) {
		g.apply(input{g.Now() + 200*millisecond, 2*seed + 1})
	}
	data, err := stateOf(g.DB).MarshalBinary()
	require.NoError(f, err)
	for cut := 0; cut < len(data); cut += 41 {
		f.Add(data[:cut])
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		g := newGame(t, l)
		before := g.describe()
		if stateOf(g.DB).UnmarshalBinary(data) != nil {
			assert.Equal(t, before, g.describe())
		} else {
			g.balls.DestroyMembers()
			assert.NoError(t, g.AdvanceTo(g.Now()))
		}
	})
}

func TestOutsideTheWindowNothingChanges(t *testing.T) {
	w := newWorld(t)
	w.advance(second)
	require.ErrorContains(t, w.Rewind(0), "call Remember")
	require.Error(t, w.Remember(-1))
	require.NoError(t, w.Remember(window))
	key := w.spawn(1)
	w.advance(second + 1)
	require.ErrorIs(t, w.Rewind(second-1), timeline.ErrWindow)
	w.advance(5 * second)
	w.set(key, 2)
	for _, to := range []time.Duration{4*second - 1, 5*second + 1} {
		require.ErrorIs(t, w.Rewind(to), timeline.ErrWindow)
		_, _, err := timeline.Past(w.gauge, key, to)
		require.ErrorIs(t, err, timeline.ErrWindow)
	}
	assert.Equal(t, 2.0, w.level(key).At(0))
	assert.Zero(t, w.Epoch())
	require.NoError(t, w.Rewind(4*second))
	assert.Equal(t, 1.0, w.level(key).At(0))
	require.ErrorIs(t, w.Rewind(4*second-1), timeline.ErrWindow)
}

func TestPastReadsWithoutRewinding(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Remember(time.Minute))
	w.advance(second)
	key := w.spawn(1, -1)
	rule := w.negative("refill")
	rule.Begin = func(timeline.Event) { w.set(key, 9) }
	w.add(rule)
	w.advance(3 * second)
	w.Destroy(key)
	w.advance(4 * second)
	for at, want := range map[time.Duration]float64{0: 0, second: 1, 2 * second: 1, 2*second + 1: 9, 3 * second: 0, 4 * second: 0} {
		g, ok, err := timeline.Past(w.gauge, key, at)
		require.NoError(t, err)
		assert.Equal(t, want, g.Level.Terms[0], at)
		assert.Equal(t, want != 0, ok, at)
	}
	_, _, err := timeline.Past(database.Register[Score](w.DB), key, second)
	require.ErrorContains(t, err, "list it in Remember")
}

func TestValuesAreRewoundWheneverTheyWereRegistered(t *testing.T) {
	type Hull struct {
		Plates [2]struct{ Heat timeline.Vector[vec2] }
	}
	w := newWorld(t)
	require.NoError(t, w.Remember(time.Minute))
	w.advance(1)
	hull := database.Register[Hull](w.DB)
	key := w.Spawn(hull.Of(Hull{}))
	w.advance(2)
	h, _ := hull.Ref(key)
	h.Plates[1].Heat.Base = 2
	require.NoError(t, w.Rewind(1))
	got, ok := hull.Get(key)
	assert.True(t, ok)
	assert.Zero(t, got)
}

func TestMemoryFollowsTheWritesInTheWindow(t *testing.T) {
	w := newWorld(t)
	key := w.spawn()
	w.SpawnMany(100_000, w.gauge.Of(Gauge{}))
	before := liveBytes()
	require.NoError(t, w.Remember(100*millisecond))
	for range 50_000 {
		w.set(key, 1)
		w.advance(w.Now() + millisecond)
	}
	assert.Less(t, liveBytes()-before, int64(1<<20))
	require.NoError(t, w.Rewind(w.Now()-100*millisecond))
}

func TestThePastOfAComponentStartsWhenItIsListed(t *testing.T) {
	type Score int
	w := newWorld(t)
	score := database.Register[Score](w.DB)
	require.NoError(t, w.Remember(time.Minute))
	key := w.Spawn(score.Of(1))
	w.advance(second)
	score.Set(key, 2)
	w.advance(2 * second)
	require.NoError(t, w.Remember(time.Minute, score))
	w.advance(3 * second)
	score.Set(key, 3)
	require.NoError(t, w.Remember(time.Minute, score))

	_, _, err := timeline.Past(score, key, 0)
	require.ErrorIs(t, err, timeline.ErrWindow)
	past, _, err := timeline.Past(score, key, 2*second)
	require.NoError(t, err)
	assert.Equal(t, Score(2), past)

	require.NoError(t, w.Rewind(second))
	w.advance(2 * second)
	_, _, err = timeline.Past(score, key, second)
	require.NoError(t, err, "it has been kept since the moment that was returned to")
}
