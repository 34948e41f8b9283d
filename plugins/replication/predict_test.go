package replication_test

import (
	"flag"
	"math"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

var realTime = flag.Bool("realtime", false, "run the tests of prediction through a relay, in real time, which needs an idle machine")

const (
	oneWay = 75 * time.Millisecond
	jitter = 30 * time.Millisecond
	second = 60 // ticks
)

type (
	Bolt struct {
		X    float64
		Left int
		By   core.Key
	}
	Jammed  struct{}
	Heading struct{ Angle float32 }
	Reload  struct{ Left int } // which the server does not send
	Fired   struct{ Bolt core.Key }
)

var shootingSchema = append(replication.Schema{
	replication.Public[Bolt]().Predicted(), replication.Public[Jammed](), replication.Public[Label](),
	replication.Public[Heading]().Interpolated(0, "Angle"),
}, duelSchema...)

// shooting fires a bolt, which lasts for half a second, at most every tenth tick.
var shooting = app.NewPlugin("shooting", Walking, app.System("shoot", func(
	db *database.DB, pos *database.Component[Position], bolt *database.Component[Bolt], reload *database.Component[Reload], jammed *database.Component[Jammed],
) app.Logic {
	owner := database.Register[replication.Owner](db)
	app.BusOf[replication.From[Controls]](db).Stream().Subscribe(func(e replication.From[Controls]) {
		for hero := range replication.Owned(db, e.Client) {
			if e.Input.Fire && pos.Has(hero) && !reload.Has(hero) && !jammed.Has(hero) {
				reload.Set(hero, Reload{10})
				app.BusOf[Fired](db).Publish(Fired{db.Spawn(bolt.Of(Bolt{Left: second / 2, By: hero}), owner.Of(replication.Owner{Client: e.Client}))})
			}
		}
	})
	bolts, reloads := groups.New(db, groups.With(bolt)), groups.New(db, groups.With(reload))
	return app.Task(func(core.Step) {
		for key := range bolts.All() {
			b, _ := bolt.Ref(key)
			if b.X, b.Left = b.X+1, b.Left-1; b.Left == 0 {
				db.Destroy(key)
			}
		}
		for key := range reloads.All() {
			r, _ := reload.Ref(key)
			if r.Left--; r.Left == 0 {
				reload.Remove(key)
			}
		}
	})
}))

// A duel is a server, and a predicting client whose round trip takes 150 ms, with 30 ms of jitter each way.
type duel struct {
	t tester
	world
	room   *app.Room
	server *replication.Server
	hero   core.Key

	mirror    world
	client    *replication.Client
	predictor *replication.Predictor[Controls]
	pace      <-chan time.Time // nil unless it runs in real time
}

func newDuelServer(t tester, options ...replication.Option) *duel {
	room, err := app.Open(t.Context(), app.Manual(), app.Debug(true), shooting, app.Component[Flag](database.Sparse()), replication.Plugin(shootingSchema, options...))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, room.Close()) })
	d := &duel{t: t, world: newWorld(room.DB()), room: room, mirror: newWorld(database.New(database.Debug(true)))}
	d.server, _ = app.ServiceOf[*replication.Server](room)
	return d
}

func newDuel(t tester, options ...replication.Option) *duel {
	d := newDuelServer(t, options...)
	var err error
	if test, ok := t.(*testing.T); ok && *realTime {
		d.dial(test)
	} else {
		d.client, err = d.server.Connect(d.mirror.db, replication.Delayed(oneWay, jitter))
		require.NoError(t, err)
	}
	t.Cleanup(d.client.Close)
	d.hero = d.spawn("hero", d.pos.Of(Position{}), d.ownedBy(d.client.ID()))
	d.predictor, err = replication.Predict[Controls](t.Context(), d.client, shooting)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.predictor.Close()) })
	d.play(second, Controls{})
	return d
}

func (d *duel) dial(t *testing.T) {
	web := httptest.NewServer(d.server)
	t.Cleanup(web.Close)
	relay := apptest.NewRelay(t, strings.TrimPrefix(web.URL, "http://"), apptest.Link{Latency: oneWay, Jitter: jitter})
	d.pace = time.Tick(d.room.Pace().Delta)
	dialled := make(chan error, 1)
	go func() {
		var err error
		d.client, err = replication.Dial(t.Context(), "http://"+relay.Addr(), shootingSchema, d.mirror.db)
		dialled <- err
	}()
	for len(dialled) == 0 {
		d.tick()
	}
	require.NoError(t, <-dialled)
}

