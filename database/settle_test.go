package database_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// total is derived state: the sum of all health, which a job works out.
type total struct {
	sum, runs int
	origin    database.Origin
	results   *database.Emitter[int]
}

func (w *world) newTotal() *total {
	t := &total{results: database.NewEmitter[int](w.DB, "total")}
	job := w.NewJob("total", database.StageAggregate, func() {
		t.sum, t.origin = w.sumOfHealth(), w.Origin()
		t.runs++
		t.results.Publish(t.sum)
	})
	w.health.Events().Subscribe(func(database.ValueEvent[Health]) { job.Request() }, core.Derived())
	return t
}

func (w *world) sumOfHealth() (sum int) {
	for key := range w.All() {
		h, _ := w.health.Get(key)
		sum += int(h)
	}
	return sum
}

// writeAll adds to every health in a loop over columns.
func (w *world) writeAll(add Health) {
	for _, values := range w.health.Columns() {
		for i := range values {
			values[i] += add
		}
	}
}

// bothWays runs a test with the fast paths on and off.
func bothWays(t *testing.T, test func(t *testing.T, w *world)) {
	for name, debug := range map[string]bool{"fast": false, "debug": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, database.Debug(debug))
			test(t, w)
			require.NoError(t, w.Check())
		})
	}
}

// Rule 19: also if the logic subscribed first, or other logic has just written.
func TestLogicFindsDerivedStateTrue(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		var sum *total
		var seen []int
		keys := w.spawnKeys(3, w.health.Of(1))
		w.label.Changed().Subscribe(func(database.ValueEvent[Label]) { w.health.Set(keys[2], 100) })
		w.health.Changed().Subscribe(func(database.ValueEvent[Health]) { seen = append(seen, sum.sum) })
		named := w.Spawn(w.label.Of(""))
		sum = w.newTotal()

		w.writeAll(1)
		w.Settle()
		assert.Equal(t, []int{6, 6, 6}, seen)
		assert.Equal(t, 1, sum.runs)

		seen = nil
		w.health.Set(keys[0], 10)
		w.label.Set(named, "heal")
		w.Settle()
		assert.Equal(t, []int{112, 112}, seen)
	})
}

// Rule 19: the value in an event is one that derived state has seen.
func TestAValueThatIsRewrittenWithinARoundIsSeenFirst(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		keys, sum := w.spawnKeys(2, w.health.Of(0)), w.newTotal()
		var seen [][2]int
		w.health.Changed().Subscribe(func(e database.ValueEvent[Health]) {
			if seen = append(seen, [2]int{int(e.Value), sum.sum}); len(seen) == 1 {
				w.health.Set(keys[1], 50)
			}
		})
		w.writeAll(1)
		w.Settle()
		assert.Equal(t, [][2]int{{1, 2}, {50, 51}, {50, 51}}, seen)
	})
}

func TestLogicThatWritesItsOwnEntityDoesNotRunJobsForEach(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.SpawnMany(100, w.health.Of(0))
		sum := w.newTotal()
		w.health.Changed().Subscribe(func(e database.ValueEvent[Health]) {
			if e.Value > 5 {
				w.health.Set(e.Key, 5)
			}
		})
		w.writeAll(9)
		w.Settle()
		assert.Equal(t, [2]int{500, 2}, [2]int{sum.sum, sum.runs})
	})
}

