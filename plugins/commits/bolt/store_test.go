//go:build !wasm

package bolt_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/commits/storetest"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() commits.Store {
		path := filepath.Join(t.TempDir(), "new", "folder", "worlds.db")
		return func() commits.Store { return bolt.File(path) }
	})
}

func put(t *testing.T, store commits.Store, world string, data []byte) commits.Session {
	t.Helper()
	session, err := store.Open(t.Context(), world)
	require.NoError(t, err)
	require.NoError(t, session.Write(t.Context(), commits.Batch{Records: []commits.Record{{Number: 1, Data: data}}}))
	return session
}

func TestWorldsAreListedAndDeleted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "worlds.db")
	store := bolt.File(path)
	worlds := func() []string {
		worlds, err := store.Worlds(t.Context())
		require.NoError(t, err)
		return worlds
	}
	assert.Empty(t, worlds())
	require.NoError(t, put(t, store, "b", []byte{1}).Close())
	session := put(t, store, "a", []byte{1})
	assert.Equal(t, []string{"a", "b"}, worlds())
	require.ErrorIs(t, store.Delete(t.Context(), "a"), snapshots.ErrLocked)
	require.NoError(t, session.Close())
	require.NoError(t, store.Delete(t.Context(), "a"))
	require.NoError(t, store.Delete(t.Context(), "never"))
	assert.Equal(t, []string{"b"}, worlds())
	require.NoError(t, store.Delete(t.Context(), "b"))
	assert.NoFileExists(t, path)
}

func TestAFullFileLosesNothingAndRecovers(t *testing.T) {
	store := bolt.File(filepath.Join(t.TempDir(), "worlds.db"))
	session := put(t, store, "a", []byte{1})
	batch := commits.Batch{Records: []commits.Record{{Number: 2, Data: make([]byte, 1<<20)}}, TrimBefore: 2}
	for _, step := range []struct {
		limit int
		left  uint64
	}{{1 << 19, 1}, {0, 2}} {
		store.LimitSize(step.limit)
		assert.Equal(t, step.limit != 0, session.Write(t.Context(), batch) != nil)
		records, err := session.Read(t.Context())
		require.NoError(t, err)
		require.Len(t, records, 1)
		assert.Equal(t, step.left, records[0].Number)
	}
	require.NoError(t, session.Close())
}

func TestADamagedFileIsRefusedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "worlds.db")
	require.NoError(t, put(t, bolt.File(path), "kingdom", bytes.Repeat([]byte{1}, 100_000)).Close())
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	pages := 2 * os.Getpagesize()
	for name, damaged := range map[string][]byte{
		"a name":     bytes.ReplaceAll(sound, []byte("kingdom"), []byte("kingd0m")),
		"every page": slices.Concat(sound[:pages], bytes.Repeat([]byte{0xee}, len(sound)-pages)),
		"cut short":  sound[:2*pages],
		"other text": bytes.Repeat([]byte("text"), 10_000),
	} {
		path := filepath.Join(t.TempDir(), "worlds.db")
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		for range 2 { // the first must not leave it locked
			session, err := bolt.File(path).Open(t.Context(), "kingdom")
			if err == nil {
				_, err = session.Read(t.Context())
				require.NoError(t, session.Close())
			}
			require.ErrorContains(t, err, path, name)
			require.ErrorIs(t, err, snapshots.ErrCorrupt, name)
		}
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(damaged, after), name)
	}
}

func TestAFileThatIsCutShortIsCorrupt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "worlds.db")
	require.NoError(t, put(t, bolt.File(path), "a", []byte{1}).Close())
	for _, size := range []int{2 * os.Getpagesize(), os.Getpagesize(), 100} {
		require.NoError(t, os.Truncate(path, int64(size)))
		_, err := bolt.File(path).Open(t.Context(), "a")
		require.ErrorIs(t, err, snapshots.ErrCorrupt, size)
	}
}

func TestASecondStoreIsToldWhoMayHaveTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "worlds.db")
	session := put(t, bolt.File(path), "a", []byte{1})
	_, err := bolt.File(path).Worlds(t.Context())
	require.ErrorIs(t, err, snapshots.ErrLocked)
	require.ErrorContains(t, err, "another call of bolt.File")
	require.NoError(t, session.Close())
}

func TestEveryReleaseOpensVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.db")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "worlds.db")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	session, err := bolt.File(path).Open(t.Context(), "main")
	require.NoError(t, err)
	records, err := session.Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []commits.Record{{Number: 1, Data: bytes.Repeat([]byte("shoal"), 2000)}}, records)
	require.NoError(t, session.Close())
}
