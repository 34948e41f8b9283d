package reactive_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

func (w *world) stamps(n int) { w.note("%d at %v", n, w.Now().Elapsed) }

func TestIntervalDoesNotDrift(t *testing.T) {
	w := newWorld(t)
	w.add("beat", reactive.ToEvent(reactive.Interval(250*time.Millisecond), w.stamps))
	w.step(10)
	w.expect("1 at 300ms", "1 at 500ms", "1 at 800ms", "1 at 1s")
	require.NoError(t, w.StepBy(time.Second))
	w.expect("4 at 2s")
}

func TestDelayCountsFromJoining(t *testing.T) {
	w := newWorld(t)
	w.add("fuse", reactive.ToEntity(w.ships, reactive.PerMember(func(key core.Key) reactive.Trigger[struct{}] {
		points, _ := w.hull.Get(key)
		return reactive.Delay(time.Duration(points) * tick)
	}), func(key core.Key) {
		points, _ := w.hull.Get(key)
		w.stamps(int(points))
	}))
	w.add("never", reactive.ToEvent(reactive.Delay(math.MaxInt64), func(struct{}) { w.note("overflow") }))
	w.ship(4)
	defused := w.ship(2)
	w.step(1)
	w.ship(3)
	w.ship(1)
	w.db.Destroy(defused)
	w.step(9)
	w.expect("1 at 200ms", "4 at 400ms", "3 at 400ms")
}

func TestThrottleAndDebounce(t *testing.T) {
	w := newWorld(t)
	bus := app.BusOf[int](w.db)
	on := reactive.On(bus.Stream())
	w.add("throttle", reactive.ToEvent(on.Throttle(3*tick), w.stamps))
	w.add("debounce", reactive.ToEvent(on.Debounce(2*tick), func(n int) { w.stamps(-n) }))
	for n := range 5 {
		bus.Publish(n)
		w.step(1)
	}
	w.step(5)
	w.expect("0 at 0s", "3 at 300ms", "-4 at 600ms")
}

func TestMembersHaveTheirOwnWindows(t *testing.T) {
	w := newWorld(t)
	hits := app.BusOf[hit](w.db)
	on := reactive.On(hits.Stream()).For(hit.target)
	w.add("throttle", reactive.ToData(w.ships, on.Throttle(time.Hour), func(_ core.Key, h hit) { w.stamps(h.Damage) }))
	w.add("debounce", reactive.ToData(w.ships, on.Debounce(2*tick), func(_ core.Key, h hit) { w.stamps(-h.Damage) }))
	a, b, c := w.ship(0), w.ship(0), w.ship(0)
	for damage, target := range []core.Key{a, b, c} {
		hits.Publish(hit{target, 1 + damage})
	}
	w.step(1)
	hits.Publish(hit{a, 4})
	w.hull.Remove(c)
	w.hull.Set(c, 0)
	w.step(5)
	hits.Publish(hit{c, 5})
	w.expect("1 at 0s", "2 at 0s", "3 at 0s", "-2 at 200ms", "-4 at 300ms", "5 at 600ms")
}

func TestDebounceKeepsAClone(t *testing.T) {
	w := newWorld(t)
	bus, items := app.BusOf[cargo](w.db), []string{"ore"}
	w.add("quiet", reactive.ToEvent(reactive.On(bus.Stream()).Debounce(tick), func(c cargo) { w.note("%v", c.Items) }))
	bus.Publish(cargo{items})
	items[0] = "overwritten"
	w.step(1)
	w.expect("[ore]")
}

func TestATimerThatSetsItselfWaitsForTheNextTurn(t *testing.T) {
	w := newWorld(t)
	bus := app.BusOf[int](w.db)
	w.add("echo", reactive.ToEvent(reactive.On(bus.Stream()).Debounce(0), func(n int) {
		w.stamps(n)
		bus.Publish(n + 1)
	}))
	bus.Publish(1)
	w.step(2)
	w.expect("1 at 100ms", "2 at 200ms")
}

