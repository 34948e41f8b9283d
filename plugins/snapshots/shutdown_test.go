package snapshots_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestAStalledSaveGivesWayToTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var puts atomic.Int32
		store := gatedStore{snapshots.Dir(t.TempDir()), func(ctx context.Context) error {
			if puts.Add(1) == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}}
		var rooms *app.Rooms
		var saver *snapshots.Saver
		host := fx.New(fx.NopLogger, app.Host(silent(), app.Manual(), snapshots.Plugin(store)), fx.Populate(&rooms))
		require.NoError(t, host.Start(t.Context()))
		room, err := rooms.Open(t.Context(), "main", fx.Populate(&saver))
		require.NoError(t, err)
		stalled := saver.Begin()
		synctest.Wait()
		room.DB().Spawn()

		ctx, cancel := context.WithTimeout(t.Context(), fx.DefaultTimeout)
		defer cancel()
		require.NoError(t, host.Stop(ctx))
		require.NoError(t, <-stalled, "a later world is durable")
		assert.Equal(t, [][2]int{{0, 1}}, history(t, store, "main"))
	})
}

func TestAStoreAndItsOptionsComeFromTheContainer(t *testing.T) {
	type config struct{ folder, world string }
	c := config{t.TempDir(), "earth"}
	room, err := app.Open(t.Context(), silent(), app.Manual(), fx.Supply(c),
		snapshots.PluginFrom(func(c config) snapshots.Store { return snapshots.Dir(c.folder) }, snapshots.Name("overridden")),
		fx.Provide(func(c config) []snapshots.Option { return []snapshots.Option{snapshots.Name(c.world)} }),
	)
	require.NoError(t, err)
	room.DB().Spawn()
	require.NoError(t, room.Close())
	assert.Equal(t, [][2]int{{0, 1}}, history(t, snapshots.Dir(c.folder), "earth"))

	_, err = app.Open(t.Context(), silent(), fx.Supply(c), snapshots.PluginFrom[config](nil))
	require.ErrorContains(t, err, "PluginFrom was given a nil function")
}
