package database_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// survivesMoves gives values to entities, moves those about, and reads them back.
func survivesMoves[T any](t *testing.T, values ...T) {
	t.Helper()
	for _, options := range [][]database.ComponentOption{nil, {database.Sparse()}} {
		w := newWorld(t)
		c := database.Register[T](w.DB, options...)
		keys := w.spawnKeys(40, w.health.Of(1))
		for i, key := range keys {
			require.True(t, c.Set(key, values[i%len(values)]))
		}
		w.inLoop(func() { w.Edit(keys[0], w.pos.Of(Position{}), c.Of(values[0])) })
		w.Destroy(keys[1])
		require.True(t, c.Remove(keys[2]))
		require.False(t, c.Remove(keys[2]))
		w.EditMany(keys[:20], w.frozen.Of(Frozen{}))
		w.Shrink()

		assert.Equal(t, 38, c.Count())
		for i, key := range keys {
			if i == 1 || i == 2 {
				assert.False(t, c.Has(key))
			} else {
				assert.Equal(t, values[i%len(values)], get(t, c, key))
			}
		}
	}
}

// Rule 4: a component is any Go type, of any size, in columns or sparse.
func TestAnyTypeIsAComponent(t *testing.T) {
	survivesMoves(t, struct{}{})
	survivesMoves[byte](t, 1, 2, 3)
	survivesMoves[int32](t, -1, 2, 3)
	survivesMoves(t, [7]byte{0: 1, 6: 2}, [7]byte{3: 3})
	survivesMoves(t, [3]int32{-1, -2, -3}, [3]int32{4, 5, 6})
	survivesMoves(t, [17]byte{0: 1, 16: 2}, [17]byte{8: 3})
	survivesMoves(t, [4]int64{-1, -2, -3, -4}, [4]int64{5, 6, 7, 8})
	survivesMoves(t, [5000]byte{0: 1, 4999: 2}, [5000]byte{9: 3})
	survivesMoves(t, "a", "", "b")
	survivesMoves(t, new(1), nil, new(2))
	survivesMoves(t, []int{1}, nil, []int{2, 3})
	survivesMoves(t, map[int]int{1: 2}, nil)
	survivesMoves(t, make(chan int), make(chan int))
	survivesMoves[any](t, 1, "b", nil)

	w := newWorld(t)
	script := database.Register[func() int](w.DB)
	key := w.Spawn(script.Of(func() int { return 7 }))
	w.health.Set(key, 1)
	assert.Equal(t, 7, get(t, script, key)())
}

// Rule 4: at least 1,024 types, registered while entities exist.
func TestOver1024ComponentTypes(t *testing.T) {
	db := database.New()
	key := db.Spawn()
	var all []database.AnyComponent
	for n := range 1025 {
		c := registerAnother(db, n)
		require.True(t, db.Edit(key, numbered(t, c)))
		all = append(all, c)
	}
	require.Equal(t, all, db.ComponentsOf(key))
	for _, c := range all {
		assertNumbered(t, c, key)
	}
}

// registerAnother adds a component of ints, as if that were a new type.
func registerAnother(db *database.DB, n int) database.AnyComponent {
	db.ForgetTypes()
	return database.Register[int](db, database.Name(fmt.Sprint("number ", n)))
}

// numbered returns a value of c that holds c's id.
func numbered(t *testing.T, c database.AnyComponent) database.Value {
	t.Helper()
	value, err := c.OfAny(c.ID())
	require.NoError(t, err)
	return value
}

func assertNumbered(t *testing.T, c database.AnyComponent, key core.Key) {
	t.Helper()
	value, _ := c.GetAny(key)
	assert.EqualValues(t, c.ID(), value)
}

// Rule 5: a sparse component never moves its entity, and gives the same events.
func TestSparseComponentStaysOutOfArchetypes(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.pos.Of(Position{}))
	home, sparse, stored := w.ArchetypeOf(key), record(w.poison.Events()), record(w.health.Events())
	w.poison.Set(key, 1)
	assert.Same(t, home, w.ArchetypeOf(key))
	assert.False(t, home.Has(w.poison))
	w.health.Set(key, 1)
	w.Edit(key, w.poison.Of(2), w.health.Of(2))
	w.Settle()
	w.Edit(key, w.poison.Without(), w.health.Without())
	w.Edit(key, w.poison.Of(3), w.health.Of(3))
	w.Destroy(key)

	want := []string{"0 added 1", "0 changed 2", "0 removing 2", "0 removed 2", "0 added 3", "0 removing 3", "0 removed 3"}
	assert.Equal(t, want, stored.take())
	assert.Equal(t, want, sparse.take())
}

