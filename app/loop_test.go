package app_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/groups"
)

// pass lets a synctest bubble's time go by.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// startTimed starts a room whose journal has the real time of each tick.
func startTimed(t *testing.T, r *app.Room, run func(core.Step)) *journal {
	t.Helper()
	j, began := new(journal), time.Now()
	require.NoError(t, r.Add("timed", app.Task(func(step core.Step) {
		j.note(time.Since(began).String())
		run(step)
	})))
	require.NoError(t, r.Start())
	return j
}

func TestFixedStepDoesNotDrift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		r := newRoom(t, app.TickRate(10), log.logger())
		j := startTimed(t, r, func(core.Step) { time.Sleep(30 * time.Millisecond) })
		r.Wake()
		pass(350 * time.Millisecond)
		j.expect(t, "100ms", "200ms", "300ms")
		pass(time.Minute)
		require.NoError(t, r.Close())
		assert.Equal(t, core.Step{Tick: 603, Delta: 100 * time.Millisecond, Elapsed: 60300 * time.Millisecond}, r.Now())
		log.expect(t)
	})
}

func TestCatchUpIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		catchUp, skipped int
		ticks            []string
	}{
		"all":  {5, 0, []string{"1s", "6.5s", "6.5s", "6.5s", "6.5s", "6.5s", "7s"}},
		"some": {2, 2, []string{"1s", "6.5s", "6.5s", "6.5s", "7s"}},
		"none": {0, 4, []string{"1s", "6.5s", "7s"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const stall = 5500 * time.Millisecond
				r := newRoom(t, app.TickRate(1), app.CatchUp(c.catchUp))
				var overruns []app.Overrun
				r.Overruns().Subscribe(func(o app.Overrun) { overruns = append(overruns, o) })
				j := startTimed(t, r, func(step core.Step) {
					if step.Tick == 1 {
						time.Sleep(stall)
					}
				})
				pass(7 * time.Second)
				require.NoError(t, r.Close())
				j.expect(t, c.ticks...)
				assert.Equal(t, []app.Overrun{{Tick: 1, Took: stall, Skipped: c.skipped}}, overruns)
				assert.Equal(t, time.Duration(len(c.ticks))*time.Second, r.Now().Elapsed)
			})
		})
	}
}

func TestOverrunsAreLoggedOnceInTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		r := newRoom(t, app.TickRate(1), app.CatchUp(0), log.logger())
		startTimed(t, r, func(step core.Step) {
			if step.Tick == 7 {
				r.Stop()
			}
			time.Sleep(2 * time.Second)
		})
		<-r.Done()
		log.expect(t,
			`level=WARN msg="tick overran" room=main tick=1 took=2s budget=1s skipped=1`,
			`level=WARN msg="tick overran" room=main tick=6 took=2s budget=1s skipped=1`)
	})
}

func TestOnDemandTicksOnlyWhenSomethingArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoom(t, app.OnDemand())
		everyone := groups.New(r.DB())
		require.NoError(t, r.Post(func() { r.DB().Spawn() }))
		j := startTimed(t, r, func(core.Step) {})
		pass(time.Hour)
		j.expect(t, "0s")

		now, err := app.Call(t.Context(), r, func() (core.Step, error) { return r.Now(), nil })
		require.NoError(t, err)
		assert.Equal(t, core.Step{Tick: 2, Delta: time.Hour, Elapsed: time.Hour}, now)
		pass(time.Hour)
		r.Wake()
		pass(time.Hour)
		<-everyone.Replay().Observe(t.Context()).Observe()
		pass(time.Hour)
		j.expect(t, "1h0m0s", "2h0m0s", "3h0m0s")
	})
}

func TestWakeAtKeepsTheEarliestRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoom(t, app.OnDemand())
		j := startTimed(t, r, func(step core.Step) {
			switch step.Tick {
			case 1:
				r.WakeAt(9 * time.Second)
				r.WakeAt(5 * time.Second)
				r.WakeAt(7 * time.Second)
			case 3:
				r.WakeAt(8 * time.Second)
				time.Sleep(time.Second)
			case 4:
				r.WakeAt(0)
			}
		})
		pass(2 * time.Second)
		r.Wake()
		pass(time.Hour)
		j.expect(t, "0s", "2s", "5s", "8s", "8s")
	})
}

func TestARoomThatStopsInItsSleepCountsThatTime(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*app.Room)
		want   time.Duration
	}{
		"asleep": {func(*app.Room) {}, time.Hour},
		"paused": {func(r *app.Room) { _ = r.Pause() }, 0},
		"failed": {func(r *app.Room) { r.Fail(assert.AnError) }, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRoom(t, app.OnDemand())
			atShutdown := time.Duration(-1)
			require.NoError(t, r.Add("save", app.Task(func(step core.Step) { atShutdown = step.Elapsed }), app.In(app.Shutdown)))
			require.NoError(t, r.Start())
			pass(time.Hour)
			c.before(r)
			_ = r.Close()
			assert.Equal(t, c.want, atShutdown, name)
		})
	}
}
