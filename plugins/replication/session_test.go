package replication_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// byName takes any credentials but none for the user's name.
func byName() replication.Option {
	return replication.Authenticate(func(_ *http.Request, name string) (string, error) {
		if name == "" {
			return "", errors.New("give a name")
		}
		return name, nil
	})
}

func TestASessionHasFourEvents(t *testing.T) {
	h := newHost(t, byName())
	kept, gone := h.spawn("kept", h.flag.Of(Flag{})), h.spawn("gone")
	g := h.join(replication.Credentials("red"))
	id, key := g.ID(), g.labelled()["kept"]

	h.db.Destroy(gone) // in an update that never comes
	h.flag.Remove(kept)
	g.cut()
	h.until(func() bool { return len(h.events) == 2 })
	require.ErrorIs(t, replication.Send(t.Context(), g.Client, Move{}), replication.ErrOffline)
	h.spawn("new")
	g.mend()
	h.until(func() bool { return len(h.events) == 3 })
	h.send(g)
	assert.Equal(t, []string{"kept", "new"}, g.labels())
	assert.Equal(t, key, g.labelled()["kept"])
	assert.False(t, g.flag.Has(key))

	require.NoError(t, replication.Send(t.Context(), g.Client, Move{X: 1}))
	g.Close()
	h.until(func() bool { return len(h.events) == 4 })
	assert.Equal(t, []any{
		replication.Joined{Client: id, User: "red"},
		replication.Dropped{Client: id, User: "red"},
		replication.Reconnected{Client: id, User: "red"},
		replication.Left{Client: id, User: "red", Cause: replication.ErrQuit},
	}, h.events)
	assert.Equal(t, []replication.From[Move]{{Client: id, Input: Move{X: 1}}}, h.moves, "sent just before leaving")
	require.ErrorIs(t, h.end(g), replication.ErrQuit)
	require.ErrorIs(t, replication.Send(t.Context(), g.Client, Move{}), replication.ErrQuit)
}

func TestADroppedSessionExpires(t *testing.T) {
	h := newHost(t, replication.ReconnectWindow(time.Minute))
	g := h.join()
	g.cut()
	h.await(replication.Dropped{Client: g.ID()})
	require.NoError(t, h.room.StepBy(time.Minute-1))
	require.Len(t, h.events, 1)
	require.NoError(t, h.room.StepBy(1))
	assert.Equal(t, replication.Left{Client: g.ID(), Cause: replication.ErrExpired}, h.events[1])
	g.mend()
	assert.ErrorIs(t, h.end(g), replication.ErrExpired)
}

func TestWithNoWindowADropIsTheEnd(t *testing.T) {
	h := newHost(t, replication.ReconnectWindow(0))
	g := h.join()
	g.cut()
	h.await(replication.Left{Client: g.ID(), Cause: replication.ErrExpired})
	assert.Equal(t, replication.Dropped{Client: g.ID()}, h.events[1])
	assert.ErrorIs(t, h.end(g), replication.ErrExpired)
}

func TestATokenServesOnlyItsUserAndSession(t *testing.T) {
	h := newHost(t, byName())
	red := replication.Credentials("red")
	g, other := h.join(red), h.join(red)
	h.spawn("mine", h.ownedBy(g.ID()), h.purse.Of(Purse{3}))
	assert.NotEqual(t, g.Token(), other.Token())
	assert.GreaterOrEqual(t, len(g.Token()), 26, "128 bits in base 32")

	_, err := h.dial(red, replication.Resume(strings.ToLower(g.Token())))
	require.ErrorIs(t, err, replication.ErrExpired)
	_, err = h.dial(replication.Credentials("blue"), replication.Resume(g.Token()))
	require.ErrorIs(t, err, replication.ErrExpired)
	_, err = h.dial(replication.Resume(g.Token()))
	require.ErrorIs(t, err, replication.ErrDenied)
	h.send(g)
	require.Len(t, h.events, 2, "none of that disturbed it")

	heir, err := h.dial(red, replication.Resume(g.Token()))
	require.NoError(t, err)
	h.send(heir)
	assert.Equal(t, g.ID(), heir.ID())
	assert.True(t, heir.purse.Has(heir.labelled()["mine"]))
	require.ErrorIs(t, h.end(g), replication.ErrReplaced)
	assert.Equal(t, []any{replication.Dropped{Client: g.ID(), User: "red"}, replication.Reconnected{Client: g.ID(), User: "red"}}, h.events[2:])

	heir.Close()
	h.await(replication.Left{Client: g.ID(), User: "red", Cause: replication.ErrQuit})
	_, err = h.dial(red, replication.Resume(g.Token()))
	assert.ErrorIs(t, err, replication.ErrExpired)
}

