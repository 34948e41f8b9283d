package reactive_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// checkpoint returns a function that rewinds to now, and does not settle.
func (w *world) checkpoint(withStates bool) (rewind func()) {
	w.db.Settle()
	journal, err := w.db.NewJournal()
	require.NoError(w.t, err)
	require.NoError(w.t, journal.IncludeAll())
	checkpoint := journal.Checkpoint()
	if withStates {
		checkpoint, err = journal.FullCheckpoint()
		require.NoError(w.t, err)
	}
	return func() { require.NoError(w.t, journal.Rewind(checkpoint)) }
}

// save returns a function that loads the world as it is now.
func (w *world) save() (load func()) {
	data, err := snapshots.Marshal(w.db)
	require.NoError(w.t, err)
	return func() { require.NoError(w.t, snapshots.Unmarshal(w.db, data)) }
}

func (w *world) notesHull(what string) func(core.Key, hull) {
	return func(_ core.Key, h hull) { w.note("%s %d", what, h) }
}

func TestASystemOverAFilterFindsItUpToDate(t *testing.T) {
	w := newWorld(t)
	low := computeds.Filter(w.ships, w.hull, func(h hull) bool { return h < 10 })
	w.add("warn", reactive.ToData(low, reactive.Values(w.hull), w.notesHull("low")))
	ship := w.ship(100)
	for _, points := range []hull{5, 100} {
		w.hull.Set(ship, points)
		w.step(1)
	}
	w.expect("low 5")
}

func TestTheTimersOfComputedMembersComeBack(t *testing.T) {
	for name, remember := range map[string]func(*world) func(){
		"restore": (*world).save,
		"rewind":  func(w *world) func() { return w.checkpoint(true) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			low := computeds.Filter(w.ships, w.hull, func(h hull) bool { return h < 10 })
			odd := computeds.Filter(low, w.hull, func(h hull) bool { return h%2 == 1 })
			fuse := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(3 * tick) })
			w.add("fuse", reactive.ToEntity(odd, fuse, func(core.Key) { w.note("boom at %d", w.Now().Tick) }))
			ship := w.ship(1)
			w.step(2)
			back := remember(w)
			w.hull.Set(ship, 100)
			w.step(5)
			back()
			w.step(5)
			w.expect("boom at 4")
		})
	}
}

func TestAChangeBetweenARewindAndItsSettlingIsKept(t *testing.T) {
	w := newWorld(t)
	w.add("collect", reactive.ToData(w.ships, reactive.Values(w.hull), w.notesHull("collected"), reactive.Collect()))
	w.add("debounce", reactive.ToData(w.ships, reactive.Values(w.hull).Debounce(tick), w.notesHull("debounced")))
	w.add("life", reactive.Lifecycle(w.ships, w.notes("up"), w.notes("down"), reactive.Collect()))
	ship, sunk := w.ship(1), w.ship(2)
	w.step(1)
	w.expect("up 1", "up 2")
	w.checkpoint(true)()
	w.hull.Set(ship, 3)
	w.db.Destroy(sunk)
	w.ship(4)
	w.step(2)
	w.expect("collected 3", "down of nothing", "up 4", "debounced 3")
}

func TestWhatARewindUndidIsNotHandledAsLive(t *testing.T) {
	for name, withStates := range map[string]bool{"with states": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.add("collect", reactive.ToData(w.ships, reactive.Values(w.hull), w.notesHull("collected"), reactive.Collect()))
			w.add("debounce", reactive.ToData(w.ships, reactive.Values(w.hull).Debounce(tick), w.notesHull("debounced")))
			w.add("life", reactive.Lifecycle(w.ships, func(core.Key) {}, w.notes("down"), reactive.Collect()))
			w.add("outside", reactive.Lifecycle(w.ships, func(core.Key) {}, func(core.Key) { w.note("closed as %v", w.db.Origin()) },
				reactive.Collect(), reactive.AllOrigins()))
			first, second, sunk := w.ship(1), w.ship(2), w.ship(3)
			w.step(1)
			w.hull.Set(first, 4)
			rewind := w.checkpoint(withStates)
			for points := range hull(2) {
				w.hull.Set(first, 10+points)
				w.hull.Set(second, 20+points)
				w.db.Settle()
			}
			w.db.Destroy(sunk)
			w.hull.Set(second, 30)
			rewind()
			w.step(3)
			w.expect("collected 4", "debounced 4", "closed as rewound")
		})
	}
}

