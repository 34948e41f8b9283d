package combat_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

const (
	second  = 60 // ticks
	turrets = 2
)

// A duel is an empty field, stepped by hand.
type duel struct {
	*testing.T
	combat.Components
	room  *apptest.Room
	yard  *ships.Yard
	kills []combat.Kill
}

func newDuel(t *testing.T) *duel {
	d := &duel{T: t}
	d.room = apptest.Start(t, combat.Plugin, fx.Supply(&space.Field{}), fx.Populate(&d.Components, &d.yard))
	app.BusOf[combat.Kill](d.room.DB()).Stream().Subscribe(func(kill combat.Kill) { d.kills = append(d.kills, kill) })
	return d
}

// ship builds one with a dead shield, on the x axis and facing the origin or else east.
func (d *duel) ship(name string, x float64, fire bool) core.Key {
	heading := 0.0
	if x > 0 {
		heading = math.Pi
	}
	key := d.yard.Build(name)
	d.room.DB().Edit(key, d.Shield.Of(combat.Shield{}),
		d.Transform.Of(transforms.Transform2D{Position: space.Vec{x, 0}, Rotation: heading}),
		d.Helm.Of(ships.Helm{Course: heading, Fire: fire}))
	return key
}

func (d *duel) health(ship core.Key) int {
	h, ok := d.Health.Get(ship)
	require.True(d, ok)
	return h.Points
}

func (d *duel) charge(ship core.Key) float64 {
	shield, _ := d.Shield.Get(ship)
	return shield.Charge.At(d.room.Now().Elapsed)
}

func TestGunFiresAtItsRateWhileHeld(t *testing.T) {
	d := newDuel(t)
	fired := 0
	d.Shot.Added().Subscribe(func(database.ValueEvent[combat.Shot]) { fired++ })
	ada := d.ship("Ada", 0, true)
	d.room.Tick(second)
	assert.Equal(t, 4*turrets, fired)
	d.Helm.Set(ada, ships.Helm{})
	d.room.Tick(second)
	assert.Equal(t, 4*turrets, fired)
	assert.Zero(t, d.Shot.Count(), "shots fizzle")
	assert.Equal(t, combat.FullHealth, d.health(ada))
}

func TestDeathAndRespawn(t *testing.T) {
	d := newDuel(t)
	ada, bo := d.ship("Ada", 0, true), d.ship("Bo", 200, false)
	d.Health.Set(ada, combat.Health{Points: 1})
	d.room.Tick(second / 4)
	assert.Equal(t, combat.FullHealth-turrets, d.health(bo))

	d.room.Tick(second)
	assert.Equal(t, []combat.Kill{{Hit: combat.Hit{Ship: bo, By: ada}, Loser: "Bo", Winner: "Ada"}}, d.kills)
	assert.Equal(t, combat.FullHealth, d.health(ada), "a kill repairs")
	d.Helm.Set(ada, ships.Helm{})
	d.Helm.Set(bo, ships.Helm{Fire: true, Thrust: true})
	d.room.Tick(second)
	at, _ := d.Transform.Get(bo)
	assert.Equal(t, space.Vec{200, 0}, at.Position, "a wreck does not move")
	assert.Zero(t, d.Shot.Count(), "nor shoot")

	d.room.Tick(2 * second)
	assert.False(t, d.Wreck.Has(bo))
	assert.Equal(t, float64(combat.FullCharge), d.charge(bo))
	assert.Equal(t, combat.FullHealth, d.health(bo))
	d.Helm.Set(bo, ships.Helm{Fire: true})
	d.room.Tick(1)
	assert.Equal(t, turrets, d.Shot.Count())
	assert.Len(t, d.kills, 1)
}

func TestShieldStopsShotsAndRechargesUnwritten(t *testing.T) {
	d := newDuel(t)
	ada, bo := d.ship("Ada", 0, true), d.ship("Bo", 200, false)
	d.Shield.Set(bo, combat.Shield{Charge: timeline.Constant(combat.FullCharge)})
	d.room.Tick(second / 2) // two salvos
	d.Helm.Set(ada, ships.Helm{})
	assert.Equal(t, combat.FullHealth-1, d.health(bo))
	assert.Less(t, d.charge(bo), 5.0)

	spent, _ := d.Shield.Get(bo)
	d.room.Tick(10 * second)
	assert.InDelta(t, 95, d.charge(bo), 1)
	recharged, _ := d.Shield.Get(bo)
	assert.Equal(t, spent, recharged)
}

func TestShotHitsBetweenTicksAndOnlyOnce(t *testing.T) {
	d := newDuel(t)
	near, far := d.ship("Near", 523, false), d.ship("Far", 600, false)
	d.room.Tick(1)
	db, fired := d.room.DB(), d.room.Now().Elapsed
	var hits []time.Duration
	app.BusOf[combat.Hit](db).Stream().Subscribe(func(combat.Hit) { hits = append(hits, timeline.Of(db).Now()-fired) })
	db.Spawn(d.Shot.Of(combat.Shot{}), d.Fuse.Of(combat.Fuse{Until: time.Hour}),
		d.Track.Of(space.NewTrack(fired, space.Vec{}, space.Vec{100_000, 0})))
	d.room.Tick(1)
	require.Len(t, hits, 1)
	assert.InDelta(t, 5*time.Millisecond, hits[0], 1)
	assert.Equal(t, combat.FullHealth-1, d.health(near))
	assert.Equal(t, combat.FullHealth, d.health(far))
}

func TestWreckCanKillAndIsNotRepaired(t *testing.T) {
	d := newDuel(t)
	ada, bo := d.ship("Ada", 0, true), d.ship("Bo", 200, false)
	d.Health.Set(bo, combat.Health{Points: 1})
	d.room.Tick(1)
	d.Health.Set(ada, combat.Health{})
	d.room.Tick(second)
	assert.Len(t, d.kills, 2)
	assert.Zero(t, d.health(ada))
	assert.Zero(t, d.health(bo))
}

func TestShotOutlivesItsShip(t *testing.T) {
	d := newDuel(t)
	ada, bo := d.ship("Ada", 0, true), d.ship("Bo", 200, false)
	d.Health.Set(bo, combat.Health{Points: 1})
	d.room.Tick(1)
	d.room.DB().Destroy(ada)
	d.room.Tick(second)
	assert.Equal(t, []combat.Kill{{Hit: combat.Hit{Ship: bo, By: ada}, Loser: "Bo"}}, d.kills)
}

func TestBodyGivesCoverUntilItIsWornAway(t *testing.T) {
	d := newDuel(t)
	rock := d.room.DB().Spawn(d.Position.Of(space.Position{Vec: space.Vec{100, 0}}), d.Velocity.Of(space.Velocity{}), d.Body.Of(space.Body{Radius: 25}))
	d.ship("Ada", 0, true)
	bo := d.ship("Bo", 200, false)
	d.room.Tick(second / 2)
	assert.Equal(t, combat.FullHealth, d.health(bo))
	d.room.Tick(second)
	assert.False(t, d.room.DB().Alive(rock))
	assert.Equal(t, 1, d.Body.Count(), "another drifts in")
	assert.Less(t, d.health(bo), combat.FullHealth)
}