func TestARewindLeavesTimersTheirWait(t *testing.T) {
	w := newWorld(t)
	var clock database.State
	for _, state := range w.db.States() {
		clock = state
	}
	saved, err := clock.MarshalBinary()
	require.NoError(t, err)
	w.add("beat", reactive.ToEvent(reactive.Interval(time.Second), w.stamps))
	w.step(27)
	w.db.WithOrigin(database.Rewound, func() { require.NoError(t, clock.UnmarshalBinary(saved)) })
	w.step(3)
	w.expect("1 at 1s", "1 at 2s", "1 at 300ms")
}

// onDemand runs a test against a room that sleeps. It can have the loop do
// something and then let time pass.
func onDemand(t *testing.T, test func(w *world, do func(fn func(), thenWait time.Duration))) {
	synctest.Test(t, func(t *testing.T) {
		w := openWorldIn(t, app.OnDemand())
		defer w.Close()
		synctest.Wait()
		test(w, func(fn func(), thenWait time.Duration) {
			require.NoError(t, w.Post(fn))
			time.Sleep(thenWait) // on synctest's clock
			synctest.Wait()
		})
	})
}

func TestTimersWakeAnOnDemandRoom(t *testing.T) {
	for _, every := range []int{1, 10} {
		onDemand(t, func(w *world, do func(func(), time.Duration)) {
			bus := app.BusOf[int](w.db)
			do(func() {
				w.add("quiet", reactive.ToEvent(reactive.On(bus.Stream()).Debounce(time.Minute), w.stamps), app.Every(every))
				w.add("beat", reactive.ToEvent(reactive.Interval(time.Hour), w.stamps), app.Every(every))
			}, time.Second)
			do(func() { bus.Publish(6) }, time.Second)
			do(func() { bus.Publish(7) }, 2*time.Hour)
			w.expect("7 at 1m2s", "1 at 1h0m0s", "1 at 2h0m0s")
			require.LessOrEqual(t, w.Now().Tick, uint64(10+3*every), "the room should sleep between timers")
		})
	}
}

func TestCollectingWakesAnOnDemandRoom(t *testing.T) {
	onDemand(t, func(w *world, do func(func(), time.Duration)) {
		bus := app.BusOf[int](w.db)
		collects := func() app.Logic { return reactive.ToEvent(reactive.On(bus.Stream()), w.stamps, reactive.Collect()) }
		news := 0
		do(func() {
			w.add("early", collects(), app.In(app.Input), app.Every(10))
			w.add("disabled", collects())
			w.add("last words", collects(), app.In(app.Shutdown))
			require.NoError(t, w.SetEnabled("disabled", false))
			w.add("late", app.Task(func(core.Step) {
				if news != 0 {
					bus.Publish(news)
					news = 0
				}
			}), app.In(app.Output), app.After("reactive.clock"))
		}, time.Second)
		do(func() { news = 7 }, time.Hour)
		w.expect("7 at 1s")
		require.Equal(t, uint64(10), w.Now().Tick)
	})
}

func TestADelayThatIsOverdueFiresInTheNextTurn(t *testing.T) {
	w, fired := newWorld(t), 0
	w.add("overdue", reactive.ToEvent(reactive.Delay(-time.Hour), func(struct{}) { fired++ }))
	w.step(1)
	require.Equal(t, 1, fired)
}

func TestWorkThatWaitsForAPhaseByHandKeepsNoRoomAwake(t *testing.T) {
	w := openWorld(t, app.OnDemand(), app.PhaseByHand("report"))
	defer w.Close()
	w.add("s", reactive.Setup(w.ships, w.notes("new"), reactive.Collect()), app.In("report"))
	w.ship(1)
	w.step(1)
	_, due := w.NextWake()
	require.False(t, due)
	require.NoError(t, w.RunPhase("report"))
	w.expect("new 1")
}