func TestJobsRunByStage(t *testing.T) {
	w, log := newWorld(t), new(journal)
	key := w.Spawn(w.health.Of(1))
	job := func(name string, stage database.Stage, then ...*database.Job) *database.Job {
		return w.NewJob(name, stage, func() {
			log.note("%s", name)
			for _, next := range then {
				next.Request()
			}
		})
	}
	link := job("link", database.StageLink)
	jobs := []*database.Job{
		job("report", database.StageReport), job("first total", database.StageAggregate, link),
		job("second total", database.StageAggregate), job("pose", database.StagePropagate), link,
	}
	w.health.Changed().Subscribe(func(database.ValueEvent[Health]) { log.note("logic") })
	w.AtSettle("task", func() { log.note("task") })
	w.health.Set(key, 2)
	for _, j := range slices.Concat(jobs, jobs) {
		j.Request()
	}
	assert.True(t, link.Pending())
	w.Settle()
	assert.Equal(t, []string{"link", "pose", "first total", "link", "second total", "logic", "task", "report"}, log.take())
	assert.False(t, link.Pending())
	assert.Panics(t, func() { w.NewJob("stageless", 0, func() {}) })
}

// Rule 15.
func TestAJobIsLiveIfAnyOfItsCausesIs(t *testing.T) {
	w := newWorld(t)
	sum := w.newTotal()
	w.WithOrigin(database.Arrived, func() { w.Spawn(w.health.Of(1)) })
	w.Settle()
	assert.Equal(t, database.Arrived, sum.origin)

	w.WithOrigin(database.Arrived, func() { w.Spawn(w.health.Of(1)) })
	w.Spawn(w.health.Of(1))
	w.Settle()
	assert.Equal(t, database.Live, sum.origin)

	j := w.newJournal(t)
	before := j.Checkpoint()
	w.Spawn(w.health.Of(1))
	require.NoError(t, j.Rewind(before))
	w.Settle()
	assert.Equal(t, database.Rewound, sum.origin, "the live cause was undone")
}

// Rules 10 and 19.
func TestDerivedStateHearsOfAWholeBulkChangeFirst(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		log, indexed := new(journal), 0
		links := database.NewEmitter[int](w.DB, "links")
		w.health.Added().Subscribe(func(database.ValueEvent[Health]) { log.note("added, %d indexed", indexed) })
		links.Stream().Subscribe(func(n int) { log.note("link %d, %d indexed", n, indexed) })
		links.Stream().Subscribe(func(n int) { log.note("derived link %d", n) }, core.Derived())
		w.health.KeyEvents().Subscribe(func(database.Event) { indexed++; links.Publish(indexed) }, core.Derived())
		w.SpawnMany(2, w.health.Of(1))
		assert.Equal(t, []string{
			"derived link 1", "derived link 2", "link 1, 2 indexed", "link 2, 2 indexed", "added, 2 indexed", "added, 2 indexed",
		}, log.take())

		links.Publish(7)
		assert.Equal(t, []string{"derived link 7", "link 7, 2 indexed"}, log.take())
	})
}

// Rule 10: events that were put off still alternate, and none is lost at a close.
func TestASetsPostponedEventsKeepTheirOrder(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		log, key := new(journal), w.Spawn()
		feed := w.NewFeed("set", slices.Values([]core.Key(nil)))
		feed.Streams().Events().Subscribe(func(e database.Event) { log.note("%v", e.Type) })
		w.NewJob("set", database.StageAggregate, func() {
			for _, what := range []database.EventType{database.Added, database.Removing, database.Removed} {
				feed.Publish(key, what)
				log.note("published %v", what)
			}
			feed.Close()
		}).Request()
		w.Settle()
		assert.Equal(t, []string{"published added", "added", "removing", "published removing", "published removed", "removed"}, log.take())
	})
}

