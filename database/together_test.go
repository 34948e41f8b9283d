package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 21.
func TestTogetherPutsAllInPlaceBeforeAnybodyIsTold(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		name, log := core.Entity().Forge("captain"), new(journal)
		old, stayer := w.Spawn(database.Named(name), w.label.Of("old")), w.Spawn(w.label.Of("stayer"), w.health.Of(1))
		w.Events().Subscribe(func(e database.AnyEvent) {
			if e.Component == nil || e.Component == w.health {
				label, _ := w.label.Get(e.Key)
				captain, _ := w.label.Get(name)
				log.note("%v %v of %q: %d alive, captain %s", e.Type, e.Component, label, w.Count(), captain)
			}
		})
		w.Together(func() {
			early := w.Spawn()
			w.Destroy(old)
			w.Spawn(database.Named(name), w.label.Of("new"))
			w.Together(func() { w.Destroy(w.Spawn(w.label.Of("never"))) })
			w.EditMany([]core.Key{stayer, early}, w.pos.OfEach([]Position{{X: 1}, {X: 2}}))
			w.Edit(early, w.label.Of("early"), w.health.Of(1))
			w.health.Remove(early)
			w.health.Remove(stayer)
			w.health.Set(stayer, 7)
		})
		assert.Equal(t, []string{
			`removing <nil> of "old": 2 alive, captain old`,
			`removed <nil> of "": 3 alive, captain new`,
			`added <nil> of "new": 3 alive, captain new`,
			`added <nil> of "early": 3 alive, captain new`,
		}, log.take())
		assert.Equal(t, Health(7), get(t, w.health, stayer))
		assert.Equal(t, Position{X: 1}, get(t, w.pos, stayer))
	})
}

// Rule 9.
func TestTogetherKeepsTheOrderOfCallsOnOneValue(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		var key core.Key
		w.Together(func() {
			key = w.Spawn(w.health.Of(1))
			w.health.Update(key, func(h *Health) { *h *= 10 })
			w.health.Set(key, 3)
			w.health.Update(key, func(h *Health) { *h++ })
		})
		assert.Equal(t, Health(4), get(t, w.health, key))
	})
}

// Rule 21.
func TestAParcelArrivesAsOneChange(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	parcel, err := from.Export(append(from.spawnKeys(2, from.health.Of(1)), from.Spawn(from.poison.Of(1))))
	require.NoError(t, err)
	log := new(journal)
	to.Added().Subscribe(func(e database.Event) { log.note("%v, %d alive", e.Origin, to.Count()) })
	to.inLoop(func() {
		_, err = to.Import(parcel)
		to.Spawn()
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"arrived, 3 alive", "arrived, 3 alive", "arrived, 3 alive", "live, 4 alive"}, log.take())
}

func TestImportKeepsAComponentsOptions(t *testing.T) {
	from, to := newWorld(t), database.New()
	database.Register[int](to, database.Name("label"))
	parcel, err := from.Export([]core.Key{from.Spawn(from.poison.Of(1), from.label.Of("x"))})
	require.NoError(t, err)
	_, err = to.Import(parcel)
	require.NoError(t, err)
	poison := database.Register[Poison](to, database.Name("poison"), database.Sparse())
	assert.Equal(t, 1, poison.Count())
	assert.Equal(t, "database_test.Label", database.Register[Label](to).Name(), "its own name is taken here")
}
