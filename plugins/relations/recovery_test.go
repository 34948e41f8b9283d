package relations_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// storedTargets returns the targets in a source's component.
func storedTargets(component database.AnyComponent, source core.Key) (targets []core.Key) {
	value, ok := component.GetAny(source)
	if !ok {
		return nil
	}
	target := func(link reflect.Value) core.Key { return link.FieldByName("Target").Interface().(core.Key) }
	links := reflect.ValueOf(value).FieldByName("Links")
	if !links.IsValid() {
		return []core.Key{target(reflect.ValueOf(value))}
	}
	for i := range links.Len() {
		targets = append(targets, target(links.Index(i)))
	}
	return targets
}

// requireTrue checks both directions of a relation against its component. dead is keys
// that may have had links.
func requireTrue[R any](t require.TestingT, r *relations.Relation[R], dead ...core.Key) {
	db, sources := r.Component().DB(), map[core.Key][]core.Key{}
	keys := slices.Collect(db.All())
	for _, key := range keys {
		targets := storedTargets(r.Component(), key)
		require.Equal(t, len(targets) != 0, r.Component().Has(key), "%v has a component without links", key)
		for _, target := range targets {
			require.True(t, db.Alive(target), "%v is linked to %v", key, target)
			sources[target] = append(sources[target], key)
		}
	}
	for _, key := range append(keys, dead...) {
		require.ElementsMatch(t, storedTargets(r.Component(), key), slices.Collect(r.Targets(key)), "targets of %v", key)
		require.ElementsMatch(t, sources[key], slices.Collect(r.Sources(key)), "sources of %v", key)
	}
}

func (w *world) requireTrue(dead ...core.Key) {
	requireTrue(w.t, w.aims, dead...)
	requireTrue(w.t, w.likes, dead...)
	requireTrue(w.t, relations.One[relations.ChildOf](w.DB), dead...)
}

// A fuse panics at one of its calls.
type fuse struct{ left int }

func (f *fuse) burn() {
	if f.left--; f.left == 0 {
		panic("blown")
	}
}

// fused is link data whose Clone may panic.
type fused struct{ Fuse *fuse }

func (f fused) Clone() fused {
	if f.Fuse != nil {
		f.Fuse.burn()
	}
	return f
}

func TestLinksOutliveAnyPanic(t *testing.T) {
	for name, declare := range map[string]func(*database.DB, ...relations.Option) *relations.Relation[fused]{
		"one": relations.One[fused], "many": relations.Many[fused],
	} {
		for n, blown := 1, true; blown; n++ {
			f := new(fuse)
			ok := t.Run(fmt.Sprint(name, "/", n), func(t *testing.T) {
				w := newWorld(t)
				defer w.Close()
				r, k, heard := declare(w.DB), w.spawn(8), map[[2]core.Key]int{}
				r.Linked().Observe(t.Context())
				for delta, stream := range map[int]*core.Stream[relations.Event[fused]]{1: r.Linked(), -1: r.Unlinked()} {
					stream.Subscribe(func(relations.Event[fused]) { f.burn() })
					stream.Subscribe(func(e relations.Event[fused]) { heard[[2]core.Key{e.Source, e.Target}] += delta })
				}
				w.Events().Subscribe(func(database.AnyEvent) { f.burn() })
				for _, source := range k[2:6] {
					r.Link(source, k[1], fused{f})
					r.Link(source, k[0], fused{f})
				}
				w.adopt(k[0], k[5])
				journal, err := w.NewJournal()
				require.NoError(t, err)
				checkpoint := journal.Checkpoint()

				f.left = n
				for i, change := range []func(){
					func() { r.Link(k[2], k[6], fused{f}) },
					func() { r.Unlink(k[3], k[0]) },
					func() { w.Edit(k[3], r.To(k[7], fused{f})); w.Settle() },
					func() { w.SpawnMany(2, r.To(k[0], fused{f})) },
					func() { w.Clone(k[4]) },
					func() { w.DestroyMany(k[:2]) },
					func() {
						if !journal.Sealed(checkpoint) { // by a panic in Clone
							require.NoError(t, journal.Rewind(checkpoint))
						}
					},
				} {
					journal.Checkpoint()
					_ = w.Guard(change)
					_ = w.Guard(w.Settle)
					t.Log("change", i)
					requireTrue(t, r, k...)
					w.requireTrue(k...)
					require.Equal(t, w.Alive(k[0]), w.Alive(k[5]), "a child dies with its parent")
					for ends, count := range heard {
						require.Equal(t, map[bool]int{true: 1}[r.Has(ends[0], ends[1])], count, "events of %v", ends)
					}
				}
			})
			blown = ok && f.left <= 0
		}
	}
}

// runAway starts a cascade that never ends, and calls fn in each of its generations.
func runAway(db *database.DB, fn func(generation int)) {
	var again *database.Deferred[int]
	again = database.NewDeferred(db, "a runaway", func(generation int) {
		fn(generation)
		again.Call(generation + 1)
	})
	again.Call(0)
}

