package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 1: a name has one bearer, even while that waits to be spawned.
func TestANameThatAQueuedSpawnClaimsCannotBeBound(t *testing.T) {
	w := newWorld(t)
	name, other := ships.Forge("flagship"), w.Spawn()
	w.inLoop(func() {
		w.Spawn(database.Named(name))
		assert.False(t, w.Bind(name, other))
	})
	_, named := w.NameOf(other)
	assert.False(t, named)
}

// Rule 9: a write by name takes its turn behind every queued spawn of that name.
func TestAWriteByNameReachesTheLastQueuedBearer(t *testing.T) {
	w := newWorld(t)
	name := ships.Forge("flagship")
	w.health.Added().Subscribe(func(database.ValueEvent[Health]) { w.label.Set(name, "heir") })
	var heir core.Key
	w.inLoop(func() {
		w.Destroy(w.Spawn(database.Named(name), w.health.Of(1)))
		heir = w.Spawn(database.Named(name))
	})
	assert.Equal(t, Label("heir"), get(t, w.label, heir))
}

// Rule 13: the world stays consistent when the queue is dropped.
func TestASpawnThatACascadeDropsGivesUpItsName(t *testing.T) {
	w, errs := limitedWorld(t)
	var last core.Key
	w.health.Added().Subscribe(func(e database.ValueEvent[Health]) {
		last = ships.Forge(e.Key.String())
		w.Spawn(database.Named(last), w.health.Of(1))
	})
	w.Spawn(w.health.Of(1))
	require.Len(t, *errs, 1)
	assert.True(t, w.Bind(last, w.Spawn(database.OfKind(ships.Kind))))
}

// Rule 3: in another world, the same bits may be the key of a stranger.
func TestAKeyToWhatAParcelLacksArrivesAsZero(t *testing.T) {
	from, to := database.New(), database.New()
	target := from.Spawn()
	hunter := from.Spawn(database.Register[core.Key](from).Of(target))
	parcel, err := from.Export([]core.Key{hunter, target})
	require.NoError(t, err)
	parcel.Tables = parcel.Tables[:1]

	require.Equal(t, target, to.Spawn(), "the stranger")
	arrivals, err := to.Import(parcel)
	require.NoError(t, err)
	assert.Zero(t, get(t, database.Register[core.Key](to), arrivals[0]))
}

// Rule 2: a typed key must not reach an entity of another kind through its name.
func TestANameHasItsEntitysKind(t *testing.T) {
	db, name := database.New(), ships.Forge("ark")
	rock := db.Spawn()
	assert.False(t, db.Bind(name, rock))

	var image database.Image
	require.NoError(t, db.Capture(&image))
	image.Names = []database.Binding{{Name: name, Key: rock}}
	require.ErrorContains(t, db.Restore(&image), "of its entity's kind")
	_, err := db.Import(&database.Parcel{Tables: image.Tables, Names: image.Names})
	require.ErrorContains(t, err, "of its kind")
}
