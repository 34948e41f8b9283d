package replication_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/replay"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

type (
	Signpost struct{ Text string }
	Cross    struct {
		Room string
		Undo bool
	}
	Crossed struct{ Room string }
)

var landSchema = append(replication.Schema{replication.Public[Signpost](), replication.Request[Cross, Crossed]()}, duelSchema...)

// A land is a town and two caves, which are opened when somebody comes.
type land struct {
	url    string
	logIns atomic.Int32
	left   chan replication.Left
}

func newLand(t *testing.T) *land {
	l := &land{left: make(chan replication.Left, 100)}
	store := bolt.File(filepath.Join(t.TempDir(), "land.db"))
	rooms := app.NewRooms(commits.Plugin(store), commits.Travel, Walking, app.Service(l.newServer), app.System("doors", l.newDoors))
	town, err := rooms.Open(t.Context(), "town")
	require.NoError(t, err)
	caves, err := app.NewMatchmaker(rooms, "cave", app.MatchLimits{Seats: 1, Rooms: 2, Idle: time.Minute})
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/play/", replication.Match(caves))
	server, _ := app.ServiceOf[*replication.Server](town)
	mux.Handle("/play/town", server)
	web := httptest.NewServer(mux)
	t.Cleanup(func() {
		assert.NoError(t, rooms.Close())
		web.Close()
	})
	l.url = web.URL + "/play/"
	return l
}

func (l *land) newServer(room *app.Room, gate *commits.Gate, signs *database.Component[Signpost], pos *database.Component[Position]) (*replication.Server, error) {
	logIn := func(r *http.Request, user string) (string, error) {
		l.logIns.Add(1)
		name := core.Entity().Forge(user)
		_, err := gate.Bring(r.Context(), name, func() error {
			room.DB().Spawn(database.Named(name), signs.Of(Signpost{user}), pos.Of(Position{}))
			return nil
		})
		if elsewhere, ok := errors.AsType[*commits.ElsewhereError](err); ok {
			return "", replication.Redirect(elsewhere.Room)
		}
		return user, err
	}
	return replication.Attach(room, landSchema, replication.AllowTravel(), replication.Authenticate(logIn))
}

func (l *land) newDoors(room *app.Room, server *replication.Server, log *commits.Log, gate *commits.Gate, signs *database.Component[Signpost]) app.Logic {
	db := room.DB()
	app.BusOf[replication.Joined](db).Stream().Subscribe(func(e replication.Joined) {
		db.GetOrSpawn(core.Entity().Forge("sign"), signs.Of(Signpost{room.Name()}))
		database.Register[replication.Owner](db).Set(core.Entity().Forge(e.User), replication.Owner{Client: e.Client})
	})
	app.BusOf[replication.Left](db).Stream().Subscribe(func(e replication.Left) { l.left <- e })
	return app.Logic{Stop: replication.HandleDurably(server, log, func(call replication.From[Cross]) (Crossed, error) {
		var hero core.Key
		for hero = range server.Owned(call.Client) {
		}
		cross := func() error {
			to := call.Input.Room
			return server.Travel(hero, to, func() error { return gate.Send(hero, to) })
		}
		if call.Input.Undo {
			return Crossed{}, db.Transact(func() error { return errors.Join(cross(), errors.New("undone")) })
		}
		return Crossed{call.Input.Room}, cross()
	})}
}

func (l *land) dial(t *testing.T, url, user string) *replication.Client {
	client, err := replication.Dial(t.Context(), url, landSchema, database.New(), replication.Credentials(user))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	_, err = client.Next(t.Context())
	require.NoError(t, err)
	return client
}

// signsOf lists what a mirror has. The client's own entity has an exclamation mark.
func signsOf(c *replication.Client) (texts []string) {
	for key := range c.DB().All() {
		sign, _ := database.Register[Signpost](c.DB()).Get(key)
		if database.Register[replication.Owner](c.DB()).Has(key) {
			sign.Text += "!"
		}
		texts = append(texts, sign.Text)
	}
	return texts
}

func awaitMove(t *testing.T, c *replication.Client) (room string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	defer app.BusOf[replication.Moved](c.DB()).Stream().Subscribe(func(e replication.Moved) { room = path.Base(e.URL) })()
	for room == "" {
		_, err := c.Next(ctx)
		require.NoError(t, err)
	}
	return room
}

