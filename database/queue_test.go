package database_test

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 9: changes inside loops wait, in call order, for the outermost to end.
func TestChangesWaitForTheOutermostLoop(t *testing.T) {
	w := newWorld(t)
	w.Spawn(w.pos.Of(Position{}))
	got := w.structure()
	for key := range w.All() {
		for range w.pos.Columns() {
			w.label.Set(key, "a")
			w.Spawn()
			w.pos.Remove(key)
		}
		assert.Empty(t, got.take())
		assert.Equal(t, []database.AnyComponent{w.pos}, w.ComponentsOf(key))
	}
	assert.Equal(t, []string{"0 label added", "1 entity added", "0 pos removing", "0 pos removed"}, got.take())
}

// Rule 9: what a callback changes waits for the other subscribers, but is applied
// before the call that started it returns.
func TestChangesInACallbackWait(t *testing.T) {
	w := newWorld(t)
	w.health.Added().Subscribe(func(e database.ValueEvent[Health]) { w.health.Remove(e.Key) })
	got := record(w.health.Events())
	w.Spawn(w.health.Of(1))
	assert.Equal(t, []string{"0 added 1", "0 removing 1", "0 removed 1"}, got.take())
}

// Rule 9: setting what is present is immediate, unless a change to it is queued.
func TestSetQueuesOnlyBehindItsOwnComponent(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.health.Of(1), w.poison.Of(1), w.label.Of("a"))
	w.inLoop(func() {
		w.health.Set(key, 2)
		w.poison.Set(key, 2)
		w.Edit(key, w.health.Without(), w.poison.Without())
		w.health.Set(key, 3)
		w.poison.Set(key, 3)
		w.label.Set(key, "b")
		assert.EqualValues(t, 2, get(t, w.health, key))
		assert.EqualValues(t, 2, get(t, w.poison, key))
		assert.EqualValues(t, "b", get(t, w.label, key))
	})
	assert.EqualValues(t, 3, get(t, w.health, key))
	assert.EqualValues(t, 3, get(t, w.poison, key))
}

// Rule 9: a queued spawn returns its final key, which can be written to at once.
func TestQueuedSpawnReturnsItsKey(t *testing.T) {
	w := newWorld(t)
	var kept, dropped core.Key
	w.inLoop(func() {
		kept, dropped = w.Spawn(w.health.Of(1), w.label.Of("a")), w.Spawn()
		assert.False(t, w.Alive(kept) || w.health.Has(kept))
		assert.True(t, w.health.Set(kept, 2))
		assert.True(t, w.label.Remove(kept))
		assert.True(t, w.Destroy(dropped))
	})
	assert.Equal(t, []core.Key{kept}, slices.Collect(w.All()))
	assert.EqualValues(t, 2, get(t, w.health, kept))
	assert.False(t, w.label.Has(kept))
}

// Rule 9: a queued clone takes its values at the call.
func TestQueuedCloneTakesValuesAtTheCall(t *testing.T) {
	w := newWorld(t)
	original := w.Spawn(w.health.Of(1))
	var clone core.Key
	w.inLoop(func() {
		w.Destroy(original)
		clone = w.Clone(original)
		w.health.Set(original, 2)
	})
	assert.EqualValues(t, 1, get(t, w.health, clone))
}

// Rule 12: an entity whose destruction is queued can be recognised.
func TestDoomed(t *testing.T) {
	w := newWorld(t)
	key, other := w.Spawn(), w.Spawn()
	w.inLoop(func() {
		assert.True(t, w.Destroy(key))
		assert.False(t, w.Destroy(key))
		assert.True(t, w.Doomed(key) && w.Alive(key))
		assert.False(t, w.Doomed(other))
	})
	assertAbsent(t, w, key)
}

// Rule 12: after a panic in a guard, loops are closed and their changes applied.
func TestGuardClosesLoops(t *testing.T) {
	w := newWorld(t)
	w.Spawn()
	err := w.Guard(func() {
		w.Hub().NewActor("mover").Run(func() {
			for key := range w.All() {
				w.health.Set(key, 1)
				w.WithOrigin(database.Arrived, func() { w.Share(func() { panic("boom") }) })
			}
		})
	})
	require.ErrorContains(t, err, "panic in mover: boom")
	assert.False(t, w.Held())
	assert.Nil(t, w.Hub().Running())
	assert.Equal(t, database.Live, w.Origin())
	assert.Equal(t, 1, w.health.Count())
	require.NoError(t, w.Guard(func() { w.Spawn() }))
}

