package replication_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replay"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestSessionsAndCallsAreReplayedWithoutTheirSecrets(t *testing.T) {
	type Attendance struct{ Clients int }
	const password = "correct horse battery staple"
	game := []fx.Option{
		replication.Plugin(shopSchema, replication.Authenticate(func(_ *http.Request, credentials string) (string, error) {
			if credentials != password {
				return "", errors.New("wrong password")
			}
			return "a customer", nil
		})),
		app.System("shop", newShop),
		app.System("count", func(db *database.DB, server *replication.Server, attendance *database.Component[Attendance]) app.Logic {
			return app.Task(func(core.Step) { db.Spawn(attendance.Of(Attendance{server.ClientCount()})) })
		}),
	}
	file := filepath.Join(t.TempDir(), "shop.rec")
	room := apptest.Start(t, append(game, replay.Record(file, replay.SnapshotEvery(50*time.Millisecond)))...)
	server, _ := app.ServiceOf[*replication.Server](room.Room)
	ann, bob := apptest.Join(room, server, replication.Credentials(password)), apptest.Join(room, server, replication.Credentials(password))
	room.Tick(5)
	receipt, err := replication.Call[Receipt](t.Context(), ann, Buy{Price: 7})
	require.NoError(t, err)
	require.Equal(t, 3, receipt.Left)
	resume := ann.Token()
	bob.Close()
	room.Tick(5)
	require.NoError(t, room.Close())

	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Contains(t, string(data), "a customer")
	assert.NotContains(t, string(data), password)
	require.NotEmpty(t, resume)
	assert.NotContains(t, string(data), resume)

	recording, err := replay.Parse(data)
	require.NoError(t, err)
	player, err := recording.Open(t.Context(), game...)
	require.NoError(t, err)
	defer player.Close()
	for _, tick := range []uint64{0, 4, 10} {
		require.NoError(t, errors.Join(player.Seek(t.Context(), tick), player.Run(t.Context())))
		server, _ = app.ServiceOf[*replication.Server](player.Room())
		assert.Equal(t, 1, server.ClientCount())
		assert.Equal(t, 1, database.Register[Position](player.Room().DB()).Count(), "what was bought")
	}

	request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header.Set("Upgrade", "websocket")
	server.ServeHTTP(response, request)
	assert.Contains(t, response.Body.String(), "takes no clients")
}

func TestLagCompensationIsReplayedFromAnySnapshot(t *testing.T) {
	type Sighting struct {
		Seen time.Duration
		At   Position
	}
	game := []fx.Option{shooting, app.Component[Flag](database.Sparse()), replication.Plugin(shootingSchema),
		app.System("look", func(db *database.DB, server *replication.Server, pos *database.Component[Position], sighting *database.Component[Sighting]) app.Logic {
			target := core.Entity().Forge("target")
			past := replication.NewHistory(server, groups.New(db, groups.With(pos)), pos, xy)
			app.BusOf[replication.From[Controls]](db).Stream().Subscribe(func(e replication.From[Controls]) {
				at, _ := past.Get(e.Client, target)
				sighting.Set(target, Sighting{server.Seen(e.Client), at})
			})
			return app.Task(func(step core.Step) {
				key, _ := db.GetOrSpawn(target)
				pos.Set(key, Position{X: float64(step.Tick)})
			})
		}),
	}
	file := filepath.Join(t.TempDir(), "duel.rec")
	room := apptest.Start(t, append(game, replay.Record(file, replay.SnapshotEvery(time.Second)))...)
	server, _ := app.ServiceOf[*replication.Server](room.Room)
	client, err := server.Connect(database.New(), replication.Delayed(oneWay, jitter))
	require.NoError(t, err)
	defer client.Close()
	predictor, err := replication.Predict[Controls](t.Context(), client, shooting)
	require.NoError(t, err)
	defer predictor.Close()
	for range 3 * second {
		room.Tick(1)
		require.NoError(t, predictor.Step(Controls{X: 1}))
	}
	last, _ := database.Register[Sighting](room.DB()).Get(core.Entity().Forge("target"))
	require.InDelta(t, 3*second-15, last.At.X, 10, "the client saw the past")
	require.NoError(t, room.Close())

	recording, err := replay.File(file).Load()
	require.NoError(t, err)
	player, err := recording.Open(t.Context(), game...)
	require.NoError(t, err)
	defer player.Close()
	for _, tick := range []uint64{0, second, 2 * second} {
		require.NoError(t, errors.Join(player.Seek(t.Context(), tick), player.Run(t.Context())))
	}
}
