package app_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
)

func TestAMatchmakerFillsRoomsAndClosesThoseThatStandEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pass := func(d time.Duration) { <-time.After(d); synctest.Wait() }
		rooms := app.NewRooms(app.OnDemand())
		defer rooms.Close()
		_, err := app.NewMatchmaker(rooms, "duel", app.MatchLimits{Seats: 2})
		require.ErrorContains(t, err, "each must be positive")
		duels, err := app.NewMatchmaker(rooms, "duel", app.MatchLimits{Seats: 2, Rooms: 2, Idle: time.Minute})
		require.NoError(t, err)

		var names []string
		var leaves []func()
		for range 4 {
			room, leave, err := duels.Join(t.Context())
			require.NoError(t, err)
			names, leaves = append(names, room.Name()), append(leaves, leave)
		}
		assert.Equal(t, []string{"duel-1", "duel-1", "duel-2", "duel-2"}, names)
		_, _, err = duels.Join(t.Context())
		require.ErrorIs(t, err, app.ErrNoSeat)
		_, _, err = duels.Enter(t.Context(), "duel-3")
		require.ErrorIs(t, err, app.ErrNoRoom)

		leaves[0]()
		leaves[0]()
		_, err = duels.Reserve(2)
		require.ErrorIs(t, err, app.ErrNoSeat, "leaving twice frees one seat")
		leaves[2]()
		leaves[3]()
		pass(59 * time.Second)
		name, err := duels.Reserve(2)
		require.NoError(t, err)
		assert.Equal(t, "duel-2", name)
		_, err = duels.Reserve(2)
		require.ErrorIs(t, err, app.ErrNoSeat)
		pass(59 * time.Second)
		assert.Len(t, rooms.List(), 2, "a reservation keeps a room open")
		pass(time.Second)
		require.Len(t, rooms.List(), 1)
		assert.Equal(t, "duel-1", rooms.List()[0].Name())

		room, leave, err := duels.Enter(t.Context(), name)
		require.NoError(t, err)
		defer leave()
		assert.Equal(t, name, room.Name())
		assert.Len(t, rooms.List(), 2)
	})
}
