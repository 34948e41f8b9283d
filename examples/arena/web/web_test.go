package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/bots"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/feed"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/examples/arena/scores"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An arena is a real server on loopback.
type arena struct {
	*testing.T
	ctx  context.Context
	room *app.Room
	url  string
	c    combat.Components
}

const seats = 32

func open(t *testing.T, bodies int, count bots.Count, options ...fx.Option) arena {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	var c combat.Components
	room, err := app.Open(ctx, append([]fx.Option{
		Plugin, bots.Plugin, app.TickRate(240), app.Logger(slog.New(slog.DiscardHandler)),
		fx.Supply(&space.Field{Bodies: bodies}, count, online.Seats(seats)),
		fx.Populate(&c),
		fx.Provide(func() net.Listener { return listener }),
	}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, room.Close()) })
	return arena{t, ctx, room, "http://" + listener.Addr().String(), c}
}

func (a arena) get(path string) (status int, body string) {
	a.Helper()
	response, err := http.Get(a.url + path)
	require.NoError(a, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(a, err)
	return response.StatusCode, string(data)
}

// A player is a client, with its mirror of the world.
type player struct {
	arena
	*replication.Client
}

func (a arena) dial(name string) (*replication.Client, error) {
	client, err := replication.Dial(a.ctx, a.url+"/play", online.Schema, database.New(), replication.Credentials(name))
	if err == nil {
		a.Cleanup(client.Close)
	}
	return client, err
}

func (a arena) join(name string) player {
	a.Helper()
	client, err := a.dial(name)
	require.NoError(a, err)
	p := player{a, client}
	p.next()
	return p
}

// joinManual steps a manual room until the player is in.
func (a arena) joinManual(name string) player {
	a.Helper()
	joined := make(chan *replication.Client, 1)
	go func() {
		client, _ := a.dial(name)
		joined <- client
	}()
	for len(joined) == 0 {
		require.NoError(a, a.room.Step())
	}
	p := player{a, <-joined}
	require.NotNil(a, p.Client)
	return p
}

// shipOf returns the server's key of a pilot's ship.
func (a arena) shipOf(name string) core.Key {
	a.Helper()
	ship, err := app.Call(a.ctx, a.room, func() (core.Key, error) { return a.find(name), nil })
	require.NoError(a, err)
	return ship
}

func (a arena) find(name string) core.Key {
	for key := range a.room.DB().All() {
		if pilot, _ := a.c.Pilot.Get(key); pilot.Name == name {
			return key
		}
	}
	return core.Key{}
}

func (p player) next() replication.Update {
	p.Helper()
	update, err := p.Next(p.ctx)
	require.NoError(p, err)
	return update
}

func (p player) until(holds func() bool) {
	p.Helper()
	for !holds() {
		p.next()
	}
}

func (p player) order(helm ships.Helm) {
	p.Helper()
	require.NoError(p, replication.Send(p.ctx, p.Client, helm))
}

// ended reads until the session is over, and returns why.
func (p player) ended() (err error) {
	for err == nil {
		_, err = p.Next(p.ctx)
	}
	return err
}

// seen returns every value of a component that a player has.
func seen[T any](p player) (values []T) {
	for key := range p.DB().All() {
		if value, ok := database.Register[T](p.DB()).Get(key); ok {
			values = append(values, value)
		}
	}
	return values
}

func (p player) ship() core.Key {
	for key := range p.DB().All() {
		if database.Register[replication.Owner](p.DB()).Has(key) {
			return key
		}
	}
	return core.Key{}
}

func own[T any](p player) T {
	value, _ := database.Register[T](p.DB()).Get(p.ship())
	return value
}

func (p player) hears(who, did string) {
	p.Helper()
	p.until(func() bool {
		return slices.ContainsFunc(seen[online.News](p)[0].Lines, func(line feed.Line) bool { return line.Who == who && line.Did == did })
	})
}

// steers turns the ship, and waits to see it done.
func (p player) steers(course float64) {
	p.Helper()
	p.order(ships.Helm{Course: course, Thrust: true})
	p.until(func() bool { return math.Abs(own[transforms.Transform2D](p).Rotation-course) < 1e-9 })
}

// A socket is a client that can break the protocol.
type socket struct {
	arena
	conn *websocket.Conn
}

func (a arena) connect() socket {
	a.Helper()
	conn, _, err := websocket.Dial(a.ctx, a.url+"/play", nil) //nolint:bodyclose // Dial closes it
	require.NoError(a, err)
	a.Cleanup(func() { _ = conn.CloseNow() })
	return socket{a, conn}
}

func (a arena) greet() socket {
	a.Helper()
	s := a.connect().say(websocket.MessageText, `{"protocol":1,"credentials":"Bo"}`)
	_, _, err := s.conn.Read(a.ctx)
	require.NoError(a, err)
	return s
}

func (s socket) say(kind websocket.MessageType, message string) socket {
	s.Helper()
	require.NoError(s, s.conn.Write(s.ctx, kind, []byte(message)))
	return s
}

// closed reads until the server hangs up, and returns why.
func (s socket) closed() replication.Cause {
	for {
		if _, _, err := s.conn.Read(s.ctx); err != nil {
			return replication.Cause(websocket.CloseStatus(err))
		}
	}
}

func TestRoutes(t *testing.T) {
	a := open(t, 0, 0)
	for path, want := range map[string]string{"/healthz": "ok\n", "/": "<canvas", "/main.js": "connect(", "/play": "WebSocket", "/players": "[]"} {
		status, body := a.get(path)
		assert.Equal(t, http.StatusOK, status, path)
		assert.Contains(t, body, want, path)
	}
	status, _ := a.get("/nowhere")
	assert.Equal(t, http.StatusNotFound, status)
}

func TestPlayerSteersAndBlinks(t *testing.T) {
	ada := open(t, 0, 0).join("Ada")
	assert.Equal(t, "Ada", own[ships.Pilot](ada).Name)
	assert.Equal(t, []ships.Turret{{Ship: ada.ship()}, {Ship: ada.ship()}}, seen[ships.Turret](ada))
	start := own[transforms.Transform2D](ada).Position
	ada.steers(1.5)
	ada.until(func() bool { return own[transforms.Transform2D](ada).Position.Y() > start.Y()+20 })
	assert.Zero(t, own[online.Gauge](ada).Blink.ReadyAt)
	ada.order(ships.Helm{Blink: true})
	ada.until(func() bool { return own[online.Gauge](ada).Blink.ReadyAt > 0 })
}

func TestJoinsAndLeavesReachTheFeedAndTheList(t *testing.T) {
	a := open(t, 0, 2)
	ada := a.join("Ada")
	listed := func(want string) {
		ada.until(func() bool {
			_, body := a.get("/players")
			return strings.TrimSpace(body) == want
		})
	}
	first := fmt.Sprintf(`{"key":"%v","name":"Ada"}`, a.shipOf("Ada"))
	bo := a.join("Bo")
	ada.hears("Bo", "joined")
	second := fmt.Sprintf(`{"key":"%v","name":"Bo"}`, a.shipOf("Bo"))
	if a.shipOf("Ada").Compare(a.shipOf("Bo")) < 0 {
		listed("[" + first + "," + second + "]")
	} else { // it has the slot of a shot
		listed("[" + second + "," + first + "]")
	}
	bo.Close()
	ada.hears("Bo", "left")
	listed("[" + first + "]")
}

func TestConnectionEndsWithItsShip(t *testing.T) {
	a := open(t, 0, 0)
	ada := a.join("Ada")
	require.NoError(t, a.room.Post(func() { a.room.DB().Destroy(a.find("Ada")) }))
	assert.ErrorContains(t, ada.ended(), "your ship is gone")
}

func TestFightReachesBothPlayers(t *testing.T) {
	a := open(t, 0, 0)
	ada, bo := a.join("Ada"), a.join("Bo")
	require.NoError(t, a.room.Post(func() {
		a.c.Transform.Set(a.find("Ada"), transforms.Transform2D{})
		a.c.Transform.Set(a.find("Bo"), transforms.Transform2D{Position: space.Vec{300, 0}})
	}))
	ada.order(ships.Helm{Fire: true})

	ada.until(func() bool { return slices.Contains(seen[combat.Shot](ada), combat.Shot{By: ada.ship()}) })
	bo.until(func() bool { return own[combat.Wreck](bo).Until > 0 && own[combat.Health](bo).Points == 0 })
	best := seen[online.Leaders](bo)[0].Best
	require.Len(t, best, 2)
	assert.Equal(t, scores.Standing{Name: "Ada", Points: 1}, best[0].Value)
	assert.Equal(t, bo.ship(), best[1].Key)
	ada.hears("Ada", "shot down")
	assert.Equal(t, []scores.Score{{Points: 1}}, seen[scores.Score](ada))
}

func TestNameStaysText(t *testing.T) {
	const name = `<b>"x" é=1</b>`
	var log strings.Builder
	a := open(t, 0, 0, app.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	p := a.join(name)
	p.hears(name, "joined")
	assert.Equal(t, name, own[ships.Pilot](p).Name)
	p.Close()
	require.NoError(t, a.room.Close())
	assert.Contains(t, log.String(), `who="<b>\"x\" é=1</b>"`)
}

func TestBadInputClosesOnlyItsConnection(t *testing.T) {
	const text, binary = websocket.MessageText, websocket.MessageBinary
	a := open(t, 0, 0)
	ada := a.join("Ada")
	for _, name := range []string{"", "  ", strings.Repeat("é", online.MaxNameLength+1), "a\nb", "\x1b[2J", "a\u202eb"} {
		_, err := a.dial(name)
		require.ErrorIs(t, err, replication.ErrDenied, "name %q", name)
	}
	for _, hello := range []string{"", "{", "[]", "{}{}"} {
		assert.Equal(t, replication.ErrMalformed, a.connect().say(text, hello).closed(), "hello %q", hello)
	}

	// An order is the input's number, a course of eight bytes, and three flags.
	const order, infinite = "\x01" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00", "\x01" + "\x00\x00\x00\x00\x00\x00\xf0\x7f" + "\x00\x00\x00"
	for _, message := range []string{order[:5], order + "x", "\x09" + order[1:], infinite} {
		assert.Equal(t, replication.ErrMalformed, a.greet().say(binary, message).closed(), "message %q", message)
	}
	assert.Equal(t, replication.ErrMalformed, a.greet().say(text, order).closed())
	assert.Equal(t, replication.ErrLimit, a.greet().say(binary, order+strings.Repeat(" ", online.MaxInputBytes)).closed())

	fast := a.greet()
	for range 4 * online.MaxInputRate {
		_ = fast.conn.Write(a.ctx, binary, []byte(order)) // the server may have hung up
	}
	assert.Equal(t, replication.ErrLimit, fast.closed())
	ada.steers(2)
}

func TestLostConnectionLetsGoOfTheHelmAndThenTheShip(t *testing.T) {
	a := open(t, 0, 0, app.Manual())
	stepUntil := func(holds func() bool) {
		for !holds() {
			require.NoError(t, a.ctx.Err())
			require.NoError(t, a.room.Step())
		}
	}
	bo := a.connect().say(websocket.MessageText, `{"protocol":1,"credentials":"Bo"}`)
	stepUntil(func() bool { return a.c.Pilot.Count() == 1 })
	ship := a.find("Bo")
	a.c.Helm.Set(ship, ships.Helm{Fire: true})
	require.NoError(t, bo.conn.CloseNow())
	stepUntil(func() bool { helm, _ := a.c.Helm.Get(ship); return !helm.Fire })
	assert.True(t, a.room.DB().Alive(ship))
	stepUntil(func() bool { return a.c.Pilot.Count()+a.c.Turret.Count() == 0 })
}

func TestOtherOriginsAreRefused(t *testing.T) {
	a := open(t, 0, 0)
	for origin, want := range map[string]int{a.url: http.StatusSwitchingProtocols, "http://localhost:1": http.StatusForbidden} {
		options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}
		conn, response, err := websocket.Dial(a.ctx, a.url+"/play", options) //nolint:bodyclose // Dial closes it
		if err == nil {
			_ = conn.CloseNow()
		}
		assert.Equal(t, want, response.StatusCode, origin)
	}
}

func TestFullArenaTurnsPlayersAway(t *testing.T) {
	a := open(t, 0, 0)
	var last player
	for range seats {
		last = a.join("Ada")
	}
	_, err := a.dial("Bo")
	require.ErrorIs(t, err, replication.ErrFull)
	last.Close()
	for errors.Is(err, replication.ErrFull) { // until the seat is free
		_, err = a.dial("Bo")
	}
	assert.NoError(t, err)
}

// catchUp steps a manual room until a player has seen a tick that is yet to run.
func (p player) catchUp() (tick uint64, updates int) {
	for now := p.room.Now().Tick; ; {
		require.NoError(p, p.ctx.Err())
		require.NoError(p, p.room.Step())
		ctx, cancel := context.WithTimeout(p.ctx, 100*time.Millisecond) // it gets none if it is not ready
		update, err := p.Next(ctx)
		cancel()
		if err == nil {
			if updates++; update.Tick > now {
				return update.Tick, updates
			}
		}
	}
}

func TestSlowClientMissesUpdatesAndStallsNobody(t *testing.T) {
	const updates = 300
	a := open(t, 1000, 0, app.Manual(), app.TickRate(30))
	slow, quick := a.joinManual("Slow"), a.joinManual("Quick")
	for range updates {
		quick.catchUp()
	}
	_, got := slow.catchUp()
	assert.Less(t, got, updates/2)
}

func TestPlayerGetsOnlyWhatIsNear(t *testing.T) {
	a := open(t, 200_000, 0, app.Manual(), app.TickRate(30))
	ada := a.joinManual("Ada")
	a.joinManual("Far")
	a.c.Transform.Set(a.find("Far"), transforms.Transform2D{Position: space.Vec{9000, 0}})

	// Each tick's answer is kept, as the player may be a few behind.
	near := map[uint64][]space.Body{}
	require.NoError(t, a.room.Add("look", app.Task(func(step core.Step) {
		ship, _ := a.c.Transform.Get(a.find("Ada"))
		for p, body := range batches.New2(a.c.Position, a.c.Body, batches.ReadOnly(a.c.Position, a.c.Body)).All() {
			if space.Within(space.Sight, p.Vec, ship.Position) {
				near[step.Tick] = append(near[step.Tick], *body)
			}
		}
	}), app.In(app.Output)))
	tick, _ := ada.catchUp()
	assert.ElementsMatch(t, near[tick], seen[space.Body](ada))
	assert.InDelta(t, 110, len(near[tick]), 50)
	assert.Len(t, seen[ships.Pilot](ada), 1)
	assert.Len(t, seen[ships.Turret](ada), 2)
}
