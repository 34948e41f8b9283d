package database_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type Payload struct{ Data *[64]int }

// Rule 4: what a removed value pointed to becomes collectable, wherever the
// value has been on its way.
func TestRemovedValuesAreCollectable(t *testing.T) {
	type payloads = *database.Component[Payload]
	rowsOf := func(w *world, key core.Key) []database.Rows { return []database.Rows{w.ArchetypeOf(key).Rows()} }
	for name, drop := range map[string]func(*world, payloads, core.Key){
		"Remove":    func(_ *world, c payloads, key core.Key) { c.Remove(key) },
		"overwrite": func(_ *world, c payloads, key core.Key) { c.Set(key, Payload{}) },
		"Destroy":   func(w *world, _ payloads, key core.Key) { w.Destroy(key) },
		"Clear":     func(w *world, _ payloads, _ core.Key) { w.Clear() },
		"EditRows":  func(w *world, c payloads, key core.Key) { w.EditRows(rowsOf(w, key), c.Without()) },
		"after moves": func(w *world, c payloads, key core.Key) {
			w.health.Set(key, 1)
			w.EditRows(rowsOf(w, key), w.label.Of(""))
			w.Spawn(c.Of(Payload{}))
			w.EditRows(rowsOf(w, key), w.label.Without(), w.health.Without())
			c.Remove(key)
		},
		"with a subscriber": func(w *world, c payloads, key core.Key) {
			c.Removed().Subscribe(func(database.ValueEvent[Payload]) {})
			w.Destroy(key)
		},
		"through a buffer and the queue": func(w *world, c payloads, key core.Key) {
			value, _ := c.Get(key)
			buffer := w.NewBuffer()
			t.Cleanup(buffer.Reset) // keeps it alive
			buffer.Spawn(c.Of(value))
			buffer.Apply()
			w.Clear()
		},
	} {
		for _, options := range [][]database.ComponentOption{nil, {database.Sparse()}} {
			w := newWorld(t)
			c, data := database.Register[Payload](w.DB, options...), new([64]int)
			watch, key := weak.Make(data), w.Spawn(c.Of(Payload{data}))
			runtime.GC()
			assert.NotNil(t, watch.Value(), name)
			drop(w, c, key)
			runtime.GC()
			assert.Nil(t, watch.Value(), "%s, sparse=%v", name, c.IsSparse())
		}
	}
}

func heapInUse() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestShrinkGivesMemoryBack(t *testing.T) {
	const n, perSlot = 100_000, 16
	w := newWorld(t)
	w.pos.Events().Subscribe(func(database.ValueEvent[Position]) {})
	survivor := w.Spawn(w.pos.Of(Position{X: 1}), w.poison.Of(2))
	empty := heapInUse()

	var keys []core.Key
	w.inLoop(func() { keys = w.spawnKeys(n, w.pos.Of(Position{}), w.poison.Of(1)) })
	w.EditMany(keys, w.pos.Of(Position{}))
	w.Settle()
	w.DestroyMany(keys)
	dead := keys[0]
	assert.Greater(t, heapInUse()-empty, 4*perSlot*n)
	w.Shrink()
	assert.Less(t, heapInUse()-empty, (perSlot+1)*n)

	w.SpawnMany(n, w.health.Of(1))
	assertAbsent(t, w, dead)
	assert.Equal(t, Position{X: 1}, get(t, w.pos, survivor))
	assert.EqualValues(t, 2, get(t, w.poison, survivor))
}

