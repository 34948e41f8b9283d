package cluster_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/internal/banktest"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

func TestMain(m *testing.M) {
	banktest.TellIfAsked(openBranch)
	goleak.VerifyTestMain(m)
}

const (
	// shortLease is for nodes that a test means to outlive. Others have ten times that, so
	// that a busy machine does not take their rooms.
	shortLease = 500 * time.Millisecond
	// patience only ends a test that would hang.
	patience = time.Minute
)

type (
	Cargo struct {
		Tons  int
		Notes string
		Tow   core.Key
	}
	// Contraband is a component that only some rooms know.
	Contraband struct{ Crates int }
)

var ships = core.NewKind[struct{}](2, "ship")

func quiet() *slog.Logger { return slog.New(slog.DiscardHandler) }

// A harbour is a NATS server, and an operator's connection to it.
type harbour struct {
	*testing.T
	folder string
	server *embedded.Server
	js     jetstream.JetStream
}

func newHarbour(t *testing.T) *harbour {
	t.Parallel()
	h := &harbour{T: t, folder: t.TempDir()}
	h.start()
	t.Cleanup(func() { h.server.Close() })
	var err error
	h.js, err = jetstream.New(h.connect(h.server.URL()))
	require.NoError(t, err)
	return h
}

func (h *harbour) start(options ...embedded.Option) {
	var err error
	h.server, err = embedded.Start(h.folder, append(options, embedded.Logger(quiet()))...)
	require.NoError(h, err)
}

func (h *harbour) connect(url string) *nats.Conn {
	conn, err := cluster.Connect(url, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	require.NoError(h, err)
	h.Cleanup(conn.Close)
	return conn
}

func (h *harbour) until(what string, holds func() bool) {
	h.Helper()
	require.Eventually(h, holds, patience, 2*time.Millisecond, what)
}

func (h *harbour) stream(name string) jetstream.Stream {
	stream, err := h.js.Stream(h.Context(), name)
	require.NoError(h, err)
	return stream
}

func (h *harbour) messages(stream string) int { return int(h.stream(stream).CachedInfo().State.Msgs) }

type listing struct {
	Holder    string
	Retired   bool
	Snapshots []struct{ Name, NUID string }
}

// record reads the directory as an operator would.
func (h *harbour) record(room string) (l listing) {
	h.readEntry(room, &l)
	return l
}

func (h *harbour) version(room string) int {
	var entry struct{ Version int }
	h.readEntry(room, &entry)
	return entry.Version
}

func (h *harbour) readEntry(room string, into any) {
	message, err := h.stream("KV_shoal_rooms").GetLastMsgForSubject(h.Context(), "$KV.shoal_rooms.room."+room)
	require.NoError(h, err)
	require.NoError(h, json.Unmarshal(message.Data, into))
}

// damage takes the chunks of a room's newest snapshot.
func (h *harbour) damage(room string) {
	chunks := "$O.shoal_snapshots.C." + h.record(room).Snapshots[0].NUID
	require.NoError(h, h.stream("OBJ_shoal_snapshots").Purge(h.Context(), jetstream.WithPurgeSubject(chunks)))
}

// A process is a node with a connection of its own, through a wire.
type process struct {
	*harbour
	*cluster.Node
	conn    *nats.Conn
	wire    *wire
	address string

	roomOptions []cluster.RoomOption
}

func (h *harbour) join(options ...cluster.Option) *process {
	p := &process{harbour: h, wire: newWire(h.T, strings.TrimPrefix(h.server.URL(), "nats://")), address: rand.Text()}
	p.conn = h.connect(p.wire.url())
	var err error
	p.Node, err = cluster.Join(h.Context(), p.conn, append([]cluster.Option{cluster.Logger(quiet()), cluster.Address(p.address), cluster.Lease(10 * shortLease)}, options...)...)
	require.NoError(h, err)
	h.Cleanup(func() { _ = p.Close() })
	return p
}

func (h *harbour) joinMortal() *process { return h.join(cluster.Lease(shortLease)) }

// kill ends a process as NATS would see it: with no last word.
func (p *process) kill() {
	p.wire.close()
	p.conn.Close()
	_ = p.Close()
}

type zone struct {
	*harbour
	room   *app.Room
	gate   *cluster.Gate
	cargo  *database.Component[Cargo]
	tree   *relations.Hierarchy
	errors chan error
}

func (p *process) tryOpen(ctx context.Context, name string, options ...fx.Option) (z *zone, err error) {
	z = &zone{harbour: p.harbour, errors: make(chan error, 100)}
	report := func(err error) {
		select {
		case z.errors <- err:
		default:
		}
	}
	z.room, err = app.Open(ctx, append([]fx.Option{
		app.Name(name), app.OnDemand(), app.Logger(quiet()), app.OnError(report), app.Kinds(ships.Kind), app.Component[Cargo](),
		fx.Supply(p.Node), cluster.Plugin(p.roomOptions...), fx.Populate(&z.gate, &z.cargo, &z.tree),
	}, options...)...)
	return z, err
}

func (p *process) open(name string, options ...fx.Option) *zone {
	p.Helper()
	z, err := p.tryOpen(p.Context(), name, options...)
	require.NoError(p, err)
	return z
}

// standBy returns the rooms that the process resumes.
func (p *process) standBy() <-chan *zone {
	resumed := make(chan *zone, 100)
	p.StandBy(func(ctx context.Context, room string) error {
		z, err := p.tryOpen(ctx, room)
		if err == nil {
			resumed <- z
		}
		return err
	})
	return resumed
}

func next[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
	}
	return value
}

func ask[T any](z *zone, fn func() T) T {
	value, err := app.Call(z.Context(), z.room, func() (T, error) { return fn(), nil })
	require.NoError(z, err)
	return value
}

func (z *zone) do(fn func(db *database.DB)) { ask(z, func() bool { fn(z.room.DB()); return true }) }

func (z *zone) spawn(name string, tons int) {
	z.do(func(db *database.DB) { db.Spawn(database.Named(ships.Forge(name)), z.cargo.Of(Cargo{Tons: tons})) })
}

func (z *zone) send(name, to string) error {
	return ask(z, func() error { return z.gate.Send(ships.Forge(name), to) })
}

func (z *zone) has(name string) bool {
	return ask(z, func() bool { return z.room.DB().Alive(ships.Forge(name)) })
}

func (z *zone) count() int { return ask(z, z.room.DB().Count) }

func (z *zone) save() error { return next(z, ask(z, z.gate.Saver().Begin)) }

func (z *zone) await(name string) {
	z.Helper()
	z.until(name+" arrives", func() bool { return z.has(name) })
}

// drainInto sends a marker, and takes it away again once it has arrived. All that the
// zone sent or published there before has then been dealt with.
func (z *zone) drainInto(other *zone) {
	z.Helper()
	z.spawn("marker", 0)
	require.NoError(z, z.send("marker", other.room.Name()))
	other.await("marker")
	other.do(func(db *database.DB) { db.Destroy(ships.Forge("marker")) })
}
