package replication_test

import (
	"log/slog"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// startedRoom returns a room that has no server yet, and that may fail.
func startedRoom(t *testing.T) (*app.Room, world) {
	t.Helper()
	room, err := app.NewRoom(app.Manual(), app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	require.NoError(t, room.Start())
	t.Cleanup(func() { _ = room.Close() })
	return room, newWorld(room.DB())
}

func TestLogicFindsOwnedTrue(t *testing.T) {
	room, w := startedRoom(t)
	var server *replication.Server
	var owned []int
	w.owner.Events().Subscribe(func(e database.ValueEvent[replication.Owner]) { // before the server's own
		owned = append(owned, len(slices.Collect(server.Owned(e.Value.Client))))
	})
	server, err := replication.Attach(room, schema)
	require.NoError(t, err)
	w.owner.Set(w.db.Spawn(w.ownedBy(1)), replication.Owner{Client: 2})
	w.db.Settle()
	assert.Equal(t, []int{1, 1}, owned)
}

func TestOwnedIsTrueAfterARunawayCascade(t *testing.T) {
	room, w := startedRoom(t)
	server, err := replication.Attach(room, schema)
	require.NoError(t, err)
	ship := w.db.Spawn(w.ownedBy(1))
	runAway(w.db, func(int) { w.owner.Set(ship, replication.Owner{Client: 2}) })
	w.db.Settle()
	require.ErrorIs(t, room.Err(), database.ErrCascade)
	assert.Equal(t, []core.Key{ship}, slices.Collect(server.Owned(2)))
}

func TestAServerThatIsAttachedInTheMiddleOfAChangeStartsOutTrue(t *testing.T) {
	room, w := startedRoom(t)
	leaving, joining, staying := w.db.Spawn(w.ownedBy(1), w.flag.Of(Flag{})), w.db.Spawn(w.flag.Of(Flag{})), w.db.Spawn(w.ownedBy(3))
	var server *replication.Server
	w.flag.Removing().Subscribe(func(database.ValueEvent[Flag]) {
		if server == nil {
			var err error
			server, err = replication.Attach(room, schema)
			require.NoError(t, err)
			assert.Equal(t, []core.Key{staying}, slices.Collect(server.Owned(3)))
		}
	})
	w.db.Together(func() {
		w.db.Destroy(leaving)
		w.db.Edit(joining, w.flag.Without(), w.ownedBy(2))
	})
	assert.Equal(t, []core.Key{joining}, slices.Collect(server.Owned(2)))

	var left []replication.ID
	app.BusOf[replication.Left](w.db).Stream().Subscribe(func(e replication.Left) { left = append(left, e.Client) })
	require.NoError(t, room.Step())
	assert.Equal(t, []replication.ID{2, 3}, left)
}

func TestAPanicInAnInterestStopsTheRoomAndLeavesItsWorldUsable(t *testing.T) {
	for name, interest := range map[string]func(world) replication.Interest{
		"Chosen": func(world) replication.Interest {
			return replication.Chosen(func(replication.ID, func(core.Key)) { panic("a bug") })
		},
		"Where": func(world) replication.Interest {
			return replication.Everything().Where(func(replication.ID, core.Key) bool { panic("a bug") })
		},
		"Near": func(w world) replication.Interest {
			return replication.Near(w.pos, 1, func(Position) (x, y float64) { panic("a bug") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			room, w := startedRoom(t)
			server, err := replication.Attach(room, schema)
			require.NoError(t, err)
			web := httptest.NewServer(server)
			defer web.Close()
			g := (&host{world: w, Server: server, t: t, room: room, schema: schema, url: web.URL}).join()
			w.spawn("ship", w.pos.Of(Position{}), w.ownedBy(g.ID()))
			server.Show(interest(w))
			require.ErrorContains(t, room.StepBy(period), "a bug")
			assert.False(t, w.db.Held())
			require.NoError(t, w.db.Check())
			_, err = g.Next(t.Context())
			require.ErrorIs(t, err, replication.ErrStopped, "no part of an update is sent")
		})
	}
}
