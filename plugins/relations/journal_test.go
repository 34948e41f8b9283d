package relations_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// counted is the data of a link, which counts its clones.
type counted struct{ clones *int }

func (c counted) Clone() counted {
	*c.clones++
	return c
}

func TestAJournalCopiesASourcesLinksOnceForEachCheckpoint(t *testing.T) {
	const n = 500
	db, clones := database.New(), 0
	links, hub, targets := relations.Many[counted](db), db.Spawn(), make([]core.Key, n)
	db.SpawnInto(targets)
	journal, err := db.NewJournal()
	require.NoError(t, err)
	for _, target := range targets {
		links.Link(hub, target, counted{&clones})
	}
	linked := journal.Checkpoint()

	for range 2 {
		db.DestroyMany(targets)
		require.Zero(t, links.TargetCount(hub))
		require.NoError(t, journal.Rewind(linked))
		require.Equal(t, n, links.TargetCount(hub))
	}
	assert.Less(t, clones, 8*n)
}
