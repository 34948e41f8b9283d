package combined

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const ticks = 100

var seeds = flag.Uint64("seeds", 3, "how many runs of the simulation to test")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// forSeeds gives a test the records of a run that nothing disturbed. Every world
// is checked from scratch after each tick, and for balance when it stops.
func forSeeds(t *testing.T, test func(t *testing.T, seed uint64, want [][]string)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed, open(t, seed).run(ticks)) })
	}
}

// repeats runs the world up to a tick, and stops the test at the first that differs.
func (w *world) repeats(want [][]string, until int) {
	for now := int(w.room.Now().Tick); now < min(until, len(want)); now++ {
		require.Equal(w.t, strings.Join(want[now], "\n"), strings.Join(w.run(1)[0], "\n"), "tick %d", now+1)
	}
}

func TestEveryPartOfTheSimulationRuns(t *testing.T) {
	log := slices.Concat(open(t, 0).run(2 * ticks)...)
	for what := range strings.FieldsSeq("adopt reparent travel follow mend die crown depose mourn wake shoot rest cheer lose graze part turn glow fade") {
		require.True(t, slices.ContainsFunc(log, func(line string) bool { return strings.HasPrefix(line, what+" ") }), "no %s", what)
	}
}

func TestTheFastPathsChangeNothing(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64, want [][]string) {
		for _, debug := range []bool{false, true} { // the default depends on the race detector
			w := open(t, seed, app.Debug(debug))
			w.remember()
			w.repeats(want, ticks)
		}
	})
}

func TestObserversChangeNothing(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64, want [][]string) {
		w, ctx, spans := open(t, seed), t.Context(), 0
		w.Hub().Trace(func(core.Span) { spans++ })
		w.Events().Observe(ctx).Run()
		w.scars.Changed().Observe(ctx).Run()
		w.space.World().Events().Observe(ctx).Run()
		w.tree.Unlinked().Observe(ctx).Run()
		w.worn.Replay().Observe(ctx).Run()
		w.byHealth.Stream().Observe(ctx).Run()
		w.total.Stream().Observe(ctx).Run()
		w.leaders.List().Stream().Observe(ctx).Run()
		w.repeats(want, ticks)
		require.Positive(t, spans)
	})
}

func TestARewindRepeatsTheRun(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64, want [][]string) {
		w, dice := open(t, seed), rand.New(rand.NewPCG(seed, 0))
		w.remember()
		for until := 10; until <= ticks; until += 5 {
			w.repeats(want, until)
			back := until - 1 - dice.IntN(9)
			require.NoError(t, w.line.Rewind(time.Duration(back)*tick+time.Duration(dice.Int64N(int64(tick)))))
			w.check()
			require.NoError(t, w.line.Rewind(time.Duration(back)*tick))
			w.is(want[back-1])
		}
	})
}

// A room with a loop of its own has no "between two steps".
func TestTheLastSystemOfATickCanRewind(t *testing.T) {
	const from, to = 30, 21
	want, w := open(t, 0).run(2*from), open(t, 0)
	w.remember()
	w.repeats(want, from)
	require.NoError(t, w.room.Add("rewind", app.Task(func(core.Step) {
		assert.NoError(t, errors.Join(w.line.Rewind(to*tick), w.room.Remove("rewind")))
	}), app.In(app.Output), app.Priority(math.MinInt32)))
	require.NoError(t, w.room.Step())
	w.is(want[to-1])
	w.repeats(want, len(want))
}

// is checks the world against the record of the tick that it has come back to.
func (w *world) is(record []string) {
	w.check()
	from := slices.IndexFunc(record, func(line string) bool { return strings.HasPrefix(line, "derived ") })
	require.Equal(w.t, strings.Join(record[from:], "\n"), strings.Join(w.describe(), "\n"))
}

func TestAFreshRoomContinuesASavedRun(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64, want [][]string) {
		saves := snapshots.Plugin(snapshots.Dir(t.TempDir()))
		for done := 0; done < ticks; done += 17 {
			w := open(t, seed, saves)
			if done > 0 {
				w.is(want[done-1])
			}
			w.repeats(want, done+17)
			w.close()
		}
	})
}

func TestARunningRoomContinuesASavedRun(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64, want [][]string) {
		w := open(t, seed)
		w.remember()
		for until := 9; until < ticks-3; until += 9 {
			w.repeats(want, until)
			saved, err := snapshots.Marshal(w.DB)
			require.NoError(t, err)
			w.repeats(want, until+3)
			require.NoError(t, snapshots.Unmarshal(w.DB, saved))
			w.is(want[until-1])
			w.repeats(want, until+2)
			require.NoError(t, w.line.Rewind(time.Duration(until)*tick))
			w.is(want[until-1])
		}
	})
}