func TestLinksAreTrueAgainAfterARunawayCascade(t *testing.T) {
	const limit = 6
	for name, start := range map[string]func(db *database.DB, fn func()){
		"from a call":   func(_ *database.DB, fn func()) { fn() },
		"from settling": func(db *database.DB, fn func()) { db.AtSettle("start", fn); db.Settle() },
	} {
		for last := range limit + 1 {
			t.Run(fmt.Sprint(name, "/", last), func(t *testing.T) {
				var failure error
				db := database.New(database.CascadeLimit(limit), database.OnError(func(err error) { failure = err }))
				w := &world{db, t, relations.One[Aims](db), relations.Many[Likes](db), relations.HierarchyOf(db), database.Register[Hull](db)}
				turret := w.prefab(w.hull.Of(2), w.tree.WithChildren(w.prefab(w.hull.Of(3))))
				brood := w.tree.WithChildren(turret)
				k := w.spawn(8)
				w.adopt(k[0], k[1], k[2])
				w.adopt(k[1], k[3])
				w.aims.Link(k[4], k[0], Aims{})
				w.likes.Link(k[5], k[0], Likes{})
				w.likes.Link(k[6], k[5], Likes{})
				// These wait a generation longer than the death and the edit, and may be dropped.
				w.Removing().Subscribe(func(e database.Event) {
					if e.Key == k[0] {
						w.DestroyMany([]core.Key{k[1], k[4], k[7]})
					}
				})
				var ship, orphan core.Key
				start(db, func() {
					runAway(db, func(generation int) {
						if generation == last {
							w.Destroy(k[0])
							w.Edit(k[7], w.hull.Of(1), brood, w.aims.To(core.Key{}, Aims{}))
							w.Edit(k[6], w.likes.To(k[4], Likes{}))
							ship, orphan = w.Spawn(w.hull.Of(1), brood), w.Spawn(w.tree.Under(k[0]))
							_ = w.tree.SetParent(k[5], k[6])
						}
					})
				})
				require.ErrorIs(t, failure, database.ErrCascade)
				w.Settle()

				w.requireTrue(k...)
				for _, key := range k[1:4] {
					assert.Equal(t, w.Alive(k[0]), w.Alive(key), "a descendant dies with its ancestor")
				}
				assert.False(t, w.Alive(orphan))
				for _, key := range []core.Key{ship, k[7]} {
					if w.hull.Has(key) {
						assert.Equal(t, []Hull{1, 2, 3}, w.hulls(key))
						assert.Equal(t, []database.AnyComponent{w.hull}, w.ComponentsOf(key))
					}
				}
				root := w.Spawn()
				leaf := w.Spawn(w.tree.Under(root))
				w.inLoop(func() {
					require.ErrorIs(t, w.tree.SetParent(root, leaf), relations.ErrCycle, "no dropped call is still waited for")
				})
			})
		}
	}
}

func TestARelationDeclaredInTheMiddleOfAChangeIsTrue(t *testing.T) {
	// An import has brought the links, in k: 1 and 2 are children of 0, and 3 likes 0 and 1.
	for name, prepare := range map[string]func(w, from *world, k []core.Key) (change func()){
		"destroy a target": func(w, _ *world, k []core.Key) func() { return func() { w.Destroy(k[0]) } },
		"destroy a source": func(w, _ *world, k []core.Key) func() { return func() { w.DestroyMany(k[2:]) } },
		"remove the links": func(w, _ *world, k []core.Key) func() { return func() { w.ComponentsOf(k[1])[0].Remove(k[1]) } },
		"clone":            func(w, _ *world, k []core.Key) func() { return func() { w.Clone(k[1]) } },
		"import": func(w, from *world, _ []core.Key) func() {
			return func() { w.receive(from, slices.Collect(from.All())...) }
		},
		"restore": func(w, _ *world, k []core.Key) func() {
			var image database.Image
			require.NoError(w.t, w.Capture(&image))
			w.Clone(k[3])
			return func() { require.NoError(w.t, w.Restore(&image)) }
		},
		"rewind": func(w, _ *world, k []core.Key) func() {
			journal, err := w.NewJournal()
			require.NoError(w.t, err)
			checkpoint := journal.Checkpoint()
			w.Destroy(k[2])
			w.Clone(k[3]) // in its slot
			return func() { require.NoError(w.t, journal.Rewind(checkpoint)) }
		},
	} {
		for n, made := 1, true; made; n++ {
			made = false
			t.Run(fmt.Sprint(name, "/", n), func(t *testing.T) {
				from, w := newWorld(t), &world{DB: database.New(), t: t}
				k := from.spawn(4)
				from.adopt(k[0], k[1], k[2])
				from.likes.Link(k[3], k[0], Likes{})
				from.likes.Link(k[3], k[1], Likes{})
				k = w.receive(from, k...)
				w.Settle()
				change, left := prepare(w, from, k), n
				callback := func() {
					if left--; left == 0 {
						w.aims, w.likes, w.tree, made = relations.One[Aims](w.DB), relations.Many[Likes](w.DB), relations.HierarchyOf(w.DB), true
					}
				}
				w.Events().Subscribe(func(database.AnyEvent) { callback() })
				w.History().Subscribe(func(database.HistoryEvent) { callback() })
				if change(); !made {
					return
				}
				w.requireTrue(k...)
				w.Destroy(k[1])
				w.Settle()
				w.requireTrue(k...)
			})
		}
	}
}
