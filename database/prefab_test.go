package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestPrefabsExtendAndOverride(t *testing.T) {
	w := newWorld(t)
	base := w.prefab(t, database.OfKind(ships.Kind), w.health.Of(10), w.poison.Of(1), w.frozen.Of(Frozen{}))
	boss := w.prefab(t, base, w.health.Of(500), w.frozen.Without())

	key := w.Spawn(boss, w.poison.Of(2))
	assert.Equal(t, ships.Number(), key.KindNumber())
	assert.Equal(t, []database.AnyComponent{w.health, w.poison}, w.ComponentsOf(key))
	assert.EqualValues(t, 500, get(t, w.health, key))
	assert.EqualValues(t, 2, get(t, w.poison, key))
	assert.EqualValues(t, 10, get(t, w.health, w.Spawn(w.health.Of(1), base)))
}

// Rule 4: instances share nothing mutable with each other or with the template.
func TestPrefabInstancesShareNothing(t *testing.T) {
	w := newWorld(t)
	items := []string{"rope"}
	kit := w.prefab(t, w.inventory.Of(Inventory{items}))
	items[0] = "used"

	keys := append(w.spawnKeys(2, kit), w.Spawn(kit), w.Spawn())
	w.Edit(keys[3], kit)
	w.inLoop(func() { keys = append(append(keys, w.Spawn(kit)), w.spawnKeys(2, kit)...) })
	assertOwnRope(t, w, keys)
}

func assertOwnRope(t *testing.T, w *world, keys []core.Key) {
	t.Helper()
	for _, key := range keys {
		items := get(t, w.inventory, key).Items
		assert.Equal(t, []string{"rope"}, items)
		items[0] = "used"
	}
}

// Rule 4: a prefab refuses at set-up what its instances could not each have.
func TestNewPrefabRefuses(t *testing.T) {
	w := newWorld(t)
	for message, value := range map[string]database.Value{
		"copies would share database_test.Route.Stops": w.route.Of(Route{}),
		"a prefab cannot have a name":                  database.Named(ships.Forge("one")),
		"use Of, not OfEach":                           w.health.OfEach([]Health{1}),
		"both have number 2":                           database.OfKind(core.NewKind[struct{}](2, "boat").Kind),
	} {
		require.NoError(t, w.Declare(ships.Kind))
		_, err := w.NewPrefab(value)
		require.ErrorContains(t, err, message)
	}
}
