package replication_test

import (
	"encoding/binary"
	"log/slog"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// news returns a socket's next update, without its flag, tick and time.
func (s *socket) news() []byte {
	update := s.next()[1:]
	for range 2 {
		_, size := binary.Uvarint(update)
		update = update[size:]
	}
	return update
}

var noNews = []byte{0, 0, 0}

func TestUpdatesHaveTheDocumentedBytes(t *testing.T) {
	const setLabel, setFlag, removeFlag = 5, 3, 4 // Diary is component 0, Flag 1 and Label 2
	h := newHost(t)
	a, b := h.spawn("a"), h.spawn("b")
	s := h.joinByHand()
	assert.Equal(t, []byte{0, 1, 1, 1, 1, 0, 1, setLabel, 1, 'a', 0, 1, setLabel, 1, 'b', 0, 0}, s.news())

	h.flag.Set(b, Flag{})
	h.label.Set(a, Label{Text: "a"})
	h.send()
	assert.Equal(t, []byte{0, 0, 2, setFlag, 0, 0}, s.news(), "only what changed")

	h.flag.Remove(b)
	h.db.Destroy(a)
	h.send()
	assert.Equal(t, []byte{1, 0, 0, 2, removeFlag, 0, 0}, s.news())
	h.send()
	assert.Equal(t, noNews, s.news())
}

func TestHiddenChangesLeaveNoTrace(t *testing.T) {
	h := newHost(t)
	h.Show(replication.Among(groups.New(h.db, groups.With(h.flag))))
	spy, other := h.spawn("spy"), h.spawn("other")
	seen := h.spawn("seen", h.flag.Of(Flag{}), h.links.Of(Links{One: spy}), h.ownedBy(1))
	s := h.joinByHand()
	s.news()
	for name, change := range map[string]func(){
		"a spawn":            func() { h.spawn("new") },
		"a write":            func() { h.label.Set(spy, Label{Text: "moved"}) },
		"an omitted field":   func() { h.label.Set(seen, Label{"seen", "secret"}) },
		"an owner's value":   func() { h.purse.Set(seen, Purse{5}) },
		"its removal":        func() { h.purse.Remove(seen) },
		"another owner":      func() { h.db.Edit(seen, h.ownedBy(2)) },
		"keys out of view":   func() { h.links.Set(seen, Links{One: other, By: map[core.Key]int{spy: 1}}) },
		"only private parts": func() { h.db.Spawn(h.purse.Of(Purse{})) },
	} {
		change()
		h.send()
		assert.Equal(t, noNews, s.news(), name)
	}
}

func TestAFormerOwnerLosesWhatWasItsAlone(t *testing.T) {
	h := newHost(t)
	seller, buyer := h.join(), h.join()
	ship := h.spawn("ship", h.ownedBy(seller.ID()), h.purse.Of(Purse{3}))
	h.send(seller, buyer)
	h.db.Edit(ship, h.ownedBy(buyer.ID()))
	h.send(seller, buyer)
	assert.Equal(t, []database.AnyComponent{seller.label}, seller.db.ComponentsOf(seller.labelled()["ship"]))
	purse, _ := buyer.purse.Get(buyer.labelled()["ship"])
	assert.Equal(t, Purse{3}, purse)
}

func TestEverySortOfValueCrossesBothWays(t *testing.T) {
	h := newHost(t)
	var got []Sample
	on(h, func(e replication.From[Sample]) { got = append(got, e.Input) })
	sent := sample()
	sent.Target = h.spawn("it")
	h.sample.Set(sent.Target, sent)
	g := h.join()

	want := sample()
	want.Target = g.labelled()["it"]
	mirrored, _ := g.sample.Get(want.Target)
	assert.Equal(t, want, mirrored)
	require.NoError(t, replication.Send(t.Context(), g.Client, mirrored))
	h.until(func() bool { return len(got) != 0 })
	assert.Equal(t, []Sample{sent}, got)
}

func TestKeysFollowTheView(t *testing.T) {
	type ship struct{}
	ships := core.NewKind[ship](7, "ship")
	h := newHost(t)
	h.Show(replication.Among(groups.New(h.db, groups.With(h.flag))))
	name := ships.Forge("flagship")
	h.spawn("follower", h.flag.Of(Flag{}), h.links.Of(Links{One: name}))
	leader := h.spawn("leader", database.Named(name))
	g := h.join()
	target := func() core.Key { links, _ := g.links.Get(g.labelled()["follower"]); return links.One }
	assert.Zero(t, target())

	h.flag.Set(leader, Flag{})
	h.send(g)
	first := target()
	assert.Equal(t, g.labelled()["leader"], first)
	assert.Equal(t, ships.Number(), first.KindNumber())
	assert.False(t, g.db.Alive(name), "names stay on the server")

	h.flag.Remove(leader)
	h.send(g)
	assert.Zero(t, target())
	h.flag.Set(leader, Flag{})
	h.send(g)
	assert.NotEqual(t, first, target())
}

func TestAMirrorsSubscribersSeeWholeEntities(t *testing.T) {
	h := newHost(t)
	g := h.join()
	var seen []string
	groups.New(g.db, groups.With(g.label)).Added().Subscribe(func(e database.Event) {
		links, _ := g.links.Get(e.Key)
		assert.True(t, g.db.Alive(links.One))
		seen = append(seen, links.Note)
	})
	g.label.Changed().Subscribe(func(e database.ValueEvent[Label]) { seen = append(seen, e.Value.Text) })
	a := h.spawn("a")
	h.links.Set(a, Links{Note: "to b", One: h.spawn("b", h.links.Of(Links{Note: "to a", One: a}))})
	h.send(g)
	h.label.Set(a, Label{Text: "renamed"})
	h.send(g)
	assert.ElementsMatch(t, []string{"to a", "to b", "renamed"}, seen)
}

func TestAnInputCanNameOnlyWhatItsSenderSees(t *testing.T) {
	h := newHost(t)
	var targets []core.Key
	on(h, func(e replication.From[Sample]) { targets = append(targets, e.Input.Target) })
	h.Show(replication.Among(groups.New(h.db, groups.With(h.flag))))
	hidden := h.spawn("hidden")
	journal, err := h.db.NewJournal()
	require.NoError(t, err)
	before := journal.Checkpoint()
	seen := h.spawn("seen", h.flag.Of(Flag{}))
	s := h.joinByHand()
	aim := func(number uint64) core.Key {
		targets = nil
		require.NoError(t, s.say(h.EncodeInput(1, Sample{Target: core.KeyFromBits(number)})...))
		h.until(func() bool { return len(targets) != 0 })
		return targets[0]
	}
	assert.Equal(t, seen, aim(1))
	assert.Zero(t, aim(2))
	assert.Zero(t, aim(hidden.Bits()))

	require.NoError(t, journal.Rewind(before))
	require.Equal(t, seen, h.spawn("usurper", h.flag.Of(Flag{})), "a new history uses the key again")
	assert.Zero(t, aim(1))
	h.send()
	assert.Zero(t, aim(1))
	assert.Equal(t, seen, aim(2))
}

func TestARewindKeepsTheEntitiesThatItLeaves(t *testing.T) {
	h := newHost(t)
	h.spawn("old")
	journal, err := h.db.NewJournal()
	require.NoError(t, err)
	before := journal.Checkpoint()
	h.spawn("undone")
	g := h.join()
	was := g.labelled()

	require.NoError(t, journal.Rewind(before))
	h.spawn("new")
	h.send(g)
	assert.Equal(t, []string{"new", "old"}, g.labels())
	assert.Equal(t, was["old"], g.labelled()["old"])
	assert.False(t, g.db.Alive(was["undone"]))
}

func TestNearHasNoBounds(t *testing.T) {
	h := newHost(t)
	sparse := database.Register[Move](h.db, database.Sparse())
	h.Show(replication.Near(sparse, 10, func(m Move) (x, y float64) { return m.X, m.Y }))
	g := h.join()
	const far = -1e12
	h.spawn("eye", sparse.Of(Move{far, 0}), h.ownedBy(g.ID()))
	h.spawn("lost eye", sparse.Of(Move{math.NaN(), math.Inf(1)}), h.ownedBy(g.ID()))
	h.spawn("on the rim", sparse.Of(Move{far - 6, 8}))
	h.spawn("past it", sparse.Of(Move{far, 10.001}))
	h.spawn("nowhere", sparse.Of(Move{math.NaN(), 0}))
	for i := 2; i < 200; i++ { // some share the eye's cell
		h.spawn("far away", sparse.Of(Move{far + 10*float64(i), 0}))
	}
	h.send(g)
	assert.Equal(t, []string{"eye", "lost eye", "on the rim"}, g.labels())
}

func TestASetThatIsNoGroupCanBeShown(t *testing.T) {
	h := newHost(t)
	h.spawn("in", h.flag.Of(Flag{}))
	h.spawn("out")
	h.Show(replication.Among(struct{ database.Members }{groups.New(h.db, groups.With(h.flag))}))
	assert.Equal(t, []string{"in"}, h.join().labels())
}

func TestMistakenInterestsPanic(t *testing.T) {
	h := newHost(t)
	assert.Panics(t, func() { h.Show(replication.Interest{}) })
	assert.Panics(t, func() { h.Show(replication.Among(groups.New(database.New()))) })
	for _, radius := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		assert.Panics(t, func() { replication.Near(h.pos, radius, xy) })
	}
	assert.False(t, h.ShowTo(1))
}

