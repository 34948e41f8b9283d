package inspector_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	Pilot    struct{ Name string }
	Health   struct{ Points int }
	Position struct{ X, Y float64 }
	Burning  struct{}
)

// A game is an inspected room. Fire lowers health, low health sounds an alarm, no
// health is death, and death puts the fire out.
type game struct {
	client
	in       *inspector.Inspector
	room     *app.Room
	db       *database.DB
	pilot    *database.Component[Pilot]
	health   *database.Component[Health]
	position *database.Component[Position]
	burning  *database.Component[Burning]
	cargo    *database.Component[any]

	red, blue core.Key
}

var quiet = app.Logger(slog.New(slog.DiscardHandler))

func listen(t testing.TB, options ...inspector.Option) (*inspector.Inspector, client) {
	t.Helper()
	in, err := inspector.Listen("127.0.0.1:0", options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, in.Close()) })
	return in, client{t, in.URL()}
}

func newRoom(t testing.TB, options ...app.Option) *app.Room {
	t.Helper()
	room, err := app.NewRoom(append(options, quiet)...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, room.Close()) })
	return room
}

// newGame returns a game that is paused before its first tick.
func newGame(t testing.TB, options ...inspector.Option) *game {
	t.Helper()
	g := &game{room: newRoom(t, app.Name("lobby"), app.TickRate(60))}
	g.in, g.client = listen(t, options...)
	g.db = g.room.DB()
	g.pilot = database.Register[Pilot](g.db, database.Name("Pilot"))
	g.health = database.Register[Health](g.db, database.Name("Health"))
	g.position = database.Register[Position](g.db, database.Name("Position"))
	g.burning = database.Register[Burning](g.db, database.Name("Burning"), database.Sparse())
	g.cargo = database.Register[any](g.db, database.Name("Cargo"))
	g.addSystems(t)
	require.NoError(t, g.in.Attach(g.room))
	require.NoError(t, g.room.Pause())
	require.NoError(t, g.room.Start())
	g.do(func() {
		g.red = g.db.Spawn(g.pilot.Of(Pilot{"red"}), g.health.Of(Health{100}), g.position.Of(Position{1, 2}))
		g.blue = g.db.Spawn(g.pilot.Of(Pilot{"blue"}), g.health.Of(Health{80}), g.position.Of(Position{3, 4}))
	})
	return g
}

func (g *game) addSystems(t testing.TB) {
	alive := groups.New(g.db, groups.With(g.pilot, g.health))
	dead := groups.New(g.db, groups.With(g.pilot), groups.Without(g.health))
	ablaze := groups.New(g.db, groups.With(g.health, g.burning))
	wounded := computeds.Filter(alive, g.health, func(h Health) bool { return h.Points < 50 })
	survivors := computeds.Count(alive)
	news := app.BusOf[string](g.db)
	add := func(name string, logic app.Logic, options ...app.SystemOption) {
		require.NoError(t, g.room.Add(name, logic, options...))
	}
	add("scoreboard", reactive.ToEvent(reactive.On(survivors.Stream()), func(int) {}), app.In(app.Output))
	add("commentary", reactive.ToEvent(reactive.On(news.Stream()), func(string) {}), app.In(app.Output))
	add("drift", app.Task(func(core.Step) {
		for _, positions := range g.position.Columns() {
			for i := range positions {
				positions[i].X += 0.25
			}
		}
	}))
	add("fire", app.Task(func(core.Step) {
		for key := range ablaze.All() {
			h, _ := g.health.Ref(key)
			h.Points -= 40
		}
	}), app.Before("drift"))
	add("death", reactive.ToData(alive, reactive.Values(g.health), func(key core.Key, h Health) {
		if h.Points <= 0 {
			g.health.Remove(key)
		}
	}))
	add("alarm", reactive.Setup(wounded, func(core.Key) { news.Publish("mayday") }))
	add("wreck", reactive.Setup(dead, func(key core.Key) { g.burning.Remove(key) }), app.In(app.PostUpdate))
}

// do runs fn on the game's loop.
func (g *game) do(fn func()) {
	g.t.Helper()
	_, err := app.Call(g.t.Context(), g.room, func() (any, error) {
		fn()
		return nil, nil
	})
	require.NoError(g.t, err)
}

func (g *game) points(key core.Key) (points int) {
	g.do(func() {
		h, _ := g.health.Get(key)
		points = h.Points
	})
	return points
}

// A client speaks to an inspector over a socket.
type client struct {
	t   testing.TB
	url string
}

// send makes a request such as "GET api/world", with headers given as pairs.
func (c client) send(line, body string, headers ...string) (status int, text string, header http.Header) {
	c.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	require.NoError(c.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response.StatusCode, string(content), response.Header
}

// ok makes a request that must succeed, and returns the answer.
func (c client) ok(line, body string) string {
	c.t.Helper()
	status, text, _ := c.send(line, body)
	require.Equal(c.t, http.StatusOK, status, "%s: %s", line, text)
	return text
}

// read decodes the answer to a request that must succeed.
func (c client) read(line string, into any) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.ok(line, "")), into))
}

// refused makes a request that must fail with a status and a message.
func (c client) refused(status int, message, line, body string, headers ...string) {
	c.t.Helper()
	got, text, _ := c.send(line, body, headers...)
	var answer struct{ Error string }
	require.Equal(c.t, status, got, "%s %s %q: %s", line, body, headers, text)
	require.NoError(c.t, json.Unmarshal([]byte(text), &answer))
	require.Contains(c.t, answer.Error, message)
}
