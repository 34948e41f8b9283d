package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/database"
)

// Rule 5: a sparse component gives the same events, however late it is registered.
func TestALateSparseComponentIsToldOfWhenItsEntityDies(t *testing.T) {
	w := newWorld(t)
	events := w.structure()
	w.Destroy(w.Spawn()) // the world now knows whom to tell of such a death
	late := database.Register[int](w.DB, database.Name("late"), database.Sparse())
	key := w.Spawn(late.Of(1))
	events.take()
	w.Destroy(key)
	assert.Subset(t, events.take(), []string{"0 late removing", "0 late removed"})
}
