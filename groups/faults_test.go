package groups_test

// Each test here is a fault that some ECS has shipped.

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/groups"
)

func TestGroupsMadeBeforeAndAfterTheirArchetypes(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		before := groups.New(w.DB, groups.With(w.a))
		first := w.Spawn(w.a.Of(1), w.b.Of(1))
		after := groups.New(w.DB, groups.With(w.b))
		got := record(after.Added())
		second := w.Spawn(w.a.Of(1), w.b.Of(1)) // by a way that was cached without the group
		assertMembers(t, before, first, second)
		assertMembers(t, after, first, second)
		assert.Equal(t, []string{"1 added"}, *got)
	})
}

// Rule 10: events alternate strictly for {A, not X}.
func TestExcludedComponentComesAndGoes(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		g := groups.New(w.DB, groups.With(w.a), groups.Without(w.x))
		got, key := record(g.Events()), w.Spawn()
		w.a.Set(key, 1)
		w.x.Set(key, 1)
		w.a.Remove(key)
		w.x.Remove(key)
		assertMembers(t, g)
		w.a.Set(key, 1)
		assertMembers(t, g, key)
		assert.Equal(t, []string{"0 added", "0 removing", "0 removed", "0 added"}, *got)
	})
}

// Rule 12: leaving a loop early, however often, uses nothing up.
func TestLeaveALoopEarlyOnEveryTick(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		g := groups.New(w.DB, groups.With(w.a))
		w.SpawnMany(300, w.a.Of(1))
		for range 299 {
			for key := range g.All() {
				w.Destroy(key)
				break
			}
		}
		assert.Equal(t, 1, g.Count())
	})
}