func (d *duel) tick() {
	if d.pace != nil {
		<-d.pace
	}
	require.NoError(d.t, d.room.Step())
}

func (d *duel) play(ticks int, controls Controls) {
	for range ticks {
		d.tick()
		require.NoError(d.t, d.predictor.Step(controls))
	}
}

func (d *duel) shown(label string) Position {
	p, ok := d.mirror.pos.Get(d.mirror.labelled()[label])
	require.True(d.t, ok)
	return p
}

func (d *duel) requireAgreement() {
	p, _ := d.pos.Get(d.hero)
	require.InDelta(d.t, p.X, d.shown("hero").X, 0.016)
	require.InDelta(d.t, p.Y, d.shown("hero").Y, 0.016)
	require.Equal(d.t, d.db.Count(), d.mirror.db.Count())
}

func TestMovementShowsAtOnceAndNeedsNoCorrection(t *testing.T) {
	d := newDuel(t)
	for i := range 8 * second { // past the time at which the first guess of the lead is forgotten
		controls, before := Controls{X: math.Sin(float64(i)), Y: math.Cos(float64(i / 7))}, d.shown("hero")
		d.play(1, controls)
		require.InDelta(t, before.X+controls.X, d.shown("hero").X, 1e-6, "tick %d", i)
		require.InDelta(t, before.Y+controls.Y, d.shown("hero").Y, 1e-6)
	}
	d.play(2*second, Controls{})
	assert.Zero(t, d.predictor.Corrections())
	d.requireAgreement()
}

func TestADisturbedPlayerConvergesSmoothly(t *testing.T) {
	d := newDuel(t)
	d.play(10, Controls{X: 1})
	p, _ := d.pos.Ref(d.hero)
	p.Y += 18.003
	for range second {
		before := d.shown("hero")
		d.play(1, Controls{X: 1})
		require.InDelta(t, before.Y+1, d.shown("hero").Y, 1.01, "a ninth of the error in a tick")
	}
	assert.InDelta(t, 18, d.shown("hero").Y, 1e-9)
	assert.Equal(t, 1, d.predictor.Corrections())

	p, _ = d.pos.Ref(d.hero)
	p.Y = 500
	for range second {
		d.play(1, Controls{})
		require.Contains(t, []float64{18, 500}, math.Round(d.shown("hero").Y), "a teleport is not smoothed")
	}
	d.requireAgreement()
}

func TestAClientGainsNothingBySendingFaster(t *testing.T) {
	d := newDuel(t)
	for range 3 * second {
		before, _ := d.pos.Get(d.hero)
		d.play(1, Controls{X: 1})
		require.NoError(t, d.predictor.Step(Controls{X: 1}))
		require.NoError(t, replication.Send(t.Context(), d.client, Controls{X: 1}))
		after, _ := d.pos.Get(d.hero)
		require.LessOrEqual(t, after.X-before.X, 1.0001)
	}
	p, _ := d.pos.Get(d.hero)
	assert.Greater(t, p.X, 2.0*second)
}

func TestAnInputIsRepeatedOnlyBriefly(t *testing.T) {
	d := newDuel(t)
	d.play(second, Controls{X: 1})
	var last replication.Update
	for range 2 * second {
		d.tick()
		if update, ok, _ := d.client.Poll(); ok {
			last = update
		}
	}
	p, _ := d.pos.Get(d.hero)
	assert.InDelta(t, second+second/4, p.X, 2.1)
	assert.InDelta(t, 2*second-20, last.Tick-last.Input, 15, "the last input was for a tick just after the client fell silent")
	d.play(2*second, Controls{})
	d.requireAgreement()
}

