package snapshots_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// FuzzSceneFiles reads two files with children, relations and comments. What is accepted must spawn
// with no link refused, each prefab must spawn too, and the world must read back from its export.
func FuzzSceneFiles(f *testing.F) {
	exported := newDungeon()
	exported.stage(f, dungeonText(f))
	f.Add(dungeonText(f), `{}`)
	f.Add(export(f, exported.DB), `{"include": "a.json"}`)
	f.Add(`{"include": ["more"], /* a */ "entities": [{"id": "a", "name": "n", "prefab": "p", "children": [{"id": "c"},],}]} // b`,
		`{"prefabs": {"p": {"components": {"Needs": ["c", "d"], "Spell": {"at": "p", "lasts": ["1s"], "summons": {"p": 1}, "threat": {"c": 1}}},
		"children": [{"id": "c", "components": {"Needs": {"links": [{"target": "d", "order": 2}]}}}, {"id": "d", "children": null}]}},
		"entities": [{"parent": "a/d", "components": {"Likes": ["n", "1-1-3"]}}]}`)
	f.Add(`{"entities": [{"id": True "components": {"Position": {"x": 1,5, "y": .5}, "Item": {"title": "C:\maps"}}}]}`, "\xff\xfe{\x00}\x00")
	f.Add(`{"prefabs": {"p": {"components": {"Wields": "c"}, "children": [{"id": "c", "prefab": "q"}]}, "q": {"kind": "ship", "children": [{"id": "d"}]}}}`,
		`{"entities": [{"name": "n", "prefab": "p", "children": [{"id": "c", "name": "m", "children": [{"id": "d", "prefab": null}]}]}, {"parent": "n/c/d"}]}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		d := newDungeon()
		d.withSpells()
		scene, err := snapshots.ReadSceneFS(d.DB, folderOf(map[string]string{"a.json": first, "more/b.json": second}), ".")
		require.Zero(t, d.Count())
		if err != nil {
			require.NotContains(t, err.Error(), "PANIC=") // which is how fmt shows one in a message
			return
		}
		d.reported = nil
		_, err = scene.Spawn()
		require.NoError(t, err, "reading should have found it")
		for _, name := range scene.Prefabs() {
			d.Spawn(d.prefab(t, scene, name))
		}
		d.Settle()
		require.NoError(t, d.Check())
		for _, err := range d.reported {
			require.ErrorIs(t, err, relations.ErrAbsent, "only a link to a name outside the scene may fail")
		}
		copied := newDungeon()
		copied.withSpells()
		copied.stage(t, export(t, d.DB))
	})
}
