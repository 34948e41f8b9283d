package relations_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

func TestReparenting(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(5)
	w.adopt(k[0], k[2], k[1])
	w.adopt(k[2], k[3])
	w.adopt(k[1], k[4])
	w.yields(w.tree.Subtree(k[0]), k[0], k[2], k[3], k[1], k[4])
	w.yields(w.tree.Subtree(k[2]), k[2], k[3])
	events := record(w.tree)

	w.adopt(k[0], k[2])
	w.yields(w.tree.Children(k[0]), k[2], k[1])
	w.adopt(k[1], k[2])
	w.yields(w.tree.Children(k[1]), k[4], k[2])
	w.yields(w.tree.Ancestors(k[3]), k[2], k[1], k[0])
	assert.Equal(t, 2, w.tree.ChildCount(k[1]))
	assert.True(t, w.tree.RemoveParent(k[2]))
	assert.False(t, w.tree.RemoveParent(k[2]))
	assert.Equal(t, []string{"-2>0 {} live", "+2>1 {} live", "-2>1 {} live"}, events())

	w.Edit(k[4], w.tree.Under(core.Key{}))
	w.Settle()
	assert.Equal(t, []string{"-4>1 {} live"}, events())

	w.Destroy(k[0])
	assert.ElementsMatch(t, k[2:], slices.Collect(w.All()))
}

func TestBreakingALoopReleasesTheWorld(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(3)
	w.adopt(k[0], k[1])
	w.adopt(k[1], k[2])
	for _, seq := range []func(func(core.Key) bool){w.tree.Children(k[1]), w.tree.Ancestors(k[2]), w.tree.Subtree(k[0])} {
		for range seq {
			assert.True(t, w.Held())
			break
		}
		assert.False(t, w.Held())
	}
}

func TestACycleIsRefused(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(4)
	w.adopt(k[0], k[1])
	w.adopt(k[1], k[2])
	var refused [][2]core.Key
	w.tree.Refused().Subscribe(func(e relations.Event[relations.ChildOf]) {
		refused = append(refused, [2]core.Key{e.Source, e.Target})
	})

	require.ErrorIs(t, w.tree.SetParent(k[0], k[0]), relations.ErrCycle)
	require.ErrorIs(t, w.tree.SetParent(k[0], k[2]), relations.ErrCycle)
	w.inLoop(func() {
		require.ErrorIs(t, w.tree.SetParent(k[0], k[2]), relations.ErrCycle)
		w.adopt(k[2], k[3])
		w.adopt(k[3], k[0])
	})
	w.Edit(k[1], w.tree.Under(k[3]))
	w.Settle()
	assert.Equal(t, [][2]core.Key{{k[0], k[3]}, {k[1], k[3]}}, refused)
	w.yields(w.tree.Subtree(k[0]), k...)

	w.inLoop(func() {
		w.tree.RemoveParent(k[1])
		w.adopt(k[3], k[0]) // a cycle now, but not in its turn
	})
	w.yields(w.tree.Subtree(k[1]), k[1], k[2], k[3], k[0])
}

func TestAChildIsLinkedBeforeAnyoneHearsOfIt(t *testing.T) {
	w := newWorld(t)
	ship, heard := w.Spawn(), 0
	w.Added().Subscribe(func(e database.Event) {
		heard++
		assert.Equal(t, ship, w.parent(e.Key))
	})
	w.Spawn(w.tree.Under(ship))
	w.SpawnMany(2, w.tree.Under(ship))
	assert.Equal(t, 3, heard)
}

func TestAChildOfTheDeadDies(t *testing.T) {
	w := newWorld(t)
	ship := w.Spawn()
	w.inLoop(func() {
		w.Destroy(ship)
		w.Spawn(w.tree.Under(ship))
	})
	assert.Zero(t, w.Count())
	assert.True(t, w.Alive(w.Spawn(w.tree.Under(core.Key{}))))
}

func TestADeepChainIsDestroyed(t *testing.T) {
	const depth = 100_000
	for name, teardown := range map[string]func(w *world, ledger, dying core.Key){
		"alone": func(*world, core.Key, core.Key) {},
		"with other changes": func(w *world, ledger, dying core.Key) {
			w.hull.Set(ledger, 1)
			w.hull.Remove(ledger)
			if parent, ok := w.tree.Parent(dying); ok {
				w.aims.Link(ledger, parent, Aims{})
			}
		},
		"by a teardown that destroys children itself": func(w *world, ledger, dying core.Key) {
			for child := range w.tree.Children(dying) {
				w.Destroy(child)
			}
			w.hull.Set(ledger, 1)
			w.hull.Remove(ledger)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, relations.DieWithTarget())
			ledger, chain, deaths := w.Spawn(), w.spawn(depth), 0
			for i := 1; i < depth; i++ {
				if name == "with other changes" && i%2 == 0 { // through two relations
					w.likes.Link(chain[i], chain[i-1], Likes{})
				} else {
					w.adopt(chain[i-1], chain[i])
				}
			}
			w.likes.Link(w.Spawn(), chain[depth-1], Likes{})
			w.Removing().Subscribe(func(e database.Event) {
				deaths++
				teardown(w, ledger, e.Key)
			})
			w.Destroy(chain[0])
			assert.Equal(t, depth+1, deaths)
			w.yields(w.All(), ledger)
		})
	}
}

