package combined_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

func TestAGroupAcrossRelationsLimitsABatchAndFeedsAnObserver(t *testing.T) {
	type (
		heat    int
		burning struct{}
	)
	for _, storage := range [][]database.ComponentOption{nil, {database.Sparse()}} {
		db := database.New(database.Debug(false))
		heats, fire, tree := database.Register[heat](db, storage...), database.Register[burning](db), relations.HierarchyOf(db)
		ship, other := db.Spawn(), db.Spawn()
		parts := make([]core.Key, 5)
		for i, parent := range []core.Key{ship, ship, other, ship, other} {
			parts[i] = db.Spawn(tree.Under(parent), heats.Of(heat(i)))
		}
		db.Spawn(tree.Under(ship)) // a member that the batch leaves out
		ablaze := computeds.Reachable(groups.New(db, groups.With(fire)), tree.ToChildren())
		batch := batches.New1(heats, batches.Among(ablaze))
		joined := ablaze.Added().ObserveBatches(t.Context()).Observe()
		var changed []core.Key
		heats.Changed().Subscribe(func(e database.ValueEvent[heat]) { changed = append(changed, e.Key) })
		db.Settle()

		fire.Set(ship, burning{})
		db.Settle()
		assert.Len(t, (<-joined).V, 4)
		for h := range batch.All() {
			*h += 10
		}
		db.Settle()
		assert.Equal(t, []core.Key{parts[0], parts[1], parts[3]}, changed)

		var hottest []heat
		ranking := computeds.Sorted(computeds.Map(groups.New(db), heats, func(h heat) heat { return h }), computeds.Descending)
		batches.New1(heats, batches.ReadOnly(heats), batches.Among(ranking), batches.Among(ablaze)).Each(func(_ core.Key, h *heat) { hottest = append(hottest, *h) })
		assert.Equal(t, []heat{13, 11, 10}, hottest)

		assert.Zero(t, testing.AllocsPerRun(10, func() { batch.Each(func(core.Key, *heat) {}) }))
		require.ErrorContains(t, db.Guard(func() { batch.Group() }), "has no Group")
		db.Close()
	}
}
