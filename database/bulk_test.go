package database_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 4: a bulk change gives each entity a clone.
func TestBulkValuesAreCloned(t *testing.T) {
	w := newWorld(t)
	rope := w.inventory.Of(Inventory{[]string{"rope"}})
	edited := w.spawnKeys(2)
	w.EditMany(edited, rope)
	assertOwnRope(t, w, slices.Concat(edited, w.spawnKeys(2, rope), w.spawnKeys(2, rope, w.poison.Of(1))))
}

func TestEditManySkipsDeadAndRepeatedKeys(t *testing.T) {
	w := newWorld(t)
	keys := w.spawnKeys(3)
	w.Destroy(keys[1])
	w.EditMany([]core.Key{keys[0], keys[1], keys[0], keys[2]}, w.health.OfEach([]Health{1, 2, 3, 4}))
	assert.EqualValues(t, 1, get(t, w.health, keys[0]))
	assert.EqualValues(t, 4, get(t, w.health, keys[2]))

	w.DestroyMany([]core.Key{keys[0], keys[0], keys[1]})
	assert.Equal(t, keys[2:], slices.Collect(w.All()))
}

// Rule 10: a bulk change sends every "removing", then moves, then sends the rest.
func TestBulkChangeRunsInStages(t *testing.T) {
	for name, remove := range map[string]func(*world, []core.Key){
		"EditMany":    func(w *world, keys []core.Key) { w.EditMany(keys, w.health.Without()) },
		"DestroyMany": func(w *world, keys []core.Key) { w.DestroyMany(keys) },
		"DestroyRows": func(w *world, keys []core.Key) { w.DestroyRows([]database.Rows{w.ArchetypeOf(keys[0]).Rows()}) },
		"Clear":       func(w *world, _ []core.Key) { w.Clear() },
	} {
		w := newWorld(t)
		var got journal
		w.health.Events().Subscribe(func(e database.ValueEvent[Health]) { got.note("%v %d of %d", e.Type, e.Value, w.health.Count()) })
		remove(w, w.spawnKeys(2, w.health.OfEach([]Health{7, 8})))
		assert.Equal(t, journal{
			"added 7 of 2", "added 8 of 2", "removing 7 of 2", "removing 8 of 2", "removed 7 of 0", "removed 8 of 0",
		}, got, name)
	}
}

// Rule 10: bulk, prefab, clone and clear give the events of single calls.
func TestEveryWayToSpawnGivesTheSameEvents(t *testing.T) {
	for name, spawn := range map[string]func(*world, core.Key){
		"Spawn":     func(w *world, _ core.Key) { w.Spawn(w.health.Of(1), w.poison.Of(1)) },
		"SpawnMany": func(w *world, _ core.Key) { w.SpawnMany(1, w.health.Of(1), w.poison.Of(1)) },
		"prefab":    func(w *world, _ core.Key) { w.Spawn(w.prefab(t, w.health.Of(1), w.poison.Of(1))) },
		"Clone":     func(w *world, original core.Key) { w.Clone(original) },
	} {
		w := newWorld(t)
		original := w.Spawn(w.health.Of(1), w.poison.Of(1))
		got := w.structure()
		spawn(w, original)
		assert.Equal(t, []string{"1 entity added", "1 health added", "1 poison added"}, got.take(), name)
	}
}

// Rules 14 and 17: whole archetypes move a column at a time unless somebody
// listens, and that must make no difference to keys, order or values.
func TestListenersDoNotAlterBulkResults(t *testing.T) {
	run := func(listen func(*world)) (state journal) {
		w := newWorld(t)
		listen(w)
		first := w.spawnKeys(3, w.label.OfEach([]Label{"a", "b", "c"}))
		second := w.spawnKeys(2, w.label.Of("d"), w.pos.Of(Position{X: 1}))
		rowsOf := func(key core.Key) database.Rows { return w.ArchetypeOf(key).Rows() }
		w.EditRows([]database.Rows{rowsOf(first[0]), rowsOf(second[0])}, w.pos.Without(), w.health.OfEach([]Health{1, 2, 3, 4, 5}))
		w.EditRows([]database.Rows{rowsOf(first[0])}, w.label.Of("e"))
		w.DestroyRows([]database.Rows{rowsOf(w.spawnKeys(3, w.poison.Of(1))[0])})
		w.SpawnMany(5, w.health.Of(6), w.label.Of("f"))
		for key := range w.All() {
			state.note("%v %v %v", key, get(t, w.label, key), get(t, w.health, key))
		}
		return state
	}
	quiet := run(func(*world) {})
	assert.Equal(t, journal{
		"1-0-0 e 1", "1-1-0 e 2", "1-2-0 e 3", "1-3-0 e 4", "1-4-0 e 5", "1-7-1 f 6", "1-6-1 f 6", "1-5-1 f 6", "1-8-0 f 6", "1-9-0 f 6",
	}, quiet)
	assert.Equal(t, quiet, run(func(w *world) { w.structure() }))
	assert.Equal(t, quiet, run(func(w *world) { w.Events().Observe(t.Context()) }))
}

// Rule 9: bulk changes queue like single ones, with the arguments of the call.
func TestQueuedBulkChanges(t *testing.T) {
	w := newWorld(t)
	old := w.Spawn()
	var kept []core.Key
	w.inLoop(func() {
		w.SpawnMany(2)
		w.Clear()
		values := []Health{1, 2}
		kept = w.spawnKeys(2, w.health.OfEach(values))
		values[1] = 0
		w.EditMany(kept, w.label.Of("new"))
		assert.Equal(t, []core.Key{old}, slices.Collect(w.All()))
	})
	assert.Equal(t, kept, slices.Collect(w.All()))
	assert.EqualValues(t, 2, get(t, w.health, kept[1]))
	assert.Equal(t, 2, w.label.Count())
}
