package attributes_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/attributes"
)

// body returns a key that is no entity, as an engine would hand out.
func body(n int) core.Key { return core.KeyFromBits(9<<57 | uint64(n)) }

// A world has one attribute, and a log of its events.
type world struct {
	*database.DB
	charge *attributes.Attribute[int]
	log    []string
	errs   []error
}

func newWorld(t require.TestingT) *world {
	w := new(world)
	w.DB = database.New(database.OnError(func(err error) { w.errs = append(w.errs, err) }))
	var err error
	w.charge, err = attributes.New[int](w.DB, "charge")
	require.NoError(t, err)
	w.charge.Events().Subscribe(func(e database.ValueEvent[int]) {
		w.log = append(w.log, fmt.Sprint(e.Origin, " ", e.Type, " ", e.Value))
	})
	return w
}

// heard settles the world, and returns the events since the last call.
func (w *world) heard() (log []string) {
	w.Settle()
	log, w.log = w.log, nil
	return log
}

func (w *world) values() map[core.Key]int { return maps.Collect(w.charge.All()) }

func TestAnyKeyHasTheUsualEvents(t *testing.T) {
	w := newWorld(t)
	var types []database.EventType
	for _, stream := range []*core.Stream[database.ValueEvent[int]]{w.charge.Added(), w.charge.Changed(), w.charge.Removing(), w.charge.Removed()} {
		stream.Subscribe(func(e database.ValueEvent[int]) {
			types = append(types, e.Type)
			assert.Equal(t, e.Type != database.Removed, w.charge.Has(e.Key))
		})
	}
	for _, key := range []core.Key{w.Spawn(), body(0), core.Entity().Forge("outside")} {
		types = nil
		require.True(t, w.charge.Set(key, 1))
		assert.Equal(t, []string{"live added 1"}, w.heard())
		w.charge.Set(key, 2)
		w.charge.Update(key, func(n *int) { *n *= 10 })
		n, _ := w.charge.Ref(key)
		*n++
		assert.Equal(t, []string{"live changed 21"}, w.heard())
		assert.Equal(t, map[core.Key]int{key: 21}, w.values())

		w.charge.Set(key, 3)
		assert.True(t, w.charge.Remove(key))
		assert.False(t, w.charge.Remove(key))
		assert.Equal(t, []string{"live removing 3", "live removed 3"}, w.heard())
		assert.Equal(t, []database.EventType{database.Added, database.Changed, database.Removing, database.Removed}, types)
		assert.Zero(t, w.charge.Count())
	}
}

func TestAnEntitysValueGoesWithIt(t *testing.T) {
	w := newWorld(t)
	name := core.Entity().Forge("ship")
	ship := w.Spawn(database.Named(name))
	w.charge.Set(name, 4)
	assert.Equal(t, map[core.Key]int{ship: 4}, w.values(), "Rule 1")
	w.Removing().Subscribe(func(database.Event) {
		n, _ := w.charge.Get(name)
		w.log = append(w.log, fmt.Sprint("teardown reads ", n))
	})
	w.Removed().Subscribe(func(e database.Event) { assert.False(t, w.charge.Has(e.Key)) })
	w.Destroy(ship)
	assert.Equal(t, []string{"live added 4", "live removing 4", "teardown reads 4", "live removed 4"}, w.heard())
	assert.False(t, w.charge.Set(ship, 5), "Rule 3")
	assert.False(t, w.charge.Set(core.Key{}, 5))
	assert.Empty(t, w.values())
}

func TestAValueOfAFreeNameStaysWithTheName(t *testing.T) {
	w := newWorld(t)
	name := core.Entity().Forge("account 7")
	w.charge.Set(name, 1)
	holder := w.Spawn(database.Named(name))
	w.charge.Update(holder, func(n *int) { *n++ })
	w.Destroy(holder)
	assert.Equal(t, map[core.Key]int{name: 2}, w.values())
}

