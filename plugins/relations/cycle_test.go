package relations_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

type Imports struct{ Line int }

// newReportingWorld returns a world, and a function that takes the errors so far.
func newReportingWorld(t require.TestingT) (*world, func() []error) {
	var reported []error
	db := database.New(database.OnError(func(err error) { reported = append(reported, err) }))
	w := &world{db, t, relations.One[Aims](db), relations.Many[Likes](db), relations.HierarchyOf(db), database.Register[Hull](db)}
	return w, func() (taken []error) {
		taken, reported = reported, nil
		return taken
	}
}

func requireOneError(t *testing.T, reported []error, want error, text string) {
	t.Helper()
	require.Len(t, reported, 1)
	require.ErrorIs(t, reported[0], want)
	require.ErrorContains(t, reported[0], text)
}

func arrows(a, b, c core.Key) string { return fmt.Sprintf("%v -> %v -> %v -> %v", a, b, c, a) }

func TestAnAcyclicRelationReportsThePath(t *testing.T) {
	for name, declare := range map[string]func(*database.DB, ...relations.Option) *relations.Relation[Imports]{
		"one": relations.One[Imports], "many": relations.Many[Imports],
	} {
		t.Run(name, func(t *testing.T) {
			w, reported := newReportingWorld(t)
			imports, k := declare(w.DB, relations.Acyclic()), w.spawn(4)
			for i := range 3 {
				require.True(t, imports.Link(k[i], k[i+1], Imports{i}))
			}
			for _, closeCycle := range []func(){
				func() { assert.False(t, imports.Link(k[2], k[0], Imports{9})) },
				func() { w.inLoop(func() { assert.True(t, imports.Link(k[2], k[0], Imports{9})) }) },
				func() { w.Edit(k[2], imports.To(k[3], Imports{2}), imports.To(k[0], Imports{9})) },
			} {
				closeCycle()
				w.Settle()
				requireOneError(t, reported(), relations.ErrCycle, arrows(k[2], k[0], k[1]))
				w.yields(imports.Targets(k[2]), k[3])
				data, _ := imports.Get(k[2], k[3])
				assert.Equal(t, Imports{2}, data)
			}
			w.Edit(k[3], imports.To(core.KeyFromBits(1<<57|1<<31), Imports{}))
			assert.False(t, imports.Link(k[3], k[3], Imports{}))
			requireOneError(t, reported(), relations.ErrCycle, fmt.Sprintf("%v -> %v", k[3], k[3]))

			w.Together(func() { // turned round, with a cycle only half way
				w.Edit(k[2], imports.To(k[1], Imports{}))
				w.Edit(k[1], imports.To(k[3], Imports{}))
			})
			assert.Empty(t, reported())
			w.yields(imports.Sources(k[1]), k[0], k[2])
		})
	}
}

func TestTheHierarchyReportsThePath(t *testing.T) {
	w, reported := newReportingWorld(t)
	k := w.spawn(100)
	for i := range 99 {
		w.adopt(k[i+1], k[i])
	}
	require.ErrorContains(t, w.tree.SetParent(k[2], k[0]), arrows(k[2], k[0], k[1]))
	require.ErrorContains(t, w.tree.SetParent(k[99], k[0]), "(68 more)")
	w.Edit(k[2], w.tree.Under(k[0]))
	w.Settle()
	requireOneError(t, reported(), relations.ErrCycle, arrows(k[2], k[0], k[1]))
}

func TestALinkToAnUnknownNameIsReported(t *testing.T) {
	w, reported := newReportingWorld(t)
	name, known := core.Entity().Forge("nobody"), w.Spawn()
	key := w.Spawn(w.likes.To(name, Likes{}), w.likes.To(known, Likes{}))
	requireOneError(t, reported(), relations.ErrAbsent, name.String())
	w.yields(w.likes.Targets(key), known)

	w.Edit(key, w.likes.To(name, Likes{}))
	w.Settle()
	requireOneError(t, reported(), relations.ErrAbsent, key.String())
	assert.False(t, w.Alive(w.Spawn(w.tree.Under(name))))
	requireOneError(t, reported(), relations.ErrAbsent, "ChildOf")

	home := newWorld(t)
	home.Together(func() {
		key = home.Spawn(home.aims.To(name, Aims{}))
		home.Spawn(database.Named(name))
	})
	w.receive(home, key)
	requireOneError(t, reported(), relations.ErrAbsent, name.String())
}

func TestOnlyLinksThatCloseACycleAreRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, reported := newReportingWorld(t)
		imports, keys := relations.Many[Imports](w.DB, relations.Acyclic()), w.spawn(9)
		targets := map[core.Key][]core.Key{}
		var reaches func(from, to core.Key) bool
		reaches = func(from, to core.Key) bool {
			return from == to || slices.ContainsFunc(targets[from], func(next core.Key) bool { return reaches(next, to) })
		}
		for range 50 {
			source, target := rapid.SampledFrom(keys).Draw(t, "source"), rapid.SampledFrom(keys).Draw(t, "target")
			switch cyclic := reaches(target, source); {
			case imports.Unlink(source, target):
				targets[source] = slices.DeleteFunc(targets[source], func(key core.Key) bool { return key == target })
			case imports.Link(source, target, Imports{}):
				require.False(t, cyclic)
				targets[source] = append(targets[source], target)
			default:
				require.True(t, cyclic)
				require.Len(t, reported(), 1)
			}
		}
		w.restore(w)
		require.Empty(t, reported())
		for _, key := range keys {
			w.yields(imports.Targets(key), targets[key]...)
		}
	})
}

func TestACycleInAParcelIsBroken(t *testing.T) {
	home := newWorld(t)
	loose, k := relations.Many[Imports](home.DB), home.spawn(3)
	for i := range k {
		loose.Link(k[i], k[(i+1)%3], Imports{})
	}
	w, reported := newReportingWorld(t)
	imports := relations.Many[Imports](w.DB, relations.Acyclic())
	k = w.receive(home, k...)
	requireOneError(t, reported(), relations.ErrCycle, arrows(k[0], k[1], k[2]))
	assert.Equal(t, 2, imports.Component().Count())
}
