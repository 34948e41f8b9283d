package reactive_test

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// remember returns a function that puts the world back as it is now.
func (w *world) remember() (restore func()) {
	w.db.Settle()
	var image database.Image
	require.NoError(w.t, w.db.Capture(&image))
	saved := map[string][]byte{}
	for name, state := range w.db.States() {
		var err error
		saved[name], err = state.MarshalBinary()
		require.NoError(w.t, err)
	}
	return func() {
		require.NoError(w.t, w.db.Restore(&image))
		w.db.WithOrigin(database.Restored, func() {
			for name, state := range w.db.States() {
				require.NoError(w.t, state.UnmarshalBinary(saved[name]))
			}
			w.db.Settle()
		})
	}
}

// expectTwice checks what the future logs, and that it is the same after a restore.
func (w *world) expectTwice(future func(), lines ...string) {
	w.log = nil
	restore := w.remember()
	future()
	w.expect(lines...)
	restore()
	w.expect()
	future()
	w.expect(lines...)
	require.Empty(w.t, w.errs)
}

func (w *world) stateOf(system string) database.State {
	return maps.Collect(w.db.States())["reactive/"+system]
}

func TestTimersAreRestored(t *testing.T) {
	w := newWorld(t)
	w.add("beat", reactive.ToEvent(reactive.Interval(3*tick), func(int) { w.note("beat %d", w.Now().Tick) }))
	fuse := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(2 * tick) })
	w.add("fuse", reactive.ToEntity(w.ships, fuse, w.notes("boom")))
	w.ship(1)
	w.step(3)
	w.ship(2)
	w.step(1)
	w.expectTwice(func() { w.step(3) }, "boom 2", "beat 6")
}

func TestThrottlesDebouncesAndBacklogsAreRestored(t *testing.T) {
	w := newWorld(t)
	noting := func(what string) func(core.Key, hull) {
		return func(_ core.Key, h hull) { w.note("%s %d at %d", what, h, w.Now().Tick) }
	}
	w.add("throttle", reactive.ToData(w.ships, reactive.Values(w.hull).Throttle(4*tick), noting("throttled")))
	w.add("debounce", reactive.ToData(w.ships, reactive.Values(w.hull).Debounce(2*tick), noting("debounced")))
	w.add("collect", reactive.ToData(w.ships, reactive.Values(w.hull), noting("collected"), reactive.Collect()), app.Every(3))
	ship := w.ship(1)
	w.hull.Set(ship, 2)
	w.step(1)
	w.expectTwice(func() {
		w.step(2)
		w.hull.Set(ship, 3)
		w.step(1)
	}, "debounced 2 at 3", "collected 2 at 3")
}

func TestWhoIsSetUpIsRestored(t *testing.T) {
	w := newWorld(t)
	low := reactive.When(func(key core.Key) bool { h, _ := w.hull.Get(key); return h < 5 }, w.hull)
	w.add("alarm", reactive.Setup(w.ships, w.notes("mayday"), low))
	last := reactive.Keep(w.hull)
	w.add("life", reactive.Lifecycle(w.ships, w.notes("up"), func(key core.Key) {
		h, _ := last.Get(key)
		w.note("down %d", h)
	}, reactive.Collect(last)))
	recovered, sound, sunk := w.ship(1), w.ship(20), w.ship(30)
	w.step(1)
	w.hull.Set(recovered, 10)
	w.db.Destroy(sunk)
	w.ship(40)
	w.expectTwice(func() {
		w.hull.Set(recovered, 2)
		w.hull.Set(sound, 3)
		w.step(1)
	}, "mayday 3", "down 30", "up 40")
}

func TestMembersHearOfASharedStreamInTheOrderTheyJoined(t *testing.T) {
	w := newWorld(t)
	own := reactive.PerMember(func(core.Key) reactive.Trigger[database.Event] { return reactive.On(w.db.Removed()) })
	w.add("mourn", reactive.ToEntity(w.ships, own, w.notes("mourns")))
	first, _, _ := w.ship(1), w.ship(2), w.ship(3)
	w.db.Destroy(first) // the last takes its row
	w.expectTwice(func() { w.db.Destroy(w.db.Spawn()) }, "mourns 2", "mourns 3")
}

