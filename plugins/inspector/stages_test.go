package inspector_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// Each step here is put off: the write until derived state settles, the job until its stage,
// and the job's event until logic may hear of it.
func TestACascadeLeadsThroughDerivedState(t *testing.T) {
	g := newGame(t)
	g.do(func() {
		weakest := database.NewEmitter[int](g.db, "weakest")
		job := g.db.NewJob("find the weakest", database.StageAggregate, func() { weakest.Publish(1) })
		g.health.ChangedKeys().Subscribe(func(database.Event) { job.Request() }, core.Derived())
		require.NoError(t, g.room.Add("medic", reactive.ToEvent(reactive.On(weakest.Stream()), func(int) {
			g.cargo.Set(g.red, "bandage")
		})))
		g.burning.Set(g.red, Burning{})
	})
	g.ok("POST api/recording", "")
	g.step(1)

	chains, _ := g.chains()
	assert.Contains(t, chains, "fire > Health changed red > weakest > medic > edit +Cargo red")
	assert.Contains(t, chains, "fire > Health changed red > death", "derived state and logic share the event")
	assert.NotContains(t, g.edges(), "{system fire} write {stream weakest}")
}

func TestEachEntityOfABulkChangeIsTheCauseOfItsOwnEffects(t *testing.T) {
	g := newGame(t)
	g.do(func() {
		require.NoError(t, g.room.Add("plague", app.Task(func(core.Step) {
			g.db.Together(func() {
				g.health.Remove(g.blue)
				g.health.Remove(g.red)
			})
		})))
		g.db.EditMany([]core.Key{g.red, g.blue}, g.burning.Of(Burning{}))
	})
	g.ok("POST api/recording", "")
	g.step(1)

	chains, _ := g.chains()
	for _, pilot := range []string{"red", g.blue.String()} {
		assert.Contains(t, chains, "plague > edit -Health "+pilot+" > {Pilot, not Health} added "+pilot+" > wreck > edit -Burning "+pilot)
	}
}

func TestAWriteKeepsItsCauseAmongThoseOfOtherSystems(t *testing.T) {
	g := newGame(t)
	g.do(func() {
		news := app.BusOf[string](g.db)
		for name, pilot := range map[string]core.Key{"hurt red": g.red, "hurt blue": g.blue} {
			news.Stream().Subscribe(func(string) { g.health.Set(pilot, Health{60}) }, core.As(g.db.Hub().NewActor(name)))
		}
		require.NoError(t, g.room.Add("herald", app.Task(func(core.Step) { news.Publish("war") })))
	})
	g.ok("POST api/recording", "")
	g.step(1)

	chains, _ := g.chains()
	assert.Contains(t, chains, "herald > event string > hurt red > Health changed red > death")
	assert.Contains(t, chains, "herald > event string > hurt blue > Health changed "+g.blue.String()+" > death")
}

func TestACascadeLeadsThroughARewind(t *testing.T) {
	g := newGame(t)
	g.do(func() {
		journal, err := g.db.NewJournal()
		require.NoError(t, err)
		require.NoError(t, journal.Include(g.health))
		before := journal.Checkpoint()
		g.health.Set(g.red, Health{60})
		g.db.History().Subscribe(func(database.HistoryEvent) {}, core.As(g.db.Hub().NewActor("historian")))
		require.NoError(t, g.room.Add("undo", app.Task(func(core.Step) { assert.NoError(t, journal.Rewind(before)) })))
	})
	g.ok("POST api/recording", "")
	g.step(1)

	chains, _ := g.chains()
	assert.Contains(t, chains, "undo > Health changed red")
	assert.Contains(t, chains, "undo > history > historian")
	assert.NotContains(t, chains, "historian")
}

// One job brings a computed up to date for all the entities that were written.
func TestAComputedKeepsTheCauseOfEachEntity(t *testing.T) {
	g := newGame(t)
	g.do(func() { g.db.EditMany([]core.Key{g.red, g.blue}, g.burning.Of(Burning{}), g.health.Of(Health{60})) })
	g.ok("POST api/recording", "")
	g.step(1)

	chains, _ := g.chains()
	for _, pilot := range []string{"red", g.blue.String()} {
		assert.Contains(t, chains, "fire > Health changed "+pilot+" > filter of Health of {Pilot, Health} added "+pilot+" > alarm")
	}
}
