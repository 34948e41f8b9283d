package web

import (
	"context"
	"encoding/json"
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
	"github.com/shoal-ecs/shoal/examples/arena/bots"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/feed"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An arena is a real server on loopback.
type arena struct {
	*testing.T
	ctx  context.Context
	room *app.Room
	url  string
}

// narrow gives sockets small buffers, which a slow client soon fills.
type narrow struct{ net.Listener }

func (l narrow) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return conn, conn.(*net.TCPConn).SetWriteBuffer(32 << 10)
}

func open(t *testing.T, bodies int, count bots.Count, options ...fx.Option) arena {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	room, err := app.Open(ctx, append([]fx.Option{
		Plugin, bots.Plugin, app.TickRate(240), app.Logger(slog.New(slog.DiscardHandler)),
		fx.Supply(space.Field{Bodies: bodies}, count),
		fx.Provide(func() net.Listener { return narrow{listener} }),
	}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, room.Close()) })
	return arena{t, ctx, room, "http://" + listener.Addr().String()}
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

type client struct {
	arena
	socket *websocket.Conn
}

func (a arena) dial() client {
	a.Helper()
	socket, _, err := websocket.Dial(a.ctx, a.url+"/play", nil) //nolint:bodyclose // Dial closes it
	require.NoError(a, err)
	c := client{a, socket}
	a.Cleanup(c.leave)
	return c
}

func (c client) leave() { _ = c.socket.CloseNow() }

func (a arena) join(name string) client {
	a.Helper()
	c := a.dial()
	text, err := json.Marshal(hello{name})
	require.NoError(a, err)
	c.say(string(text))
	return c
}

func (c client) say(text string) {
	c.Helper()
	require.NoError(c, c.socket.Write(c.ctx, websocket.MessageText, []byte(text)))
}

func (c client) next() (f frame) {
	c.Helper()
	_, data, err := c.socket.Read(c.ctx)
	require.NoError(c, err)
	require.NoError(c, json.Unmarshal(data, &f))
	return f
}

// until reads frames up to the first that passes a test.
func (c client) until(test func(frame) bool) {
	c.Helper()
	for !test(c.next()) {
	}
}

func (c client) hears(who, did string) {
	c.Helper()
	c.until(func(f frame) bool {
		return slices.ContainsFunc(f.News, func(line feed.Line) bool { return line.Who == who && line.Did == did })
	})
}

// closed reads until the server hangs up, and returns its status.
func (c client) closed() websocket.StatusCode {
	for {
		if _, _, err := c.socket.Read(c.ctx); err != nil {
			return websocket.CloseStatus(err)
		}
	}
}

func (f frame) own() ship {
	return f.Ships[slices.IndexFunc(f.Ships, func(s ship) bool { return s.Key == f.You })]
}

func TestRoutes(t *testing.T) {
	a := open(t, 0, 0)
	for path, want := range map[string]string{"/healthz": "ok\n", "/": "<canvas", "/main.js": "WebSocket", "/players": "[]"} {
		status, body := a.get(path)
		assert.Equal(t, http.StatusOK, status, path)
		assert.Contains(t, body, want, path)
	}
	status, _ := a.get("/nowhere")
	assert.Equal(t, http.StatusNotFound, status)
}

func TestPlayerSteers(t *testing.T) {
	ada := open(t, 0, 0).join("Ada")
	start := ada.next().own()
	assert.Equal(t, "Ada", start.Name)
	ada.say(`{"course":1.5,"thrust":true}`)
	ada.until(func(f frame) bool { return f.own().Heading == 1.5 && f.own().Y > start.Y+20 })
}

func TestJoinsAndLeavesReachTheFeedAndTheList(t *testing.T) {
	a := open(t, 0, 2)
	ada := a.join("Ada")
	listed := func(want string) {
		ada.until(func(frame) bool {
			_, body := a.get("/players")
			return strings.TrimSpace(body) == want
		})
	}
	first := fmt.Sprintf(`{"key":"%v","name":"Ada"}`, ada.next().You)
	bo := a.join("Bo")
	ada.hears("Bo", "joined")
	listed(fmt.Sprintf(`[%s,{"key":"%v","name":"Bo"}]`, first, bo.next().You))
	bo.leave()
	ada.hears("Bo", "left")
	listed("[" + first + "]")
}

func TestConnectionEndsWithItsShip(t *testing.T) {
	a := open(t, 0, 0)
	ada := a.join("Ada")
	key := ada.next().You
	require.NoError(t, a.room.Post(func() { a.room.DB().Destroy(key) }))
	assert.Equal(t, websocket.StatusNormalClosure, ada.closed())
}

func TestFightReachesBothPlayers(t *testing.T) {
	var c combat.Components
	a := open(t, 0, 0, fx.Populate(&c))
	ada, bo := a.join("Ada"), a.join("Bo")
	winner, loser := ada.next().You, bo.next().You
	require.NoError(t, a.room.Post(func() {
		a.room.DB().Edit(winner, c.Position.Of(space.Position{}), c.Heading.Of(ships.Heading{}))
		a.room.DB().Edit(loser, c.Position.Of(space.Position{Vec: space.Vec{X: 300}}), c.Shield.Without())
	}))
	ada.say(`{"course":0,"fire":true}`)

	ada.until(func(f frame) bool { return len(f.Shots) > 0 && f.Shots[0].By == winner })
	bo.until(func(f frame) bool { return f.own().Wreck > 0 && f.own().Health == 0 })
	assert.Equal(t, []leader{{winner, "Ada", 1}, {loser, "Bo", 0}}, bo.next().Leaders)
	ada.hears("Ada", "shot down")
	assert.Equal(t, 1, ada.next().Points)
}

