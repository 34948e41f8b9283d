package inspector_test

import (
	"context"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/internal/browsertest"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/replay"
)

// serveCrash serves the recording of a ship whose health is the tick, until that panics at 100.
func serveCrash(t *testing.T) (url string) {
	game := []fx.Option{app.Logger(slog.New(slog.DiscardHandler)), app.System("heal", func(db *database.DB, health *database.Component[Health]) app.Logic {
		return app.Task(func(step core.Step) {
			if step.Tick == 100 {
				panic("too healthy")
			}
			ship, _ := db.GetOrSpawn(core.Entity().Forge("ship"))
			health.Set(ship, Health{int(step.Tick)})
		})
	})}
	file := filepath.Join(t.TempDir(), "crash.rec")
	require.Error(t, apptest.Start(t, append(game, replay.Record(file, replay.SnapshotEvery(time.Second/2)))...).ExpectStop(time.Minute))

	recording, err := replay.File(file).Load()
	require.NoError(t, err)
	player, err := recording.Open(t.Context(), game...)
	require.NoError(t, err)
	in, err := inspector.Listen("127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- in.Replay(ctx, player) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-served)
		assert.NoError(t, in.Close())
		assert.NoError(t, player.Close())
	})
	return in.URL()
}

func dragThroughAReplay(t *testing.T, browser *rod.Browser) {
	url := serveCrash(t)
	b := browsertest.Open(t, browser, url+"#panel=entities")
	shape, err := b.Find("#time", "").Shape()
	require.NoError(t, err)
	box, mouse := shape.Box(), b.Page.Mouse
	drag := func(from, to float64) {
		at := func(share float64) proto.Point {
			return proto.Point{X: box.X + 8 + share*(box.Width-16), Y: box.Y + box.Height/2}
		}
		require.NoError(t, mouse.MoveTo(at(from)))
		require.NoError(t, mouse.Down(proto.InputMouseButtonLeft, 1))
		require.NoError(t, mouse.MoveLinear(at(to), 5))
		require.NoError(t, mouse.Up(proto.InputMouseButtonLeft, 1))
	}
	drag(0, 0.8)
	b.Find("tr.pick", "{80}")
	drag(0.8, 0.4)
	b.Click("tr.pick", "{40}")
	b.Click("#back", "")
	b.Find("tr.pick", "{39}")
	b.Find("#entity", "39")
	b.Click("#forward", "")
	b.Find("#entity", "heal")
	assert.Empty(t, b.Eval(`document.querySelector("#warnings").textContent`), "going back makes no new world")

	b.Click("#play", "")
	b.Find("#warnings", "panic in heal: too healthy")
	b.Find("tr.pick", "{99}")
	b.Find("#play", "Play")
	assert.Equal(t, "99", b.Eval(`document.querySelector("#time").value`))
	b.Shoot("replay")

	response, err := http.Post(url+"api/replay?tick=101", "", nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusBadRequest, response.StatusCode)
}
