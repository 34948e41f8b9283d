package app_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
)

// Rule 14. It takes more than a dozen systems to tell a stable sort from another.
func TestManySystemsOfOnePriorityKeepTheOrderOfDeclaration(t *testing.T) {
	r, j := newRoom(t, app.Manual()), new(journal)
	var byPriority [2][]string
	for i := range 40 {
		name := fmt.Sprint("system ", i)
		require.NoError(t, r.Add(name, j.task(name), app.Priority(i%2)))
		byPriority[i%2] = append(byPriority[i%2], name)
	}
	require.NoError(t, r.Start())
	step(t, r, 1)
	j.expect(t, slices.Concat(byPriority[1], byPriority[0])...)
}

func TestAConstraintMovesTheSystemThatAsks(t *testing.T) {
	expectOrders(t, map[string]placements{
		"d a b c e": {"d": {app.Before("a")}},
		"b c d a e": {"a": {app.After("d")}},
		"a e d b c": {"d": {app.Before("b")}, "e": {app.Before("d")}},
		"e d a b c": {"d": {app.Before("a"), app.After("e")}},
		"e a b c d": {"a": {app.Before("b"), app.After("e")}},
		"b c d e a": {"a": {app.After("e")}, "c": {app.Before("a")}},
		"d e c a b": {"c": {app.Priority(9)}, "d": {app.Before("c")}, "e": {app.Before("c")}},
	})
}

func TestNoPriorityPassesFirstOrLast(t *testing.T) {
	highest, lowest := app.Priority(math.MaxInt), app.Priority(math.MinInt)
	expectOrders(t, map[string]placements{
		"e a b c d": {"a": {highest}, "e": {app.First(), lowest}},
		"b c d e a": {"a": {app.Last(), highest}, "e": {lowest}},
		"e c d a b": {"c": {app.First()}, "d": {app.First()}, "e": {app.First(), app.Priority(1)}},
		"d e b c a": {"a": {app.Last(), app.Priority(-1)}, "b": {app.Last()}, "c": {app.Last()}},
		"e b c d a": {"a": {app.First(), app.Last()}, "e": {app.Last(), app.First()}},
		"d a b c e": {"d": {app.In(app.Input), app.Last()}, "e": {app.In(app.Output), app.First()}},
	})
}

func TestAConstraintPassesFirstAndLast(t *testing.T) {
	expectOrders(t, map[string]placements{
		"e c a b d": {"c": {app.First()}, "e": {app.Before("c")}},
		"b d e c a": {"c": {app.Last()}, "a": {app.After("c")}},
		"d e b a c": {"b": {app.Last()}, "c": {app.Last()}, "a": {app.After("b")}},
		"a b e c d": {"e": {app.First(), app.After("b")}},
		"b c a d e": {"a": {app.Last(), app.Before("d")}},
	})
}

// placements are options for some of the systems a to e.
type placements map[string][]app.SystemOption

func expectOrders(t *testing.T, cases map[string]placements) {
	t.Helper()
	for want, options := range cases {
		r := newRoom(t, app.Manual())
		for name := range strings.FieldsSeq("a b c d e") {
			require.NoError(t, r.Add(name, app.Logic{}, options[name]...))
		}
		require.NoError(t, r.Start())
		var names []string
		for _, s := range r.DescribeSystems() {
			names = append(names, s.Name)
		}
		assert.Equal(t, strings.Fields(want), names)
	}
}
