package transforms_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestAFullQueueSaysItsLimitAndKeepsWhatItHas(t *testing.T) {
	s := newScene(t)
	ship, queue := s.spawn(flat{}), s.Queue()
	for range 65_536 {
		require.NoError(t, queue.Push(ship, 1, flat{}))
	}
	err := queue.Push(ship, 1, flat{})
	require.ErrorIs(t, err, transforms.ErrQueueFull)
	require.ErrorContains(t, err, "limit is 65536")
	queue.Apply()
	assert.Equal(t, transforms.QueueStats{Applied: 65_536}, queue.Stats())
}