func TestADeepChainIsBuiltWalkedAndRestored(t *testing.T) {
	const depth = 100_000
	w := newWorld(t)
	chain := w.spawn(depth)
	for _, first := range []int{1, 2} { // pairs, and then those joined
		for i := first; i < depth; i += 2 {
			w.adopt(chain[i-1], chain[i])
		}
	}
	w.restore(w)
	require.ErrorIs(t, w.tree.SetParent(chain[0], chain[depth-1]), relations.ErrCycle)
	assert.True(t, slices.Equal(chain, slices.Collect(w.tree.Subtree(chain[0]))))
	assert.Len(t, slices.Collect(w.tree.Ancestors(chain[depth-1])), depth-1)
	w.inLoop(func() {
		for _, key := range chain {
			w.Destroy(key)
		}
	})
	assert.Zero(t, w.Count())
}

func (w *world) prefab(values ...database.Value) *database.Prefab {
	prefab, err := w.NewPrefab(values...)
	require.NoError(w.t, err)
	return prefab
}

func (w *world) hulls(root core.Key) (hulls []Hull) {
	for key := range w.tree.Subtree(root) {
		hull, _ := w.hull.Get(key)
		hulls = append(hulls, hull)
	}
	return hulls
}

func TestPrefabsHaveChildren(t *testing.T) {
	w := newWorld(t)
	barrel := w.prefab(w.hull.Of(1))
	turret := w.prefab(w.hull.Of(10), w.tree.WithChildren(barrel, barrel))
	ship := w.prefab(w.hull.Of(100), w.tree.WithChildren(turret, barrel))

	ships := make([]core.Key, 3)
	w.SpawnInto(ships[:2], ship.Value())
	w.inLoop(func() { ships[2] = w.Spawn(ship.Value()) })
	for _, key := range ships {
		assert.Equal(t, []Hull{100, 10, 1, 1, 1}, w.hulls(key))
		assert.Equal(t, []database.AnyComponent{w.hull}, w.ComponentsOf(key))
	}
	assert.Equal(t, []Hull{100}, w.hulls(w.Spawn(ship.Value(), w.tree.WithChildren())))
	w.Edit(ships[0], w.tree.WithChildren(barrel))
	assert.Equal(t, []Hull{100, 10, 1, 1, 1, 1}, w.hulls(ships[0]))

	count := w.Count()
	w.inLoop(func() { w.Destroy(w.Spawn(ship.Value())) })
	w.restore(w)
	assert.Equal(t, count, w.Count())
	assert.Panics(t, func() { w.tree.WithChildren(nil) })
}

func TestCloningASubtree(t *testing.T) {
	w := newWorld(t)
	name := core.Entity().Forge("fleet")
	fleet := w.Spawn(database.Named(name))
	ship := w.Spawn(w.hull.Of(1), w.tree.Under(fleet))
	w.Spawn(w.hull.Of(3), w.tree.Under(w.Spawn(w.hull.Of(2), w.tree.Under(ship))))
	w.Spawn(w.hull.Of(4), w.tree.Under(ship))

	twin := w.tree.Clone(ship, w.hull.Of(9))
	w.yields(w.tree.Children(fleet), ship, twin)
	assert.Equal(t, []Hull{0, 1, 2, 3, 4, 9, 2, 3, 4}, w.hulls(fleet))
	assert.Zero(t, w.tree.Clone(ship, database.Named(name)))
	assert.Equal(t, 9, w.Count())
}

func TestEveryQueuedEditGivesItsChildren(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.hull.Of(0))
	w.inLoop(func() {
		for _, hull := range []Hull{1, 2, 3, 3, 4} {
			w.Edit(key, w.tree.WithChildren(w.prefab(w.hull.Of(hull))))
		}
	})
	assert.Equal(t, []Hull{0, 1, 2, 3, 3, 4}, w.hulls(key))
}

func TestAQueuedEditGivesChildrenToAQueuedPrefab(t *testing.T) {
	w := newWorld(t)
	ship, more := w.prefab(w.tree.WithChildren(w.prefab(w.hull.Of(1)))), w.tree.WithChildren(w.prefab(w.hull.Of(2)))
	var key core.Key
	w.inLoop(func() {
		key = w.Spawn(ship.Value())
		w.Edit(key, more)
	})
	assert.Equal(t, []Hull{0, 1, 2}, w.hulls(key))
}