// Rule 9.
func TestChangesWaitForLoops(t *testing.T) {
	w := newWorld(t)
	w.charge.Set(body(2), 2)
	w.charge.Set(body(1), 1)
	victim := w.Spawn()
	w.heard()
	var visited []core.Key
	var born core.Key
	for key := range w.charge.All() {
		visited = append(visited, key)
		w.charge.Update(body(0), func(n *int) { *n += 5 })
		assert.False(t, w.charge.Has(body(0)))
		if key == body(2) {
			w.charge.Remove(key)
			w.charge.Set(key, 7)
			born = w.Spawn()
			assert.True(t, w.charge.Set(born, 8))
			w.Destroy(victim)
			assert.False(t, w.charge.Set(victim, 9))
		}
	}
	assert.Equal(t, []core.Key{body(1), body(2)}, visited)
	assert.Equal(t, []string{"live added 5", "live removing 2", "live removed 2", "live added 7", "live added 8", "live changed 10"}, w.heard())
	assert.Equal(t, map[core.Key]int{body(0): 10, body(1): 1, body(2): 7, born: 8}, w.values())
}

// Rule 13.
func TestCascadesEnd(t *testing.T) {
	for name, loop := range map[string]func(w *world) (stop func()){
		"structural": func(w *world) func() {
			return w.charge.Added().Subscribe(func(e database.ValueEvent[int]) { w.charge.Set(body(e.Value+1), e.Value+1) })
		},
		"writes": func(w *world) func() {
			return w.charge.Changed().Subscribe(func(e database.ValueEvent[int]) { w.charge.Set(e.Key, e.Value+1) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			stop := loop(w)
			w.charge.Set(body(0), 0)
			w.charge.Set(body(0), 0)
			w.Settle()
			require.Len(t, w.errs, 1)
			require.ErrorIs(t, w.errs[0], database.ErrCascade)
			stop()
			w.heard()
			next := body(w.charge.Count())
			assert.False(t, w.charge.Remove(next), "the dropped call is forgotten")
			w.charge.Set(next, -1)
			assert.Equal(t, []string{"live added -1"}, w.heard())
		})
	}
}

// Rule 12.
func TestAnUpdateThatPanicsAddsNothing(t *testing.T) {
	w := newWorld(t)
	require.Error(t, w.Guard(func() { w.charge.Update(body(0), func(*int) { panic("a bug") }) }))
	assert.False(t, w.charge.Remove(body(0)))
	assert.Empty(t, w.heard())
	assert.PanicsWithValue(t, "attributes: Update of charge with a nil function", func() { w.charge.Update(body(0), nil) })
}

func TestAnObserverGetsTheEvents(t *testing.T) {
	db := database.New()
	defer db.Close()
	charge, err := attributes.New[int](db, "charge")
	require.NoError(t, err)
	items := charge.Changed().Observe(t.Context()).Observe()
	charge.Set(body(0), 1)
	charge.Set(body(0), 2)
	db.Settle()
	assert.Equal(t, database.ValueEvent[int]{Event: database.Event{Key: body(0), Type: database.Changed}, Value: 2}, (<-items).V)
}

func TestNewRefuses(t *testing.T) {
	w := newWorld(t)
	_, err := attributes.New[int](w.DB, "charge")
	require.ErrorContains(t, err, `two states are named "charge"`)
	_, err = attributes.New[[]int](w.DB, "list")
	require.ErrorContains(t, err, "Clone")
	_, err = attributes.New[struct{ hidden int }](w.DB, "secret")
	require.ErrorContains(t, err, "hidden")
	_, err = attributes.New[int](w.DB, "two words")
	require.ErrorContains(t, err, "a name begins with a letter")
	assert.Equal(t, []string{"charge"}, slices.Collect(maps.Keys(maps.Collect(w.States()))))
}

func TestTheSteadyStateAllocatesNothing(t *testing.T) {
	db := database.New(database.Debug(false))
	charge, err := attributes.New[int](db, "charge")
	require.NoError(t, err)
	charge.Events().Subscribe(func(database.ValueEvent[int]) {})
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		charge.Set(body(0), 1000)
		charge.Set(body(0), 2000)
		db.Settle()
		for key := range charge.All() {
			charge.Remove(key)
		}
	}))
}
