package app_test

import (
	"fmt"
	"slices"
	"testing"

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
