package app_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

func TestAPauseIsNotMadeUpFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		r := newRoom(t, app.TickRate(10), log.logger())
		j := startTimed(t, r, func(core.Step) {})
		pass(150 * time.Millisecond)
		require.NoError(t, r.Pause())
		pass(time.Second)
		require.NoError(t, r.Advance(t.Context()))
		pass(time.Second)
		assert.True(t, r.Paused())
		j.expect(t, "100ms", "1.15s")

		r.Resume()
		pass(250 * time.Millisecond)
		j.expect(t, "2.25s", "2.35s")
		require.NoError(t, r.Close())
		assert.Equal(t, 400*time.Millisecond, r.Now().Elapsed)
		log.expect(t)
	})
}

func TestAPauseIsLeftOutOfDeltaOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var deltas journal
		r := newRoom(t, app.OnDemand(), app.TickRate(10))
		j := startTimed(t, r, func(step core.Step) {
			deltas.note(step.Delta.String())
			if step.Elapsed < 3*time.Second {
				r.WakeAt(3 * time.Second)
			}
		})
		pass(time.Second)
		require.NoError(t, r.Pause())
		pass(time.Minute)
		require.NoError(t, r.Advance(t.Context()))
		pass(time.Minute)
		r.Resume()
		pass(time.Minute)
		j.expect(t, "0s", "1m1s", "2m1s", "2m2.9s")
		deltas.expect(t, "0s", "100ms", "1s", "1.9s")
	})
}

func TestAPausedRoomServesItsInbox(t *testing.T) {
	for _, mode := range []app.Option{app.TickRate(60), app.OnDemand()} {
		synctest.Test(t, func(t *testing.T) {
			r := newRoom(t, mode)
			require.NoError(t, r.Pause())
			j := startTimed(t, r, func(core.Step) {})
			spawned := r.DB().Added().Observe(t.Context()).Observe()
			now, err := app.Call(t.Context(), r, func() (core.Step, error) {
				r.DB().Spawn()
				return r.Now(), nil
			})
			require.NoError(t, err)
			assert.Zero(t, now)
			assert.NotNil(t, (<-spawned).V)
			j.expect(t)

			require.NoError(t, r.Close())
			require.ErrorIs(t, r.Advance(t.Context()), app.ErrStopped)
		})
	}
}

func TestAdvanceSaysWhyNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.ErrorContains(t, newRoom(t, app.Manual()).Advance(t.Context()), "is manual")

		r := newRoom(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, r.Advance(ctx), context.DeadlineExceeded, "it has not started")

		startTimed(t, r, func(core.Step) { panic("broken") })
		require.ErrorContains(t, r.Advance(t.Context()), "broken")
	})
}

func TestPaceTellsTheLoop(t *testing.T) {
	assert.Equal(t, app.Pace{Delta: time.Second}, newRoom(t, app.TickRate(1)).Pace())
	assert.Equal(t, app.Pace{Delta: time.Second/60 + 1, OnDemand: true}, newRoom(t, app.OnDemand()).Pace())
	assert.Equal(t, app.Pace{Delta: time.Second/60 + 1, Manual: true}, newRoom(t, app.Manual()).Pace())
}