// Rule 6: reading gives a copy, and a reference writes in place.
func TestGetCopiesAndRefDoesNot(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.pos.Of(Position{X: 1}))
	copied := get(t, w.pos, key)
	ref, ok := w.pos.Ref(key)
	require.True(t, ok)
	ref.X = 2
	assert.Equal(t, Position{X: 1}, copied)
	assert.Equal(t, Position{X: 2}, get(t, w.pos, key))
	_, ok = w.health.Ref(key)
	assert.False(t, ok)
}

func TestRegisterReturnsOneHandle(t *testing.T) {
	w := newWorld(t)
	assert.Same(t, w.poison, database.Register[Poison](w.DB))
	assert.Same(t, w.pos, database.RegisterHandle(w.DB, reflect.TypeOf(w.pos)))
	assert.Panics(t, func() { database.RegisterHandle(w.DB, reflect.TypeFor[*struct{ *database.Component[Health] }]()) })

	assert.Equal(t, "database_test.Velocity", database.Register[Velocity](w.DB).Name())
	type Velocity struct{}
	assert.Equal(t, "database_test.Velocity#2", database.Register[Velocity](w.DB).Name())
}

func TestUntypedFace(t *testing.T) {
	w := newWorld(t)
	c, ok := w.Component("poison")
	require.True(t, ok)
	assert.Same(t, w.DB, c.DB())
	assert.Equal(t, reflect.TypeFor[Poison](), c.Type())
	assert.True(t, c.IsSparse())
	assert.Same(t, c, slices.Collect(w.Components())[c.ID()])
	_, ok = w.Component("unknown")
	assert.False(t, ok)

	value, err := c.OfAny(Poison(3))
	require.NoError(t, err)
	got, _ := c.GetAny(w.Spawn(value))
	assert.Equal(t, Poison(3), got)

	_, err = c.OfAny(3)
	require.EqualError(t, err, "database: component poison holds a database_test.Poison, not a int")
	_, err = c.OfAny(nil)
	require.Error(t, err)
	_, err = database.Register[fmt.Stringer](w.DB).OfAny(nil)
	require.NoError(t, err)
}

func TestColumnsYieldEveryValue(t *testing.T) {
	w := newWorld(t)
	w.SpawnMany(2, w.health.OfEach([]Health{1, 2}), w.poison.OfEach([]Poison{5, 6}))
	w.Spawn(w.pos.Of(Position{}))
	w.Spawn(w.health.Of(3), w.frozen.Of(Frozen{}))
	var got journal
	for keys, values := range w.health.Columns() {
		assert.True(t, w.Held())
		got.note("%v %v", keys, values)
	}
	for keys, values := range w.poison.Columns() {
		got.note("%v %v", keys, values)
	}
	assert.Equal(t, journal{"[1-0-0 1-1-0] [1 2]", "[1-3-0] [3]", "[1-0-0 1-1-0] [5 6]"}, got)
}

func TestRowsOfAnArchetype(t *testing.T) {
	w := newWorld(t)
	keys := w.spawnKeys(3, w.frozen.Of(Frozen{}), w.health.OfEach([]Health{1, 2, 3}))
	w.poison.Set(keys[1], 9)
	a := w.ArchetypeOf(keys[0])
	assert.Contains(t, slices.Collect(w.Archetypes()), a)
	assert.Equal(t, []database.AnyComponent{w.health, w.frozen}, slices.Collect(a.Components()))
	assert.Equal(t, 3, a.Rows().Count())

	tail := database.Rows{Archetype: a, From: 1, To: 3}
	assert.Equal(t, keys[1:], tail.Keys())
	assert.Equal(t, []Health{2, 3}, w.health.Column(tail))
	assert.Len(t, w.frozen.Peek(tail), tail.Count())
	assert.Nil(t, w.pos.Column(tail))
	assert.Equal(t, []Poison{9}, w.poison.Peek(database.Rows{Archetype: a, From: 1, To: 2}))
	assert.Nil(t, w.poison.Peek(database.Rows{Archetype: a, From: 0, To: 1}))
}