func TestARestoreAddsToTheBacklogOfASystemForAllOrigins(t *testing.T) {
	w := newWorld(t)
	w.add("log", reactive.ToEvent(reactive.On(w.ships.Added()), func(e database.Event) { w.note("%v", e.Origin) },
		reactive.Collect(), reactive.AllOrigins()))
	w.ship(1)
	w.remember()()
	w.step(1)
	w.expect("live", "restored")
}

func TestValuesThatCannotBeSavedAreRefusedBeforeAnyWaits(t *testing.T) {
	w := newWorld(t)
	events := reactive.On(w.db.Events())
	w.add("all", reactive.ToEvent(events, func(database.AnyEvent) {}, reactive.Collect()))
	_, err := w.stateOf("all").MarshalBinary()
	require.ErrorContains(t, err, "database.AnyEvent.Component")
	require.ErrorContains(t, err, "reactive.Unsaved")

	require.NoError(t, w.Replace("all", reactive.ToEvent(events, func(database.AnyEvent) {}, reactive.Collect(), reactive.Unsaved())))
	assert.Nil(t, w.stateOf("all"))
}

func TestASystemMayGainPartsButNotLoseWhatWaits(t *testing.T) {
	w := newWorld(t)
	logic := func(trigger reactive.Trigger[hull]) app.Logic {
		return reactive.ToData(w.ships, trigger, func(_ core.Key, h hull) { w.note("%d", h) })
	}
	w.add("s", logic(reactive.Values(w.hull).Debounce(tick)))
	w.hull.Set(w.ship(1), 2)
	restore := w.remember()
	saved, err := w.stateOf("s").MarshalBinary()
	require.NoError(t, err)

	require.NoError(t, w.Replace("s", logic(reactive.Values(w.hull).Throttle(time.Hour))))
	require.ErrorContains(t, w.stateOf("s").UnmarshalBinary(saved), `saved with a "debounce"`)
	require.ErrorContains(t, w.stateOf("s").UnmarshalBinary(saved[:len(saved)-1]), "malformed")

	require.NoError(t, w.Replace("s", logic(reactive.Values(w.hull).Throttle(time.Hour).Debounce(tick))))
	restore()
	w.step(1)
	w.expect("2")
}

func TestAJumpOfTheRoomsClockPassesNoTimeForATimerThatWasNotSaved(t *testing.T) {
	w := newWorld(t)
	w.add("saved", reactive.ToEvent(reactive.Delay(99*time.Hour), func(struct{}) {}))
	require.NoError(t, w.StepBy(time.Hour))
	restore := w.remember()
	w.step(1)
	w.add("new", reactive.ToEvent(reactive.Delay(2*tick), func(struct{}) { w.note("due") }, reactive.Unsaved()))
	restore()
	w.step(1)
	w.expect()
	w.step(1)
	w.expect("due")
}

func TestAnIntervalIsNotSilencedByTheTimerThatItReplaced(t *testing.T) {
	for _, old := range []app.Logic{
		reactive.ToEvent(reactive.Delay(0), func(struct{}) {}),
		reactive.ToEvent(reactive.Interval(24*time.Hour), func(int) {}),
	} {
		w := newWorld(t)
		w.add("s", old)
		w.step(1)
		restore := w.remember()
		require.NoError(t, w.Replace("s", reactive.ToEvent(reactive.Interval(2*tick), func(int) { w.note("beat %d", w.Now().Tick) })))
		restore()
		w.step(4)
		w.expect("beat 3", "beat 5")
	}
}

// A timeline's mark within a tick has the clock of the tick before, and so a timer
// that is more than its period away.
func TestARewindLeavesAnIntervalWhereItWas(t *testing.T) {
	w := newWorld(t)
	clock := maps.Collect(w.db.States())["app.clock"]
	earlier, err := clock.MarshalBinary()
	require.NoError(t, err)
	w.step(1)
	w.add("s", reactive.ToEvent(reactive.Interval(2*tick), func(int) { w.note("beat %d", w.Now().Tick) }))
	timers, err := w.stateOf("s").MarshalBinary()
	require.NoError(t, err)
	w.db.WithOrigin(database.Rewound, func() {
		require.NoError(t, clock.UnmarshalBinary(earlier))
		require.NoError(t, w.stateOf("s").UnmarshalBinary(timers))
		w.db.Settle()
	})
	w.step(3)
	w.expect("beat 3")
}
