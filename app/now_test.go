package app_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

func TestTheNextTickFollowsSetNow(t *testing.T) {
	room, err := app.NewRoom(app.Manual())
	require.NoError(t, err)
	defer room.Close()
	require.NoError(t, room.Start())
	room.SetNow(core.Step{Tick: 7, Elapsed: time.Minute})
	require.NoError(t, room.StepBy(time.Second))
	assert.Equal(t, core.Step{Tick: 8, Delta: time.Second, Elapsed: time.Minute + time.Second}, room.Now())
	assert.Equal(t, time.Second, room.Uptime())
}
