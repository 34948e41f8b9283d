package snapshots_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A gatedStore is a directory that asks before each Put.
type gatedStore struct {
	*snapshots.Directory
	gate func(context.Context) error
}

func (s gatedStore) Put(ctx context.Context, world string, data []byte) error {
	if err := s.gate(ctx); err != nil {
		return err
	}
	return s.Directory.Put(ctx, world, data)
}

// history returns the tick and the number of entities in each save, newest first.
func history(t *testing.T, store snapshots.Store, name string) (saves [][2]int) {
	ids, err := store.List(t.Context(), name)
	require.NoError(t, err)
	for _, id := range ids {
		file, err := store.Get(t.Context(), name, id)
		require.NoError(t, err)
		room := newRoom(t)
		require.NoError(t, snapshots.Unmarshal(room.DB(), file))
		saves = append(saves, [2]int{int(room.Now().Tick), room.DB().Count()})
	}
	return saves
}

func attach(t *testing.T, room *app.Room, store snapshots.Store, options ...snapshots.Option) *snapshots.Saver {
	saver, err := snapshots.Attach(room, store, options...)
	require.NoError(t, err)
	return saver
}

func TestARoomIsSavedAtTheEndOfATickAndAtShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := snapshots.Dir(t.TempDir())
		room := newRoom(t, app.PhaseAfter("late", app.Output))
		attach(t, room, store, snapshots.Every(3*tick))
		spawn := app.Task(func(core.Step) { room.DB().Spawn() })
		require.NoError(t, errors.Join(room.Add("late", spawn, app.In("late")), room.Add("last", spawn, app.In(app.Shutdown)), room.Start()))
		for range 7 {
			step(t, room, 1)
			synctest.Wait()
		}
		require.NoError(t, room.Close())
		assert.Equal(t, [][2]int{{7, 8}, {6, 6}, {3, 3}}, history(t, store, "main"))
	})
}

func TestARoomOnDemandSavesItsLastChangeAndThenSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := snapshots.Dir(t.TempDir())
		room, err := app.NewRoom(app.OnDemand(), silent())
		require.NoError(t, err)
		attach(t, room, store)
		require.NoError(t, room.Start())
		time.Sleep(time.Second)
		require.NoError(t, room.Post(func() { room.DB().Spawn() }))
		time.Sleep(time.Hour)
		assert.Equal(t, [][2]int{{3, 1}}, history(t, store, "main"))
		require.NoError(t, room.Close())
	})
}

func TestASlowStoreNeverHoldsUpTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := make(chan struct{})
		store := gatedStore{snapshots.Dir(t.TempDir()), func(context.Context) error { <-open; return nil }}
		room := newRoom(t)
		saver := attach(t, room, store, snapshots.Every(tick))
		require.NoError(t, room.Start())
		step(t, room, 1)
		synctest.Wait()
		step(t, room, 4)
		superseded := saver.Begin()
		room.DB().Spawn()
		latest := saver.Begin()
		room.DB().Spawn()
		require.Empty(t, superseded)
		close(open)
		require.NoError(t, errors.Join(<-superseded, <-latest))
		assert.Equal(t, [][2]int{{5, 1}, {1, 0}}, history(t, store, "main"))
		require.NoError(t, room.Close())
	})
}

func TestFailedSavesAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reported []error
		room := newRoom(t, app.OnError(func(err error) { reported = append(reported, err) }))
		stuck := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		attach(t, room, gatedStore{snapshots.Dir(t.TempDir()), stuck}, snapshots.Every(2*tick), snapshots.Timeout(time.Second))
		require.NoError(t, room.Start())
		step(t, room, 2)
		time.Sleep(2 * time.Second)
		step(t, room, 1)
		require.Len(t, reported, 1)
		require.ErrorIs(t, reported[0], context.DeadlineExceeded)
		require.ErrorIs(t, room.Close(), context.DeadlineExceeded)
	})
}

func TestAPanicOffTheLoopIsAnError(t *testing.T) {
	store := gatedStore{snapshots.Dir(t.TempDir()), func(context.Context) error { panic("oops") }}
	assert.ErrorContains(t, snapshots.New(database.New(), store).Save(t.Context()), "oops")
}

func TestARoomThatFailedIsNotSaved(t *testing.T) {
	store, room := snapshots.Dir(t.TempDir()), newRoom(t)
	attach(t, room, store, snapshots.Every(tick))
	require.NoError(t, errors.Join(room.Add("bug", app.Task(func(core.Step) { panic("half way") })), room.Start()))
	require.ErrorContains(t, room.Step(), "half way")
	assert.Empty(t, history(t, store, "main"))
}

func TestARoomThatCannotLoadDoesNotStartOrSave(t *testing.T) {
	root := t.TempDir()
	store := snapshots.Dir(root)
	require.NoError(t, store.Put(t.Context(), "main", []byte("junk")))
	_, err := app.Open(t.Context(), silent(), forest, snapshots.Plugin(store))
	require.ErrorIs(t, err, snapshots.ErrCorrupt)
	assert.Equal(t, map[string]string{"0000000001.shoal": "junk"}, files(t, filepath.Join(root, "main")))

	notAFolder := filepath.Join(root, "file")
	require.NoError(t, os.WriteFile(notAFolder, nil, 0o600))
	_, err = app.Open(t.Context(), silent(), snapshots.Plugin(snapshots.Dir(notAFolder)))
	require.ErrorContains(t, err, notAFolder)
}

