package database_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// The tables here are longer than a word of bits, which those of the model tests seldom are.
func TestAReaderFollowsWrittenRowsAsEntitiesComeAndGo(t *testing.T) {
	type (
		heat  int
		fixed struct{}
	)
	db, dice := database.New(), rand.New(rand.NewPCG(1, 2))
	value, tag := database.Register[heat](db), database.Register[fixed](db)
	db.SpawnMany(500, value.Of(0))
	reader := db.NewReader(value)
	reader.Read()
	for range 200 {
		old, written := slices.Collect(db.All()), map[core.Key]bool{}
		for range dice.IntN(20) {
			switch key := old[dice.IntN(len(old))]; {
			case !db.Alive(key):
			case dice.IntN(3) == 0:
				rows := db.ArchetypeOf(key).Rows()
				rows.From = dice.IntN(rows.To)
				rows.To -= dice.IntN(rows.Count())
				value.MarkRows(rows)
				for _, key := range rows.Keys() {
					written[key] = true
				}
			case dice.IntN(4) == 0:
				db.Destroy(key)
				db.Spawn(value.Of(0))
			case dice.IntN(20) == 0:
				db.EditMany(slices.Clone(db.ArchetypeOf(key).Rows().Keys()), tag.Without())
			case !tag.Remove(key):
				tag.Set(key, fixed{})
			}
			require.NoError(t, db.Check())
		}
		var got []core.Key
		for _, rows := range reader.Read().Components[0].Written {
			got = append(got, rows.Keys()...)
		}
		want := slices.DeleteFunc(slices.Collect(db.All()), func(key core.Key) bool { return !written[key] || !slices.Contains(old, key) })
		require.True(t, slices.Equal(want, got), "want %v, got %v", want, got)
	}
}
