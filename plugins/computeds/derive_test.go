package computeds_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

// doubleTheHigh derives from a filter, which catches up only as the world settles.
func doubleTheHigh(w *world) *database.Component[Double] {
	double := database.Register[Double](w.DB)
	high := computeds.Filter(w.shown, w.score, func(s Score) bool { return s > 1 })
	computeds.Derive(double, computeds.Map(high, w.score, func(s Score) Double { return Double(2 * s) }))
	return double
}

func TestAJumpLeavesDerivedComponentsInPlace(t *testing.T) {
	w := newWorld()
	double, keys := doubleTheHigh(w), w.spawn(2, 3, 4)
	w.Settle()
	journal, err := w.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Include(w.score))
	var image database.Image
	require.NoError(t, w.Capture(&image))
	before, order, values := journal.Checkpoint(), slices.Collect(w.All()), valuesOf(w.All(), double)

	for _, jump := range []func() error{
		func() error { return journal.Rewind(before) },
		func() error { return w.Restore(&image) },
	} {
		w.score.Set(keys[0], 0)
		w.Settle()
		require.NoError(t, jump())
		stop := double.Added().Subscribe(func(e database.ValueEvent[Double]) { t.Errorf("%v got it again", e.Key) })
		w.Settle()
		stop()
		assert.Equal(t, order, slices.Collect(w.All()))
		assert.Equal(t, values, valuesOf(w.All(), double))
	}
}

func TestARestoreWithoutADerivedComponentDerivesIt(t *testing.T) {
	w := newWorld()
	double, keys := doubleTheHigh(w), w.spawn(1, 2)
	w.Settle()
	var image database.Image
	require.NoError(t, w.Capture(&image, database.Skip(func(c database.AnyComponent) bool { return c.ID() == double.ID() })))
	require.NoError(t, w.Restore(&image))
	w.Settle()
	assert.Equal(t, map[core.Key]Double{keys[1]: 4}, valuesOf(w.All(), double))
}

func TestARewindCorrectsTheValueThatADerivedComponentLeftWith(t *testing.T) {
	w := newWorld()
	double, key := doubleTheHigh(w), w.spawn(2)[0]
	w.Settle()
	journal, err := w.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Include(w.score))
	before := journal.Checkpoint()
	for _, s := range []Score{5, 0, 2} {
		w.score.Set(key, s)
		w.Settle()
	}
	require.NoError(t, journal.Rewind(before))
	w.Settle()
	assert.Equal(t, map[core.Key]Double{key: 4}, valuesOf(w.All(), double))
}

func TestACloneGetsItsOwnDerivedValue(t *testing.T) {
	w := newWorld()
	double, key := doubleTheHigh(w), w.spawn(2)[0]
	w.Settle()
	clone := w.Clone(key, w.score.Of(7))
	w.Edit(key, double.Without())
	w.Settle()
	assert.Equal(t, map[core.Key]Double{key: 4, clone: 14}, valuesOf(w.All(), double))
}
