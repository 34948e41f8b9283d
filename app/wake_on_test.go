package app_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func TestASetWakesASystemWhoseTurnHasPassed(t *testing.T) {
	type parcel struct{}
	for _, every := range []int{1, 5} {
		synctest.Test(t, func(t *testing.T) {
			r := newRoom(t, app.OnDemand())
			db := r.DB()
			parcels := database.Register[parcel](db)
			ready := groups.New(db, groups.With(parcels))
			sent, delivered := 0, 0
			deliver := func(core.Step) {
				for key := range ready.All() {
					db.Destroy(key)
					delivered++
				}
			}
			require.NoError(t, r.Add("deliver", app.Task(deliver).WakeOn(ready), app.Every(every)))
			require.NoError(t, r.Add("send", app.Task(func(core.Step) {
				if sent == delivered && sent < 3 {
					db.Spawn(parcels.Of(parcel{}))
					sent++
				}
			})))
			require.NoError(t, r.Start())
			synctest.Wait() // returns only if the room goes back to sleep
			require.NoError(t, r.Close())
			assert.Equal(t, 3, delivered)
		})
	}
}

func TestWakeOnFollowsLeavingAndEndsWithItsSystem(t *testing.T) {
	r := open(t, app.OnDemand())
	all, key, started := groups.New(r.DB()), r.DB().Spawn(), false
	require.NoError(t, r.Add("count", app.Logic{Start: func(*app.Scope) error { started = true; return nil }}.WakeOn(all)))
	assert.True(t, started)
	step(t, r, 1)
	assert.Empty(t, r.Woken())
	r.DB().Destroy(key)
	assert.Len(t, r.Woken(), 1)

	require.NoError(t, r.Remove("count"))
	step(t, r, 1)
	r.DB().Spawn()
	assert.Empty(t, r.Woken())
	assert.ErrorContains(t, r.Add("lost", app.Logic{}.WakeOn(groups.New(database.New()))), "another world")
}

func TestAnAlarmLastsUntilItsSystemsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoom(t, app.OnDemand())
		var turns []time.Duration
		require.NoError(t, r.Add("rare", app.Logic{
			Start: func(s *app.Scope) error { s.WakeAt(time.Minute); s.Room().WakeAt(time.Second); return nil },
			Run:   func(step core.Step) { turns = append(turns, step.Elapsed) },
		}, app.Every(5)))
		require.NoError(t, r.Start())
		time.Sleep(time.Hour)
		require.NoError(t, r.Close())
		assert.Equal(t, []time.Duration{time.Minute}, turns)
	})
}
