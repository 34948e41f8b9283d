package snapshots_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type purse struct{ Coins int }

var toCents = snapshots.Migrate(1, func(old purse) (purse, error) { return purse{old.Coins * 100}, nil })

func withPurse[T any](value T) *database.DB {
	db := database.New()
	db.Spawn(database.Register[T](db, database.Name("purse")).Of(value))
	return db
}

func purseOf(t *testing.T, db *database.DB) any { return onlyEntity(t, db)["purse"] }

func TestEveryWayToSaveWritesTheWorldsVersion(t *testing.T) {
	for name, migration := range map[string]snapshots.Option{"by type": toCents, "by name": snapshots.For("purse", toCents)} {
		t.Run(name, func(t *testing.T) {
			db, backups := withPurse(purse{500}), snapshots.Dir(t.TempDir())
			plain := snapshots.New(db, backups)
			require.NoError(t, plain.Save(t.Context()), "it has looked at the components before the migration comes")
			snapshots.New(db, snapshots.Dir("unused"), migration)

			other := withPurse(purse{})
			require.NoError(t, snapshots.Unmarshal(other, marshal(t, db), migration))
			assert.Equal(t, purse{500}, purseOf(t, other))

			require.NoError(t, plain.Save(t.Context()))
			saver := snapshots.New(other, backups, migration)
			_, err := saver.Load(t.Context())
			require.NoError(t, err)
			assert.Equal(t, purse{500}, purseOf(t, other))

			parcel, err := plain.Export([]core.Key{db.Spawn(database.Register[purse](db).Of(purse{7}))})
			require.NoError(t, err)
			other.Clear()
			_, err = saver.Import(parcel)
			require.NoError(t, err)
			assert.Equal(t, purse{7}, purseOf(t, other))
		})
	}
}

func TestALoadHasTheMigrationsOfTheWorldsSaver(t *testing.T) {
	db, old := withPurse(purse{}), marshal(t, withPurse(purse{5}))
	snapshots.New(db, snapshots.Dir("unused"), toCents, snapshots.Migrate(2, func(old purse) (purse, error) { return purse{old.Coins + 1}, nil }))
	require.NoError(t, snapshots.Unmarshal(db, old))
	assert.Equal(t, purse{501}, purseOf(t, db))
	_, err := snapshots.Marshal(db, toCents)
	require.ErrorContains(t, err, "component purse is at version 3 in this world, but these migrations end at 2")
}

func TestAWorldWithNoSaverKeepsTheVersionThatItWasLoadedAs(t *testing.T) {
	db := withPurse(purse{})
	require.NoError(t, snapshots.Unmarshal(db, marshal(t, withPurse(purse{5})), toCents))
	require.NoError(t, snapshots.Unmarshal(db, marshal(t, db)))
	require.NoError(t, snapshots.Unmarshal(db, marshal(t, db), toCents))
	assert.Equal(t, purse{500}, purseOf(t, db))

	require.NoError(t, snapshots.Unmarshal(db, marshal(t, withPurse(purse{6})))) // which is at version 1 again
	require.NoError(t, snapshots.Unmarshal(db, marshal(t, db), toCents))
	assert.Equal(t, purse{600}, purseOf(t, db))
}

func TestAnEarlierReleaseMayDropTheFieldsOfALaterOne(t *testing.T) {
	type laterPurse struct {
		Owner string
		Coins int
	}
	later, db, bank := withPurse(laterPurse{"Ann", 5}), withPurse(purse{}), purse{}
	_, err := later.AddState("bank", codec.State(&laterPurse{"Bob", 9}))
	require.NoError(t, err)
	_, err = db.AddState("bank", codec.State(&bank))
	require.NoError(t, err)
	require.ErrorContains(t, snapshots.Unmarshal(db, marshal(t, later)), `a field "Owner"`)

	var log strings.Builder
	require.NoError(t, snapshots.Unmarshal(db, marshal(t, later), snapshots.DropUnknownFields(), snapshots.Logger(slog.New(slog.NewTextHandler(&log, nil)))))
	assert.Equal(t, []any{purse{5}, purse{9}}, []any{purseOf(t, db), bank})
	assert.Regexp(t, `(?s)WARN.*component purse.*purse.Owner.*WARN.*state bank.*purse.Owner`, log.String())

	changed := marshal(t, later, snapshots.Migrate(1, func(old purse) (laterPurse, error) { return laterPurse{Coins: old.Coins}, nil }))
	require.ErrorContains(t, snapshots.Unmarshal(db, changed, snapshots.DropUnknownFields()), "this program has only version 1")
}
