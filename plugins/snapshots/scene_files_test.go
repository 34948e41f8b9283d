package snapshots_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func folderOf(texts map[string]string) fstest.MapFS {
	folder := fstest.MapFS{}
	for name, text := range texts {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return folder
}

func TestFilesReferToEachOther(t *testing.T) {
	folder := folderOf(map[string]string{
		"prefabs/items.JSONC":  `{"prefabs": {"sword": {}}}`,
		"prefabs/orcs/a.json":  `{"include": "..", "prefabs": {"orc": {"children": [{"prefab": "sword"}]}}}`,
		"levels/cave.json":     `{"include": ["../prefabs", "../prefabs/items.JSONC"], "entities": [{"id": "cave", "prefab": "orc"}]}`,
		"levels/town.json":     `{"entities": [{"parent": "cave"}]}`,
		"scene.schema.json":    `{"type": "object"}`,
		"levels/.#cave.json":   `an editor's lock`,
		"levels/cave.json.bak": `a backup`,
	})
	for name, want := range map[string]int{".": 3, "levels/": 3, "levels/cave.json": 2, "prefabs": 0} {
		d := newDungeon()
		scene, err := snapshots.ReadSceneFS(d.DB, folder, name)
		require.NoError(t, err, name)
		_, err = scene.Spawn()
		require.NoError(t, err)
		assert.Equal(t, []any{want, []string{"orc", "sword"}}, []any{d.Count(), scene.Prefabs()}, name)
	}

	folder["prefabs/more.json"] = &fstest.MapFile{Data: []byte("{\"prefabs\": {\n  \"sword\": {}}}")}
	_, err := snapshots.ReadSceneFS(newDungeon().DB, folder, ".")
	require.ErrorContains(t, err, `prefabs/more.json:2:3: prefab "sword" was given on line 1 of prefabs/items.JSONC already`)
	_, err = snapshots.ReadSceneFS(newDungeon().DB, folderOf(map[string]string{"a.txt": ""}), ".")
	require.ErrorContains(t, err, "has no files that end in .json")
}

func TestNothingLeadsOutOfTheFolder(t *testing.T) {
	outer := t.TempDir()
	inner, secret := filepath.Join(outer, "data"), filepath.Join(outer, "secret.json")
	require.NoError(t, os.MkdirAll(filepath.Join(inner, "real"), 0o700))
	require.NoError(t, os.WriteFile(secret, []byte(`{"prefabs": {"secret": {}}}`), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(inner, "real", "a.json"), []byte(`{"prefabs": {"a": {}}}`), 0o600))
	for link, to := range map[string]string{"up": "..", "relative.json": "../secret.json", "absolute.json": secret, "alias": "real", "loop": "loop", "real/self": "."} {
		if err := os.Symlink(to, filepath.Join(inner, link)); err != nil {
			t.Skip("no symbolic links:", err)
		}
	}
	read := func(include string) error {
		require.NoError(t, os.WriteFile(filepath.Join(inner, "main.json"), fmt.Appendf(nil, `{"include": [%q]}`, include), 0o600))
		_, err := snapshots.ReadSceneFS(newWorld().DB, os.DirFS(inner), "main.json")
		return err
	}
	for _, include := range []string{"../secret.json", "real/../../secret.json", secret, "up/secret.json", "relative.json", "absolute.json", "."} {
		require.ErrorContains(t, read(include), "leads out of the scene's folder", include)
	}
	require.ErrorContains(t, read("loop"), "in a circle")
	require.ErrorContains(t, read(`real\a.json`), `write "real/a.json"`)
	require.ErrorIs(t, read("b.json"), os.ErrNotExist)
	require.ErrorContains(t, read("b.json"), `main.json:1:14: cannot read "b.json"`)
	require.NoError(t, read("alias"))
}

func swordAt(price any) string {
	return fmt.Sprintf(`{"prefabs": {"sword": {"components": {"price": %v}}}}`, price)
}

func TestAReloadWithAMistakeChangesNothing(t *testing.T) {
	d, folder := newDungeon(), folderOf(map[string]string{"a.json": swordAt(1)})
	scene, err := snapshots.ReadSceneFS(d.DB, folder, ".")
	require.NoError(t, err)
	spawnedPrice := func() int {
		price, _ := d.price.Get(d.Spawn(d.prefab(t, scene, "sword")))
		return price
	}
	assert.Equal(t, 1, spawnedPrice())
	folder["a.json"].Data = []byte(swordAt(2.5))
	require.ErrorContains(t, scene.Reload(), "a.json:1:48: price wants a whole number")
	assert.Equal(t, 1, spawnedPrice())
	folder["a.json"].Data = []byte(swordAt(3))
	require.NoError(t, scene.Reload())
	assert.Equal(t, 3, spawnedPrice())

	assert.ErrorContains(t, d.scene(t, "{}").Reload(), "read it with ReadSceneFS")
}

func TestAReloadLeaksNothing(t *testing.T) {
	const prefabs, reloads = 500, 10
	var text strings.Builder
	for i := range prefabs {
		fmt.Fprintf(&text, `"p%d": {"components": {"price": %[1]d, "Wields": "c"}, "children": [{"id": "c"}]},`, i)
	}
	d := newDungeon()
	scene, err := snapshots.ReadSceneFS(d.DB, folderOf(map[string]string{"a.json": `{"prefabs": {` + text.String() + `}}`}), ".")
	require.NoError(t, err)
	heapAfter := func(reloads int) int64 {
		for range reloads {
			require.NoError(t, scene.Reload())
			for _, name := range scene.Prefabs() {
				d.Destroy(d.Spawn(d.prefab(t, scene, name)))
			}
			d.Settle()
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(3)
	assert.Less(t, heapAfter(reloads)-before, int64(reloads*prefabs*8), "less than a word for each prefab")
	runtime.KeepAlive(scene)
}

func TestAWatchedSceneFollowsItsFiles(t *testing.T) {
	folder := t.TempDir()
	save := func(name, text string) { // in one step, as editors do
		require.NoError(t, os.WriteFile(filepath.Join(folder, ".new"), []byte(text), 0o600))
		require.NoError(t, os.Rename(filepath.Join(folder, ".new"), filepath.Join(folder, name)))
	}
	save("a.json", swordAt(1))
	heard := make(chan any, 10)
	room, err := app.NewRoom(app.TickRate(200), silent(), app.OnError(func(err error) { heard <- err }))
	require.NoError(t, err)
	d := new(dungeon).in(room.DB())
	scene, err := snapshots.ReadSceneFS(d.DB, os.DirFS(folder), ".")
	require.NoError(t, err)
	require.NoError(t, room.Add("reload", scene.Watch(time.Millisecond, func() {
		price, _ := snapshots.PrefabValue(scene, "sword", d.price)
		heard <- fmt.Sprint(scene.Prefabs(), price)
	})))
	require.NoError(t, room.Start())

	save("a.json", swordAt(2))
	assert.Equal(t, "[sword] 2", <-heard)
	save("b.json", `{"prefabs": {"axe": {"prefab": "swrd"}}}`)
	assert.Contains(t, fmt.Sprint(<-heard), `cannot reload the scene: b.json:1:32: unknown prefab "swrd"`)
	save("b.json", `{"prefabs": {"axe": {"prefab": "sword"}}}`)
	assert.Equal(t, "[axe sword] 2", <-heard)
	require.NoError(t, room.Close())
	assert.Empty(t, heard)
}

// A changingFolder has one file, which has the next of its texts each time it is opened, and then keeps the last.
type changingFolder struct{ texts []string }

func (f *changingFolder) Open(name string) (fs.File, error) {
	folder := folderOf(map[string]string{"a.json": f.texts[0]})
	if len(f.texts) > 1 {
		f.texts = f.texts[1:]
	}
	return folder.Open(name)
}

func (*changingFolder) ReadLink(string) (string, error) { return "", fs.ErrInvalid }

func (*changingFolder) Lstat(name string) (fs.FileInfo, error) {
	return folderOf(map[string]string{"a.json": ""}).Lstat(name)
}

func TestAWatchedFileIsNotReadHalfWritten(t *testing.T) {
	heard := make(chan any, 10)
	room, err := app.NewRoom(app.TickRate(200), silent(), app.OnError(func(err error) { heard <- err }))
	require.NoError(t, err)
	d := new(dungeon).in(room.DB())
	scene, err := snapshots.ReadSceneFS(d.DB, &changingFolder{[]string{swordAt(1), "", "", swordAt(2)}}, "a.json")
	require.NoError(t, err)
	require.NoError(t, room.Add("reload", scene.Watch(time.Millisecond, func() {
		price, _ := snapshots.PrefabValue(scene, "sword", d.price)
		heard <- price
	})))
	require.NoError(t, room.Start())
	assert.Equal(t, 2, <-heard)
	require.NoError(t, room.Close())
}
