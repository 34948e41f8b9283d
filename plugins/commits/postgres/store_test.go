package postgres_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/postgres"
	"github.com/shoal-ecs/shoal/plugins/commits/storetest"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestConformance(t *testing.T) {
	sharedServer(t)
	storetest.Run(t, func(t *testing.T) func() commits.Store {
		address := emptySchema(t)
		return func() commits.Store { return connect(t, address) }
	})
}

func record(number uint64) commits.Batch {
	return commits.Batch{Records: []commits.Record{{Number: number, Data: []byte{byte(number)}}}}
}

func open(t *testing.T, store *postgres.Store, world string) commits.Session {
	t.Helper()
	session, err := store.Open(t.Context(), world)
	require.NoError(t, err)
	return session
}

// connectAs returns a store that logs in under a role of its own, and a way to end its connections and keep it out.
func connectAs(t *testing.T, address string) (store *postgres.Store, cutOff func() (letIn func())) {
	t.Helper()
	role := "shoal_" + strings.ToLower(t.Name())
	execute(t, address, "CREATE ROLE "+role+" LOGIN SUPERUSER")
	t.Cleanup(func() { execute(t, address, "DROP ROLE "+role) })
	return connect(t, with(t, address, "user", role)), func() func() {
		execute(t, address, "ALTER ROLE "+role+" NOLOGIN")
		execute(t, address, "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = '"+role+"'")
		return func() { execute(t, address, "ALTER ROLE "+role+" LOGIN") }
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, 10*time.Millisecond)
}

func TestAnOwnerThatWasCutOffIsFenced(t *testing.T) {
	address := emptySchema(t)
	rival := connect(t, address)
	owner, cutOff := connectAs(t, address)
	taken, kept, closed := open(t, owner, "taken"), open(t, owner, "kept"), open(t, owner, "closed")
	require.NoError(t, taken.Write(t.Context(), record(1)))
	_, err := owner.Snapshots().Lock(t.Context(), "saved")
	require.NoError(t, err)

	letIn := cutOff()
	require.Error(t, kept.Write(t.Context(), record(1)))
	require.NoError(t, closed.Close())
	successor := open(t, rival, "taken")
	_, err = rival.Snapshots().Lock(t.Context(), "saved")
	require.NoError(t, err)
	letIn()

	eventually(t, func() bool { return kept.Write(t.Context(), record(1)) == nil })
	eventually(t, func() bool { _, err := rival.Open(t.Context(), "closed"); return err == nil })
	require.ErrorIs(t, taken.Write(t.Context(), commits.Batch{Records: record(2).Records, TrimBefore: 2}), commits.ErrFenced)
	require.ErrorIs(t, owner.Snapshots().Put(t.Context(), "saved", []byte{1}), commits.ErrFenced)
	require.NoError(t, taken.Close())
	require.NoError(t, successor.Write(t.Context(), record(3)), "the old owner's Close must not end the new session")
	records, err := successor.Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, append(record(1).Records, record(3).Records...), records)
}

func TestWhatWasSentDuringAnOutageIsHeardOf(t *testing.T) {
	address, name := emptySchema(t), core.Entity().Forge("ann")
	sender := connect(t, address)
	receiver, cutOff := connectAs(t, address)
	heard := make(chan []core.Key)
	go func() {
		for t.Context().Err() == nil {
			if names, err := receiver.Await(t.Context(), "cave"); err == nil {
				heard <- names
				return
			}
		}
	}()
	session := open(t, receiver, "cave")
	letIn := cutOff()
	require.NoError(t, sender.PutEntry(t.Context(), name, commits.Entry{Revision: 1, For: "cave", Data: []byte{1}}))
	letIn()
	assert.Equal(t, []core.Key{name}, <-heard)
	require.NoError(t, session.Close())
}

func TestOfProcessesThatStartAtOnceOneGetsTheWorld(t *testing.T) {
	address := emptySchema(t)
	var processes sync.WaitGroup
	outcomes := make(chan error, 4)
	for range cap(outcomes) {
		processes.Go(func() {
			store, err := postgres.Connect(t.Context(), address)
			if err == nil {
				t.Cleanup(store.Close)
				_, err = store.Open(t.Context(), "main")
			}
			if err != nil {
				outcomes <- err
			}
		})
	}
	processes.Wait()
	require.Len(t, outcomes, 3)
	for range 3 {
		require.ErrorIs(t, <-outcomes, snapshots.ErrLocked)
	}
}

