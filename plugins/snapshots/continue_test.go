package snapshots_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/views"
)

type (
	Charge struct{ Level timeline.Scalar }
	Wear   int
)

// A game uses every plugin that has state of its own, and logs all that it does.
type game struct {
	*world
	t      *testing.T
	room   *app.Room
	charge *database.Component[Charge]
	line   *timeline.Timeline
	tree   *relations.Hierarchy
	log    []string
}

const tick = 100 * time.Millisecond

func (g *game) note(what string, details ...any) {
	g.log = append(g.log, fmt.Sprintln(what, g.room.Now().Tick, details))
}

func (g *game) noting(what string) func(core.Key) { return func(key core.Key) { g.note(what, key) } }

func (g *game) add(name string, logic app.Logic, options ...app.SystemOption) {
	require.NoError(g.t, g.room.Add(name, logic, options...))
}

func startGame(t *testing.T, store snapshots.Store) *game {
	room := newRoom(t, app.OnError(func(err error) { t.Error(err) }))
	g := &game{world: worldIn(room.DB()), t: t, room: room, charge: database.Register[Charge](room.DB()), tree: relations.HierarchyOf(room.DB())}
	var err error
	g.line, err = timeline.Attach(room)
	require.NoError(t, err)
	_, err = snapshots.Attach(room, store)
	require.NoError(t, err)

	g.add("populate", app.Task(func(core.Step) { g.SpawnMany(8, g.health.Of(Health{5, 9})) }).If(snapshots.Fresh(g.DB)), app.In(app.Startup))
	g.add("play", app.Task(g.play))
	living := groups.New(g.DB, groups.With(g.health))
	wear := database.Register[Wear](g.DB)
	computeds.Derive(wear, computeds.Map(living, g.health, func(h Health) Wear { return Wear(h.Most - h.Points) }))
	dying := computeds.Filter(living, wear, func(w Wear) bool { return w > 4 }) // it catches up in a later round
	g.addReactions(living, dying)
	g.addDerived(living, dying)
	g.add("recharge", timeline.System(timeline.Rule{
		Name: "full", For: timeline.Cases(groups.New(g.DB, groups.With(g.charge))),
		Predict: func(c *timeline.Case) timeline.Prediction {
			charge, _ := timeline.Read(c, 0, g.charge)
			return charge.Level.Above(timeline.Constant(1))
		},
		Begin: func(e timeline.Event) { g.note("full", e.Key(0), e.At) },
	}))
	require.NoError(t, room.Start())
	return g
}

func (g *game) play(step core.Step) {
	dice := rand.New(rand.NewPCG(step.Tick, 1))
	for range 4 {
		keys := slices.Collect(g.All())
		switch key := keys[dice.IntN(len(keys))]; dice.IntN(10) {
		case 0, 1:
			g.Spawn(g.health.Of(Health{dice.IntN(9), 9}))
		case 2:
			if len(keys) > 10 && g.tree.ChildCount(key) < 3 {
				g.Destroy(key)
			}
		case 3:
			g.note("adopt", g.tree.SetParent(key, keys[dice.IntN(len(keys))]) == nil)
		case 4:
			g.charge.Set(key, Charge{timeline.Polynomial(g.line.Now(), 0, 1+dice.Float64())})
		default:
			g.health.Set(key, Health{dice.IntN(9), 9})
		}
	}
}

