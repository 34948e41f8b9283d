package reactive_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// left returns -1 for a member without a timer.
func left(timers *reactive.Timers, key core.Key) time.Duration {
	if d, ok := timers.Left(key); ok {
		return d
	}
	return -1
}

func TestATimerIsReadAndRestarted(t *testing.T) {
	for name, own := range map[string]func(time.Duration) reactive.Trigger[struct{}]{
		"plain": reactive.Delay,
		"filtered": func(d time.Duration) reactive.Trigger[struct{}] {
			return reactive.Delay(d).Filter(func(struct{}) bool { return true })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var fuses reactive.Timers
			ship := w.ship(3)
			assert.False(t, fuses.Restart(ship))
			w.add("fuse", reactive.ToEntity(w.ships, reactive.PerMember(func(key core.Key) reactive.Trigger[struct{}] {
				h, _ := w.hull.Get(key)
				return own(time.Duration(h) * tick)
			}), w.notes("boom"), reactive.WithTimers(&fuses)))
			w.step(2)
			assert.Equal(t, tick, left(&fuses, ship))
			w.hull.Set(ship, 2)
			assert.True(t, fuses.Restart(ship))
			assert.Equal(t, 2*tick, left(&fuses, ship))
			w.step(1)
			w.expect()
			w.step(1)
			w.expect("boom 2")
			assert.Negative(t, left(&fuses, ship))
			assert.True(t, fuses.Restart(ship))
			w.step(2)
			w.expect("boom 2")
			assert.False(t, fuses.Restart(w.db.Spawn()))
			require.NoError(t, w.Remove("fuse"))
			assert.False(t, fuses.Restart(ship))
		})
	}
}

func TestTimersOfManyLengthsFireInOrder(t *testing.T) {
	w := newWorld(t)
	w.add("fuse", reactive.ToEntity(w.ships, reactive.PerMember(func(key core.Key) reactive.Trigger[struct{}] {
		h, _ := w.hull.Get(key)
		return reactive.Delay(time.Duration(h/10) * tick)
	}), w.notes("boom")))
	var ships []core.Key
	for _, points := range []hull{20, 30, 10, 21, 50, 11, 31, 40} {
		ships = append(ships, w.ship(points))
	}
	w.db.Destroy(ships[4])
	w.ship(32)
	require.NoError(t, w.StepBy(time.Hour))
	w.expect("boom 10", "boom 11", "boom 20", "boom 21", "boom 30", "boom 31", "boom 32", "boom 40")
}

func TestTimersPauseOnlyIfAsked(t *testing.T) {
	w := newWorld(t)
	active := true
	var fuses reactive.Timers
	add := func(name string, options ...reactive.Option) {
		logic := reactive.ToEntity(w.ships, delayEach(4*tick), func(core.Key) { w.note("%s at %d", name, w.Now().Tick) }, options...)
		w.add(name, logic.If(func(core.Step) bool { return active }))
	}
	add("counting")
	add("paused", reactive.PauseTimers(), reactive.WithTimers(&fuses))
	ship := w.ship(1)
	rewind := w.checkpoint(true)
	for range 2 {
		active = false
		w.step(3)
		again, load := w.checkpoint(true), w.save()
		for _, back := range []func(){func() {}, again} {
			back()
			w.db.Settle()
			active = false
			w.step(7)
			assert.Equal(t, 3*tick, left(&fuses, ship))
			active = true
			w.step(5)
			w.expect("counting at 11", "paused at 14")
		}
		if rewind != nil {
			rewind()
			w.db.Settle()
			assert.Equal(t, 4*tick, left(&fuses, ship))
			rewind = nil
		} else {
			load()
			assert.Equal(t, 3*tick, left(&fuses, ship))
		}
	}
}

func TestTimerOptionsThatMeanNothingAreRefused(t *testing.T) {
	w := newWorld(t)
	var timers reactive.Timers
	fuse := func() app.Logic {
		return reactive.ToEntity(w.ships, delayEach(tick), func(core.Key) {}, reactive.WithTimers(&timers))
	}
	require.ErrorContains(t, w.Add("a", reactive.Setup(w.ships, func(core.Key) {}, reactive.WithTimers(&timers))), "PerMember")
	require.ErrorContains(t, w.Add("b", reactive.Setup(w.ships, func(core.Key) {}, reactive.PauseTimers())), "no timers")
	w.add("c", fuse())
	require.ErrorContains(t, w.Add("d", fuse()), "another system")
	require.NoError(t, w.Replace("c", fuse()))
}

func TestRestartDropsACollectedFiring(t *testing.T) {
	w := newWorld(t)
	var fuses reactive.Timers
	first, second := w.ship(1), w.ship(2)
	w.add("fuse", reactive.ToEntity(w.ships, delayEach(2*tick), func(key core.Key) {
		if w.notes("boom")(key); key == first {
			fuses.Restart(second)
		}
	}, reactive.WithTimers(&fuses), reactive.Collect()))
	w.step(3)
	w.expect("boom 1")
	w.step(1)
	w.expect("boom 2")
}

func TestRestartDropsADebouncedFiring(t *testing.T) {
	w := newWorld(t)
	var fuses reactive.Timers
	ship := w.ship(1)
	w.add("fuse", reactive.ToEntity(w.ships, delayEach(3*tick).Debounce(2*tick), w.notes("boom"), reactive.WithTimers(&fuses)))
	w.step(4)
	fuses.Restart(ship)
	w.step(4)
	w.expect()
	w.step(1)
	w.expect("boom 1")
}
