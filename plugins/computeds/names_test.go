package computeds_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

func TestAReadByNameFollowsBindAndItsRewind(t *testing.T) {
	w, ships := newWorld(), core.NewKind[struct{}](9, "ship").Kind
	name, key := ships.Forge("ark"), w.Spawn(database.OfKind(ships), w.score.Of(7))
	scores := w.scores()
	order, all := computeds.Sorted(scores, computeds.Descending), computeds.Filter(w.shown, w.score, func(Score) bool { return true })
	var sent []*[]bool
	for _, finds := range []func() bool{
		func() bool { _, ok := scores.Get(name); return ok },
		func() bool { _, ok := order.Rank(name); return ok },
		func() bool { return all.Contains(name) },
	} {
		sent = append(sent, record(computeds.New(w.DB, finds).Stream()))
	}
	w.Settle()
	journal, err := w.NewJournal()
	require.NoError(t, err)
	before := journal.Checkpoint()

	require.True(t, w.Bind(name, key))
	w.Settle()
	require.NoError(t, journal.Rewind(before))
	w.Settle()
	for _, results := range sent {
		assert.Equal(t, []bool{false, true, false}, *results)
	}
}