func TestRunsFollowTheWrites(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		var runs [][]Health
		database.SubscribeRuns(w.health, func(r database.Run[Health]) {
			for i, key := range r.Keys {
				assert.Equal(t, get(t, w.health, key), r.Values[i])
			}
			runs = append(runs, slices.Clone(r.Values))
		})
		settled := func() [][]Health {
			runs = nil
			w.Settle()
			return runs
		}
		keys := w.spawnKeys(4, w.health.OfEach([]Health{10, 20, 30, 40}))
		w.Spawn(w.health.Of(50), w.frozen.Of(Frozen{}))

		w.writeAll(1)
		w.writeAll(1)
		w.health.Set(keys[2], 0)
		assert.Equal(t, [][]Health{{12, 22, 0, 42}, {52}}, settled(), "each value comes once")

		w.health.Set(keys[2], 3)
		w.writeAll(0)
		assert.Equal(t, [][]Health{{3}, {12, 22}, {42}, {52}}, settled(), "in the order of their first writes")

		w.writeAll(1)
		w.Destroy(keys[0])
		w.Spawn(w.health.Of(99))
		assert.Equal(t, [][]Health{{23, 4}, {43}, {53}}, settled(), "rows that change hands keep their entities' writes")
	})
}

// Rule 15.
func TestLiveOnly(t *testing.T) {
	w, log := newWorld(t), new(journal)
	w.health.Events().Subscribe(func(e database.ValueEvent[Health]) { log.note("%v %d", e.Type, e.Value) }, w.LiveOnly())
	key := w.Spawn(w.health.Of(1))
	w.WithOrigin(database.Restored, func() {
		w.Spawn(w.health.Of(2))
		w.health.Set(key, 3)
	})
	w.Settle()
	w.health.Set(key, 4)
	w.Settle()
	assert.Equal(t, []string{"added 1", "changed 4"}, log.take())
}

func TestASubscriptionPlansAgainOnlyWhatItConcerns(t *testing.T) {
	w, plans := newWorld(t), 0
	feed := w.NewFeed("set", slices.Values([]core.Key(nil)))
	w.Watch(func(*database.Move) { plans++ })
	key := w.Spawn(w.pos.Of(Position{}))
	plansAfter := func(subscribe func() func()) int {
		w.health.Set(key, 1)
		w.health.Remove(key)
		plans = 0
		defer subscribe()()
		w.health.Set(key, 1)
		w.health.Remove(key)
		return plans
	}
	ignore := func(database.Event) {}
	assert.Zero(t, plansAfter(func() func() { return w.label.KeyEvents().Subscribe(ignore) }))
	assert.Zero(t, plansAfter(func() func() { return w.health.ChangedKeys().Subscribe(ignore) }))
	assert.Zero(t, plansAfter(func() func() { return w.Added().Subscribe(ignore) }))
	assert.Zero(t, plansAfter(func() func() { return feed.Streams().Added().Subscribe(ignore) }))
	assert.Equal(t, 2, plansAfter(func() func() { return w.health.KeyEvents().Subscribe(ignore) }))
}

func TestPresenceLeavesOutRemoving(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.Destroy(w.Spawn(w.health.Of(1))) // so that the plans exist already
		var heard []database.EventType
		database.Presence(w.health).Subscribe(func(e database.Event) { heard = append(heard, e.Type) })
		w.Destroy(w.Spawn(w.health.Of(1)))
		assert.Equal(t, []database.EventType{database.Added, database.Removed}, heard)
	})
}

func TestReactingAllocatesNothing(t *testing.T) {
	w := newWorld(t, database.Debug(false))
	keys, sum := w.spawnKeys(3000, w.health.Of(0)), w.newTotal()
	sum.results.Stream().Subscribe(func(int) {})
	w.health.Changed().Subscribe(func(database.ValueEvent[Health]) {}, core.As(w.Hub().NewActor("logic")))
	database.SubscribeRuns(w.health, func(database.Run[Health]) {})
	reader, j := w.NewReader(w.health, w.pos), w.newJournal(t)
	tick := func() {
		j.Forget(j.Checkpoint())
		w.writeAll(1)
		w.Together(func() {
			w.pos.Set(keys[0], Position{})
			w.Destroy(w.Spawn(w.health.Of(1)))
		})
		w.pos.Remove(keys[0])
		w.Settle()
		reader.Read()
	}
	for range 1000 {
		tick()
	}
	assert.Zero(t, testing.AllocsPerRun(10, tick))
}
