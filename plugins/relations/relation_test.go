package relations_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

func TestOneTargetIsReplaced(t *testing.T) {
	w := newWorld(t)
	k, events := w.spawn(3), record(w.aims)
	aiming := groups.New(w.DB, groups.With(w.aims.Component()))
	require.True(t, w.aims.Link(k[0], k[1], Aims{}))
	aiming.Removed().Subscribe(func(database.Event) { t.Error("a new target made the source leave its group") })
	w.aims.Unlinked().Subscribe(func(relations.Event[Aims]) { assert.True(t, w.aims.Has(k[0], k[2])) })
	require.True(t, w.aims.Link(k[0], k[2], Aims{}))

	target, ok := w.aims.Target(k[0])
	assert.True(t, ok)
	assert.Equal(t, k[2], target)
	w.yields(w.aims.Sources(k[1]))
	w.yields(w.aims.Sources(k[2]), k[0])
	assert.Equal(t, []string{"+0>1 {} live", "-0>1 {} live", "+0>2 {} live"}, events())
}

func TestManyTargetsKeepTheirOrderAndData(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(5)
	for _, i := range []int{3, 1, 4, 2} {
		w.likes.Link(k[0], k[i], Likes{i})
		w.likes.Link(k[i], k[0], Likes{-i})
	}
	events := record(w.likes)
	w.likes.Link(k[0], k[1], Likes{10})
	assert.True(t, w.likes.Unlink(k[0], k[3]))
	assert.False(t, w.likes.Unlink(k[0], k[3]))

	w.yields(w.likes.Targets(k[0]), k[1], k[4], k[2])
	w.yields(w.likes.Sources(k[0]), k[3], k[1], k[4], k[2])
	data, _ := w.likes.Get(k[0], k[1])
	assert.Equal(t, Likes{10}, data)
	assert.True(t, w.likes.UnlinkAll(k[0]))
	assert.False(t, w.likes.UnlinkAll(k[0]))
	assert.Equal(t, []string{"-0>3 {3} live", "-0>1 {10} live", "-0>4 {4} live", "-0>2 {2} live"}, events())
}

func TestTargetsMakeNoArchetypes(t *testing.T) {
	archetypes := func(targets int) int {
		w := newWorld(t)
		for _, target := range w.spawn(targets) {
			source := w.Spawn(w.tree.Under(target))
			w.aims.Link(source, target, Aims{})
			w.likes.Link(source, target, Likes{})
		}
		var image database.Image
		require.NoError(t, w.Capture(&image))
		return len(image.Tables)
	}
	assert.Equal(t, archetypes(1), archetypes(20_000))
}

func TestEveryWayToLoseALinkGivesTheSameEvents(t *testing.T) {
	for name, lose := range map[string]func(w *world, source, target core.Key){
		"unlink":           func(w *world, s, t core.Key) { w.likes.Unlink(s, t) },
		"unlink all":       func(w *world, s, _ core.Key) { w.likes.UnlinkAll(s) },
		"remove component": func(w *world, s, _ core.Key) { w.likes.Component().Remove(s) },
		"source dies":      func(w *world, s, _ core.Key) { w.Destroy(s) },
		"target dies":      func(w *world, _, t core.Key) { w.Destroy(t) },
		"both die":         func(w *world, s, t core.Key) { w.DestroyMany([]core.Key{t, s}) },
		"clear":            func(w *world, _, _ core.Key) { w.Clear() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			k := w.spawn(2)
			fond, left := groups.New(w.DB, groups.With(w.likes.Component())), 0
			fond.Removed().Subscribe(func(database.Event) { left++ })
			w.likes.Link(k[0], k[1], Likes{7})
			require.True(t, fond.Contains(k[0]))
			events := record(w.likes)

			lose(w, k[0], k[1])
			assert.Equal(t, []string{"-0>1 {7} live"}, events())
			assert.Equal(t, 1, left)
			assert.Zero(t, w.likes.TargetCount(k[0])+w.likes.SourceCount(k[1]))
		})
	}
}

