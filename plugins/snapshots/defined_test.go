package snapshots_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func defineAll[T any](t *testing.T, db *database.DB, names ...string) map[string]*database.Component[T] {
	t.Helper()
	defined := map[string]*database.Component[T]{}
	for _, name := range names {
		var err error
		defined[name], err = database.Define[T](db, name)
		require.NoError(t, err)
	}
	return defined
}

// onlyEntity returns the values of a world's one entity, by component.
func onlyEntity(t *testing.T, db *database.DB) map[string]any {
	t.Helper()
	keys, values := slices.Collect(db.All()), map[string]any{}
	require.Len(t, keys, 1)
	for _, c := range db.ComponentsOf(keys[0]) {
		values[c.Name()], _ = c.GetAny(keys[0])
	}
	return values
}

func TestDefinedComponentsAreStoredByName(t *testing.T) {
	db := database.New()
	stats := defineAll[int](t, db, "color", "radius")
	key := db.Spawn(stats["color"].Of(1), stats["radius"].Of(2))
	save, err := snapshots.Marshal(db)
	require.NoError(t, err)
	parcel, err := snapshots.New(db, snapshots.Dir(t.TempDir())).Export([]core.Key{key})
	require.NoError(t, err)
	var written strings.Builder
	require.NoError(t, snapshots.WriteScene(&written, db))
	spawn := func(db *database.DB, text string) error {
		scene, err := snapshots.ReadScene(db, strings.NewReader(text))
		if err == nil {
			_, err = scene.Spawn()
		}
		return err
	}

	for name, read := range map[string]func(*database.DB) error{
		"save": func(db *database.DB) error { return snapshots.Unmarshal(db, save) },
		"parcel": func(db *database.DB) error {
			_, err := snapshots.New(db, snapshots.Dir(t.TempDir())).Import(parcel)
			return err
		},
		"written scene": func(db *database.DB) error { return spawn(db, written.String()) },
		"prefab": func(db *database.DB) error {
			return spawn(db, `{"prefabs": {"ball": {"components": {"color": 1, "radius": 9}}},
				"entities": [{"prefab": "ball", "components": {"radius": 2}}]}`)
		},
	} {
		other := database.New()
		database.Register[int](other)
		defineAll[int](t, other, "radius", "color")
		require.NoError(t, read(other), name)
		assert.Equal(t, map[string]any{"color": 1, "radius": 2}, onlyEntity(t, other), name)

		lacking := database.New()
		defineAll[int](t, lacking, "color")
		assert.ErrorContains(t, read(lacking), `"radius"`, name)
	}
}

func TestOptionsGoByTypeOrForOneComponent(t *testing.T) {
	old := database.New()
	stats := defineAll[int](t, old, "color", "hovered")
	old.Spawn(stats["color"].Of(1), stats["hovered"].Of(1), defineAll[float64](t, old, "radius")["radius"].Of(2.6))
	save, err := snapshots.Marshal(old, snapshots.For("hovered", snapshots.Transient[int]()))
	require.NoError(t, err)

	db := database.New()
	defineAll[int](t, db, "color", "hovered", "radius")
	roundRadius := func(radius float64) (int, error) { return int(math.Round(radius)), nil }
	rounded := snapshots.For("radius", snapshots.Migrate(1, roundRadius))
	require.NoError(t, snapshots.Unmarshal(db, save, rounded))
	assert.Equal(t, map[string]any{"color": 1, "radius": 3}, onlyEntity(t, db))

	save, err = snapshots.Marshal(db)
	require.NoError(t, err)
	doubled := snapshots.Migrate(1, func(n int) (int, error) { return 2 * n, nil })
	require.NoError(t, snapshots.Unmarshal(db, save, doubled))
	assert.Equal(t, map[string]any{"color": 2, "radius": 3}, onlyEntity(t, db), "the radius was at version 2 already")

	for want, options := range map[string][]snapshots.Option{
		"two migrations from version 1":        {rounded, doubled},
		"leads to no component":                {snapshots.For("radios", doubled)},
		"color holds a int, but For gives it":  {snapshots.For("color", snapshots.Transient[bool]())},
		"takes only Migrate and Transient":     {snapshots.For("color", snapshots.Name("world"))},
		"want a version from 1 up, and a func": {snapshots.For("radius", snapshots.Migrate(0, roundRadius))},
	} {
		assert.ErrorContains(t, snapshots.Unmarshal(db, save, options...), want)
	}
}
