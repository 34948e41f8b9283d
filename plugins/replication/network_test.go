package replication_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// behind puts a relay before the host, for the guests that join from now on.
func (h *host) behind(t *testing.T, link apptest.Link) *apptest.Relay {
	relay := apptest.NewRelay(t, strings.TrimPrefix(h.url, "http://"), link)
	h.url = "http://" + relay.Addr()
	return relay
}

func TestAnUpdateMayTakeLongerThanTheTimeout(t *testing.T) {
	h := newHost(t, replication.Timeout(time.Second))
	h.db.SpawnMany(20_000, h.pos.Of(Position{})) // 420 KB
	h.behind(t, apptest.Link{Latency: 20 * time.Millisecond, Jitter: 10 * time.Millisecond, Bandwidth: 250_000})
	g, err := h.dial()
	require.NoError(t, err)
	h.until(func() bool { _, _, _ = g.Poll(); return g.db.Count() == 20_000 || len(h.events) > 1 })
	assert.Equal(t, []any{replication.Joined{Client: g.ID()}}, h.events)
}

func TestUpdatesDoNotQueueInASlowLink(t *testing.T) {
	h := newHost(t)
	keys := make([]core.Key, 2000) // 38 KB an update
	for i := range keys {
		keys[i] = h.db.Spawn(h.pos.Of(Position{}))
	}
	composed, applied, most := 0, 1, 0
	h.Show(replication.Everything(), replication.Chosen(func(replication.ID, func(core.Key)) { composed++ }))
	h.behind(t, apptest.Link{Latency: 5 * time.Millisecond, Bandwidth: 300_000})
	g := h.join()
	h.until(func() bool {
		for _, key := range keys {
			h.pos.Set(key, Position{X: float64(composed)})
		}
		h.send()
		if g.Waiting() != 0 {
			_, err := g.Next(t.Context())
			require.NoError(t, err)
			applied++
		}
		most = max(most, composed-applied)
		return applied == 10
	})
	assert.Less(t, most, 12, "updates in flight, of the 32 that the window allows")
}

func TestInputsThatAStallHeldBackAreNoFlood(t *testing.T) {
	const inputs = 200
	h := newHost(t, replication.InputRate(1000, 20))
	relay := h.behind(t, apptest.Link{})
	g := h.join()
	relay.Stall()
	pace := time.NewTicker(2 * time.Millisecond) // half the rate
	defer pace.Stop()
	for range inputs {
		<-pace.C
		require.NoError(t, replication.Send(t.Context(), g.Client, Move{}))
	}
	relay.Resume()
	h.until(func() bool { return len(h.moves) == inputs || len(h.events) > 1 })
	assert.Equal(t, []any{replication.Joined{Client: g.ID()}}, h.events)
}

func TestAClientComesBackFromASilentLoss(t *testing.T) {
	h := newHost(t, replication.Timeout(time.Second))
	relay := h.behind(t, apptest.Link{Latency: 5 * time.Millisecond})
	g := h.join()
	relay.Lose()
	h.spawn("news")
	h.send()
	h.await(replication.Reconnected{Client: g.ID()})
	h.send(g)
	assert.Equal(t, []string{"news"}, g.labels())
}

func TestAClientThatNeverHeardItWasReplacedDoesNotTakeTheSessionBack(t *testing.T) {
	h := newHost(t)
	g := h.join()
	g.cut()
	h.await(replication.Dropped{Client: g.ID()})
	heir, err := h.dial(replication.Resume(g.Token()))
	require.NoError(t, err)
	g.mend()
	require.ErrorIs(t, h.end(g), replication.ErrReplaced)
	h.send(heir)
}

func TestADelayedAttemptDoesNotReplaceALaterOne(t *testing.T) {
	h := newHost(t)
	g := h.join()
	g.cut()
	g.mend()
	h.await(replication.Reconnected{Client: g.ID()})
	late := h.open()
	require.NoError(t, late.hello(fmt.Sprintf(`{"protocol":1,"token":%q,"holder":1,"attempt":1}`, g.Token())))
	assert.Equal(t, "severed", late.farewell())
	h.send(g)
}

func TestAReconnectionReportsOnlyWhatChanged(t *testing.T) {
	h := newHost(t)
	gone := h.spawn("gone")
	statue := h.spawn("statue", h.pos.Of(Position{X: math.NaN()}), h.sample.Of(sample()), h.target.Of(Target{gone}))
	runner := h.spawn("runner", h.pos.Of(Position{}), h.target.Of(Target{statue}))
	g := h.join()
	var heard []string
	for name, changed := range map[string]*core.Stream[database.Event]{
		"pos": g.pos.ChangedKeys(), "sample": g.sample.ChangedKeys(), "label": g.label.ChangedKeys(), "target": g.target.ChangedKeys(),
	} {
		changed.Subscribe(func(e database.Event) { label, _ := g.label.Get(e.Key); heard = append(heard, label.Text+" "+name) })
	}
	g.cut()
	h.await(replication.Dropped{Client: g.ID()})
	h.pos.Set(runner, Position{X: 1})
	h.db.Destroy(gone)
	g.mend()
	h.await(replication.Reconnected{Client: g.ID()})
	h.send(g)
	assert.ElementsMatch(t, []string{"runner pos", "statue target"}, heard)
}