func (g *game) addReactions(living, dying database.Members) {
	heal := func(what string) func(core.Key, Health) {
		return func(key core.Key, h Health) {
			g.note(what, key, h)
			p, _ := g.pos.Get(key)
			g.pos.Set(key, Position{p.X/3 + float64(h.Points), p.Y + 1})
		}
	}
	wounds, last := reactive.Values(g.health), reactive.Keep(g.health)
	even := reactive.When(func(key core.Key) bool { h, _ := g.health.Get(key); return h.Points%2 == 0 }, g.health)
	pulse := reactive.PerMember(func(core.Key) reactive.Trigger[int] { return reactive.Interval(3 * tick).Throttle(5 * tick) })
	g.add("debounce", reactive.ToData(dying, wounds.Debounce(4*tick), heal("debounce")))
	g.add("throttle", reactive.ToData(living, wounds.Throttle(6*tick), heal("throttle")))
	g.add("collect", reactive.ToData(dying, wounds, heal("collect"), reactive.Collect()), app.Every(5))
	g.add("pulse", reactive.ToEntity(dying, pulse, g.noting("pulse")))
	g.add("beat", reactive.ToGroup(living, reactive.Interval(7*tick), func(key core.Key, _ int) { g.note("beat", key) }))
	g.add("setup", reactive.Setup(living, g.noting("setup"), even))
	g.add("life", reactive.Lifecycle(dying, g.noting("up"), func(key core.Key) {
		h, ok := last.Get(key)
		g.note("down", key, h, ok)
	}, reactive.Collect(last)), app.Every(4))
}

func (g *game) addDerived(living, dying database.Members) {
	thirds := computeds.Map(living, g.health, func(h Health) float64 { return float64(h.Points) / 3 })
	total, weakest := computeds.Sum(thirds), computeds.Top(thirds, 3, computeds.Ascending)
	markers := views.New(dying, views.Handler[*core.Key]{Create: func(key core.Key) (*core.Key, error) { return &key, nil }})
	g.add("markers", markers.System())
	g.add("report", app.Task(func(core.Step) {
		g.note("derived", total.Get(), slices.Collect(weakest.All()), slices.Collect(dying.All()))
		for key, marker := range markers.All() {
			g.note("view", *marker, slices.Collect(g.tree.Children(key)))
		}
	}), app.In(app.Output))
}

// run returns what some ticks log, without the teardowns that stopping would add.
func (g *game) run(ticks int) (log []string) {
	step(g.t, g.room, ticks)
	log, g.log = g.log, nil
	return log
}

func TestARunWithRestartsIsTheRunWithout(t *testing.T) {
	const ticks = 600
	unbroken := startGame(t, snapshots.Dir(t.TempDir()))
	want := unbroken.run(ticks)
	wantWorld := marshal(t, unbroken.DB)
	require.NoError(t, unbroken.room.Close())
	for _, what := range []string{"debounce", "throttle", "collect", "pulse", "beat", "setup", "up", "down", "full", "view"} {
		require.True(t, slices.ContainsFunc(want, func(line string) bool { return strings.HasPrefix(line, what+" ") }), "no %s", what)
	}

	for _, stretch := range []int{300, 13} {
		store := snapshots.Dir(t.TempDir())
		var log []string
		var world []byte
		for done := 0; done < ticks; done += stretch {
			g := startGame(t, store)
			log, world = append(log, g.run(min(stretch, ticks-done))...), marshal(t, g.DB)
			require.NoError(t, g.room.Close())
		}
		for i := range want {
			require.Equal(t, want[i], log[i], "restarting every %d ticks", stretch)
		}
		require.Len(t, log, len(want))
		require.Equal(t, wantWorld, world)
	}
}

func TestLoadingIntoARunningRoomRepeatsItsFuture(t *testing.T) {
	g := startGame(t, snapshots.Dir(t.TempDir()))
	for range 10 {
		file := marshal(t, g.DB)
		want := g.run(17)
		require.NoError(t, snapshots.Unmarshal(g.DB, file))
		require.Equal(t, want, g.run(17))
	}
	require.NoError(t, g.room.Close())
}

func TestARewindRepeatsTheFuture(t *testing.T) {
	g := startGame(t, snapshots.Dir(t.TempDir()))
	require.NoError(t, g.line.Remember(time.Minute, slices.Collect(g.Components())...))
	for range 10 {
		g.run(1)
		moment := g.line.Now()
		want := g.run(17)
		require.NoError(t, g.line.Rewind(moment))
		require.Equal(t, want, g.run(17))
	}
	require.NoError(t, g.room.Close())
}