func TestWhatCannotBeSavedStopsTheStart(t *testing.T) {
	type shared struct{ Items []int }
	for want, option := range map[string]fx.Option{
		"Hook.Call (func()) cannot be saved": app.Component[Hook](),
		"component late": app.System("late", func(db *database.DB) app.Logic {
			return app.Task(func(core.Step) { database.Register[Hook](db, database.Name("late")) })
		}, app.In(app.Startup)),
		"add a method func": app.Component[shared](),
		"reactive.Unsaved": app.System("all", func(db *database.DB) app.Logic {
			return reactive.ToEvent(reactive.On(db.Events()), func(database.AnyEvent) {}, reactive.Collect())
		}),
	} {
		_, err := app.Open(t.Context(), silent(), snapshots.Plugin(snapshots.Dir(t.TempDir())), option)
		assert.ErrorContains(t, err, want)
	}
}

func TestComponentsThatSystemsRegisterAsTheyStartAreLoaded(t *testing.T) {
	store, setups := snapshots.Dir(t.TempDir()), 0
	late := app.System("late", func(db *database.DB) app.Logic {
		return app.Logic{
			Start: func(*app.Scope) error { database.Register[Health](db); return nil },
			Run:   func(core.Step) { db.Spawn(database.Register[Health](db).Of(Health{})) },
		}
	})
	setup := app.System("setup", func(db *database.DB) app.Logic {
		return reactive.Setup(groups.New(db), func(core.Key) { setups++ })
	})
	for run := 1; run <= 2; run++ {
		room, err := app.Open(t.Context(), app.Manual(), snapshots.Plugin(store), late, setup)
		require.NoError(t, err)
		step(t, room, 1)
		assert.Equal(t, []int{run, run}, []int{room.DB().Count(), setups})
		require.NoError(t, room.Close())
	}
}

func TestOnePluginKeepsManyRoomsApart(t *testing.T) {
	store := snapshots.Dir(t.TempDir())
	rooms := app.NewRooms(app.Manual(), snapshots.Plugin(store))
	for ticks, name := range []string{"lobby", "Cave 1"} {
		room, err := rooms.Open(t.Context(), name)
		require.NoError(t, err)
		step(t, room, ticks)
	}
	require.NoError(t, rooms.Close())
	assert.Equal(t, [][2]int{{0, 0}}, history(t, store, "lobby"))
	assert.Equal(t, [][2]int{{1, 0}}, history(t, store, "Cave 1"))
}

func TestABadOptionIsAnErrorWhereThereIsOneToReturn(t *testing.T) {
	store := snapshots.Dir(t.TempDir())
	for want, option := range map[string]snapshots.Option{
		"Every(-1ns)": snapshots.Every(-1), "Timeout(0s)": snapshots.Timeout(0), "Logger(nil)": snapshots.Logger(nil),
		"Migrate(0)": snapshots.Migrate[Hook, Hook](0, nil),
	} {
		_, err := app.Open(t.Context(), snapshots.Plugin(store, option))
		require.ErrorContains(t, err, "snapshots: "+want)
		_, err = snapshots.Marshal(database.New(), option)
		require.ErrorContains(t, err, want)
		assert.Panics(t, func() { snapshots.New(database.New(), store, option) })
	}
}

func TestSubscribersOfALoadFindTheStatesInPlace(t *testing.T) {
	open := func() (*app.Room, *int) {
		room, spawns := newRoom(t), new(int)
		_, err := room.DB().AddState("spawns", codec.State(spawns))
		require.NoError(t, err)
		room.DB().Added().Subscribe(func(database.Event) { *spawns++ })
		require.NoError(t, room.Start())
		t.Cleanup(func() { assert.NoError(t, room.Close()) })
		return room, spawns
	}
	first, _ := open()
	first.DB().Spawn()
	step(t, first, 30)

	second, spawns := open()
	var before, then time.Duration
	second.DB().Spawn()
	step(t, second, 1)
	second.DB().Removed().Subscribe(func(database.Event) { before = second.Now().Elapsed })
	second.DB().Added().Subscribe(func(database.Event) { then = second.Now().Elapsed })
	require.NoError(t, snapshots.Unmarshal(second.DB(), marshal(t, first.DB())))
	assert.Equal(t, time.Second/10, before)
	assert.Equal(t, 3*time.Second, then)
	assert.Equal(t, 1, *spawns)
}

func TestASaveThatTheSameProgramCouldNotLoadIsWarnedOf(t *testing.T) {
	var log strings.Builder
	db := newWorld().populate().DB
	saver := snapshots.New(db, snapshots.Dir(t.TempDir()), snapshots.Drop("dropped"), snapshots.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	_, err := saver.Load(t.Context())
	require.NoError(t, err)
	database.Register[bool](db) // and never used
	db.Spawn(database.Register[int](db, database.Name("dropped")).Of(1))
	require.NoError(t, saver.Save(t.Context()))
	require.Empty(t, log.String())

	db.Spawn(database.Register[string](db, database.Name("late")).Of(""))
	_, err = db.AddState("later", codec.State(new(int)))
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, saver.Save(t.Context()))
	}
	assert.Equal(t, 2, strings.Count(log.String(), "the next load will refuse it"))
	assert.Contains(t, log.String(), `what="component late"`)
	assert.Contains(t, log.String(), `what="state \"later\""`)
}