func TestTheWorldSettlesBetweenInputs(t *testing.T) {
	h := newHost(t)
	monster, kills := h.db.Spawn(h.purse.Of(Purse{1})), 0
	h.purse.Changed().Subscribe(func(e database.ValueEvent[Purse]) { h.db.Destroy(e.Key) })
	on(h, func(replication.From[Move]) {
		if loot, ok := h.purse.Ref(monster); ok {
			loot.Coins, kills = 0, kills+1
		}
	})
	s := h.joinByHand()
	s.next()
	ctx := s.CloseRead(t.Context())
	require.NoError(t, s.say(move()...))
	require.NoError(t, s.say(move()...))
	require.NoError(t, s.Ping(ctx)) // so both wait for the same tick
	h.send()
	assert.Len(t, h.moves, 2)
	assert.Equal(t, 1, kills)
}

func TestAKickedClientGetsTheStateAndTheWholeReason(t *testing.T) {
	reason := strings.Repeat("é", 1000)
	for _, inHandler := range []bool{false, true} {
		h := newHost(t)
		g := h.join()
		kick := func() {
			h.spawn("verdict", h.ownedBy(g.ID()))
			h.Kick(g.ID(), reason)
		}
		on(h, func(replication.From[Move]) { kick() })
		on(h, func(replication.Left) { h.db.Destroy(h.labelled()["verdict"]) })
		if inHandler {
			require.NoError(t, replication.Send(t.Context(), g.Client, Move{}))
		} else {
			kick()
		}
		require.EqualError(t, h.end(g), "replication: kicked: "+reason)
		assert.Equal(t, []string{"verdict"}, g.labels())
	}
}

func TestAReasonThatIsCutSaysSo(t *testing.T) {
	h := newHost(t, replication.Authenticate(func(_ *http.Request, credentials string) (string, error) {
		if credentials != "" {
			return "", fmt.Errorf("no such ticket as %s", credentials)
		}
		return "", nil
	}))
	_, err := h.dial(replication.Credentials(strings.Repeat("a", 5000)))
	assert.Regexp(t, "^replication: denied: no such ticket as a{1000}a+…$", err.Error())

	plain := h.joinByHand() // it has asked for no feature
	h.Kick(plain.id, strings.Repeat("é", 100))
	assert.Equal(t, "4006 kicked: "+strings.Repeat("é", 56)+"…", plain.farewell())
}

func TestOnlyFeaturesThatBothEndsKnowAreAgreed(t *testing.T) {
	h := newHost(t)
	h.db.SpawnMany(2000, h.pos.Of(Position{}))
	plain := h.joinByHand()
	assert.NotContains(t, string(plain.welcome), "features")
	assert.Greater(t, len(plain.next()), 40_000)

	s := h.open()
	require.NoError(t, s.hello(`{"protocol":1,"features":["teleport","pieces"]}`))
	h.during(func() { _, s.welcome, _ = s.Read(t.Context()) })
	assert.Contains(t, string(s.welcome), `"features":["pieces"]`)
	assert.Len(t, s.next(), 1+8<<10)
}

type opaque struct{ http.ResponseWriter }

type transparent struct{ http.ResponseWriter }

func (w transparent) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestMiddlewareThatHidesTheConnectionIsNamed(t *testing.T) {
	h := newHost(t)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/opaque" {
			w = opaque{w}
		}
		h.ServeHTTP(transparent{w}, r)
	}))
	defer web.Close()
	h.url = web.URL + "/opaque"
	_, err := h.dial()
	require.ErrorContains(t, err, "a method Unwrap()")
	h.url = web.URL
	h.join().Close()
}

func TestAServerWhoseSocketsAreAllTakenSaysItIsFull(t *testing.T) {
	entered := make(chan struct{})
	h := newHost(t, replication.MaxClients(1), replication.Authenticate(func(r *http.Request, _ string) (string, error) {
		entered <- struct{}{}
		<-r.Context().Done()
		return "", context.Cause(r.Context())
	}))
	var sockets []*socket
	for i := range 18 {
		sockets = append(sockets, h.open())
		require.NoError(t, sockets[i].hello(`{"protocol":1}`))
		<-entered
	}
	_, err := h.dial()
	require.ErrorIs(t, err, replication.ErrFull)
}

func TestNearSeesFromEachOfAnArmyOnce(t *testing.T) {
	h := newHost(t)
	asked, dice := 0, rand.New(rand.NewPCG(1, 2))
	h.Show(replication.Near(h.pos, 10, xy).Where(func(replication.ID, core.Key) bool { asked++; return true }))
	guests, eyes := []*guest{h.join(), h.join()}, make([][]Position, 2)
	somewhere := func(side float64) Position { return Position{side * dice.NormFloat64(), side * dice.NormFloat64()} }
	var all []Position
	for i := range 3000 {
		all = append(all, somewhere(float64(20+i%2*80)))
		if i < 50 {
			all[i] = Position{500, 500} // these cannot be split
		}
		if key := h.db.Spawn(h.pos.Of(all[i])); i < 600 {
			h.owner.Set(key, replication.Owner{Client: guests[i%2].ID()})
			eyes[i%2] = append(eyes[i%2], all[i])
		}
	}
	asked = 0
	h.send(guests...)
	seen := 0
	for i, g := range guests {
		want := slices.DeleteFunc(slices.Clone(all), func(p Position) bool {
			return !slices.ContainsFunc(eyes[i], func(e Position) bool { return math.Hypot(p.X-e.X, p.Y-e.Y) <= 10 })
		})
		assert.Equal(t, len(want), g.pos.Count())
		seen += len(want)
	}
	assert.Equal(t, seen, asked)
}
