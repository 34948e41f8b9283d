package transforms_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 14: goroutine timing does not reach the order of events.
func TestWhichSenderWasFirstMakesNoDifference(t *testing.T) {
	for first := range 2 {
		s := newScene(t)
		ships := []core.Key{s.spawn(flat{}), s.spawn(flat{})}
		var moved []core.Key
		s.Local().ChangedKeys().Subscribe(func(e database.Event) { moved = append(moved, e.Key) })
		s.push(ships[first], 1, 1, 0)
		s.push(ships[1-first], 1, 1, 0)
		s.Queue().Apply()
		s.db.Settle()
		assert.Equal(t, ships, moved)
	}
}
