package groups_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func TestListAndClauses(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		assert.Empty(t, groups.List(w.DB))
		first, second := groups.New(w.DB, groups.Without(w.x), groups.WithAny(w.b, w.a)), groups.New(w.DB)
		assert.Equal(t, []*groups.Group{first, second}, groups.List(w.DB))
		assert.Equal(t, []groups.Clause{
			{Components: []database.AnyComponent{w.a, w.b}},
			{Components: []database.AnyComponent{w.x}, Negated: true},
		}, first.Clauses())
		before := groups.List(w.DB)
		first.Release()
		assert.Equal(t, []*groups.Group{first, second}, before)
		assert.Equal(t, []*groups.Group{second}, groups.List(w.DB))
	})
}

func TestATraceNamesThePhaseOfAnEvent(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		group := groups.New(w.DB, groups.With(w.a))
		group.Events().Subscribe(func(database.Event) {})
		w.a.Events().Subscribe(func(database.ValueEvent[A]) {})
		var names []string
		w.Hub().Trace(func(span core.Span) {
			if span.Type == core.SpanEvent {
				names = append(names, span.Name)
			}
		})
		key := w.Spawn(w.a.Of(1))
		w.a.Set(key, 2)
		w.Settle()
		w.Destroy(key)
		a, g := w.a.Name(), group.Name()
		assert.Equal(t, []string{
			g + " added", a + " added", a + " changed", g + " removing", a + " removing", g + " removed", a + " removed",
		}, names)
	})
}