func TestWhenATargetDies(t *testing.T) {
	w := newWorld(t, relations.DieWithTarget())
	k := w.spawn(5)
	w.aims.Link(k[1], k[0], Aims{})
	w.likes.Link(k[2], k[1], Likes{})
	w.likes.Link(k[2], k[0], Likes{})
	w.adopt(k[2], k[3])
	w.likes.Link(k[0], k[3], Likes{}) // a ring
	w.likes.Link(k[4], k[4], Likes{})
	w.Removing().Subscribe(func(e database.Event) {
		if e.Key == k[0] {
			w.yields(w.aims.Sources(k[0]), k[1])
		}
	})

	w.Destroy(k[0])
	assert.ElementsMatch(t, []core.Key{k[1], k[4]}, slices.Collect(w.All()))
	assert.False(t, w.aims.Component().Has(k[1]))
}

func TestChangesInALoopWaitAndKeepCallOrder(t *testing.T) {
	w := newWorld(t)
	k, events := w.spawn(3), record(w.likes)
	w.likes.Link(k[1], k[0], Likes{1})
	w.likes.Link(k[2], k[0], Likes{2})
	events()
	var seen []core.Key
	for source := range w.likes.Sources(k[0]) {
		seen = append(seen, source)
		w.likes.Unlink(k[2], k[0])
		if source == k[1] {
			queued := w.Spawn()
			assert.True(t, w.likes.Link(queued, k[0], Likes{3}))
			assert.True(t, w.likes.Unlink(queued, k[0]))
			assert.True(t, w.likes.Link(queued, k[1], Likes{4}))
		}
		assert.Empty(t, events())
	}
	assert.Equal(t, k[1:], seen)
	assert.Equal(t, []string{"-2>0 {2} live", "+3>0 {3} live", "-3>0 {3} live", "+3>1 {4} live"}, events())
}

func TestKeysOfNobodyDoNothing(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(2)
	w.Destroy(k[1])
	w.aims.Link(w.Spawn(), k[0], Aims{}) // in the dead key's slot
	for _, bad := range []core.Key{{}, k[1], core.KeyFromBits(1<<57 | 1<<31), core.KeyFromBits(^uint64(0)), core.Entity().Forge("nobody")} {
		assert.False(t, w.aims.Link(bad, k[0], Aims{}) || w.likes.Link(k[0], bad, Likes{}))
		assert.False(t, w.aims.Unlink(bad, k[0]) || w.aims.UnlinkAll(bad) || w.tree.RemoveParent(bad))
		assert.False(t, w.aims.Has(bad, k[0]) || w.aims.Has(k[0], bad) || w.likes.Has(bad, bad))
		require.ErrorIs(t, w.tree.SetParent(bad, k[0]), relations.ErrAbsent)
		require.ErrorIs(t, w.tree.SetParent(k[0], bad), relations.ErrAbsent)
		w.yields(w.aims.Targets(bad))
		w.yields(w.tree.Subtree(bad))
		w.yields(w.tree.Ancestors(bad))
		assert.Zero(t, w.tree.Clone(bad))
		if bad.IsForged() {
			continue // see TestALinkToAnUnknownNameIsReported
		}
		source := w.Spawn(w.aims.To(bad, Aims{}), w.likes.To(bad, Likes{}))
		assert.True(t, w.Alive(source))
		assert.Empty(t, w.ComponentsOf(source))
	}
}

func TestNamesStandForTheirEntities(t *testing.T) {
	w := newWorld(t)
	ann, bob := core.Entity().Forge("ann"), core.Entity().Forge("bob")
	a, b := w.Spawn(database.Named(ann)), w.Spawn(database.Named(bob), w.aims.To(ann, Aims{}))
	w.likes.Link(ann, bob, Likes{})
	assert.True(t, w.likes.Has(ann, bob))
	w.yields(w.likes.Targets(ann), b)
	w.yields(w.aims.Targets(bob), a)

	w.Destroy(ann)
	w.Spawn(database.Named(ann))
	w.yields(w.aims.Sources(ann))
}