// Rule 12: under a guard, a callback that panics costs the others no event.
func TestGuardSurvivesCallbacks(t *testing.T) {
	w := newWorld(t)
	w.health.Events().Subscribe(func(e database.ValueEvent[Health]) { panic(e.Type) })
	got := record(w.health.Events())
	err := w.Guard(func() {
		key := w.Spawn(w.health.Of(1))
		w.health.Set(key, 2)
		w.AtSettle("task", func() { panic("task") })
		w.Settle()
		w.Destroy(key)
	})
	var first *core.PanicError
	require.ErrorAs(t, err, &first)
	assert.Equal(t, database.Added, first.Value)
	assert.Equal(t, []string{"0 added 1", "0 changed 2", "0 removing 2", "0 removed 2"}, got.take())
}

func limitedWorld(t *testing.T) (*world, *[]error) {
	errs := new([]error)
	return newWorld(t, database.CascadeLimit(5), database.OnError(func(err error) { *errs = append(*errs, err) })), errs
}

// Rule 13: a runaway cascade is cut off and blamed, and the world goes on.
func TestRunawayCascadeIsCutOff(t *testing.T) {
	w, errs := limitedWorld(t)
	var last core.Key
	stop := w.health.Added().Subscribe(func(database.ValueEvent[Health]) {
		last = w.Spawn(w.health.Of(1))
	}, core.As(w.Hub().NewActor("breeder")))
	w.Spawn(w.health.Of(1))
	stop()

	require.Len(t, *errs, 1)
	require.ErrorIs(t, (*errs)[0], database.ErrCascade)
	require.ErrorContains(t, (*errs)[0], "spawn +health (by breeder)")
	assert.Equal(t, 6, w.Count())
	assertAbsent(t, w, last)
	assert.True(t, w.Alive(w.Spawn(w.health.Of(1))))
}

// Rule 13: the limit is on generations, not on size, and destroying is free.
func TestWideAndDestroyingCascadesAreNotLimited(t *testing.T) {
	w, errs := limitedWorld(t)
	next := database.Register[core.Key](w.DB)
	next.Removed().Subscribe(func(e database.ValueEvent[core.Key]) { w.Destroy(e.Value) })
	var head core.Key
	w.inLoop(func() {
		for range 1000 {
			head = w.Spawn(next.Of(head))
		}
	})
	assert.Equal(t, 1000, w.Count())
	w.Destroy(head)
	assert.Zero(t, w.Count())
	assert.Empty(t, *errs)
}

// Rule 13: with no handler, the error is logged.
func TestErrorsAreLoggedByDefault(t *testing.T) {
	var log strings.Builder
	db := database.New(database.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	var echo *database.Deferred[int]
	echo = database.NewDeferred(db, "echo", func(n int) { echo.Call(n) })
	echo.Call(0)
	assert.Contains(t, log.String(), "after 128 generations, these were still firing: echo")
}

func TestDeferredCallsTakeTheirTurn(t *testing.T) {
	w := newWorld(t)
	got := w.structure()
	say := database.NewDeferred(w.DB, "say", func(text string) { got.note("%s", text) })
	say.Call("at once")
	w.inLoop(func() {
		w.Spawn()
		say.Call("between")
		w.Spawn()
	})
	assert.Equal(t, []string{"at once", "0 entity added", "between", "1 entity added"}, got.take())
}

// Rule 14: goroutines that share the world record their changes, which take
// effect in the order that the buffers are applied.
func TestBuffersMakeParallelWorkDeterministic(t *testing.T) {
	w := newWorld(t)
	keys := w.spawnKeys(2, w.health.OfEach([]Health{1, 2}), w.pos.Of(Position{}))
	got, moved := record(w.health.Events()), record(w.pos.Changed())
	buffers := []*database.Buffer{w.NewBuffer(), w.NewBuffer()}
	w.Share(func() {
		var workers sync.WaitGroup
		for i, b := range buffers {
			workers.Go(func() {
				health, _ := w.health.Get(keys[i])
				w.pos.Peek(w.ArchetypeOf(keys[i]).Rows())[i].X = 5
				b.Mark(keys[i], w.pos)
				b.Spawn(w.health.Of(10 * health))
				b.Edit(keys[i], w.label.Of("seen"))
			})
		}
		workers.Wait()
	})
	buffers[0].Destroy(keys[0])
	for _, b := range buffers {
		b.Apply()
		b.Spawn()
		b.Reset()
		b.Apply()
	}
	w.Settle()
	assert.Equal(t, []string{"2 added 10", "0 removing 1", "0 removed 1", "0 added 20"}, got.take())
	assert.Equal(t, []string{"1 changed {5 0}"}, moved.take())
	assert.Equal(t, [2]int{3, 1}, [2]int{w.Count(), w.label.Count()})
}
