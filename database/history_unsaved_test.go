package database_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestAnImageCanLeaveOutUnsavedEntities(t *testing.T) {
	for name, options := range map[string][]database.ComponentOption{"dense": nil, "sparse": {database.Sparse()}} {
		t.Run(name, func(t *testing.T) {
			db := database.New()
			unsaved := database.Register[database.Unsaved](db, options...).Of(database.Unsaved{})
			label, rank := mustDefine[string](t, db, "label"), mustDefine[int](t, db, "rank", database.Sparse())
			name := core.Entity().Forge("spark")
			first := db.Spawn(label.Of("first"), rank.Of(1))
			trail := db.Spawn(label.Of("trail"), rank.Of(2))
			spark := db.Spawn(label.Of("spark"), rank.Of(3), unsaved, database.Named(name))
			last := db.Spawn(label.Of("last"), rank.Of(4))
			remove := db.OnUnsaved(func(_ core.Key, add func(core.Key)) {
				add(trail)
				add(name) // a cycle
				add(core.Key{})
			})
			assert.Equal(t, []core.Key{trail, spark}, db.UnsavedKeys())

			var whole, image database.Image
			require.NoError(t, db.Capture(&whole))
			for range 2 { // the second time reuses the memory
				require.NoError(t, db.Capture(&image, database.SkipUnsaved()))
			}
			require.NoError(t, db.Restore(&image))
			require.NoError(t, db.Check())
			assert.Equal(t, []core.Key{first, last}, slices.Collect(db.All()))
			assert.Equal(t, map[string]any{"label": "last", "rank": 4}, valuesByName(db, last))
			reborn, other := db.Spawn(database.Named(name)), db.Spawn()
			assert.ElementsMatch(t, []uint32{trail.Slot(), spark.Slot()}, []uint32{reborn.Slot(), other.Slot()})
			assert.False(t, db.Alive(trail) || db.Alive(spark), "Rule 3")

			require.NoError(t, db.Restore(&whole))
			remove()
			assert.Equal(t, []core.Key{spark}, db.UnsavedKeys())
		})
	}
}

func TestTheSlotOfAnUnsavedEntityRetiresAtItsLastGeneration(t *testing.T) {
	db := database.New()
	require.NoError(t, db.Restore(&database.Image{Free: []database.FreeSlot{{Generation: 1<<24 - 1}}}))
	db.Spawn(database.Register[database.Unsaved](db).Of(database.Unsaved{}))
	var image database.Image
	require.NoError(t, db.Capture(&image, database.SkipUnsaved()))
	assert.Equal(t, []uint32{0}, image.Retired)
	assert.NoError(t, db.Restore(&image))
}
