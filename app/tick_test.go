package app_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestPhases(t *testing.T) {
	var j journal
	r := newRoom(t, app.Manual(), app.PhaseAfter("physics", app.Update), app.PhaseAfter("ai", app.Early), app.PhaseByHand("save"))
	for _, phase := range []app.Phase{app.Shutdown, "save", app.Draw, app.Output, app.PostUpdate, "physics", app.Update, "ai", app.Input, app.Early, app.Startup} {
		require.NoError(t, r.Add(string(phase), j.task(string(phase)), app.In(phase)))
	}
	require.NoError(t, r.Start())
	j.expect(t, "startup")
	require.NoError(t, r.Post(j.noting("inbox")))

	for _, phase := range []app.Phase{app.Draw, "save", "physics", app.Early} {
		require.NoError(t, r.RunPhase(phase))
		j.expect(t, string(phase))
	}
	assert.Zero(t, r.Now(), "a phase run by hand takes no time")
	for _, phase := range []app.Phase{app.Startup, app.Shutdown, "typo"} {
		require.ErrorContains(t, r.RunPhase(phase), "cannot run phase")
	}

	step(t, r, 1)
	j.expect(t, "early", "inbox", "ai", "input", "update", "physics", "post-update", "output")
	require.NoError(t, r.Close())
	require.NoError(t, r.Close())
	j.expect(t, "shutdown")
}

// Rule 14: the order is phase, constraints, priority, then declaration.
func TestOrder(t *testing.T) {
	var j journal
	r := open(t,
		system("late", j.task("late"), app.In(app.Output), app.Priority(99), app.After("b")),
		system("low", j.task("low"), app.Priority(-1)),
		system("held", j.task("held"), app.Priority(9), app.After("b")),
		system("z", j.task("z")),
		system("b", j.task("b")),
		system("a", j.task("a"), app.Before("b")),
		system("y", j.task("y")),
		system("high", j.task("high"), app.Priority(1)),
	)
	step(t, r, 1)
	want := []string{"high", "z", "a", "b", "held", "y", "low", "late"}
	j.expect(t, want...)
	for i, info := range r.DescribeSystems() {
		assert.Equal(t, want[i], info.Name)
	}
}

// Rule 10: subscribers that are systems run in the room's order.
func TestSubscriptionsFollowTheOrderOfSystems(t *testing.T) {
	var j journal
	r := open(t)
	bus := app.BusOf[Scored](r.DB())
	listener := func(name string) app.Logic {
		return app.Logic{Start: func(s *app.Scope) error {
			s.Defer(bus.Stream().Subscribe(func(Scored) { j.note(name) }, core.As(s.Actor())))
			return nil
		}}
	}
	require.NoError(t, r.Add("b", listener("b")))
	require.NoError(t, r.Add("a", listener("a"), app.Before("b")))
	bus.Publish(Scored{})
	j.expect(t, "a", "b")
	require.NoError(t, r.Remove("a"))
	bus.Publish(Scored{})
	j.expect(t, "b")
}

func TestConditionsMustAllHold(t *testing.T) {
	var ticks []uint64
	divides := func(n uint64) func(core.Step) bool { return func(s core.Step) bool { return s.Tick%n == 0 } }
	even := app.Task(func(s core.Step) { ticks = append(ticks, s.Tick) }).If(divides(2))
	step(t, open(t, system("sixth", even.If(divides(3))), system("tenth", even.If(divides(5)))), 12)
	assert.Equal(t, []uint64{6, 10, 12}, ticks)
}

func TestEveryCoversTheTicksItSitsOut(t *testing.T) {
	var got []core.Step
	r := open(t, system("slow", app.Task(func(s core.Step) { got = append(got, s) }), app.Every(3)))
	for delta := range time.Duration(7) {
		require.NoError(t, r.StepBy(delta+1))
	}
	assert.Equal(t, []core.Step{{Tick: 3, Delta: 6, Elapsed: 6}, {Tick: 6, Delta: 15, Elapsed: 21}}, got)
}

func TestManualStepping(t *testing.T) {
	r := newRoom(t, app.Manual(), app.TickRate(50))
	require.ErrorContains(t, r.Step(), "call Start first")
	require.NoError(t, r.Start())
	require.ErrorContains(t, r.Start(), "starts only once")
	step(t, r, 3)
	assert.Equal(t, core.Step{Tick: 3, Delta: 20 * time.Millisecond, Elapsed: 60 * time.Millisecond}, r.Now())
	require.ErrorContains(t, r.StepBy(-1), "backwards")

	require.NoError(t, r.Add("nested", do(func() { assert.ErrorContains(t, r.Step(), "in a tick already") })))
	step(t, r, 1)
	assert.EqualValues(t, 4, r.Now().Tick)

	require.NoError(t, r.Close())
	require.ErrorIs(t, r.Step(), app.ErrStopped)
	require.ErrorIs(t, r.RunPhase(app.Draw), app.ErrStopped)
	require.ErrorContains(t, newRoom(t).Step(), "app.Manual()")
}

