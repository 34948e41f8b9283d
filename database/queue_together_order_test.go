package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestAnEntitySpawnedForItsKeyTakesItsTurnWithItsComponents(t *testing.T) {
	w := newWorld(t)
	var heard []core.Key
	w.Added().Subscribe(func(e database.Event) { heard = append(heard, e.Key) })
	var bare, late, early core.Key
	w.Together(func() {
		bare, late = w.Spawn(), w.Spawn()
		early = w.Spawn(w.pos.Of(Position{}))
		w.pos.Set(late, Position{})
		w.health.Set(early, 1)
	})
	assert.Equal(t, []core.Key{bare, early, late}, heard)
}