func TestAnEditReplacesLinks(t *testing.T) {
	for name, then := range map[string]func(w *world, k []core.Key){
		"settle":          func(w *world, _ []core.Key) { w.Settle() },
		"unlink":          func(w *world, k []core.Key) { w.likes.Unlink(k[0], k[1]) },
		"old target dies": func(w *world, k []core.Key) { w.Destroy(k[1]) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, relations.DieWithTarget())
			k := w.spawn(4)
			w.likes.Link(k[0], k[1], Likes{1})
			w.likes.Link(k[0], k[2], Likes{2})
			events := record(w.likes)
			w.Edit(k[0], w.likes.To(k[3], Likes{3}))
			then(w, k)
			w.yields(w.likes.Targets(k[0]), k[3])
			assert.Equal(t, []string{"-0>1 {1} live", "-0>2 {2} live", "+0>3 {3} live"}, events())
		})
	}
}

func TestAPanicInASubscriberLosesNoOtherEvent(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(3)
	for _, source := range k[1:] {
		w.aims.Link(source, k[0], Aims{})
		w.likes.Link(source, k[0], Likes{})
	}
	aimed, liked := record(w.aims), record(w.likes)
	w.aims.Unlinked().Subscribe(func(relations.Event[Aims]) { panic("jammed") })
	require.ErrorContains(t, w.Guard(func() { w.Destroy(k[0]) }), "jammed")
	assert.Len(t, aimed(), 2)
	assert.Len(t, liked(), 2)
	assert.Zero(t, w.aims.Component().Count()+w.likes.Component().Count())
}

func TestARunawayCascadeNamesTheRelation(t *testing.T) {
	var failure error
	db := database.New(database.OnError(func(err error) { failure = err }))
	aims := relations.One[Aims](db)
	a, b := db.Spawn(), db.Spawn()
	aims.Linked().Subscribe(func(e relations.Event[Aims]) {
		aims.Link(a, map[core.Key]core.Key{a: b, b: a}[e.Target], Aims{})
	})
	aims.Link(a, b, Aims{})
	require.ErrorIs(t, failure, database.ErrCascade)
	require.ErrorContains(t, failure, "relations_test.Aims")
	assert.Equal(t, 1, aims.SourceCount(a)+aims.SourceCount(b))
}

func TestLinksCanBeObserved(t *testing.T) {
	w := newWorld(t)
	defer w.Close()
	k, items := w.spawn(2), w.likes.Linked().Observe(t.Context()).Observe()
	w.likes.Link(k[0], k[1], Likes{5})
	w.Settle()
	assert.Equal(t, relations.Event[Likes]{Source: k[0], Target: k[1], Data: Likes{5}}, (<-items).V)
}

func TestLookUpsAreSafeInAParallelPass(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(3)
	w.adopt(k[0], k[2], k[1])
	w.likes.Link(k[1], k[2], Likes{})
	w.restore(w)
	w.Share(func() {
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() {
				parent, _ := w.tree.Parent(k[2])
				assert.Equal(t, k[0], parent)
				assert.True(t, w.likes.Has(k[1], k[2]))
			})
		}
		readers.Wait()
	})
}