func TestStopFinishesTheTickAndFailDoesNot(t *testing.T) {
	lost := errors.New("lost")
	for want, entries := range map[error][]string{app.ErrStopped: {"next", "down"}, lost: {"down"}} {
		var j journal
		r := open(t, system("next", j.task("next")), system("down", j.task("down"), app.In(app.Shutdown), app.Every(7)))
		require.NoError(t, r.Add("end", do(func() {
			if r.Stop(); errors.Is(want, lost) {
				r.Fail(lost)
			}
		}), app.In(app.Input)))
		require.ErrorIs(t, r.Step(), want)
		j.expect(t, entries...)
	}
}

// Rule 11: later logic sees the effects of a system, and of the room's owner.
func TestWorldSettlesAroundEverySystem(t *testing.T) {
	var j journal
	r := open(t, system("read", j.task("read"), app.In(app.Output)), system("draw", j.task("draw"), app.In(app.Draw)))
	health := database.Register[Health](r.DB())
	key := r.DB().Spawn(health.Of(Health{}))
	health.Changed().Subscribe(func(e database.ValueEvent[Health]) { j.note(fmt.Sprint("changed to ", e.Value.Points)) })
	require.NoError(t, r.Add("write", do(func() {
		health.Set(key, Health{1})
		health.Set(key, Health{2})
	})))

	health.Set(key, Health{7})
	step(t, r, 1)
	j.expect(t, "changed to 7", "changed to 2", "read")
	health.Set(key, Health{8})
	require.NoError(t, r.RunPhase(app.Draw))
	j.expect(t, "changed to 8", "draw")
	health.Set(key, Health{9})
	require.NoError(t, r.Close())
	j.expect(t, "changed to 9")
}

// Rule 17: an observer gets one batch per tick, and completes with the room.
func TestObserverGetsOneBatchPerTick(t *testing.T) {
	r := open(t)
	bus := app.BusOf[int](r.DB())
	batches := bus.Stream().ObserveBatches(t.Context()).Observe()
	for i, phase := range []app.Phase{app.Input, app.Output, app.Shutdown} {
		require.NoError(t, r.Add(string(phase), do(func() { bus.Publish(i + 1) }), app.In(phase)))
	}
	require.NoError(t, r.Post(func() { bus.Publish(0) }))
	step(t, r, 2)
	assert.Equal(t, []int{0, 1, 2}, (<-batches).V)
	assert.Equal(t, []int{1, 2}, (<-batches).V)
	require.NoError(t, r.Close())
	assert.Equal(t, []int{3}, (<-batches).V)
	_, more := <-batches
	assert.False(t, more)
}

// Rule 12: a panic in a loop names its system and leaves the world usable.
func TestPanicStopsTheRoom(t *testing.T) {
	var j journal
	r := open(t, system("later", j.life("later"), app.In(app.Output)))
	db := r.DB()
	db.Spawn()
	require.NoError(t, r.Add("count", do(func() { j.note(fmt.Sprint("count ", db.Count())) }), app.In(app.Shutdown)))
	require.NoError(t, r.Add("culprit", do(func() {
		for range db.All() {
			db.Spawn()
			panic("boom")
		}
	})))
	var panicked *core.PanicError
	require.ErrorAs(t, r.Step(), &panicked)
	assert.Equal(t, "culprit", panicked.In)
	assert.Contains(t, string(panicked.Stack), "TestPanicStopsTheRoom")
	assert.Regexp(t, `^panic in culprit: boom \(tick_test\.go:\d+\)$`, panicked.Error())
	j.expect(t, "start later", "count 2", "stop later")
	require.ErrorContains(t, r.Step(), `room "main": panic in culprit: boom`)
}

func TestPanicInASubscriberNamesItsOwnSystem(t *testing.T) {
	r := open(t,
		app.System("publisher", func(bus *app.Bus[Scored]) app.Logic { return do(func() { bus.Publish(Scored{}) }) }),
		app.System("subscriber", func(bus *app.Bus[Scored]) app.Logic {
			return app.Logic{Start: func(s *app.Scope) error {
				bus.Stream().Subscribe(func(Scored) { panic("boom") }, core.As(s.Actor()))
				return nil
			}}
		}))
	require.ErrorContains(t, r.Step(), "panic in subscriber: boom")
}

