package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestOnExportGivesAValueToTheCopyAlone(t *testing.T) {
	type note struct{ About core.Key }
	from, to := database.New(), database.New()
	notes := database.Register[note](from)
	plain, bare, noted := from.Spawn(), from.Spawn(), from.Spawn(notes.Of(note{}))
	remove := from.OnExport(func(key core.Key) database.Value {
		if key == plain {
			return database.Value{}
		}
		return notes.Of(note{plain})
	})
	send := func() []core.Key {
		parcel, err := from.Export([]core.Key{plain, bare, noted})
		require.NoError(t, err)
		keys, err := to.Import(parcel)
		require.NoError(t, err)
		return keys
	}
	assert.Empty(t, to.ComponentsOf(send()[1]), "while the world does not know the component")
	arrived := database.Register[note](to)
	keys := send()
	assert.False(t, arrived.Has(keys[0]))
	for _, key := range keys[1:] {
		got, _ := arrived.Get(key)
		assert.Equal(t, note{keys[0]}, got)
	}
	assert.False(t, notes.Has(bare))

	remove()
	assert.False(t, arrived.Has(send()[1]))
	from.OnExport(func(core.Key) database.Value { return notes.Without() })
	assert.Panics(t, func() { send() })
}
