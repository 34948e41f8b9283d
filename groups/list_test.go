package groups_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func TestListAndClauses(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		assert.Empty(t, groups.List(w.DB))
		first, second := groups.New(w.DB, groups.None(w.x), groups.Any(w.b, w.a)), groups.New(w.DB)
		assert.Equal(t, []*groups.Group{first, second}, groups.List(w.DB))
		assert.Equal(t, []groups.Clause{
			{Components: []database.AnyComponent{w.a, w.b}},
			{Components: []database.AnyComponent{w.x}, Negated: true},
		}, first.Clauses())
		first.Release()
		assert.Equal(t, []*groups.Group{second}, groups.List(w.DB))
	})
}
