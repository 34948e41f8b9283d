package database_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func newReportingWorld(t *testing.T, options ...database.Option) (w *world, reported *[]error) {
	reported = new([]error)
	return newWorld(t, append(options, database.OnError(func(err error) { *reported = append(*reported, err) }))...), reported
}

// Rule 13.
func TestACascadeThatBranchesEnds(t *testing.T) {
	const size = 100_000
	for name, runAway := range map[string]func(w *world, count func()){
		"by spawns": func(w *world, count func()) {
			w.Added().Subscribe(func(database.Event) { count(); w.Spawn(); w.Spawn() })
			w.Spawn()
		},
		"by wide bulk spawns": func(w *world, count func()) {
			w.Added().Subscribe(func(database.Event) { count(); w.SpawnMany(200) })
			w.Spawn()
		},
		"by writes": func(w *world, count func()) {
			w.health.Added().Subscribe(func(e database.ValueEvent[Health]) { w.health.Set(e.Key, 1) })
			w.health.Changed().Subscribe(func(database.ValueEvent[Health]) { count(); w.SpawnMany(2, w.health.Of(0)) })
			w.Spawn(w.health.Of(0))
			w.Settle()
		},
		"by calls": func(w *world, count func()) {
			var d *database.Deferred[int]
			d = database.NewDeferred(w.DB, "echo", func(int) { count(); d.Call(0); d.Call(0) })
			d.Call(0)
		},
		"by tasks": func(w *world, count func()) {
			var task func()
			task = func() { count(); w.AtSettle("echo", task); w.AtSettle("echo", task) }
			task()
			w.Settle()
		},
		"by derived state": func(w *world, count func()) {
			w.Added().Subscribe(func(database.Event) { count(); w.Spawn(); w.Spawn() }, core.Derived())
			w.Spawn()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, reported := newReportingWorld(t, database.CascadeSize(size))
			calls := 0
			runAway(w, func() { calls++; require.Less(t, calls, 2*size) })
			require.Len(t, *reported, 1)
			require.ErrorIs(t, (*reported)[0], database.ErrCascade)
			require.ErrorContains(t, (*reported)[0], "raise CascadeSize")
			assert.Less(t, w.Count(), 2*size)
			require.NoError(t, w.Check())
		})
	}
}

// Rule 13: this is the default's million entities with ten children each, at a thousandth of the size.
func TestALargeCascadeThatEndsIsLeftAlone(t *testing.T) {
	w := newWorld(t, database.CascadeSize(40_000))
	w.health.Added().Subscribe(func(database.ValueEvent[Health]) { w.SpawnMany(10, w.pos.Of(Position{})) })
	w.label.Added().Subscribe(func(database.ValueEvent[Label]) { w.SpawnMany(1100, w.health.Of(1)) })
	w.Spawn(w.label.Of("level"))
	assert.Equal(t, 11_000, w.pos.Count())

	w.inLoop(func() { w.SpawnMany(100_000) })
	assert.Equal(t, 112_101, w.Count(), "the first generation may have any size")
}

// Rule 13.
func TestDerivedStateIsTrueAfterARunaway(t *testing.T) {
	w, reported := newReportingWorld(t, database.CascadeLimit(5))
	sum, log := w.newTotal(), new(journal)
	w.History().Subscribe(func(e database.HistoryEvent) { log.note("%v %v: %d", e.Reason, e.Step, sum.sum) })
	w.health.Added().Subscribe(func(e database.ValueEvent[Health]) { w.frozen.Set(e.Key, Frozen{}) }, core.Derived())
	key := w.Spawn(w.health.Of(0))
	stop := w.health.Changed().Subscribe(func(e database.ValueEvent[Health]) {
		w.health.Set(key, e.Value+1)
		w.Spawn(w.health.Of(100))
	})
	w.health.Set(key, 1)
	w.Settle()
	stop()
	require.ErrorIs(t, errors.Join(*reported...), database.ErrCascade)
	assert.Equal(t, w.sumOfHealth(), sum.sum)
	assert.Equal(t, w.health.Count(), w.frozen.Count(), "what derived state queued was not dropped")
	events := log.take()
	require.Len(t, events, 3)
	assert.Contains(t, events[0], "cascade changing")
	assert.Contains(t, events[1], "cascade replaced")
	log.note("cascade settled: %d", sum.sum)
	assert.Equal(t, log.take(), events[2:])
	require.NoError(t, w.Check())
}

// Rule 13.
func TestAnOwnerIsToldOfDroppedCalls(t *testing.T) {
	w, reported := newReportingWorld(t, database.CascadeLimit(2))
	log := new(journal)
	kept := database.NewDeferred(w.DB, "kept", func(n int) { log.note("kept %d", n) }).Derived()
	var d *database.Deferred[int]
	d = database.NewDeferred(w.DB, "echo", func(n int) {
		log.note("ran %d", n)
		d.Call(n + 1)
		kept.Call(n + 1)
	}).OnDrop(func(n int) { log.note("dropped %d", n) })
	d.Call(1)
	assert.Equal(t, []string{"ran 1", "ran 2", "kept 2", "dropped 3", "kept 3"}, log.take())
	assert.Len(t, *reported, 1)
}

// Rule 13.
func TestAJobThatNeverFinishesIsReported(t *testing.T) {
	w, reported := newReportingWorld(t)
	var job *database.Job
	job = w.NewJob("restless", database.StageAggregate, func() { job.Request() })
	job.Request()
	w.Settle()
	require.Len(t, *reported, 1)
	require.ErrorContains(t, (*reported)[0], "restless")
	require.NoError(t, w.Check())
}