func TestAPredictedShotBecomesTheServersAndSoundsOnce(t *testing.T) {
	d := newDuel(t)
	bolt, shownHero := database.Register[Bolt](d.mirror.db), d.mirror.labelled()["hero"]
	var sounds, appeared []core.Key
	replication.Forward[Fired](d.predictor)
	app.BusOf[Fired](d.mirror.db).Stream().Subscribe(func(e Fired) { sounds = append(sounds, e.Bolt) })
	groups.New(d.mirror.db, groups.With(bolt)).Added().Subscribe(func(e database.Event) { appeared = append(appeared, e.Key) })

	p, _ := d.pos.Ref(d.hero)
	p.X = 3 // so that the shot's tick is replayed
	d.play(1, Controls{Fire: true})
	require.Len(t, appeared, 1)
	for i := 1; i < second/2; i++ {
		b, _ := bolt.Get(appeared[0])
		require.Equal(t, Bolt{X: float64(i), Left: second/2 - i, By: shownHero}, b)
		d.play(1, Controls{Y: float64(i % 2)})
	}
	_, confirmed := replication.Received(d.client, bolt, appeared[0])
	assert.True(t, confirmed)
	assert.Zero(t, bolt.Count())

	d.play(second, Controls{})
	assert.Equal(t, appeared, sounds)
	assert.Len(t, appeared, 1)
	assert.Equal(t, 1, d.predictor.Corrections())
	d.requireAgreement()
}

func TestAShotThatTheServerRefusesIsWithdrawn(t *testing.T) {
	d := newDuel(t)
	database.Register[Reload](d.db).Set(d.hero, Reload{1000})
	d.play(1, Controls{Fire: true})
	require.Equal(t, 2, d.mirror.db.Count())
	d.play(second/2-2, Controls{})
	assert.Equal(t, 1, d.predictor.Corrections())
	d.requireAgreement()

	database.Register[Jammed](d.db).Set(d.hero, Jammed{})
	d.play(second, Controls{})
	d.play(1, Controls{Fire: true})
	assert.Equal(t, 1, d.mirror.db.Count(), "the predicted systems see what the client sees")
}

// addTarget spawns an entity that the server moves by 2 in each tick, and turns by a tenth of a radian.
func (d *duel) addTarget() (*groups.Group, *database.Component[Heading]) {
	heading := database.Register[Heading](d.db)
	d.spawn("target", d.pos.Of(Position{}), heading.Of(Heading{}))
	moving := batches.New2(d.pos, heading)
	require.NoError(d.t, d.room.Add("run", app.Task(func(core.Step) {
		for p, h := range moving.All() {
			p.X, h.Angle = p.X+2, float32(math.Remainder(float64(h.Angle)+0.1, 2*math.Pi))
		}
	})))
	return groups.New(d.db, groups.With(heading)), database.Register[Heading](d.mirror.db)
}

func TestOthersMoveEvenlyALittleInThePast(t *testing.T) {
	d := newDuel(t)
	_, heading := d.addTarget()
	d.play(3*second, Controls{})
	target, uneven := d.mirror.labelled()["target"], 0
	for range 5 * second {
		before := d.shown("target")
		from, _ := heading.Get(target)
		d.play(1, Controls{})
		to, _ := heading.Get(target)
		step := d.shown("target").X - before.X
		require.InDelta(t, step/20, math.Remainder(float64(to.Angle-from.Angle), 2*math.Pi), 1e-3)
		if step < 1.49 || step > 2.21 {
			uneven++
		}
	}
	assert.LessOrEqual(t, uneven, 2, "only an update that is later than all before it can hold things up")
	p, _ := d.pos.Get(d.labelled()["target"])
	assert.InDelta(t, 2*10, p.X-d.shown("target").X, 2*3, "about 75 ms, the jitter and the time between updates")
}

func TestAShotAtWhereATargetAppearedHitsIt(t *testing.T) {
	for limit, want := range map[time.Duration]int{500 * time.Millisecond: 20, 200 * time.Millisecond: 0} {
		d := newDuel(t, replication.MaxLag(limit))
		targets, _ := d.addTarget()
		past, hits, present := replication.NewHistory(d.server, targets, d.pos, xy), 0, 0
		app.BusOf[replication.From[Controls]](d.db).Stream().Subscribe(func(e replication.From[Controls]) {
			require.GreaterOrEqual(t, d.server.Seen(e.Client), d.room.Now().Elapsed-limit)
			if e.Input.Y != 0 {
				for key, p := range past.Within(e.Client, e.Input.X, 0, 0.1) {
					again, _ := past.Get(e.Client, key)
					require.Equal(t, p, again)
					hits++
				}
				for range past.Within(0, e.Input.X, 0, 10) {
					present++
				}
			}
		})
		d.play(6*second, Controls{})
		for range 20 {
			d.play(1, Controls{X: d.shown("target").X, Y: 1})
			d.play(6, Controls{})
		}
		d.play(second, Controls{})
		assert.Equal(t, want, hits, "within %v", limit)
		assert.Zero(t, present)
	}
}

func TestAPredictionAlwaysConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := newDuel(t)
		journal, err := d.db.NewJournal()
		require.NoError(t, err)
		require.NoError(t, journal.IncludeAll())
		start, err := journal.FullCheckpoint()
		require.NoError(t, err)
		pick := func() core.Key {
			var keys []core.Key
			for key := range d.db.All() {
				keys = append(keys, key)
			}
			return keys[rapid.IntRange(0, 50).Draw(t, "entity")%len(keys)]
		}
		for range rapid.IntRange(5, 40).Draw(t, "steps") {
			switch key := pick(); rapid.IntRange(0, 11).Draw(t, "action") {
			case 0:
				d.pos.Set(key, Position{rapid.Float64Range(-99, 99).Draw(t, "x"), 0})
			case 1:
				if key != d.hero {
					d.db.Destroy(key)
				}
			case 2:
				d.db.Edit(key, d.ownedBy(d.client.ID()))
			case 3:
				d.owner.Remove(key)
			case 4:
				d.db.Spawn(d.pos.Of(Position{}))
			case 5:
				database.Register[Jammed](d.db).Set(key, Jammed{})
			case 6:
				require.NoError(t, journal.Rewind(start))
			case 7:
				for range rapid.IntRange(1, 200).Draw(t, "the client stalls") {
					d.tick()
				}
			case 8:
				for range rapid.IntRange(1, 200).Draw(t, "the server stalls") {
					require.NoError(t, d.predictor.Step(Controls{X: 1, Fire: true}))
				}
			}
			d.play(rapid.IntRange(0, 20).Draw(t, "ticks"), Controls{X: rapid.Float64Range(-1, 1).Draw(t, "walk"), Fire: rapid.Bool().Draw(t, "fire")})
		}
		d.play(12*second, Controls{})
		d.requireAgreement()
		assert.Equal(t, d.pos.Count(), d.mirror.pos.Count())
		assert.Equal(t, d.owner.Count(), d.mirror.owner.Count())
		before := d.predictor.Corrections()
		d.play(second, Controls{X: 1})
		require.Equal(t, before, d.predictor.Corrections())
		d.play(second, Controls{})
		require.NoError(t, d.predictor.Close())
		d.requireAgreement()
	})
}

func TestMistakesInPredictionAreRefusedAtTheStart(t *testing.T) {
	for want, schema := range map[string]replication.Schema{
		"only for components": {replication.Hierarchy().Predicted()},
		"only for an input":   {replication.Public[Position]().EachTick()},
		"a second input":      {replication.Input[Move]().EachTick(), replication.Input[Controls]().EachTick()},
		"has no float":        {replication.Public[Purse]().Interpolated(0)},
		`no float "Z"`:        {replication.Public[Position]().Interpolated(0, "Z")},
		"with the jump":       {replication.Public[Position]().Interpolated(-1)},
	} {
		room, err := app.NewRoom(app.Manual())
		require.NoError(t, err)
		_, err = replication.Attach(room, schema)
		require.ErrorContains(t, err, want)
		require.NoError(t, room.Close())
	}
	_, err := app.Open(t.Context(), app.OnDemand(), replication.Plugin(duelSchema))
	require.ErrorContains(t, err, "remove app.OnDemand")

	d := newDuel(t)
	_, err = replication.Predict[Move](t.Context(), d.client)
	require.ErrorContains(t, err, "Input[replication_test.Move]().EachTick()")
	_, err = replication.Predict[Controls](t.Context(), d.client)
	require.ErrorContains(t, err, "has a predictor already")
	require.ErrorIs(t, d.predictor.Step(Controls{X: math.NaN()}), replication.ErrMalformed)
}