func TestDeclaring(t *testing.T) {
	w := newWorld(t)
	assert.Same(t, w.aims, relations.One[Aims](w.DB))
	assert.Same(t, w.tree, relations.HierarchyOf(w.DB))
	assert.Equal(t, "relations.ChildOf", w.tree.Component().Name())
	assert.Equal(t, "fond", newWorld(t, relations.Stored(database.Name("fond"))).likes.Component().Name())

	const contradiction = "relations: relations_test.Aims is already declared in another way: choose One or Many, and give its options where it is first declared"
	assert.PanicsWithValue(t, contradiction, func() { relations.One[Aims](w.DB, relations.DieWithTarget()) })
	assert.PanicsWithValue(t, contradiction, func() { relations.Many[Aims](w.DB) })
	assert.ErrorContains(t, w.Guard(func() { relations.One[[]int](w.DB) }), "Clone")
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	w := newWorld(t)
	k, visited := w.spawn(4), 0
	w.likes.Link(k[0], k[3], Likes{})
	w.adopt(k[2], k[3])
	for name, fn := range map[string]func(){
		"one": func() {
			w.aims.Link(k[0], k[1], Aims{})
			w.aims.Link(k[0], k[2], Aims{})
			w.aims.Unlink(k[0], k[2])
		},
		"many": func() {
			w.likes.Link(k[0], k[1], Likes{})
			w.likes.Unlink(k[0], k[1])
		},
		"re-parent": func() {
			_ = w.tree.SetParent(k[2], k[0])
			_ = w.tree.SetParent(k[2], k[1])
		},
		"spawn and destroy a family": func() {
			root := w.Spawn()
			w.Spawn(w.tree.Under(w.Spawn(w.tree.Under(root))))
			w.aims.Link(k[1], root, Aims{})
			w.Destroy(root)
		},
		"read": func() {
			for target := range w.likes.Targets(k[0]) {
				for range w.likes.Sources(target) {
					visited++
				}
				for ancestor := range w.tree.Ancestors(target) {
					for key := range w.tree.Subtree(ancestor) {
						for range w.tree.Children(key) {
							visited++
						}
					}
				}
			}
		},
	} {
		assert.Zero(t, testing.AllocsPerRun(100, func() { fn(); w.Settle() }), name)
	}
	assert.Positive(t, visited)
}

func TestSeveralLinksInOneListAddUp(t *testing.T) {
	for name, give := range map[string]func(w *world, values []database.Value) core.Key{
		"spawn": func(w *world, values []database.Value) core.Key { return w.Spawn(values...) },
		"queued": func(w *world, values []database.Value) core.Key {
			w.Hold()
			defer w.Release()
			return w.Spawn(values...)
		},
		"bulk": func(w *world, values []database.Value) core.Key {
			keys := make([]core.Key, 3)
			w.SpawnInto(keys, values...)
			w.likes.UnlinkAll(keys[0])
			return keys[2]
		},
		"prefab": func(w *world, values []database.Value) core.Key {
			prefab, err := w.NewPrefab(values...)
			require.NoError(t, err)
			return w.Spawn(prefab.Value())
		},
		"after a prefab": func(w *world, values []database.Value) core.Key {
			prefab, err := w.NewPrefab(w.likes.To(w.Spawn(), Likes{}))
			require.NoError(t, err)
			return w.Spawn(append([]database.Value{prefab.Value()}, values...)...)
		},
		"clone": func(w *world, values []database.Value) core.Key {
			return w.Clone(w.Spawn(w.likes.To(w.Spawn(), Likes{})), values...)
		},
		"edit": func(w *world, values []database.Value) core.Key {
			key := w.Spawn(w.likes.To(w.Spawn(), Likes{}))
			w.Edit(key, values...)
			w.Settle()
			return key
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			k := w.spawn(3)
			source := give(w, []database.Value{
				w.likes.To(k[2], Likes{1}), w.aims.To(k[0], Aims{}), w.likes.To(k[0], Likes{2}),
				w.aims.To(k[1], Aims{}), w.likes.To(k[1], Likes{3}), w.likes.To(k[2], Likes{4}),
			})
			w.yields(w.likes.Targets(source), k[2], k[0], k[1])
			w.yields(w.aims.Targets(source), k[1])
			for i, want := range []Likes{{2}, {3}, {4}} {
				got, _ := w.likes.Get(source, k[i])
				assert.Equal(t, want, got)
			}
		})
	}
}
