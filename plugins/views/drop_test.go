package views_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/views"
)

func TestADroppedViewIsNotPooled(t *testing.T) {
	s := newStage(t)
	pool := views.NewPool(s.handler())
	r := views.NewPooled(s.things, pool)
	r.Start()
	view, _ := r.View(s.thing(1))
	require.True(t, r.Drop(view))
	assert.True(t, view.destroyed)
	assert.Zero(t, pool.IdleCount())
}
