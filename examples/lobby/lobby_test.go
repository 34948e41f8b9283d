package main

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func testConfig(t *testing.T) Config {
	return Config{Dir: t.TempDir(), Wait: time.Hour, Turn: time.Minute, Tables: 1, Spectators: 1}
}

func open(t *testing.T, config Config) *Lobby {
	lobby, err := OpenLobby(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, lobby.Close()) })
	return lobby
}

// In a bubble, sleeping only moves the clock.
func TestATurnsClockStandsWhileTheLobbyIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, config := t.Context(), testConfig(t)
		lobby := open(t, config)
		id, err := lobby.NewTable(ctx)
		require.NoError(t, err)
		for _, name := range []string{"ann", "bob"} {
			require.NoError(t, lobby.At(ctx, id, func(g *Game) error { return g.Join(name) }))
		}
		time.Sleep(40 * time.Second)
		require.NoError(t, lobby.Close())
		time.Sleep(24 * time.Hour)

		lobby = open(t, config)
		look := func(*Game) error { return nil }
		time.Sleep(19 * time.Second)
		require.NoError(t, lobby.At(ctx, id, look))
		time.Sleep(2 * time.Second)
		require.ErrorIs(t, lobby.At(ctx, id, look), ErrNoTable)
	})
}

func TestAnExpiredTableLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t)
		lobby := open(t, config)
		_, err := lobby.NewTable(t.Context())
		require.NoError(t, err)
		time.Sleep(config.Wait / 2)
		require.NoError(t, lobby.Close())

		lobby = open(t, config)
		_, err = lobby.NewTable(t.Context())
		require.ErrorIs(t, err, ErrBusy)
		time.Sleep(config.Wait/2 + time.Second)
		saves, err := os.ReadDir(config.Dir)
		require.NoError(t, err)
		require.Empty(t, saves)
		_, err = lobby.NewTable(t.Context())
		require.NoError(t, err)
	})
}

// A kill between a table's last save and the deletion leaves such a save.
func TestASavedGameThatIsOverIsCleared(t *testing.T) {
	config := testConfig(t)
	room := apptest.Start(t, app.Name("left"), Nim(time.Second, time.Second), snapshots.Plugin(snapshots.Dir(config.Dir)))
	room.Pass(time.Second)
	require.NoError(t, room.Close())
	require.DirExists(t, config.Dir+"/left")

	synctest.Test(t, func(t *testing.T) {
		lobby := open(t, config)
		synctest.Wait()
		require.Empty(t, lobby.rooms.List())
		require.NoDirExists(t, config.Dir+"/left")
	})
}

func TestLimitsMustBePositive(t *testing.T) {
	config := testConfig(t)
	config.Spectators = -1
	_, err := OpenLobby(t.Context(), config)
	require.ErrorContains(t, err, "positive")
}

// The files are copied while the lobby runs, as a kill would leave them.
func TestAnOldTableOpensAndAnAnsweredMoveIsOnDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, config, killed := t.Context(), testConfig(t), testConfig(t)
		room := apptest.Start(t, app.Name("old"), Nim(config.Wait, config.Turn), snapshots.Plugin(snapshots.Dir(config.Dir)))
		game, _ := app.ServiceOf[*Game](room.Room)
		require.NoError(t, errors.Join(game.Join("ann"), game.Join("bob"), room.Close()))

		require.NoError(t, open(t, config).At(ctx, "old", func(g *Game) error { return g.Take("bob", 3) }))
		require.NoError(t, os.CopyFS(killed.Dir, os.DirFS(config.Dir)))
		require.NoError(t, open(t, killed).At(ctx, "old", func(g *Game) error {
			assert.Contains(t, g.Recap(), News{"ann", "to move", 18})
			return nil
		}))
	})
}