func TestSendsKeepTheirRateAndSpreadOverTicks(t *testing.T) {
	const clients = 128
	h := newHost(t, replication.SendRate(15))
	guests := map[replication.ID]*guest{}
	for range clients {
		g := h.join()
		guests[g.ID()] = g
	}
	var served []replication.ID
	h.Show(replication.Chosen(func(id replication.ID, _ func(core.Key)) { served = append(served, id) }))
	updates := map[replication.ID]int{}
	for range 60 {
		served = nil
		require.NoError(t, h.room.StepBy(time.Second/60+1))
		require.Len(t, served, clients/4)
		for _, id := range served {
			_, err := guests[id].Next(t.Context())
			require.NoError(t, err)
			updates[id]++
		}
	}
	for id := range guests {
		assert.Equal(t, 15, updates[id])
	}
}

func TestAnUpdateAllocatesAlmostNothingOnItsWholeWay(t *testing.T) {
	h := newHost(t)
	h.Show(replication.Near(h.pos, 500, xy), replication.Everything().Where(func(replication.ID, core.Key) bool { return false }))
	g := h.join()
	eye := h.spawn("eye", h.pos.Of(Position{}), h.ownedBy(g.ID()))
	for i := range 1000 {
		h.spawn("thing", h.pos.Of(Position{X: float64(i)}), h.links.Of(Links{One: eye}))
	}
	things := slices.Collect(h.db.All())
	round := func() {
		for _, key := range things {
			p, _ := h.pos.Ref(key)
			p.Y++
		}
		require.NoError(t, h.room.StepBy(period))
		_, err := g.Next(t.Context())
		require.NoError(t, err)
	}
	for range 10 {
		round()
	}
	// The count is of all goroutines, and leaves a little for the socket's library.
	assert.LessOrEqual(t, testing.AllocsPerRun(15, round), 2.0)
}