// Rule 13: a runaway cascade stops the room, even one with an error handler.
func TestCascadeStopsTheRoom(t *testing.T) {
	r := open(t, app.CascadeLimit(8), app.OnError(func(err error) { t.Error(err) }),
		app.System("echo", func(bus *app.Bus[Scored]) app.Logic {
			bus.Stream().Subscribe(bus.Publish)
			return do(func() { bus.Publish(Scored{}) })
		}))
	err := r.Step()
	require.ErrorIs(t, err, database.ErrCascade)
	require.ErrorContains(t, err, "after 8 generations, these were still firing: event app_test.Scored (by echo)")
}

func TestClockIsSavedAndRestored(t *testing.T) {
	r := open(t)
	step(t, r, 2)
	then := r.Now()
	var clock database.State
	for name, state := range r.DB().States() {
		if name == "app.clock" {
			clock = state
		}
	}
	saved, err := clock.MarshalBinary()
	require.NoError(t, err)
	step(t, r, 3)
	require.Error(t, clock.UnmarshalBinary(saved[1:]))
	require.NoError(t, clock.UnmarshalBinary(saved))
	assert.Equal(t, then, r.Now())
}

// Rule 9: inside a loop, an event waits its turn among structural changes.
func TestBusKeepsOrderWithChanges(t *testing.T) {
	var j journal
	db := open(t).DB()
	bus := app.BusOf[core.Key](db)
	bus.Stream().Subscribe(func(key core.Key) { j.note(fmt.Sprint("alive ", db.Alive(key))) })
	app.BusOf[Scored](db).Stream().Subscribe(func(Scored) { j.note("wrong bus") })
	bus.Publish(db.Spawn())
	j.expect(t, "alive true")
	for range db.All() {
		key := db.Spawn()
		bus.Publish(key)
		db.Destroy(key)
		bus.Publish(key)
		j.expect(t)
	}
	j.expect(t, "alive true", "alive false")
}

func TestTickAllocatesNothing(t *testing.T) {
	r := open(t)
	db := r.DB()
	health, bus := database.Register[Health](db), app.BusOf[Scored](db)
	key, calls := db.Spawn(health.Of(Health{})), 0
	count := func() { calls++ }
	health.Changed().Subscribe(func(database.ValueEvent[Health]) { bus.Publish(Scored{}) })
	bus.Stream().Subscribe(func(Scored) { count() })
	require.NoError(t, r.Add("write", do(func() { health.Set(key, Health{1}) }).If(func(core.Step) bool { return true })))
	require.NoError(t, r.Add("slow", do(count), app.Every(2)))
	require.NoError(t, r.Add("draw", do(count), app.In(app.Draw)))
	var err error
	assert.Zero(t, testing.AllocsPerRun(99, func() { err = errors.Join(err, r.Post(count), r.Step(), r.RunPhase(app.Draw)) }))
	require.NoError(t, err)
	assert.Equal(t, 350, calls)
}

func TestTimeDoesNotDrift(t *testing.T) {
	const ticks, delta = 10_000, time.Second/60 + 1
	r := open(t)
	step(t, r, ticks)
	assert.Equal(t, core.Step{Tick: ticks, Delta: delta, Elapsed: ticks * delta}, r.Now())
}

func TestASecondsWorthOfTicksTakesASecond(t *testing.T) {
	for _, rate := range []int{1, 20, 30, 60, 144, 1000} {
		r := open(t, app.TickRate(rate))
		step(t, r, rate-1)
		assert.Less(t, r.Now().Elapsed, time.Second)
		step(t, r, 1)
		assert.GreaterOrEqual(t, r.Now().Elapsed, time.Second, "or a timer of a second would be a tick late")
	}
}

func TestTheClockChangesOnlyWhenADecodedStateIsCommitted(t *testing.T) {
	r := open(t)
	clock, ok := maps.Collect(r.DB().States())["app.clock"].(database.StagedState)
	require.True(t, ok)
	step(t, r, 1)
	then := r.Now()
	saved, err := clock.MarshalBinary()
	require.NoError(t, err)
	step(t, r, 1)

	commit, err := clock.Decode(saved)
	require.NoError(t, err)
	assert.EqualValues(t, 2, r.Now().Tick)
	for range 2 {
		commit()
		assert.Equal(t, then, r.Now())
		step(t, r, 1)
	}
}
