package reactive_test

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func delayEach(wait time.Duration) reactive.Trigger[struct{}] {
	return reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(wait) })
}

func crowd(t *testing.T, members int) *world {
	w := openWorld(t)
	t.Cleanup(func() { _ = w.Close() })
	w.add("life", reactive.Lifecycle(w.ships, func(core.Key) {}, func(core.Key) {}))
	w.add("fuse", reactive.ToEntity(w.ships, delayEach(time.Hour), func(core.Key) {}))
	w.db.SpawnMany(members, w.hull.Of(1))
	w.step(1)
	return w
}

// A marshalling of the whole would take 32 bytes for each member.
func TestACheckpointCostsWhatChanged(t *testing.T) {
	const members, ticks = 20_000, 20
	w := crowd(t, members)
	w.uncounted = true
	journal, err := w.db.NewJournal()
	require.NoError(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range ticks {
		_, err := journal.FullCheckpoint()
		require.NoError(t, err)
		w.db.Destroy(w.ship(1))
		w.step(1)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, int(after.TotalAlloc-before.TotalAlloc)/ticks, members)
}

func TestSavingAllocatesNothingForEachMember(t *testing.T) {
	w := crowd(t, 20_000)
	for _, system := range []string{"life", "fuse"} {
		assert.Less(t, testing.AllocsPerRun(1, func() {
			_, err := w.stateOf(system).MarshalBinary()
			require.NoError(t, err)
		}), 1000.0, system)
	}
}

func TestJoiningAndLeavingAllocateNothing(t *testing.T) {
	w := crowd(t, 100)
	if w.db.Debugging() {
		t.Skip("the debug checks allocate")
	}
	ship := w.ship(1)
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		w.hull.Remove(ship)
		w.hull.Set(ship, 1)
	}))
}

// addOneOfEach adds a system for each sort of thing that is remembered.
func (w *world) addOneOfEach(members database.Members, timers *reactive.Timers) {
	at := func(what string) func(core.Key) {
		return func(key core.Key) { w.note("%s %v at %d", what, key, w.Now().Tick) }
	}
	even := reactive.When(func(key core.Key) bool { h, _ := w.hull.Get(key); return h%2 == 0 }, w.hull)
	var fuse []reactive.Option
	if timers != nil {
		fuse = append(fuse, reactive.WithTimers(timers), reactive.PauseTimers())
	}
	w.add("fuse", reactive.ToEntity(members, delayEach(3*tick), at("boom"), fuse...))
	w.add("beat", reactive.ToEvent(reactive.Interval(3*tick), func(int) { at("beat")(core.Key{}) }))
	w.add("pulse", reactive.ToEntity(members, reactive.PerMember(func(core.Key) reactive.Trigger[int] {
		return reactive.Interval(2 * tick).Throttle(3 * tick)
	}), at("pulse")))
	w.add("mourn", reactive.ToEntity(members, reactive.PerMember(func(core.Key) reactive.Trigger[database.Event] {
		return reactive.On(w.db.Removed())
	}), at("mourns")))
	w.add("debounce", reactive.ToData(members, reactive.Values(w.hull).Throttle(2*tick).Debounce(2*tick), w.notesHull("debounced")))
	w.add("collect", reactive.ToData(members, reactive.Values(w.hull), w.notesHull("collected"), reactive.Collect()), app.Every(3))
	w.add("life", reactive.Lifecycle(members, at("up"), at("down"), even))
	w.add("late", reactive.Lifecycle(members, at("late up"), at("late down"), reactive.Collect()), app.Every(3))
	w.add("once", reactive.Setup(members, at("once"), even))
}

func TestARewindBringsBackTheSameStateAndFuture(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := openWorld(t)
		defer func() { _ = w.Close() }()
		var timers reactive.Timers
		w.addOneOfEach(computeds.Filter(w.ships, w.hull, func(h hull) bool { return h < 6 }), &timers)
		play := func(moves []int) {
			for _, move := range moves {
				ships, n := slices.Collect(w.ships.All()), move/8
				switch ship := append(ships, core.Key{})[n%(len(ships)+1)]; move % 8 {
				case 0, 1:
					w.ship(hull(n))
				case 2:
					w.db.Destroy(ship)
				case 3:
					w.hull.Set(ship, hull(n))
				case 4:
					timers.Restart(ship)
				default:
					w.step(1)
				}
				w.db.Settle()
			}
		}
		marshal := func() (all [][]byte) {
			for _, state := range w.db.States() {
				data, err := state.MarshalBinary()
				require.NoError(t, err)
				all = append(all, bytes.Clone(data))
			}
			return all
		}
		moves := rapid.SliceOfN(rapid.IntRange(0, 63), 8, 30)
		play(moves.Draw(t, "past"))
		rewind, state, future := w.checkpoint(true), marshal(), moves.Draw(t, "future")
		w.log = nil
		play(future)
		want := w.log
		for range 2 {
			w.checkpoint(true)
			play(moves.Draw(t, "more"))
			w.log = nil
			rewind()
			w.db.Settle()
			require.Equal(t, state, marshal())
			play(future)
			w.expect(want...)
		}
		require.Empty(t, w.errs)
	})
}

func TestARewindToBeforeASystemsStartLeavesItsTimer(t *testing.T) {
	w := newWorld(t)
	rewind := w.checkpoint(true)
	w.step(5)
	w.add("new", reactive.ToEvent(reactive.Delay(3*tick), func(struct{}) { w.note("due at %d", w.Now().Tick) }))
	for range 2 {
		w.step(1)
		rewind()
		w.db.Settle()
	}
	w.step(5)
	w.expect("due at 1")
}

func TestTheFirstVersionOfTheStateLoads(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.save")
	require.NoError(t, err)
	old, loaded := newWorld(t), newWorld(t)
	old.addOneOfEach(old.ships, nil)
	loaded.addOneOfEach(loaded.ships, nil)
	// This is the past of the saved world.
	first, second := old.ship(1), old.ship(2)
	old.step(3)
	old.hull.Set(first, 3)
	old.ship(4)
	old.db.Destroy(second)
	old.step(1)
	require.NoError(t, snapshots.Unmarshal(loaded.db, data))
	for _, w := range []*world{old, loaded} {
		w.log = nil
		w.hull.Set(first, 6)
		w.step(6)
		require.NoError(t, w.Close())
	}
	require.NotEmpty(t, old.log)
	loaded.expect(old.log...)
	assert.Empty(t, loaded.errs)
}