func TestASystemAddedInTheMiddleOfAChangeStartsOutTrue(t *testing.T) {
	// Each takes away the ship that is there, and leaves one with a hull of 2.
	changes := map[string]func(w *world) func(){
		"single": func(w *world) func() {
			ship := w.ship(1)
			return func() { w.hull.Remove(ship); w.ship(2) }
		},
		"bulk": func(w *world) func() {
			ships := []core.Key{w.ship(1), w.ship(1)}
			return func() { w.db.Together(func() { w.db.DestroyMany(ships); w.ship(2) }) }
		},
		"restore": func(w *world) func() {
			ship := w.ship(2)
			load := w.save()
			w.hull.Set(ship, 1)
			return load
		},
		"rewind": func(w *world) func() {
			ship := w.ship(2)
			rewind := w.checkpoint(true)
			w.db.Destroy(ship)
			w.ship(1)
			return rewind
		},
	}
	for name, prepare := range changes {
		for _, when := range []database.EventType{database.Added, database.Removing, database.Removed} {
			t.Run(name+"/"+when.String(), func(t *testing.T) {
				w, added := newWorld(t), false
				change := prepare(w)
				w.ships.Events().Subscribe(func(e database.Event) {
					if e.Type == when && !added {
						added = true
						fuse := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(0) })
						w.add("fuse", reactive.ToEntity(w.ships, fuse, w.notes("boom")))
						w.add("life", reactive.Lifecycle(w.ships, w.notes("up"), w.notes("down"), reactive.AllOrigins()))
					}
				})
				change()
				w.step(2)
				require.NoError(t, w.Close())
				w.expect("up 2", "boom 2", "down 2")
			})
		}
	}
}

func TestMakingAComputedInASetupRunsNoOtherSetupInsideIt(t *testing.T) {
	w := newWorld(t)
	isLow := func(h hull) bool { return h < 10 }
	w.add("setup", reactive.Setup(computeds.Filter(w.ships, w.hull, isLow), func(key core.Key) {
		w.notes("begin")(key)
		computeds.Filter(w.ships, w.hull, isLow)
		w.notes("end")(key)
	}))
	w.ship(1)
	w.ship(2)
	w.step(1)
	w.expect("begin 1", "end 1", "begin 2", "end 2")
}

func TestAValueThatComesAsItsMemberLeavesDoesNotWait(t *testing.T) {
	w := newWorld(t)
	hits := core.NewSource[hit](w.db.Hub(), "hits")
	w.ships.Removing().Subscribe(func(e database.Event) {
		trigger := reactive.On(hits.Stream()).For(hit.target)
		w.add("collect", reactive.ToEntity(w.ships, trigger, w.notes("collected"), reactive.Collect()))
		w.add("debounce", reactive.ToEntity(w.ships, trigger.Debounce(0), w.notes("debounced")))
		hits.Publish(hit{Target: e.Key})
	})
	w.hull.Remove(w.ship(1))
	w.step(2)
	w.expect()
}

// The room stops, but its Shutdown phase still runs.
func TestChangesFiresAgainAfterACascade(t *testing.T) {
	w := openWorld(t, app.CascadeSize(1))
	ship := w.ship(0)
	w.add("split", reactive.ToEntity(w.ships, reactive.Changes(w.hull, w.shield), func(key core.Key) {
		switch points, _ := w.hull.Get(key); points {
		case 1:
			w.hull.Set(key, 2)
		case 2: // the cascade is abandoned in the middle of this round
			for range 5000 {
				w.db.Spawn()
			}
		default:
			w.note("changed %d", points)
		}
	}))
	w.add("last", app.Task(func(core.Step) { w.hull.Set(ship, 3) }), app.In(app.Shutdown))
	w.hull.Set(ship, 1)
	require.ErrorIs(t, w.Step(), database.ErrCascade)
	w.expect("changed 3")
}

// A rollback rewinds and applies a corrected input, with no settling in between.
func TestALiveWriteStraightAfterGoingBackCountsOnTopOfIt(t *testing.T) {
	goingBack := map[string]func(t *testing.T, db *database.DB) (goBack func() error){
		"rewind": func(t *testing.T, db *database.DB) func() error {
			journal, err := db.NewJournal()
			require.NoError(t, err)
			require.NoError(t, journal.IncludeAll())
			checkpoint, err := journal.FullCheckpoint()
			require.NoError(t, err)
			return func() error { return journal.Rewind(checkpoint) }
		},
		"restore": func(t *testing.T, db *database.DB) func() error {
			var image database.Image
			require.NoError(t, db.Capture(&image))
			return func() error { return db.Restore(&image) }
		},
	}
	for name, remember := range goingBack {
		for points, want := range map[hull][]string{3: nil, 90: {"teardown 90"}} {
			t.Run(fmt.Sprint(name, points), func(t *testing.T) {
				w := newWorld(t)
				damaged := computeds.Filter(w.ships, w.hull, func(h hull) bool { return h < 10 })
				w.add("repair", reactive.Lifecycle(damaged, w.notes("setup"), w.notes("teardown")))
				ship := w.ship(2)
				w.step(1)
				goBack := remember(t, w.db)
				w.hull.Set(ship, 80)
				w.step(1)

				w.log = nil
				require.NoError(t, goBack())
				w.hull.Set(ship, points)
				w.step(1)
				assert.Equal(t, want, w.log)
			})
		}
	}
}