func TestAKickStopsInputsAndGivesItsReason(t *testing.T) {
	h := newHost(t)
	on(h, func(e replication.From[Move]) { h.Kick(e.Client, "too\nfast "+strings.Repeat("é", 100)) })
	g := h.join()
	for range 3 {
		require.NoError(t, replication.Send(t.Context(), g.Client, Move{}))
	}
	h.await(replication.Left{Client: g.ID(), Cause: replication.ErrKicked})
	assert.Len(t, h.moves, 1)
	err := h.end(g)
	require.ErrorIs(t, err, replication.ErrKicked)
	require.ErrorContains(t, err, "replication: kicked: too\ufffdfast éé")
	assert.False(t, h.Kick(g.ID(), "again"))
}

func TestAClientThatIsKickedAsItJoinsIsToldWhyAndShownNothing(t *testing.T) {
	h := newHost(t)
	h.spawn("secret")
	h.Show(replication.Everything().Where(func(replication.ID, core.Key) bool { return assert.Fail(t, "an update was made") }))
	on(h, func(e replication.Joined) { h.Kick(e.Client, "the game has begun") })
	g, err := h.dial()
	if err == nil { // the welcome may overtake the kick
		err = h.end(g)
	}
	require.ErrorContains(t, err, "kicked: the game has begun")
}

func TestStoppingTellsClients(t *testing.T) {
	h := newHost(t)
	g := h.join()
	h.open() // it has not even said hello, and answers no goodbye
	require.NoError(t, h.room.Close())
	require.ErrorIs(t, untilTheEnd(t, g), replication.ErrStopped)
	_, err := replication.Dial(t.Context(), h.url, schema, database.New())
	assert.ErrorContains(t, err, "503")
}

func TestARestoredOwnerWhoIsGoneLeavesAgain(t *testing.T) {
	h := newHostIn(t, app.Manual(), func(h *host) { h.spawn("from the start", h.ownedBy(7)) })
	h.await(replication.Left{Client: 7, Cause: replication.ErrExpired})
	h.db.Clear()

	stays, goes := h.join(), h.join()
	for _, g := range []*guest{stays, goes, goes} {
		h.spawn("ship", h.ownedBy(g.ID()))
	}
	var image database.Image
	require.NoError(t, h.db.Capture(&image))
	goes.Close()
	h.await(replication.Left{Client: goes.ID(), Cause: replication.ErrQuit})
	h.events = nil
	require.NoError(t, h.db.Restore(&image))
	h.send(stays)
	assert.Equal(t, []any{replication.Left{Client: goes.ID(), Cause: replication.ErrExpired}}, h.events)
}

func TestARoomOnDemandWakesForClientsAndThenSleeps(t *testing.T) {
	var ticks atomic.Int64
	h := newHostIn(t, app.OnDemand(), func(h *host) {
		on(h, func(e replication.From[Move]) { h.db.Spawn(h.pos.Of(Position(e.Input))) })
		require.NoError(t, h.room.Add("count", app.Task(func(core.Step) { ticks.Add(1) })))
	}, replication.Timeout(3*time.Second))
	w := newWorld(database.New())
	client, err := replication.Dial(t.Context(), h.url, schema, w.db)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, replication.Send(t.Context(), client, Move{}))
	for w.pos.Count() == 0 {
		_, err := client.Next(t.Context())
		require.NoError(t, err)
	}

	s := h.open()
	require.NoError(t, s.hello(`{"protocol":1}`))
	for len(s.next()) != 0 { // until a heartbeat, a second later
	}
	assert.Less(t, ticks.Load(), int64(10))
}

func TestARewindToBeforeAClientLeftHasItLeaveAgain(t *testing.T) {
	h := newHost(t)
	on(h, func(e replication.Left) {
		for key := range h.Owned(e.Client) {
			h.flag.Set(key, Flag{}) // it lingers, and keeps its owner
		}
	})
	stays, goes := h.join(), h.join()
	h.spawn("other", h.ownedBy(stays.ID()))
	ship := h.spawn("ship", h.ownedBy(goes.ID()))
	journal, err := h.db.NewJournal()
	require.NoError(t, err)
	before := journal.Checkpoint()
	goes.Close()
	h.await(replication.Left{Client: goes.ID(), Cause: replication.ErrQuit})
	h.events = nil

	require.NoError(t, journal.Rewind(before))
	h.send(stays)
	h.send(stays)
	assert.Equal(t, []any{replication.Left{Client: goes.ID(), Cause: replication.ErrExpired}}, h.events)
	assert.True(t, h.flag.Has(ship))
}

