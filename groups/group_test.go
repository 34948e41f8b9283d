package groups_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	A int
	B int
	X int
)

type world struct {
	*database.DB
	a *database.Component[A]
	b *database.Component[B]
	x *database.Component[X]
}

// inEachStorage runs test with each mix of stored and sparse components, since by
// rule 5 that makes no difference to a group.
func inEachStorage(t *testing.T, test func(*testing.T, world)) {
	for mix := range 8 {
		t.Run(fmt.Sprintf("sparse=%03b", mix), func(t *testing.T) {
			options := func(bit int) []database.ComponentOption {
				return []database.ComponentOption{database.Sparse()}[:mix>>bit&1]
			}
			db := database.New()
			defer db.Close()
			test(t, world{db, database.Register[A](db, options(0)...), database.Register[B](db, options(1)...), database.Register[X](db, options(2)...)})
		})
	}
}

// record lists a stream's events as "slot type".
func record(stream *core.Stream[database.Event]) *[]string {
	lines := new([]string)
	stream.Subscribe(func(e database.Event) { *lines = append(*lines, fmt.Sprint(e.Key.Slot(), " ", e.Type)) })
	return lines
}

func assertMembers(t *testing.T, g *groups.Group, want ...core.Key) {
	t.Helper()
	assert.ElementsMatch(t, want, slices.Collect(g.All()), g.Name())
	assert.Equal(t, len(want), g.Count(), g.Name())
	for key := range g.DB().All() {
		assert.Equal(t, slices.Contains(want, key), g.Contains(key), g.Name())
	}
}

// Rule 5: any component works in any term.
func TestTerms(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		none, a, b := w.Spawn(), w.Spawn(w.a.Of(1)), w.Spawn(w.b.Of(1))
		ax, ab := w.Spawn(w.a.Of(1), w.x.Of(1)), w.Spawn(w.a.Of(1), w.b.Of(1))
		assertMembers(t, groups.New(w.DB), none, a, b, ax, ab)
		assertMembers(t, groups.New(w.DB, groups.With(w.a, w.b)), ab)
		assertMembers(t, groups.New(w.DB, groups.Without(w.b, w.x)), none, a)
		assertMembers(t, groups.New(w.DB, groups.WithAny(w.a, w.b), groups.Without(w.x)), a, b, ab)
		assertMembers(t, groups.New(w.DB, groups.WithAny(w.a, w.b), groups.WithAny(w.b, w.x)), b, ax, ab)
		assert.False(t, groups.New(w.DB).Contains(core.Key{}))
	})
}

func TestEqualDefinitionsShareAGroupUntilReleased(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		g := groups.New(w.DB, groups.With(w.a, w.b), groups.Without(w.x))
		assert.Same(t, g, groups.New(w.DB, groups.Without(w.x), groups.WithAny(w.b), groups.With(w.a, w.a)))
		got, observable := record(g.Events()), g.Added().Observe(t.Context())
		g.Release()
		key := w.Spawn(w.a.Of(1), w.b.Of(1))
		assertMembers(t, g, key)

		g.Release()
		w.Destroy(key)
		key = w.Spawn(w.a.Of(1), w.b.Of(1))
		assertMembers(t, g)
		assert.Equal(t, []string{"0 added"}, *got)
		items, err := observable.ToSlice(0)
		require.NoError(t, err)
		assert.Len(t, items, 1)
		assert.PanicsWithValue(t, "groups: "+g.Name()+" was released more often than New returned it", g.Release)
		assertMembers(t, groups.New(w.DB, groups.With(w.a, w.b), groups.Without(w.x)), key)
	})
}

// Rule 10: every subscriber finds every group in agreement with the database.
func TestGroupsAgreeInsideCallbacks(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		var g *groups.Group
		w.Events().Subscribe(func(database.AnyEvent) {
			assertMembers(t, g, slices.DeleteFunc(slices.Collect(w.All()), func(key core.Key) bool { return !w.a.Has(key) })...)
		})
		g = groups.New(w.DB, groups.With(w.a))
		got := record(g.Events())
		w.SpawnMany(2, w.a.Of(1))
		g.EditMembers(w.b.Of(1))
		assert.Equal(t, 2, w.b.Count())
		g.DestroyMembers()
		assert.Equal(t, []string{"0 added", "1 added", "0 removing", "1 removing", "0 removed", "1 removed"}, *got)
	})
}

// Rule 10: a replay that starts in a loop tells of each member once.
func TestReplayTakesItsTurn(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		g := groups.New(w.DB, groups.With(w.a))
		w.Spawn(w.a.Of(1))
		var got *[]string
		for key := range g.All() {
			w.Spawn(w.a.Of(1))
			got = record(g.Replay())
			w.Destroy(key)
		}
		assert.Equal(t, []string{"0 added", "1 added", "0 removing", "0 removed"}, *got)
	})
}

func TestMistakesPanicWithARemedy(t *testing.T) {
	db := database.New()
	a := database.Register[A](db, database.Name("a"))
	for message, mistake := range map[string]func(){
		"WithAny of no components matches nothing: give it at least one": func() { groups.WithAny() },
		"a term has a nil component: get one from database.Register":     func() { groups.New(db, groups.With(nil)) },
		"a is both required and excluded: drop one of the terms":         func() { groups.New(db, groups.With(a), groups.Without(a)) },
		"component a belongs to another world: register it in this one":  func() { groups.New(database.New(), groups.With(a)) },
		"NewMirror inside a loop or a callback: call it after that ends": func() { db.Share(func() { groups.NewMirror(t.Context(), db) }) },
	} {
		assert.ErrorContains(t, db.Guard(mistake), "groups: "+message)
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		g := groups.New(w.DB, groups.With(w.a), groups.Without(w.x))
		g.Events().Subscribe(func(database.Event) {})
		assert.Zero(t, testing.AllocsPerRun(20, func() {
			w.SpawnMany(10, w.a.Of(1))
			for key := range g.All() {
				if g.Contains(key) && g.Count() > 0 {
					w.x.Set(key, 1)
					w.x.Remove(key)
				}
			}
			g.EditMembers(w.b.Of(1))
			g.DestroyMembers()
		}))
	})
}

func TestHandlesPrintAsTheirNames(t *testing.T) {
	db := database.New()
	c := database.Register[int](db, database.Name("score"))
	g := groups.New(db, groups.With(c))
	assert.Equal(t, "score "+g.Name(), fmt.Sprint(c, g))
}