func TestOwnedFollowsOwners(t *testing.T) {
	h := newHost(t)
	a, b, c := h.spawn("a", h.ownedBy(1)), h.spawn("b", h.ownedBy(1)), h.spawn("c", h.ownedBy(1))
	h.db.Edit(a, h.ownedBy(2))
	h.db.Settle()
	assert.ElementsMatch(t, []core.Key{b, c}, slices.Collect(h.Owned(1)))
	for key := range h.Owned(1) {
		h.db.Destroy(key)
	}
	assert.Equal(t, []string{"a"}, h.labels())
	assert.Empty(t, slices.Collect(h.Owned(1)))
	assert.Equal(t, []core.Key{a}, slices.Collect(h.Owned(2)))
}

func TestAClientCanBeASystem(t *testing.T) {
	h := newHost(t)
	h.spawn("a")
	room, err := app.NewRoom(app.OnDemand(), app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	w, counts := newWorld(room.DB()), make(chan int, 1)
	app.BusOf[replication.Update](w.db).Stream().Subscribe(func(replication.Update) { counts <- w.db.Count() })
	var client *replication.Client
	h.during(func() { client, err = replication.Dial(t.Context(), h.url, schema, w.db) })
	require.NoError(t, err)
	require.NoError(t, room.Add("mirror", client.System(), app.In(app.Input)))
	require.NoError(t, room.Start())
	assert.Equal(t, 1, <-counts)
	h.spawn("b")
	h.send()
	assert.Equal(t, 2, <-counts)

	h.Kick(client.ID(), "bye")
	<-room.Done()
	assert.ErrorIs(t, room.Err(), replication.ErrKicked)
}

func TestTheLastUpdateComesBeforeAnySystemStops(t *testing.T) {
	h := newHost(t)
	require.NoError(t, h.room.Add("sight", app.Logic{Start: func(s *app.Scope) error {
		shown := groups.New(h.db, groups.With(h.label))
		s.Defer(shown.Release)
		h.Show(replication.Among(shown))
		return nil
	}}))
	g := h.join()
	h.spawn("winner")
	require.NoError(t, h.room.Close())
	var err error
	for err == nil {
		_, err = g.Next(t.Context())
	}
	require.ErrorIs(t, err, replication.ErrStopped)
	assert.Equal(t, []string{"winner"}, g.labels())
}
