package cooldown_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/spells/cooldown"
)

func start(t *testing.T) (room *apptest.Room, cooldowns *cooldown.Cooldowns) {
	room = apptest.Start(t, cooldown.Plugin(), fx.Populate(&cooldowns))
	return room, cooldowns
}

func TestWaitsEndInOrderWithoutFx(t *testing.T) {
	room, err := app.NewRoom(app.Manual())
	require.NoError(t, err)
	defer room.Close()
	cooldowns, err := cooldown.Attach(room, cooldown.Scale(2))
	require.NoError(t, err)
	require.NoError(t, room.Start())
	ready, key := apptest.Record(t, cooldowns.Ready()), room.DB().Spawn()

	dash, jump := cooldown.Slot{Key: key, Ability: "dash"}, cooldown.Slot{Key: key, Ability: "jump"}
	assert.True(t, cooldowns.Use(cooldown.Slot{Key: key, Ability: "once"}, math.MaxInt64))
	assert.True(t, cooldowns.Use(dash, 2*time.Second))
	assert.True(t, cooldowns.Use(jump, time.Second))
	require.NoError(t, room.StepBy(time.Second))
	ready.Expect()
	require.NoError(t, room.StepBy(time.Hour))
	ready.Expect(jump, dash)
}

func TestANameSharesItsEntitysWait(t *testing.T) {
	room, cooldowns := start(t)
	name := core.Entity().Forge("merlin")
	key := room.DB().Spawn(database.Named(name))
	assert.True(t, cooldowns.Use(cooldown.Slot{Key: name}, time.Second))
	assert.False(t, cooldowns.Use(cooldown.Slot{Key: key}, time.Second))
}

func TestTheDeadAreNeverReady(t *testing.T) {
	room, cooldowns := start(t)
	ready, slot := apptest.Record(t, cooldowns.Ready()), cooldown.Slot{Key: room.DB().Spawn()}
	assert.True(t, cooldowns.Use(slot, time.Second))
	room.DB().Destroy(slot.Key)
	room.Pass(time.Second)
	ready.Expect()
	assert.False(t, cooldowns.Use(slot, time.Second))
}

func TestASubscriberIsACallback(t *testing.T) {
	room, cooldowns := start(t)
	var appliedAtOnce []bool
	cooldowns.Ready().Subscribe(func(slot cooldown.Slot) {
		appliedAtOnce = append(appliedAtOnce, room.DB().Alive(room.DB().Spawn()))
		cooldowns.Use(slot, 0)
	})
	cooldowns.Use(cooldown.Slot{Key: room.DB().Spawn()}, 0)
	room.Tick(2)
	assert.Equal(t, []bool{false, false}, appliedAtOnce)
}

func TestABadScaleStopsTheStart(t *testing.T) {
	for _, scale := range []float64{0, -1, 1001, math.NaN()} {
		_, err := app.Open(t.Context(), cooldown.Plugin(cooldown.Scale(scale)))
		require.ErrorContains(t, err, "cooldown: Scale(")
	}
}