func TestWorldsAreListedAndDeleted(t *testing.T) {
	apptest.CheckLeaks(t)
	store := connect(t, emptySchema(t))
	require.NoError(t, open(t, store, "empty").Close())
	for _, world := range []string{"b", "a"} {
		session := open(t, store, world)
		require.NoError(t, session.Write(t.Context(), record(1)))
		require.ErrorIs(t, store.Delete(t.Context(), world), snapshots.ErrLocked)
		require.NoError(t, session.Close())
		require.NoError(t, store.Snapshots().Put(t.Context(), world, []byte{1}))
	}
	for _, want := range [][]string{{"a", "b"}, {"b"}} {
		worlds, err := store.Worlds(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, worlds)
		require.NoError(t, store.Delete(t.Context(), "a"))
	}
	ids, err := store.Snapshots().List(t.Context(), "a")
	require.NoError(t, err)
	assert.Empty(t, ids)
}

func TestTheLatestThreeSnapshotsAreKept(t *testing.T) {
	store := connect(t, emptySchema(t)).Snapshots()
	snapshot := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, n*100_000) }
	for n := 1; n <= 11; n++ {
		require.NoError(t, store.Put(t.Context(), "main", snapshot(n)))
	}
	ids, err := store.List(t.Context(), "main")
	require.NoError(t, err)
	require.Len(t, ids, 3)
	for i, id := range ids {
		data, err := store.Get(t.Context(), "main", id)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(snapshot(11-i), data))
	}
	_, err = store.Get(t.Context(), "other", ids[0])
	require.ErrorContains(t, err, "no snapshot")
}

func TestARoomMovesFromSnapshotsToALog(t *testing.T) {
	store := connect(t, emptySchema(t))
	saving := snapshots.Plugin(store.Snapshots())
	for before, plugin := range []fx.Option{saving, saving, commits.Plugin(store, commits.From(store.Snapshots())), commits.Plugin(store)} {
		options := []fx.Option{app.Manual(), app.Logger(slog.New(slog.DiscardHandler)), plugin}
		room, err := app.Open(t.Context(), options...)
		require.NoError(t, err)
		assert.Equal(t, before, room.DB().Count())
		room.DB().Spawn()
		_, err = app.Open(t.Context(), options...)
		require.ErrorIs(t, err, snapshots.ErrLocked)
		require.NoError(t, room.Close())
	}
}

func TestAServerThatDoesNotSyncIsRefused(t *testing.T) {
	address, _ := ownServer(t, "fsync=off")
	_, err := postgres.Connect(t.Context(), address)
	require.ErrorContains(t, err, "fsync off")
}

func TestAnErrorDoesNotShowThePassword(t *testing.T) {
	for _, rest := range []string{"?host=" + t.TempDir(), "?port=none"} {
		_, err := postgres.Connect(t.Context(), "postgres://game:secret@/game"+rest)
		require.Error(t, err)
		assert.NotContains(t, fmt.Sprint(err), "secret")
	}
}

func TestEveryReleaseOpensVersion1(t *testing.T) {
	address := emptySchema(t)
	statements, err := os.ReadFile("testdata/version1.sql")
	require.NoError(t, err)
	execute(t, address, string(statements))
	store := connect(t, address)
	records, err := open(t, store, "main").Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []commits.Record{{Number: 7, Data: []byte("two pieces")}}, records)
	snapshot, err := store.Snapshots().Get(t.Context(), "main", "1")
	require.NoError(t, err)
	assert.Equal(t, "a snapshot", string(snapshot))
	entry, err := store.Entry(t.Context(), core.KeyFromBits(1<<64-5))
	require.NoError(t, err)
	assert.Equal(t, commits.Entry{Revision: 3, For: "main", Data: []byte("an entry")}, entry)

	execute(t, address, "UPDATE shoal_format SET version = 2")
	_, err = postgres.Connect(t.Context(), address)
	require.ErrorContains(t, err, "version 2")
}

func TestALaxServerKeepsWhatItAcknowledgedJustBeforeItCrashed(t *testing.T) {
	address, crash := ownServer(t, "synchronous_commit=off", "wal_writer_delay=10s")
	session := open(t, connect(t, address), "main")
	require.NoError(t, session.Write(t.Context(), record(1)))
	crash()
	var records []commits.Record
	eventually(t, func() (ok bool) {
		var err error
		records, err = session.Read(t.Context())
		return err == nil
	})
	assert.Equal(t, record(1).Records, records)
}
