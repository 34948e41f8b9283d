package snapshots_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// files returns what is in a folder, by name.
func files(t *testing.T, folder string) map[string]string {
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	all := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		require.NoError(t, err)
		all[entry.Name()] = string(data)
	}
	return all
}

func TestADirectoryKeepsTheLastFewAndWhatIsNotItsOwn(t *testing.T) {
	root := filepath.Join(t.TempDir(), "not", "there")
	store, folder := snapshots.Dir(root, snapshots.Keep(2)), filepath.Join(root, "main")
	ids, err := store.List(t.Context(), "main")
	require.NoError(t, err)
	require.Empty(t, ids)

	require.NoError(t, store.Put(t.Context(), "main", []byte("a")))
	for _, name := range []string{"1.shoal", "notes.unfinished", "0000000002.shoal.unfinished"} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
	}
	require.NoError(t, store.Put(t.Context(), "main", []byte("b")))
	require.NoError(t, store.Put(t.Context(), "main", []byte("c")))
	assert.Equal(t, map[string]string{"0000000002.shoal": "b", "0000000003.shoal": "c", "1.shoal": "", "notes.unfinished": ""}, files(t, folder))
	ids, err = store.List(t.Context(), "main")
	require.NoError(t, err)
	assert.Equal(t, []string{"0000000003.shoal", "0000000002.shoal"}, ids)
	_, err = store.Get(t.Context(), "other", "../main/0000000003.shoal")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestEveryWorldHasAFolderOfItsOwn(t *testing.T) {
	root := t.TempDir()
	store := snapshots.Dir(root)
	worlds := []string{"main", "Main", "", ".", "..", "../main", "a/b", "a_b", `a\b`, "\xff", "\x00", strings.Repeat("x", 300), strings.Repeat("x", 301)}
	for _, world := range worlds {
		require.NoError(t, store.Put(t.Context(), world, []byte(world)))
	}
	for _, world := range worlds {
		data, err := store.Get(t.Context(), world, "0000000001.shoal")
		require.NoError(t, err)
		assert.Equal(t, world, string(data))
	}
	entries, err := os.ReadDir(root)
	require.NoError(t, err)
	assert.Len(t, entries, len(worlds))
}

func TestALoadPassesOverDamageAndChangesNoFile(t *testing.T) {
	root := t.TempDir()
	store, folder := snapshots.Dir(root), filepath.Join(root, "main")
	w := newWorld()
	for saver := snapshots.New(w.DB, store); w.Count() < 3; {
		w.Spawn(w.pos.Of(Position{}))
		require.NoError(t, saver.Save(t.Context()))
	}
	load := func(db *database.DB) (warnings string, err error) {
		var log bytes.Buffer
		before := files(t, folder)
		found, err := snapshots.New(db, store, snapshots.Logger(slog.New(slog.NewTextHandler(&log, nil)))).Load(t.Context())
		assert.Equal(t, err == nil, found)
		assert.Equal(t, before, files(t, folder))
		return log.String(), err
	}

	_, err := load(database.New())
	require.ErrorContains(t, err, `0000000003.shoal: it has a component "game.Position"`)
	require.NotContains(t, err.Error(), "0000000002", "an older save would lose progress")

	require.NoError(t, os.Truncate(filepath.Join(folder, "0000000003.shoal"), 40))
	warnings, err := load(w.DB)
	require.NoError(t, err)
	assert.Equal(t, 2, w.Count())
	assert.Regexp(t, `WARN.*snapshot=0000000002.shoal.*0000000003.shoal: the snapshot is corrupt`, warnings)

	require.NoError(t, os.Truncate(filepath.Join(folder, "0000000002.shoal"), 0))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "0000000001.shoal"), []byte(camp), 0o600))
	_, err = load(w.DB)
	require.ErrorIs(t, err, snapshots.ErrCorrupt)
	assert.Equal(t, 2, w.Count())
}