func TestAClientFollowsItsEntity(t *testing.T) {
	l := newLand(t)
	ann := l.dial(t, l.url+"town", "ann")
	id := ann.ID()
	_, err := replication.Call[Crossed](t.Context(), ann, Cross{Room: "town"})
	require.ErrorContains(t, err, "already")
	_, err = replication.Call[Crossed](t.Context(), ann, Cross{Room: "cave-2", Undo: true})
	require.ErrorContains(t, err, "undone")

	for _, room := range []string{"cave-1", "town", "cave-2"} {
		first := replication.Begin[Crossed](t.Context(), ann, Cross{Room: room})
		second := replication.Begin[Crossed](t.Context(), ann, Cross{Room: "cave-1"})
		assert.Equal(t, room, awaitMove(t, ann))
		assert.Equal(t, replication.Result[Crossed]{Reply: Crossed{room}}, <-first)
		err := (<-second).Err
		require.ErrorIs(t, err, replication.ErrMoved)
		require.NotErrorIs(t, err, replication.ErrUnanswered)
		assert.ElementsMatch(t, []string{"ann!", room}, signsOf(ann))
		assert.Equal(t, replication.Left{Client: id, User: "ann", Cause: replication.ErrMoved}, <-l.left)
	}
	assert.Equal(t, id, ann.ID())
	assert.EqualValues(t, 1, l.logIns.Load())

	again := l.dial(t, l.url+"town", "ann")
	assert.Equal(t, l.url+"cave-2", again.URL())
	assert.ElementsMatch(t, []string{"ann!", "cave-2"}, signsOf(again))
}

func TestATravellerReconnectsWithNoLogIn(t *testing.T) {
	l := newLand(t)
	relay := apptest.NewRelay(t, l.url[len("http://"):len(l.url)-len("/play/")], apptest.Link{})
	ann := l.dial(t, "http://"+relay.Addr()+"/play/town", "ann")
	replication.Begin[Crossed](t.Context(), ann, Cross{Room: "cave-1"})
	awaitMove(t, ann)
	relay.Cut()
	crossed := replication.Begin[Crossed](t.Context(), ann, Cross{Room: "town"})
	assert.Equal(t, "town", awaitMove(t, ann))
	require.NoError(t, (<-crossed).Err)
	assert.EqualValues(t, 1, l.logIns.Load())
}

func TestAPredictorGoesOnInTheNextRoom(t *testing.T) {
	l := newLand(t)
	ann := l.dial(t, l.url+"town", "ann")
	predictor, err := replication.Predict[Controls](t.Context(), ann, Walking)
	require.NoError(t, err)
	defer predictor.Close()
	pos, moved := database.Register[Position](ann.DB()), false
	app.BusOf[replication.Moved](ann.DB()).Stream().Subscribe(func(replication.Moved) { moved = true })
	require.NoError(t, predictor.Step(Controls{}))
	replication.Begin[Crossed](t.Context(), ann, Cross{Room: "cave-1"})
	for ticks, deadline := time.Tick(predictor.Delta()), time.Now().Add(patience); ; <-ticks {
		require.True(t, time.Now().Before(deadline), "the server has not moved the hero")
		var controls Controls
		if moved {
			controls.X = 1
		}
		require.NoError(t, predictor.Step(controls))
		for hero := range ann.DB().All() {
			shown, _ := pos.Get(hero)
			if sent, _ := replication.Received(ann, pos, hero); sent.X > 0 && shown.X > sent.X {
				assert.ElementsMatch(t, []string{"ann!", "cave-1"}, signsOf(ann))
				return
			}
		}
	}
}

func TestATicketWorksOnce(t *testing.T) {
	l := newLand(t)
	greet := func(room string, hello map[string]any) (*websocket.Conn, []byte, error) {
		conn, _, err := websocket.Dial(t.Context(), l.url+room, nil) //nolint:bodyclose // the socket owns the body
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.CloseNow() })
		hello["protocol"], hello["features"] = 1, []string{"travel", "messages"}
		text, err := json.Marshal(hello)
		require.NoError(t, err)
		require.NoError(t, conn.Write(t.Context(), websocket.MessageText, text))
		_, answer, err := conn.Read(t.Context())
		return conn, answer, err
	}
	conn, message, err := greet("town", map[string]any{"credentials": "ann"})
	require.NoError(t, err)
	var welcome struct{ Token string }
	require.NoError(t, json.Unmarshal(message, &welcome))
	require.NoError(t, conn.Write(t.Context(), websocket.MessageBinary, []byte("\x00\x01\x01\x00\x06cave-1\x00")))
	for len(message) == 0 || message[0] != 5 {
		_, message, err = conn.Read(t.Context())
		require.NoError(t, err)
	}
	var move struct{ Address, Ticket string }
	require.NoError(t, json.Unmarshal(message[1:], &move))
	require.Equal(t, "cave-1", move.Address)

	arrive := func(room, ticket, token string, attempt int) error {
		_, _, err := greet(room, map[string]any{"ticket": ticket, "token": token + "-0123456789-0123456789-0123456789", "holder": 1, "attempt": attempt, "arriving": true})
		return err
	}
	require.Error(t, arrive("cave-2", move.Ticket, "a", 1), "it is for another room")
	require.Error(t, arrive("cave-1", move.Ticket+"x", "a", 1))
	require.Eventually(t, func() bool { return arrive("cave-1", move.Ticket, "a", 1) == nil }, patience, time.Millisecond)
	assert.EqualValues(t, replication.ErrDenied, websocket.CloseStatus(arrive("cave-1", move.Ticket, "b", 2)))
	require.NoError(t, arrive("cave-1", move.Ticket, "a", 2), "the same client may repeat its hello")
}

