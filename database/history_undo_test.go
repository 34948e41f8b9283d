package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
)

func TestAnUndoGivesBackItsArgumentsWhileOlderOnesAreForgotten(t *testing.T) {
	db := database.New(database.Debug(false))
	var undone []int
	undo := database.NewUndo(db, func(n int) { undone = append(undone, n) })
	undo.Record(-1)
	journal, err := db.NewJournal()
	require.NoError(t, err)
	for n := range 100 {
		before := journal.Checkpoint()
		journal.Forget(before)
		undo.Record(n)
		middle := journal.Checkpoint()
		undo.Record(n + 1)
		undo.Record(n + 2)
		undone = nil
		require.NoError(t, journal.Rewind(middle))
		if assert.Equal(t, []int{n + 2, n + 1}, undone); n%7 == 0 {
			require.NoError(t, journal.Rewind(before))
			assert.Equal(t, []int{n + 2, n + 1, n}, undone)
		}
	}
	steps := func() {
		for n := range 10_000 {
			journal.Forget(journal.Checkpoint())
			undo.Record(n)
		}
	}
	assert.Zero(t, testing.AllocsPerRun(1, steps))
}

func TestPastAnswersForACheckpointFromBeforeInclude(t *testing.T) {
	type gold int
	db := database.New()
	purse := database.Register[gold](db)
	key := db.Spawn(purse.Of(1))
	journal, err := db.NewJournal()
	require.NoError(t, err)
	before := journal.Checkpoint()
	require.NoError(t, journal.Include(purse))
	purse.Set(key, 2)

	past, _ := purse.Past(key, before)
	assert.Equal(t, gold(1), past)
}

func TestAJobThatIsRequestedLaterRunsOnceInEachSettle(t *testing.T) {
	db, runs := database.New(), 0
	var job *database.Job
	job = db.NewJob("retry", database.StageAggregate, func() {
		if runs++; runs < 3 {
			job.RequestLater()
			job.RequestLater()
		}
	})
	job.Request()
	for _, want := range []int{1, 2, 3, 3} {
		db.Settle()
		assert.Equal(t, want, runs)
	}
}
