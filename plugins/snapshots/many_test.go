package snapshots_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestADirectoryListsAndDeletesWorlds(t *testing.T) {
	ctx, root := t.Context(), filepath.Join(t.TempDir(), "saves")
	store := snapshots.Dir(root)
	listed := func() []string {
		worlds, err := store.Worlds(ctx)
		require.NoError(t, err)
		return worlds
	}
	assert.Empty(t, listed())
	worlds := []string{"", "..", "Ann's table", "main"}
	for _, world := range append(worlds, worlds...) {
		require.NoError(t, store.Put(ctx, world, []byte("a")))
	}
	require.NoError(t, os.Mkdir(filepath.Join(root, "Other Things"), 0o700))
	for _, stray := range []string{"notes", "main/name"} {
		require.NoError(t, os.WriteFile(filepath.Join(root, stray), nil, 0o600))
	}

	for i, world := range worlds {
		assert.Equal(t, worlds[i:], listed())
		require.NoError(t, store.Delete(ctx, world))
		require.NoError(t, store.Delete(ctx, world))
	}
	assert.Empty(t, listed())
	left, err := os.ReadDir(root)
	require.NoError(t, err)
	assert.Len(t, left, 3)
	assert.Equal(t, map[string]string{"name": ""}, files(t, filepath.Join(root, "main")))
}

func TestARoomDeletesItsWorldAsItStops(t *testing.T) {
	store := snapshots.Dir(t.TempDir())
	var before []string
	forget := func(room *app.Room) app.Logic {
		return app.Logic{Stop: func() {
			before, _ = store.Worlds(context.Background())
			room.Fail(store.Delete(context.Background(), room.Name()))
		}}
	}
	room, err := app.Open(t.Context(), app.Manual(), app.Name("Duel"), snapshots.Plugin(store), app.System("forget", forget))
	require.NoError(t, err)
	require.NoError(t, room.Close())
	after, err := store.Worlds(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"Duel"}, before)
	assert.Empty(t, after)
}

func TestComponentsOfOneNameAreRefused(t *testing.T) {
	db := database.New()
	database.Register[Asleep](db)
	type Asleep struct{}
	database.Register[Asleep](db)
	_, err := snapshots.Marshal(db)
	require.ErrorContains(t, err, "two components are named snapshots_test.Asleep")
	_, err = snapshots.Marshal(db, snapshots.Transient[Asleep]())
	require.NoError(t, err)
}

func TestASaveInACallbackNamesTheRemedy(t *testing.T) {
	db := database.New()
	saver := snapshots.New(db, snapshots.Dir(t.TempDir()))
	db.Added().Subscribe(func(database.Event) { saver.Begin() })
	require.ErrorContains(t, db.Guard(func() { db.Spawn() }), "give the call to Room.Post")
}