func TestAPlayerWhoDoesNotFollowLeaves(t *testing.T) {
	open := func() (*app.Room, *replication.Server) {
		room, err := app.NewRoom(app.Manual())
		require.NoError(t, err)
		server, err := replication.Attach(room, landSchema, replication.AllowTravel())
		require.NoError(t, err)
		require.NoError(t, room.Start())
		t.Cleanup(func() { assert.NoError(t, room.Close()) })
		return room, server
	}
	from, server := open()
	to, _ := open()
	var left []replication.Left
	app.BusOf[replication.Left](to.DB()).Stream().Subscribe(func(e replication.Left) { left = append(left, e) })
	client, err := server.Connect(database.New())
	require.NoError(t, err)
	hero := from.DB().Spawn(database.Register[replication.Owner](from.DB()).Of(replication.Owner{Client: client.ID()}))
	require.NoError(t, server.Travel(hero, "there", func() error {
		parcel, err := from.DB().Export([]core.Key{hero})
		require.NoError(t, err)
		from.DB().Destroy(hero)
		_, err = to.DB().Import(parcel)
		return err
	}))
	require.NoError(t, to.Step())
	require.NoError(t, to.StepBy(29*time.Second))
	assert.Empty(t, left)
	require.NoError(t, to.StepBy(time.Second))
	require.NoError(t, to.StepBy(time.Minute))
	assert.Equal(t, []replication.Left{{Client: client.ID(), Cause: replication.ErrExpired}}, left)
}

func TestTicketsAreReplayed(t *testing.T) {
	game := []fx.Option{
		replication.Plugin(landSchema, replication.AllowTravel()),
		app.System("doors", func(db *database.DB, server *replication.Server, owner *database.Component[replication.Owner]) app.Logic {
			return app.Logic{Stop: replication.Handle(server, func(call replication.From[Cross]) (Crossed, error) {
				hero := db.Spawn(owner.Of(replication.Owner{Client: call.Client}))
				return Crossed{}, server.Travel(hero, "there", func() error { return nil }) // it stays, with a ticket until the next tick
			})}
		}),
	}
	file := filepath.Join(t.TempDir(), "doors.rec")
	room := apptest.Start(t, append(game, replay.Record(file, replay.SnapshotEvery(50*time.Millisecond)))...)
	server, _ := app.ServiceOf[*replication.Server](room.Room)
	client := apptest.Join(room, server)
	for range 4 {
		_, err := replication.Call[Crossed](t.Context(), client, Cross{})
		require.NoError(t, err)
		room.Tick(1)
	}
	require.NoError(t, room.Close())
	recording, err := replay.File(file).Load()
	require.NoError(t, err)
	player, err := recording.Open(t.Context(), game...)
	require.NoError(t, err)
	defer player.Close()
	for _, tick := range []uint64{0, 4} {
		require.NoError(t, errors.Join(player.Seek(t.Context(), tick), player.Run(t.Context())))
	}
}

func TestMatchSeatsClientsWithinTheCap(t *testing.T) {
	l := newLand(t)
	assert.Equal(t, l.url+"cave-1?a=b", l.dial(t, l.url+"?a=b", "ann").URL())
	assert.Equal(t, l.url+"cave-2", l.dial(t, l.url, "bob").URL())
	_, err := replication.Dial(t.Context(), l.url, landSchema, database.New())
	require.ErrorContains(t, err, "every room is full")
	_, err = replication.Dial(t.Context(), l.url+"cave-3", landSchema, database.New())
	require.ErrorContains(t, err, "no such room")
}

func TestTheScriptFollowsItsEntity(t *testing.T) {
	node, flags := nodeWithSockets(t)
	l := newLand(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, node, append(flags, "--no-warnings", "testdata/travel.mjs", l.url+"town")...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "cave-1 4008 true cave-1 true\nann!,cave-1\ntown 4008 true town true\nann!,town\n", string(output))
	assert.EqualValues(t, 1, l.logIns.Load())
}
