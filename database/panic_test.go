package database_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Fragile is a component whose methods panic when its fuse has burnt down.
type Fragile struct {
	Fuse *int
	N    int
}

func (f Fragile) burn() Fragile {
	if f.Fuse != nil {
		if *f.Fuse--; *f.Fuse == 0 {
			panic("boom")
		}
	}
	return f
}

func (f Fragile) Clone() Fragile                     { return f.burn() }
func (f Fragile) MergeValue(later Fragile) Fragile   { return later.burn() }
func (f *Fragile) RemapKeys(func(core.Key) core.Key) { f.burn() }

// Rule 12: whichever call of the user's methods panics, the change is made whole or not at all.
func TestAPanicInCloneLeavesNothingHalfDone(t *testing.T) {
	type setting struct {
		*world
		fragile *database.Component[Fragile]
		value   database.Value
		prefab  database.Value
		keys    []core.Key
		parcel  *database.Parcel
	}
	for name, call := range map[string]func(s setting){
		"spawn of a prefab": func(s setting) { s.Spawn(s.prefab, database.Named(ships.Forge("x"))) },
		"merged spawn":      func(s setting) { s.Spawn(s.value, s.value, s.value) },
		"bulk spawn":        func(s setting) { s.SpawnMany(3, s.value, s.pos.Of(Position{})) },
		"edit":              func(s setting) { s.Edit(s.keys[0], s.prefab, s.health.Without()) },
		"bulk edit":         func(s setting) { s.EditMany(s.keys, s.value, s.health.Without()) },
		"edit of rows": func(s setting) {
			s.EditRows([]database.Rows{s.ArchetypeOf(s.keys[0]).Rows()}, s.value, s.health.Without())
		},
		"clone":  func(s setting) { s.Clone(s.keys[0]) },
		"import": func(s setting) { _, _ = s.Import(s.parcel) },
		"buffer": func(s setting) { b := s.NewBuffer(); b.Spawn(s.prefab); b.Apply() },
	} {
		for _, queued := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " queued=", queued), func(t *testing.T) {
				for at, panicked := 1, true; panicked; at++ {
					w, fuse := newWorld(t), -1
					s := setting{world: w, fragile: database.Register[Fragile](w.DB)}
					s.value = s.fragile.Of(Fragile{Fuse: &fuse})
					s.prefab, s.keys = w.prefab(t, s.value), w.spawnKeys(3, s.value, w.health.Of(1))
					s.parcel, _ = w.Export(s.keys)
					s.parcel.Names = []database.Binding{{Name: core.Entity().Forge("y"), Key: s.keys[0]}}
					events := w.structure()

					fuse = at
					err := w.Guard(func() {
						if queued {
							w.Hold()
							defer w.Release()
						}
						call(s)
					})
					require.NoError(t, w.Check())
					if panicked = err != nil; panicked {
						require.ErrorContains(t, err, "boom")
						assert.Empty(t, events.take())
					} else {
						assert.NotEmpty(t, events.take())
						assert.Greater(t, at, 1)
					}
				}
			})
		}
	}
}

// Rule 12: the write goes ahead. A value that could not be cloned cannot come back, so the past is sealed.
func TestAPanicInAJournalsCloneSealsIt(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		fragile, fuse := database.Register[Fragile](w.DB), -1
		keys := w.spawnKeys(40, fragile.Of(Fragile{Fuse: &fuse}))
		j := w.newJournal(t)
		require.NoError(t, j.Include(fragile))
		before := j.Checkpoint()
		fuse = 2
		require.ErrorContains(t, w.Guard(func() { w.EditMany(keys, fragile.Of(Fragile{N: 1}), w.health.Of(1)) }), "boom")
		assert.Equal(t, 40, w.health.Count())
		require.ErrorIs(t, j.Rewind(before), database.ErrUnreachable)

		after := j.Checkpoint()
		w.DestroyMany(keys)
		require.NoError(t, j.Rewind(after))
		assert.Equal(t, Fragile{N: 1}, get(t, fragile, keys[0]))
	})
}

// Rule 12.
func TestOneFailingCallbackSpoilsNoOther(t *testing.T) {
	boom := func() { panic("boom") }
	for name, setUp := range map[string]func(w *world){
		"derived subscriber": func(w *world) { w.health.KeyEvents().Subscribe(func(database.Event) { boom() }, core.Derived()) },
		"run subscriber":     func(w *world) { database.SubscribeRuns(w.health, func(database.Run[Health]) { boom() }) },
		"changed subscriber": func(w *world) { w.health.ChangedKeys().Subscribe(func(database.Event) { boom() }) },
		"condition": func(w *world) {
			w.Added().Subscribe(func(database.Event) {}, core.If(func() bool { boom(); return true }))
		},
		"job":        func(w *world) { w.NewJob("job", database.StageLink, boom).Request() },
		"trace hook": func(w *world) { w.Hub().Trace(func(core.Span) { boom() }) },
		"watcher":    func(w *world) { w.Watch(func(*database.Move) { boom() }) },
		"selection":  func(w *world) { w.NewSelection(func(*database.Archetype) bool { boom(); return true }) },
		"route": func(w *world) {
			route := database.Route{Feed: w.NewFeed("set", nil), Count: new(int), When: func(core.Key) bool { boom(); return true }}
			w.Watch(func(m *database.Move) { m.Enter(route) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, w *world) {
				setUp(w)
				sum, events := w.newTotal(), record(w.health.Events())
				require.ErrorContains(t, w.Guard(func() {
					w.inLoop(func() { w.SpawnMany(3, w.health.Of(1)) })
					w.writeAll(1)
					w.Settle()
				}), "boom")
				assert.Len(t, events.take(), 6)
				assert.Equal(t, 6, sum.sum)
			})
		})
	}
}

// Rule 12.
func TestASourcesSubscribersAreShieldedFromEachOther(t *testing.T) {
	w, heard := newWorld(t), 0
	source := core.NewSource[int](w.Hub(), "news")
	source.Stream().Subscribe(func(int) { w.inLoop(func() { w.Spawn(); panic("boom") }) })
	source.Stream().Subscribe(func(n int) { heard += n })
	require.ErrorContains(t, w.Guard(func() { source.Publish(1); source.Publish(2) }), "boom")
	assert.Equal(t, [2]int{3, 2}, [2]int{heard, w.Count()})
}

// Rule 12.
func TestRecoveringInsideALoopLeavesItClosed(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.Spawn()
		stumble := func() {
			defer func() { _ = recover() }()
			w.WithOrigin(database.Arrived, func() {
				for key := range w.All() {
					w.pos.Set(key, Position{})
					w.Share(func() { panic("boom") })
				}
			})
		}
		require.NoError(t, w.Guard(stumble))
		assert.False(t, w.Held())
		assert.Equal(t, 1, w.pos.Count())

		w.health.Events().Subscribe(func(database.ValueEvent[Health]) { stumble() })
		w.health.Set(w.Spawn(w.health.Of(1)), 2)
		w.Settle()
		assert.False(t, w.Held(), "a callback's loops are closed without a guard too")
		assert.Equal(t, database.Live, w.Origin())
	})
}
