package relations_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// Rule 15: a target that leaves for another world has not died.
func TestSourcesOutliveATargetThatDeparts(t *testing.T) {
	w := newWorld(t, relations.DieWithTarget())
	fan, idol := w.Spawn(), w.Spawn()
	w.likes.Link(fan, idol, Likes{})
	w.WithOrigin(database.Departed, func() { w.Destroy(idol) })
	assert.True(t, w.Alive(fan))
	assert.Zero(t, w.likes.TargetCount(fan))
}
