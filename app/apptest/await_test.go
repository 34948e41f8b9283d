package apptest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
)

func TestAwaitWaitsForGoroutinesAndSkipsToAlarms(t *testing.T) {
	test := func(t *testing.T) {
		room := apptest.Start(t, app.OnDemand())
		go func() { assert.NoError(t, room.Post(func() { room.WakeAt(time.Hour) })) }()
		room.Await(func() bool { return room.Now().Elapsed >= time.Hour })
		assert.Equal(t, time.Hour, room.Now().Elapsed)

		fixed := apptest.Start(t)
		fixed.Await(func() bool { return fixed.Now().Tick == 3 })
	}
	test(t)
	synctest.Test(t, test)
}

func TestAwaitFailsInARoomThatNothingWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fails(t, "nothing wakes the room", func(t testing.TB) {
			apptest.Start(t, app.OnDemand()).Await(func() bool { return false })
		})
	})
}
