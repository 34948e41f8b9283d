package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// directAndQueued runs calls outside any loop and inside one, and then check.
func directAndQueued(t *testing.T, test func(t *testing.T, w *world) (calls, check func())) {
	t.Run("direct", func(t *testing.T) {
		bothWays(t, func(t *testing.T, w *world) { calls, check := test(t, w); calls(); check() })
	})
	t.Run("queued", func(t *testing.T) {
		bothWays(t, func(t *testing.T, w *world) { calls, check := test(t, w); w.inLoop(calls); check() })
	})
}

// Rule 9.
func TestUpdatesAddUp(t *testing.T) {
	directAndQueued(t, func(t *testing.T, w *world) (calls, check func()) {
		absent, present, reset, dying := w.Spawn(), w.Spawn(w.health.Of(10)), w.Spawn(w.health.Of(10)), w.Spawn()
		increment := func(h *Health) { *h++ }
		return func() {
				w.health.Remove(reset)
				w.Destroy(dying)
				for range 2 {
					for _, key := range []core.Key{absent, present, reset} {
						assert.True(t, w.health.Update(key, increment))
					}
					assert.True(t, w.poison.Update(absent, func(p *Poison) { *p++ }))
				}
				assert.False(t, w.health.Update(dying, increment))
			}, func() {
				assert.Equal(t, []Health{2, 12, 2}, []Health{get(t, w.health, absent), get(t, w.health, present), get(t, w.health, reset)})
				assert.Equal(t, Poison(2), get(t, w.poison, absent))
			}
	})
}

// Rule 9.
func TestRemoveOnceSucceedsOnce(t *testing.T) {
	directAndQueued(t, func(t *testing.T, w *world) (calls, check func()) {
		key := w.Spawn(w.health.Of(1), w.poison.Of(1))
		var results []bool
		return func() {
				results = append(results, w.health.RemoveOnce(key), w.health.RemoveOnce(key), w.poison.RemoveOnce(key), w.poison.RemoveOnce(key))
				w.health.Set(key, 2)
				results = append(results, w.health.RemoveOnce(key), w.health.RemoveOnce(key), w.label.RemoveOnce(key))
			}, func() {
				assert.Equal(t, []bool{true, false, true, false, true, false, false}, results)
				assert.Empty(t, w.ComponentsOf(key))
			}
	})
}

func TestRemoveOnceKnowsOfTheChangeUnderWay(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		keys := w.spawnKeys(2, w.health.Of(1))
		var results []bool
		w.health.Removing().Subscribe(func(e database.ValueEvent[Health]) {
			results = append(results, w.health.RemoveOnce(keys[1]), w.label.RemoveOnce(e.Key))
		})
		w.EditMany(keys, w.health.Without(), w.label.Of("dead"))
		assert.Equal(t, []bool{false, true, false, true}, results)
	})
}

// Rule 9.
func TestGetOrSpawnSpawnsOnce(t *testing.T) {
	directAndQueued(t, func(t *testing.T, w *world) (calls, check func()) {
		name := ships.Forge("flagship")
		var last core.Key
		return func() {
				first, spawned := w.GetOrSpawn(name, w.health.Of(1))
				assert.True(t, spawned)
				again, spawned := w.GetOrSpawn(name, w.health.Of(2))
				assert.False(t, spawned)
				assert.Equal(t, first, again)
				w.Destroy(name)
				last, spawned = w.GetOrSpawn(name, w.health.Of(3))
				assert.True(t, spawned)
				none, _ := w.GetOrSpawn(first)
				assert.Zero(t, none)
			}, func() {
				key, _ := w.Resolve(name)
				assert.Equal(t, last, key)
				assert.Equal(t, Health(3), get(t, w.health, name))
				assert.Equal(t, 1, w.Count())
			}
	})
}

// Rule 9.
func TestBulkChangesCloneAtTheCall(t *testing.T) {
	directAndQueued(t, func(t *testing.T, w *world) (calls, check func()) {
		keys := append(w.spawnKeys(2), make([]core.Key, 2)...)
		return func() {
				items := []string{"rope"}
				w.EditMany(keys[:2], w.inventory.Of(Inventory{items}))
				w.SpawnInto(keys[2:], w.inventory.Of(Inventory{items}))
				items[0] = "ash"
			}, func() {
				for _, key := range keys {
					assert.Equal(t, []string{"rope"}, get(t, w.inventory, key).Items)
				}
			}
	})
}

func TestReservationsAddUp(t *testing.T) {
	const n = 5000
	w := newWorld(t, database.Debug(false))
	spawn := func() {
		w.Spawn(w.pos.Of(Position{}), w.poison.Of(1))
		w.Spawn(w.health.Of(1), w.poison.Of(1))
	}
	spawn()
	w.Reserve(2*n, w.pos, w.poison)
	w.Reserve(2*n, w.health, w.poison)
	w.Reserve(10, w.label)
	w.EditRows([]database.Rows{w.ArchetypeOf(w.Spawn(w.pos.Of(Position{}))).Rows()}, w.frozen.Of(Frozen{}))
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for range n - 1 {
			spawn()
		}
	}))
}

// Rule 9.
func TestUpdateRefusesADestroyedEntityThatHasTheComponent(t *testing.T) {
	directAndQueued(t, func(t *testing.T, w *world) (calls, check func()) {
		key, ran, accepted := w.Spawn(w.health.Of(1)), false, true
		return func() {
			w.Destroy(key)
			accepted = w.health.Update(key, func(*Health) { ran = true })
		}, func() { assert.Equal(t, []bool{false, false}, []bool{accepted, ran}) }
	})
}

func TestAPanicInAnUpdateEndsOnlyItsFunction(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		for _, key := range []core.Key{w.Spawn(), w.Spawn(w.health.Of(1))} {
			wentOn := false
			require.Error(t, w.Guard(func() {
				w.health.Update(key, func(*Health) { panic("boom") })
				wentOn = true
			}))
			assert.True(t, wentOn)
		}
	})
}
