package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
)

func TestAStampKeepsItsOriginUntilItsChangeIsUndone(t *testing.T) {
	w := newWorld(t)
	journal, err := w.NewJournal()
	require.NoError(t, err)
	var stamps []database.Stamp
	change := func() {
		w.Spawn()
		stamps = append(stamps, w.Stamp())
	}
	origins := func() (origins []database.Origin) {
		for _, s := range stamps {
			w.WithStamp(s, func() { origins = append(origins, w.Origin()) })
		}
		return origins
	}

	w.WithOrigin(database.Arrived, change)
	change()
	checkpoint := journal.Checkpoint()
	change()
	require.NoError(t, journal.Rewind(checkpoint))
	change()
	assert.Equal(t, []database.Origin{database.Arrived, database.Live, database.Rewound, database.Live}, origins())

	require.NoError(t, w.Restore(new(database.Image)))
	change()
	assert.Equal(t, []database.Origin{database.Restored, database.Restored, database.Restored, database.Restored, database.Live}, origins())
}
