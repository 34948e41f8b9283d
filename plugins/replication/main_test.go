package replication_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "50"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	// The fuzzer leaves the goroutine that watches for signals.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

const (
	period   = time.Second / 20
	patience = 30 * time.Second // after which a test that waits has failed
)

type (
	Label struct {
		Text   string
		Secret string `replicate:"-"`
	}
	Flag  struct{}
	Links struct {
		Note string
		One  core.Key
		Many []core.Key
		By   map[core.Key]int
	}
	Diary Links
	// A Target holds a key, and no slice, map or pointer.
	Target struct{ At core.Key }
	// A Trail holds a slice, and no key.
	Trail struct{ Steps []int }

	// A Sample has a field of every sort.
	Sample struct {
		Position
		On      bool
		Small   int8
		Low     int64
		High    uint64
		Port    uint16
		Ratio   float32
		Text    string
		Blob    []byte
		Pair    [2]int32
		Rows    [][]string
		Scores  map[string]uint8
		Maybe   *Purse
		Nothing *Purse
		Target  core.Key
	}
)

func (l Links) Clone() Links {
	l.Many, l.By = slices.Clone(l.Many), maps.Clone(l.By)
	return l
}

func (d Diary) Clone() Diary { return Diary(Links(d).Clone()) }

func (t Trail) Clone() Trail {
	if slices.Contains(t.Steps, -1) {
		panic("a bug in Clone")
	}
	return Trail{slices.Clone(t.Steps)}
}

// Clone can be shallow, as no test writes into a sample.
func (s Sample) Clone() Sample { return s }

func sample() Sample {
	return Sample{
		Position: Position{1.5, -2}, On: true, Small: -128, Low: -1 << 63, High: 1<<64 - 1, Port: 65535, Ratio: 0.25,
		Text: "\ufeffnaïve 🐟", Blob: []byte{0, 255}, Pair: [2]int32{-1, 1 << 30}, Rows: [][]string{{"a", ""}, nil},
		Scores: map[string]uint8{"b": 2, "a": 1}, Maybe: &Purse{-1 << 52},
	}
}

// On the wire, Move is input 1 and Sample is input 2.
var schema = slices.Concat(game, replication.Schema{
	replication.Public[Label](), replication.Public[Flag](), replication.Public[Links](), replication.OwnerOnly[Diary](),
	replication.Public[Sample](), replication.Input[Sample](), replication.Public[Target](), replication.Public[Trail](),
})

// A world is a database, on either side, and its handles.
type world struct {
	db     *database.DB
	pos    *database.Component[Position]
	purse  *database.Component[Purse]
	label  *database.Component[Label]
	flag   *database.Component[Flag]
	links  *database.Component[Links]
	diary  *database.Component[Diary]
	sample *database.Component[Sample]
	owner  *database.Component[replication.Owner]
	target *database.Component[Target]
	trail  *database.Component[Trail]
}

func newWorld(db *database.DB) world {
	return world{
		db, database.Register[Position](db), database.Register[Purse](db), database.Register[Label](db),
		database.Register[Flag](db, database.Sparse()), database.Register[Links](db), database.Register[Diary](db),
		database.Register[Sample](db), database.Register[replication.Owner](db), database.Register[Target](db),
		database.Register[Trail](db),
	}
}

func (w world) spawn(text string, values ...database.Value) core.Key {
	return w.db.Spawn(append(values, w.label.Of(Label{Text: text}))...)
}

// labelled returns the entities that have a label, by its text.
func (w world) labelled() map[string]core.Key {
	keys := map[string]core.Key{}
	for key := range w.db.All() {
		if label, ok := w.label.Get(key); ok {
			keys[label.Text] = key
		}
	}
	return keys
}

func (w world) labels() []string { return slices.Sorted(maps.Keys(w.labelled())) }

func (w world) ownedBy(id replication.ID) database.Value {
	return w.owner.Of(replication.Owner{Client: id})
}

func xy(p Position) (x, y float64) { return p.X, p.Y }

type tester interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
}

// A host is a server on loopback, whose room the test steps.
type host struct {
	world
	*replication.Server
	t      tester
	room   *app.Room
	url    string
	schema replication.Schema
	events []any // of sessions
	moves  []replication.From[Move]
}

func newHost(t tester, options ...replication.Option) *host {
	return newHostIn(t, app.Manual(), nil, options...)
}

func newHostIn(t tester, mode app.Option, setUp func(*host), options ...replication.Option) *host {
	return newHostOf(t, schema, mode, setUp, options...)
}

