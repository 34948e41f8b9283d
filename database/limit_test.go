package database_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
)

func TestTooManyEntitiesAreRefusedBeforeAnyIsMade(t *testing.T) {
	const full = "database: no room for 2147483647 more entities: a world holds at most 2,147,483,647"
	w := newWorld(t)
	key := w.Spawn(w.health.Of(1))

	assert.PanicsWithValue(t, full, func() { w.SpawnMany(math.MaxInt32, w.health.Of(2)) })
	assert.PanicsWithValue(t, full, func() { w.Reserve(math.MaxInt32, w.health, w.poison) })
	w.inLoop(func() { assert.PanicsWithValue(t, full, func() { w.SpawnMany(math.MaxInt32) }) })
	assert.Panics(t, func() { w.SpawnMany(math.MaxInt) })

	assert.Equal(t, 1, w.Count())
	assert.Equal(t, Health(1), get(t, w.health, key))
}

func TestTheLastComponentTypeWorksAndOneMoreIsRefused(t *testing.T) {
	db := database.New()
	var last database.AnyComponent
	for n := range 65_535 {
		last = registerAnother(db, n)
	}
	require.PanicsWithValue(t, "database: cannot register int: a world holds at most 65535 component types",
		func() { registerAnother(db, -1) })
	assertNumbered(t, last, db.Spawn(numbered(t, last)))
}

// Rule 13: the limit is exact, for reactions to structure and to changes alike.
func TestACascadeMayReachTheDefaultLimitButNotPassIt(t *testing.T) {
	for name, cascade := range map[string]func(w *world, generations Health){
		"spawns": func(w *world, generations Health) {
			w.health.Added().Subscribe(func(e database.ValueEvent[Health]) {
				if e.Value < generations {
					w.Spawn(w.health.Of(e.Value + 1))
				}
			})
			w.Spawn(w.health.Of(0))
		},
		"writes": func(w *world, generations Health) {
			w.health.Changed().Subscribe(func(e database.ValueEvent[Health]) {
				if e.Value < generations {
					w.health.Set(e.Key, e.Value+1)
				}
			})
			w.health.Set(w.Spawn(w.health.Of(0)), 1)
			w.Settle()
		},
	} {
		var reported error
		onError := database.OnError(func(err error) { reported = err })
		cascade(newWorld(t, onError), 128)
		require.NoError(t, reported, name)
		cascade(newWorld(t, onError), 129)
		require.ErrorIs(t, reported, database.ErrCascade, name)
		assert.ErrorContains(t, reported, "after 128 generations", name)
	}
}
