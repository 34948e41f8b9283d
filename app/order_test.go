package app_test

import (
	"fmt"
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
	type constraints map[string][]app.SystemOption
	for want, options := range map[string]constraints{
		"d a b c e": {"d": {app.Before("a")}},
		"b c d a e": {"a": {app.After("d")}},
		"a e d b c": {"d": {app.Before("b")}, "e": {app.Before("d")}},
		"e d a b c": {"d": {app.Before("a"), app.After("e")}},
		"e a b c d": {"a": {app.Before("b"), app.After("e")}},
		"b c d e a": {"a": {app.After("e")}, "c": {app.Before("a")}},
		"d e c a b": {"c": {app.Priority(9)}, "d": {app.Before("c")}, "e": {app.Before("c")}},
	} {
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
