package database_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestSpawnAndDestroy(t *testing.T) {
	w := newWorld(t)
	bare, first, last := w.Spawn(), w.Spawn(w.health.Of(1)), w.Spawn(w.health.Of(9), w.health.Of(2))
	assert.Equal(t, []core.Key{bare, first, last}, slices.Collect(w.All()))
	assert.True(t, w.Destroy(first))
	assert.Equal(t, 2, w.Count())
	assert.EqualValues(t, 2, get(t, w.health, last), "the last value given wins, and moves with its row")
}

// Rule 1: a forged key works wherever a key does; events carry the allocated one.
func TestForgedKeyNamesOneLivingEntity(t *testing.T) {
	w := newWorld(t)
	name := ships.Forge("account 7")
	var heard []core.Key
	w.health.Events().Subscribe(func(e database.ValueEvent[Health]) { heard = append(heard, e.Key) })
	key := w.Spawn(database.Named(name))
	assert.Equal(t, ships.Number(), key.KindNumber())
	assert.Zero(t, w.Spawn(database.Named(name)), "the name is taken")
	assert.Zero(t, w.Spawn(database.Named(key)), "an allocated key is no name")

	resolved, _ := w.Resolve(name)
	bound, _ := w.NameOf(key)
	assert.Equal(t, [2]core.Key{key, name}, [2]core.Key{resolved, bound})
	assert.True(t, w.health.Set(name, 1))
	assert.True(t, w.health.Set(name, 2))
	w.Settle()
	assert.EqualValues(t, 2, get(t, w.health, name))
	assert.True(t, w.Destroy(name))
	assert.Equal(t, []core.Key{key, key, key, key}, heard)

	assertAbsent(t, w, name)
	assert.NotZero(t, w.Spawn(database.Named(name)), "the name is free again")
}

// Rule 1: an entity has one name, and a name one entity.
func TestBind(t *testing.T) {
	w := newWorld(t)
	a, b, name := w.Spawn(), w.Spawn(), core.Entity().Forge("a")
	assert.False(t, w.Bind(b, a))
	assert.False(t, w.Bind(core.Kind{}.Forge("no object"), a))
	assert.True(t, w.Bind(name, a))
	assert.False(t, w.Bind(name, b))
	assert.False(t, w.Bind(core.Entity().Forge("again"), a))
	w.Clear()
	assertAbsent(t, w, name)
}

// Rule 9: a name passes from a doomed entity to a queued one.
func TestNameChangesHandsInTheQueue(t *testing.T) {
	w := newWorld(t)
	name := ships.Forge("flagship")
	w.Spawn(database.Named(name), w.health.Of(1))
	w.inLoop(func() {
		w.Destroy(name)
		assert.NotZero(t, w.Spawn(database.Named(name)))
		assert.Zero(t, w.Spawn(database.Named(name)))
		w.health.Set(name, 2)
		assert.EqualValues(t, 1, get(t, w.health, name))
	})
	assert.EqualValues(t, 2, get(t, w.health, name))
}

// Rule 2: keys carry their kind, and two kinds cannot share a number.
func TestKindsAndClashes(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(database.OfKind(ships.Kind))
	for _, key := range []core.Key{key, w.Clone(key), w.spawnKeys(2, database.OfKind(ships.Kind))[1]} {
		_, ok := ships.Narrow(key)
		assert.True(t, ok)
	}
	kind, _ := w.Kind(2)
	assert.Equal(t, ships.Kind, kind)
	_, ok := w.Kind(3)
	assert.False(t, ok)

	const clash = `database: kinds "ship" and "boat" both have number 2: renumber one`
	boats := core.NewKind[struct{}](2, "boat")
	require.NoError(t, w.Declare(ships.Kind, core.Entity()))
	require.EqualError(t, w.Declare(boats.Kind), clash)
	require.ErrorContains(t, w.Declare(core.Kind{}), "the zero Kind is not an object")
	assert.PanicsWithError(t, clash, func() { w.Spawn(database.OfKind(boats.Kind)) })
}

// Rule 3: a slot is reused, but its old key never reaches the newcomer.
func TestRecycledSlotHasANewKey(t *testing.T) {
	w := newWorld(t)
	old := w.Spawn(w.health.Of(1), w.poison.Of(1))
	w.Destroy(old)
	assertAbsent(t, w, old)
	fresh := w.Spawn(w.health.Of(2))
	assert.Equal(t, old.Slot(), fresh.Slot())
	assertAbsent(t, w, old)
	assert.EqualValues(t, 2, get(t, w.health, fresh))
	assert.False(t, w.poison.Has(fresh))
}

// Rule 3: a slot whose generations have run out is retired.
func TestWornSlotIsRetired(t *testing.T) {
	w := newWorld(t)
	first := w.Spawn(w.health.Of(1))
	last := w.AgeToLastGeneration(first)
	require.True(t, w.Destroy(last))
	assert.NotEqual(t, last.Slot(), w.Spawn(w.health.Of(2)).Slot())
	for _, key := range []core.Key{first, last, {}} {
		assertAbsent(t, w, key)
	}
}

// Rule 3: a key with any one bit wrong names nothing, inside a loop or out.
func TestGarbageKeysAreAbsent(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.health.Of(1), w.poison.Of(1), w.frozen.Of(Frozen{}))
	w.Destroy(w.Spawn())
	check := func() {
		assertAbsent(t, w, core.Key{})
		assertAbsent(t, w, core.KeyFromBits(1<<32|1)) // all that the free slot holds
		for bit := range 64 {
			assertAbsent(t, w, core.KeyFromBits(key.Bits()^1<<bit))
		}
	}
	check()
	w.inLoop(check)
	assert.EqualValues(t, 1, get(t, w.health, key))
}

// Rule 4: a clone shares nothing mutable with its original.
func TestCloneCopiesEverythingButTheName(t *testing.T) {
	w := newWorld(t)
	original := w.Spawn(database.Named(ships.Forge("one")), w.inventory.Of(Inventory{[]string{"rope"}}),
		w.poison.Of(3), w.frozen.Of(Frozen{}), w.health.Of(1), w.route.Of(Route{}))
	clone := w.Clone(original, w.health.Of(2), w.route.Without())
	get(t, w.inventory, original).Items[0] = "lost"

	assert.Equal(t, []database.AnyComponent{w.health, w.frozen, w.inventory, w.poison}, w.ComponentsOf(clone))
	assert.Equal(t, []string{"rope"}, get(t, w.inventory, clone).Items)
	assert.EqualValues(t, 3, get(t, w.poison, clone))
	assert.EqualValues(t, 2, get(t, w.health, clone))
	_, named := w.NameOf(clone)
	assert.False(t, named)
}

func TestClearKeepsOldKeysDead(t *testing.T) {
	w := newWorld(t)
	old := append(w.spawnKeys(3, w.health.Of(1), w.poison.Of(1)), w.Spawn())
	w.Clear()
	assert.Zero(t, w.Count()+w.poison.Count())
	w.SpawnMany(4, w.health.Of(2))
	for _, key := range old {
		assertAbsent(t, w, key)
	}
}
