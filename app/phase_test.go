package app_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
)

// Rule 17: a phase that is run by hand is sent to observers whole, as a tick is.
func TestAPhaseByHandSendsOneBatch(t *testing.T) {
	r := open(t)
	for _, name := range []string{"first", "second"} {
		require.NoError(t, r.Add(name, do(func() { r.DB().Spawn() }), app.In(app.Draw)))
	}
	batches := r.DB().Added().ObserveBatches(t.Context()).Observe()
	require.NoError(t, r.RunPhase(app.Draw))
	assert.Len(t, (<-batches).V, 2)
}