func TestReserveMakesRoomInAdvance(t *testing.T) {
	const n = 5000
	w := newWorld(t)
	spawn := func() { w.Spawn(w.pos.Of(Position{}), w.label.Of("a")) }
	spawn()
	w.Reserve(2*n, w.pos, w.label) // AllocsPerRun runs once more, to warm up
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for range n {
			spawn()
		}
	}))
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	for name, listen := range map[string]func(*world){
		"quiet": func(*world) {},
		"with subscribers": func(w *world) {
			w.Events().Subscribe(func(database.AnyEvent) {})
			w.Added().Subscribe(func(database.Event) {}, core.As(w.Hub().NewActor("actor")))
			w.pos.Events().Subscribe(func(database.ValueEvent[Position]) {})
			w.label.Events().Subscribe(func(database.ValueEvent[Label]) {})
			w.poison.Events().Subscribe(func(database.ValueEvent[Poison]) {})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			listen(w)
			for name, work := range steadyWork(t, w) {
				for mode, run := range map[string]func(){
					"direct":  work,
					"queued":  func() { w.inLoop(work) },
					"guarded": func() { _ = w.Guard(work) },
				} {
					tick := func() {
						run()
						w.Settle()
					}
					for range 5 { // buffers that take turns each have to grow
						tick()
					}
					assert.Zero(t, testing.AllocsPerRun(10, tick), "%s, %s", name, mode)
				}
			}
		})
	}
}

func steadyWork(t *testing.T, w *world) map[string]func() {
	name, text := ships.Forge("one"), Label(t.Name())
	key := w.Spawn(database.Named(name), w.pos.Of(Position{}), w.poison.Of(1))
	prefab := w.prefab(t, w.pos.Of(Position{}), w.label.Of(text))
	crowd, scratch := w.spawnKeys(20, w.pos.Of(Position{})), make([]core.Key, 20)
	buffer, deferred := w.NewBuffer(), database.NewDeferred(w.DB, "nothing", func(int) {})
	return map[string]func(){
		"iterate": func() {
			for range w.All() {
			}
			for range w.pos.Columns() {
			}
		},
		"read": func() {
			w.pos.Get(key)
			w.poison.Get(name)
			w.label.Has(key)
		},
		"write": func() {
			w.pos.Set(key, Position{X: 1})
			w.pos.Ref(name)
			w.poison.Set(key, 2)
		},
		"add and remove": func() {
			w.label.Set(key, text)
			w.frozen.Set(key, Frozen{})
			w.poison.Set(crowd[0], 1)
			w.label.Remove(key)
			w.Edit(key, w.frozen.Without())
			w.poison.Remove(crowd[0])
		},
		"spawn and destroy": func() { w.Destroy(w.Spawn(w.pos.Of(Position{}), w.label.Of(text), w.poison.Of(1))) },
		"kind":              func() { w.Destroy(w.Spawn(database.OfKind(ships.Kind))) },
		"prefab":            func() { w.Destroy(w.Spawn(prefab, w.health.Of(1))) },
		"bulk": func() {
			w.SpawnInto(scratch, prefab, w.health.Of(1))
			w.EditMany(scratch, w.label.Without(), w.poison.Of(1))
			w.DestroyMany(scratch)
		},
		"buffer": func() {
			buffer.Edit(key, w.label.Of(text))
			buffer.Edit(key, w.label.Without())
			buffer.Apply()
		},
		"deferred": func() { deferred.Call(1) },
	}
}

func TestReserveCoversSparseComponents(t *testing.T) {
	const n = 5000
	w := newWorld(t)
	w.Spawn(w.poison.Of(1))
	w.Reserve(2*n, w.poison)
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for range n {
			w.Spawn(w.poison.Of(1))
		}
	}))
}

func TestWritesToEntitiesThatDieDoNotPileUpBetweenSettlings(t *testing.T) {
	w := newWorld(t)
	var changed []core.Key
	w.poison.ChangedKeys().Subscribe(func(e database.Event) { changed = append(changed, e.Key) })
	survivor := w.Spawn(w.poison.Of(1))
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for range 20_000 {
			key := w.Spawn(w.poison.Of(1))
			w.poison.Set(key, 2)
			w.poison.Set(survivor, 2)
			w.Destroy(key)
		}
	}))
	w.Settle()
	assert.Equal(t, []core.Key{survivor}, changed)
}