func TestNameStaysText(t *testing.T) {
	const name = `<b>"x" é=1</b>`
	var log strings.Builder
	a := open(t, 0, 0, app.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	player := a.join(name)
	player.hears(name, "joined")
	assert.Equal(t, name, player.next().own().Name)
	player.leave()
	require.NoError(t, a.room.Close())
	assert.Contains(t, log.String(), `who="<b>\"x\" é=1</b>"`)
}

func TestBadInputClosesOnlyItsConnection(t *testing.T) {
	a := open(t, 0, 0)
	ada := a.join("Ada")
	for _, name := range []string{"", "  ", strings.Repeat("é", maxNameLength+1), "a\nb", "\x1b[2J", "a\u202eb"} {
		assert.Equal(t, websocket.StatusPolicyViolation, a.join(name).closed(), "name %q", name)
	}
	for _, text := range []string{"", "{", "null", "[]", "{}{}", `{"course":"up"}`, `{"course":1e999}`, `{"warp":9}`, "{\"name\":\"\xff\"}"} {
		for _, c := range []client{a.dial(), a.join("Bo")} {
			c.say(text)
			assert.Equal(t, websocket.StatusInvalidFramePayloadData, c.closed(), "message %q", text)
		}
	}

	binary := a.join("Binary")
	require.NoError(t, binary.socket.Write(a.ctx, websocket.MessageBinary, []byte("{}")))
	assert.Equal(t, websocket.StatusInvalidFramePayloadData, binary.closed())

	long := a.join("Long")
	long.say("{}" + strings.Repeat(" ", maxMessageBytes))
	assert.Equal(t, websocket.StatusMessageTooBig, long.closed())

	fast := a.join("Fast")
	for range 2 * maxMessageRate {
		fast.say("{}")
	}
	assert.Equal(t, websocket.StatusPolicyViolation, fast.closed())

	ada.say(`{"course":2}`)
	ada.until(func(f frame) bool { return f.own().Heading == 2 })
}

func TestOtherOriginsAreRefused(t *testing.T) {
	a := open(t, 0, 0)
	for origin, want := range map[string]int{a.url: http.StatusSwitchingProtocols, "http://localhost:1": http.StatusForbidden} {
		options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}
		socket, response, err := websocket.Dial(a.ctx, a.url+"/play", options) //nolint:bodyclose // Dial closes it
		if err == nil {
			client{a, socket}.leave()
		}
		assert.Equal(t, want, response.StatusCode, origin)
	}
}

func TestFullArenaTurnsPlayersAway(t *testing.T) {
	a := open(t, 0, 0)
	var last client
	for range maxPlayers {
		last = a.join("Ada")
		last.next()
	}
	assert.Equal(t, websocket.StatusTryAgainLater, a.dial().closed())
	last.leave()
	for err := io.EOF; err != nil; { // until the seat is free
		c := a.dial()
		_ = c.socket.Write(a.ctx, websocket.MessageText, []byte(`{"name":"Bo"}`)) // the read says how it went
		_, _, err = c.socket.Read(a.ctx)
	}
}

// admit steps a manual room until it has so many pilots.
func (a arena) admit(c ships.Components, pilots int) {
	for c.Pilot.Count() < pilots {
		require.NoError(a, a.ctx.Err())
		a.nextFrame()
	}
}

func (a arena) nextFrame() {
	require.NoError(a, a.room.Step())
	require.NoError(a, a.room.Step())
}

func TestSlowClientMissesFramesAndStallsNobody(t *testing.T) {
	const frames = 300
	var c ships.Components
	a := open(t, 1000, 0, app.Manual(), fx.Populate(&c))
	slow, quick := a.join("Slow"), a.join("Quick")
	a.admit(c, 2)
	latest := func(f frame) bool { return f.Time == a.room.Now().Elapsed.Seconds() }
	for range frames {
		a.nextFrame()
		quick.until(latest)
	}
	got := 0
	slow.until(func(f frame) bool {
		got++
		return latest(f)
	})
	assert.Less(t, got, frames/2)
}

func TestPlayerGetsOnlyWhatIsNear(t *testing.T) {
	var c ships.Components
	a := open(t, 200_000, 0, app.Manual(), fx.Populate(&c))
	ada := a.join("Ada")
	a.admit(c, 1)
	f := ada.next()

	at, _ := c.Position.Get(f.You)
	var near, sent []core.Key
	batches.New2(c.Position, c.Body).Each(func(key core.Key, p *space.Position, _ *space.Body) {
		if math.Hypot(p.X-at.X, p.Y-at.Y) < sight {
			near = append(near, key)
		}
	})
	for _, body := range f.Bodies {
		sent = append(sent, body.Key)
	}
	assert.ElementsMatch(t, near, sent)
	assert.InDelta(t, 110, len(sent), 50)
}
