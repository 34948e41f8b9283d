package replication_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestClientsCountsOnlyTheConnected(t *testing.T) {
	h := newHost(t)
	assert.Zero(t, h.ClientCount())
	dropping, leaving := h.join(), h.join()
	assert.Equal(t, 2, h.ClientCount())

	dropping.cut()
	h.await(replication.Dropped{Client: dropping.ID()})
	assert.Equal(t, 1, h.ClientCount())

	leaving.Close()
	h.await(replication.Left{Client: leaving.ID(), Cause: replication.ErrQuit})
	assert.Zero(t, h.ClientCount())
}