func TestWhatAClientLeavesToAnotherThatLeavesInTheSameTickIsClearedUp(t *testing.T) {
	h := newHost(t)
	first, second := h.join(), h.join()
	h.spawn("crown", h.ownedBy(first.ID()))
	on(h, func(e replication.Left) {
		for key := range h.Owned(e.Client) {
			if e.Client == first.ID() {
				h.owner.Set(key, replication.Owner{Client: second.ID()})
			} else {
				h.db.Destroy(key)
			}
		}
	})
	h.Kick(first.ID(), "")
	h.Kick(second.ID(), "")
	h.send()
	assert.Empty(t, h.labels())
}

func TestAClientLosesAtOnceWhatItGivesAway(t *testing.T) {
	h := newHost(t)
	gift, kept := h.spawn("gift", h.ownedBy(1)), h.spawn("kept", h.ownedBy(1))
	h.owner.Set(gift, replication.Owner{Client: 2})
	assert.Equal(t, []core.Key{kept}, slices.Collect(h.Owned(1)))
}

func TestInputsThatPileUpWhileTheRoomStandsAreNoFlood(t *testing.T) {
	const burst, inputs = 50, 130
	h := newHost(t, replication.InputRate(1000, burst))
	g := h.join()
	pace := time.NewTicker(2 * time.Millisecond) // half the rate
	defer pace.Stop()
	for range inputs {
		<-pace.C
		require.NoError(t, replication.Send(t.Context(), g.Client, Move{}))
	}
	h.until(func() bool { return len(h.moves) == inputs || len(h.events) > 1 })
	assert.Equal(t, []any{replication.Joined{Client: g.ID()}}, h.events)
}

func TestAClientThatAppliesNothingKeepsItsSessionAcrossADrop(t *testing.T) {
	h := newHost(t, replication.Timeout(time.Minute))
	key := h.db.Spawn(h.pos.Of(Position{}))
	idle, clock := h.join(), h.join()
	for range 40 {
		h.send(clock)
	}
	idle.cut()
	h.await(replication.Dropped{Client: idle.ID()})
	idle.mend()
	h.await(replication.Reconnected{Client: idle.ID()})
	h.pos.Set(key, Position{X: 1})
	for range 4 {
		h.send(clock)
	}

	// Only a client that is still reading, and so answers heartbeats, hears of this.
	h.Kick(idle.ID(), "")
	h.until(func() bool {
		return errors.Is(replication.Send(t.Context(), idle.Client, Move{}), replication.ErrKicked)
	})
	require.ErrorIs(t, h.end(idle), replication.ErrKicked)
}

func TestAHandlerMayRemoveTheServer(t *testing.T) {
	h := newHost(t)
	first, second := h.join(), h.join()
	on(h, func(replication.Left) { assert.NoError(t, h.room.Remove("replication.receive")) })
	h.Kick(first.ID(), "")
	h.send()
	assert.ErrorIs(t, h.end(second), replication.ErrStopped)
}

func TestClientsGetTheLastStateOfARoomThatStops(t *testing.T) {
	h := newHost(t)
	g := h.join()
	h.spawn("red wins")
	require.NoError(t, h.room.Close())
	require.ErrorIs(t, untilTheEnd(t, g), replication.ErrStopped)
	assert.Equal(t, []string{"red wins"}, g.labels())
}

func TestClientsGetNothingOfATickThatFailed(t *testing.T) {
	room, err := app.NewRoom(app.OnDemand(), app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	w, g := newWorld(room.DB()), &guest{world: newWorld(database.New())}
	server, err := replication.Attach(room, schema)
	require.NoError(t, err)
	require.NoError(t, room.Start())
	web := httptest.NewServer(server)
	defer web.Close()
	g.Client, err = replication.Dial(t.Context(), web.URL, schema, g.db)
	require.NoError(t, err)
	defer g.Close()

	require.NoError(t, room.Post(func() {
		w.spawn("half done")
		panic("boom")
	}))
	require.ErrorIs(t, untilTheEnd(t, g), replication.ErrStopped)
	require.ErrorContains(t, room.Close(), "boom")
	assert.Empty(t, g.labels())
}

func untilTheEnd(t *testing.T, g *guest) (err error) {
	for err == nil {
		_, err = g.Next(t.Context())
	}
	return err
}