func newHostOf(t tester, schema replication.Schema, mode app.Option, setUp func(*host), options ...replication.Option) *host {
	room, err := app.NewRoom(mode, app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	h := &host{world: newWorld(room.DB()), t: t, room: room, schema: schema}
	h.Server, err = replication.Attach(room, schema, options...)
	require.NoError(t, err)
	on(h, func(e replication.Joined) { h.events = append(h.events, e) })
	on(h, func(e replication.Dropped) { h.events = append(h.events, e) })
	on(h, func(e replication.Reconnected) { h.events = append(h.events, e) })
	on(h, func(e replication.Left) { h.events = append(h.events, e) })
	on(h, func(e replication.From[Move]) { h.moves = append(h.moves, e) })
	if setUp != nil {
		setUp(h)
	}
	require.NoError(t, room.Start())
	web := httptest.NewServer(h.Server)
	h.url = web.URL
	t.Cleanup(func() {
		require.NoError(t, room.Close())
		web.Close()
	})
	return h
}

func on[T any](h *host, fn func(T)) { app.BusOf[T](h.db).Stream().Subscribe(fn) }

// until runs ticks that take no time, so that no update falls due and no session
// expires, until done.
func (h *host) until(done func() bool) {
	poll := time.NewTicker(100 * time.Microsecond)
	defer poll.Stop()
	for began := time.Now(); !done(); <-poll.C {
		require.NoError(h.t, h.room.StepBy(0))
		require.Less(h.t, time.Since(began), patience, "still waiting, after %v", h.events)
	}
}

// during runs such ticks while fn runs on another goroutine.
func (h *host) during(fn func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	h.until(func() bool { return isClosed(done) })
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// await waits for an event, and forgets it.
func (h *host) await(event any) {
	h.until(func() bool { return slices.Contains(h.events, event) })
	i := slices.Index(h.events, event)
	h.events = slices.Delete(h.events, i, i+1)
}

// send lets an update fall due, and waits until the guests have it.
func (h *host) send(guests ...*guest) {
	require.NoError(h.t, h.room.StepBy(period))
	tick := h.room.Now().Tick
	for _, g := range guests {
		h.until(func() bool {
			ctx, cancel := context.WithTimeout(h.t.Context(), 10*time.Millisecond) // it may need another tick
			defer cancel()
			update, err := g.Next(ctx)
			if !errors.Is(err, context.DeadlineExceeded) {
				require.NoError(h.t, err)
			}
			return update.Tick >= tick
		})
	}
}

// A guest is a Go client, its mirror and its network.
type guest struct {
	world
	*replication.Client
	*cable
}

func (h *host) dial(options ...replication.DialOption) (*guest, error) {
	return h.dialInto(database.New(), options...)
}

func (h *host) dialInto(db *database.DB, options ...replication.DialOption) (g *guest, err error) {
	g = &guest{world: newWorld(db), cable: new(cable)}
	options = append(options, replication.HTTPClient(&http.Client{Transport: &http.Transport{DialContext: g.dial}}))
	h.during(func() { g.Client, err = replication.Dial(h.t.Context(), h.url, h.schema, g.db, options...) })
	if err == nil {
		h.t.Cleanup(g.Close)
	}
	return g, err
}

// join returns a guest that has its first update.
func (h *host) join(options ...replication.DialOption) *guest {
	return h.joinInto(database.New(), options...)
}

func (h *host) joinInto(db *database.DB, options ...replication.DialOption) *guest {
	g, err := h.dialInto(db, options...)
	require.NoError(h.t, err)
	update, err := g.Next(h.t.Context())
	require.NoError(h.t, err)
	require.True(h.t, update.Full)
	return g
}

// end waits for a guest's session to end, and returns why.
func (h *host) end(g *guest) (err error) {
	h.until(func() bool { _, _, err = g.Poll(); return err != nil })
	return err
}

// A cable carries a guest's real connections. It records what they bring, and can be cut.
type cable struct {
	mu    sync.Mutex
	conn  net.Conn
	down  bool
	heard bytes.Buffer
}

type tap struct {
	net.Conn
	cable *cable
}

func (t tap) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.cable.mu.Lock()
	defer t.cable.mu.Unlock()
	t.cable.heard.Write(p[:n])
	return n, err
}

func (c *cable) dial(ctx context.Context, network, address string) (_ net.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return nil, errors.New("the cable is cut")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	c.conn = conn
	return tap{conn, c}, nil
}

func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = true
	c.conn.Close()
}

func (c *cable) mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = false
}

// traffic returns the bytes that have come since it was last called.
func (c *cable) traffic() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Clone(c.heard.Next(c.heard.Len()))
}

// A socket is a client that follows the protocol only as far as its test does.
type socket struct {
	*websocket.Conn
	h       *host
	id      replication.ID
	welcome []byte
}

func (h *host) open() *socket {
	conn, _, err := websocket.Dial(h.t.Context(), h.url, nil) //nolint:bodyclose // the socket owns the body
	require.NoError(h.t, err)
	conn.SetReadLimit(-1)
	h.t.Cleanup(func() { _ = conn.CloseNow() })
	return &socket{Conn: conn, h: h}
}

func (h *host) joinByHand() *socket { return h.joinSaying(`{"protocol":1}`) }

func (h *host) joinSaying(hello string) *socket {
	s := h.open()
	require.NoError(h.t, s.hello(hello))
	var err error
	h.during(func() { _, s.welcome, err = s.Read(h.t.Context()) })
	require.NoError(h.t, err)
	var welcome struct{ Client replication.ID }
	require.NoError(h.t, json.Unmarshal(s.welcome, &welcome))
	s.id = welcome.Client
	return s
}

func (s *socket) say(message ...byte) error {
	return s.Write(s.h.t.Context(), websocket.MessageBinary, message)
}

func (s *socket) next() []byte {
	_, message, err := s.Read(s.h.t.Context())
	require.NoError(s.h.t, err)
	return message
}

// farewell reads to the end, and returns the status and the reason.
func (s *socket) farewell() string {
	var err error
	s.h.during(func() {
		for err == nil {
			_, _, err = s.Read(s.h.t.Context())
		}
	})
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		return fmt.Sprintf("%d %s", int(closed.Code), closed.Reason)
	}
	return "severed"
}

// move is Move{0, 0} on the wire.
func move() []byte { return append([]byte{1}, make([]byte, 16)...) }

func (s *socket) hello(text string) error {
	return s.Write(s.h.t.Context(), websocket.MessageText, []byte(text))
}
