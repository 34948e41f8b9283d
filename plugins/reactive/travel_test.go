package reactive_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type unusedStore struct{ snapshots.Store }

// send copies ships to another world as bytes, as a hand-off does.
func (w *world) send(to *world, ships ...core.Key) []core.Key {
	data, err := snapshots.New(w.db, unusedStore{}).Export(ships)
	require.NoError(w.t, err)
	arrivals, err := snapshots.New(to.db, unusedStore{}).Import(data)
	require.NoError(w.t, err)
	to.db.Settle()
	return arrivals
}

func TestTimersTravelOnlyIfAsked(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	to.step(100)
	for _, w := range []*world{from, to} {
		low := computeds.Filter(w.ships, w.hull, func(h hull) bool { return h < 10 })
		w.add("buff", reactive.ToEntity(low, delayEach(4*tick), w.notes("ends"), reactive.Travel()))
		w.add("fresh", reactive.ToEntity(low, delayEach(4*tick), w.notes("afresh")))
	}
	spent := from.ship(1)
	from.db.Settle()
	from.step(1)
	buffed := from.ship(2)
	from.db.Settle()
	from.step(3)
	arrivals := from.send(to, spent, buffed, from.ship(20))
	to.step(1)
	to.expect("ends 2")
	to.step(3)
	to.expect("afresh 1", "afresh 2")
	assert.Len(t, to.db.ComponentsOf(arrivals[1]), 1)
	assert.Len(t, from.db.ComponentsOf(buffed), 1)

	lobby := newWorld(t)
	reactive.AllowTravel(lobby.db)
	arrivals = from.send(lobby, buffed)
	lobby.step(1)
	assert.Len(t, lobby.db.ComponentsOf(arrivals[0]), 1)
}

func TestTheSetUpMarkTravels(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	for _, w := range []*world{from, to} {
		low := reactive.When(func(key core.Key) bool { h, _ := w.hull.Get(key); return h < 5 }, w.hull)
		w.add("life", reactive.Lifecycle(w.ships, w.notes("up"), w.notes("down"), low, reactive.Travel()))
	}
	recovered, sound := from.ship(1), from.ship(20)
	from.hull.Set(recovered, 10)
	require.NoError(t, from.SetEnabled("life", false))
	arrivals := from.send(to, recovered, sound, from.ship(2))
	to.step(1)
	to.expect("up 2")
	to.hull.Set(arrivals[0], 3)
	to.hull.Set(arrivals[1], 4)
	to.step(1)
	require.NoError(t, to.Close())
	to.expect("up 4", "down 3", "down 2", "down 4")
}

func TestTravelThatMeansNothingIsRefused(t *testing.T) {
	w := newWorld(t)
	require.ErrorContains(t, w.Add("a", reactive.ToEvent(reactive.Delay(tick), func(struct{}) {}, reactive.Travel())), "Travel")
	require.ErrorContains(t, w.Add("b", reactive.Setup(w.ships, func(core.Key) {}, reactive.Travel(), reactive.AllOrigins())), "Travel")
}

func TestASaveOpensWithoutTravel(t *testing.T) {
	w := newWorld(t)
	reactive.AllowTravel(w.db)
	w.ship(1)
	data, err := snapshots.Marshal(w.db)
	require.NoError(t, err)
	require.NoError(t, snapshots.Unmarshal(newWorld(t).db, data))
}

func TestAnArrivalThatLeavesAComputedGroupAtOnceIsTornDown(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	for _, w := range []*world{from, to} {
		low := computeds.Filter(w.ships, w.hull, func(h hull) bool { return h < 10 })
		w.add("repair", reactive.Lifecycle(low, w.notes("setup"), w.notes("teardown"), reactive.Travel()))
	}
	ship := from.ship(1)
	from.step(1)
	parcel, err := from.db.Export([]core.Key{ship})
	require.NoError(t, err)

	arrivals, err := to.db.Import(parcel)
	require.NoError(t, err)
	to.db.Destroy(arrivals[0])
	to.step(1)
	require.Equal(t, []string{"teardown 1"}, to.log)
}

func TestAWorldWithoutTravelImportsNoTimers(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	from.add("buff", reactive.ToEntity(from.ships, delayEach(4*tick), from.notes("ends"), reactive.Travel()))
	parcel, err := from.db.Export([]core.Key{from.ship(1)})
	require.NoError(t, err)

	arrivals, err := to.db.Import(parcel)
	require.NoError(t, err)
	require.Equal(t, []database.AnyComponent{to.hull}, to.db.ComponentsOf(arrivals[0]))
}

func TestAnOverdueIntervalKeepsItsPeriodsAndPhase(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	for _, w := range []*world{from, to} {
		every := reactive.PerMember(func(core.Key) reactive.Trigger[int] { return reactive.Interval(4 * tick) })
		w.add("burn", reactive.ToData(w.ships, every, func(_ core.Key, n int) { w.note("%d periods", n) }, reactive.Travel()))
	}
	ship := from.ship(1)
	require.NoError(t, from.SetEnabled("burn", false))
	from.step(9)
	from.send(to, ship)
	to.step(1)
	to.expect("2 periods")
	to.step(1)
	to.expect()
	to.step(1)
	to.expect("1 periods")
}

func TestAParcelWithTimersAsksForAllowTravel(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	from.add("buff", reactive.ToEntity(from.ships, delayEach(4*tick), from.notes("ends"), reactive.Travel()))
	data, err := snapshots.New(from.db, unusedStore{}).Export([]core.Key{from.ship(1)})
	require.NoError(t, err)
	_, err = snapshots.New(to.db, unusedStore{}).Import(data)
	require.ErrorContains(t, err, "reactive.AllowTravel")
}
