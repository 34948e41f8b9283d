package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// withEntities gives a check the stores of two processes, or one store twice if only one process can use it at a time.
func withEntities(check func(t *testing.T, a, b commits.EntityStore)) func(*testing.T, func() commits.Store) {
	return func(t *testing.T, connect func() commits.Store) {
		a, ok := connect().(commits.EntityStore)
		if !ok {
			t.Skip("the store is no commits.EntityStore")
		}
		require.NoError(t, a.PutEntry(t.Context(), name(-1), commits.Entry{Revision: 1, Data: []byte{1}}))
		b := connect().(commits.EntityStore)
		expectEntry(t, b, name(-1), commits.Entry{Revision: 1, Data: []byte{1}})
		open(t, a, "main")
		if _, err := b.Entry(t.Context(), name(0)); errors.Is(err, snapshots.ErrLocked) {
			b = a
		}
		check(t, a, b)
	}
}

func name(n int) core.Key { return core.Entity().Forge(fmt.Sprint(n)) }

func expectEntry(t *testing.T, store commits.EntityStore, name core.Key, want commits.Entry) {
	t.Helper()
	got, err := store.Entry(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, want.Revision, got.Revision)
	require.Equal(t, want.For, got.For)
	require.True(t, bytes.Equal(want.Data, got.Data), "revision %d has other bytes", want.Revision)
}

func entriesOutlast(t *testing.T, a, b commits.EntityStore) {
	expectEntry(t, a, name(0), commits.Entry{})
	require.ErrorIs(t, a.PutEntry(t.Context(), name(0), commits.Entry{Revision: 2, Data: []byte{1}}), commits.ErrConflict)
	for i, size := range []int{1, 520 << 10, 30} {
		entry := func() commits.Entry {
			return commits.Entry{Revision: uint64(i + 1), For: strings.Repeat("x", i*500), Data: records(1, size)[0].Data}
		}
		given := entry()
		require.NoError(t, a.PutEntry(t.Context(), name(0), given))
		clear(given.Data) // the store must not have kept it
		for _, given.Revision = range []uint64{1, uint64(i + 1), uint64(i + 3)} {
			require.ErrorIs(t, b.PutEntry(t.Context(), name(0), given), commits.ErrConflict)
		}
		expectEntry(t, b, name(0), entry())
	}
	expectEntry(t, b, name(1), commits.Entry{})
}

func oneEntryWins(t *testing.T, a, b commits.EntityStore) {
	for revision := range uint64(5) {
		var rivals sync.WaitGroup
		winners := make(chan commits.Entry, 4)
		for i, store := range []commits.EntityStore{a, b, a, b} {
			rivals.Go(func() {
				entry := commits.Entry{Revision: revision + 1, For: fmt.Sprint(i), Data: []byte{byte(i)}}
				if err := store.PutEntry(t.Context(), name(0), entry); !errors.Is(err, commits.ErrConflict) && assert.NoError(t, err) {
					winners <- entry
				}
			})
		}
		rivals.Wait()
		require.Len(t, winners, 1)
		expectEntry(t, a, name(0), <-winners)
	}
}

func await(t *testing.T, a, b commits.EntityStore) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	put := func(n int, revision uint64, world string) {
		assert.NoError(t, a.PutEntry(ctx, name(n), commits.Entry{Revision: revision, For: world, Data: []byte{1}}))
	}
	expectNames := func(world string, want core.Key) {
		got, err := b.Await(ctx, world)
		assert.Equal(t, []core.Key{want}, got, "for %.20q, with the error %v", world, err)
	}
	worlds := []string{"a", "A", "a.b", "a\x00", "*", ">", "'; --", "\xff", strings.Repeat("x", 999), strings.Repeat("x", 1000)}
	var waiting sync.WaitGroup
	for n, world := range worlds {
		waiting.Go(func() { expectNames(world, name(n)) })
	}
	for n, world := range worlds {
		put(n, 1, world)
	}
	waiting.Wait()
	expectNames("a", name(0)) // it is there until it is replaced

	put(0, 2, "")
	put(1, 2, "a")
	require.ErrorIs(t, a.PutEntry(ctx, name(2), commits.Entry{Revision: 1, For: "A", Data: []byte{1}}), commits.ErrConflict)
	expectNames("a", name(1))
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	got, err := b.Await(brief, "A")
	require.Error(t, err, "nothing is for that world any more, but Await returned %v", got)
}
