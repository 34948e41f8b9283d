package bench

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// There is an entity to each 100 square units, so this radius takes in about 100.
const crowdSight = 58

// A crowdCase is one of the benchmarks.
type crowdCase struct {
	name              string
	clients, entities int
	precision         float64 // or zero for exact values
	still             bool    // nothing moves
}

func (c crowdCase) schema() replication.Schema {
	pos, vel := replication.Public[Position](), replication.Public[Velocity]()
	if c.precision != 0 {
		pos, vel = pos.Precision(c.precision), vel.Precision(c.precision)
	}
	return replication.Schema{pos, vel, replication.Input[Velocity]()}
}

// BenchmarkReplication runs a 60 Hz room in real time, with Go clients on loopback
// in the same process. Each owns one of n moving entities, steers it once a second,
// and mirrors those near it. An operation is a second.
func BenchmarkReplication(b *testing.B) {
	for _, size := range []crowdCase{
		{name: "clients1000", clients: 1000, entities: 10000},
		{name: "clients32", clients: 32, entities: 200000},
		{name: "compact", clients: 1000, entities: 10000, precision: 1.0 / 64},
		{name: "still", clients: 1000, entities: 10000, still: true},
	} {
		b.Run(fmt.Sprintf("%s/n=%d", size.name, size.entities), size.run)
	}
}

func (c crowdCase) run(b *testing.B) {
	crowd := newCrowd(b, c)
	fans := make([]*fan, c.clients)
	var joining, following sync.WaitGroup
	for i := range fans {
		fans[i] = new(fan)
		joining.Add(1)
		following.Go(func() { fans[i].err = fans[i].follow(b.Context(), crowd, i%20, joining.Done) })
		if i%50 == 49 { // or the listener's backlog might overflow
			joining.Wait()
		}
	}
	joining.Wait()
	time.Sleep(time.Second) // for the joins to be over

	b.ReportAllocs()
	crowd.measuring.Store(true)
	for b.Loop() {
		time.Sleep(time.Second)
	}
	crowd.measuring.Store(false)
	require.NoError(b, crowd.room.Post(func() { crowd.frozenAt.Store(crowd.room.Now().Tick) }))
	following.Wait()
	require.NoError(b, crowd.room.Close())

	fewest, seen, bytes, sightings := math.MaxInt, 0, int64(0), 0
	for _, f := range fans {
		require.NoError(b, f.err)
		f.client.Close()
		require.Equal(b, crowd.around(f.client.ID()), bodies(f.client.DB(), nil, 0))
		fewest, seen = min(fewest, f.updates), seen+f.client.DB().Count()
		bytes, sightings = bytes+f.bytes.Load(), sightings+f.sightings
	}
	require.Zero(b, crowd.lost, "clients that were dropped or left")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(percentile(crowd.took, 50), "p50-ms/tick")
	b.ReportMetric(percentile(crowd.took, 99), "p99-ms/tick")
	b.ReportMetric(percentile(crowd.took, 100), "max-ms/tick")
	b.ReportMetric(percentile(crowd.gaps, 99), "p99-ms/gap")
	b.ReportMetric(float64(len(crowd.took))/b.Elapsed().Seconds(), "ticks/s")
	b.ReportMetric(float64(fewest)/b.Elapsed().Seconds(), "min-updates/s")
	b.ReportMetric(float64(seen)/float64(len(fans)), "entities/client")
	b.ReportMetric(float64(bytes)/float64(sightings), "B/entity")
}

func percentile(times []time.Duration, p int) float64 {
	slices.Sort(times)
	return times[(len(times)*p+99)/100-1].Seconds() * 1000
}

// A crowd is the server's side.
type crowd struct {
	crowdCase
	room      *app.Room
	url       string
	side      float64 // of the square that the entities wrap around in
	pos       *database.Component[Position]
	vel       *database.Component[Velocity]
	avatars   map[replication.ID]core.Key
	lost      int
	measuring atomic.Bool
	frozenAt  atomic.Uint64   // the tick from which nothing moves
	took      []time.Duration // each tick, from its first system to its last
	gaps      []time.Duration // between the starts of ticks
}

func newCrowd(b *testing.B, size crowdCase) *crowd {
	room, err := app.NewRoom(app.TickRate(60), app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(b, err)
	db := room.DB()
	c := &crowd{crowdCase: size, room: room, pos: database.Register[Position](db), vel: database.Register[Velocity](db), avatars: map[replication.ID]core.Key{}}
	c.side = 10 * math.Sqrt(float64(c.entities))
	dice, keys := rand.New(rand.NewPCG(1, 2)), make([]core.Key, c.entities)
	for i := range keys {
		keys[i] = db.Spawn(
			c.pos.Of(Position{c.side * dice.Float64(), c.side * dice.Float64()}),
			c.vel.Of(Velocity{10 * dice.NormFloat64(), 10 * dice.NormFloat64()}),
		)
	}

	server, err := replication.Attach(room, c.schema())
	require.NoError(b, err)
	server.Show(replication.Near(c.pos, crowdSight, func(p Position) (x, y float64) { return p.X, p.Y }))
	owner := database.Register[replication.Owner](db)
	app.BusOf[replication.Joined](db).Stream().Subscribe(func(e replication.Joined) {
		key := keys[len(c.avatars)]
		c.avatars[e.Client] = key
		owner.Set(key, replication.Owner{Client: e.Client})
	})
	app.BusOf[replication.From[Velocity]](db).Stream().Subscribe(func(e replication.From[Velocity]) {
		if c.moving() {
			c.vel.Set(c.avatars[e.Client], e.Input)
		}
	})
	app.BusOf[replication.Dropped](db).Stream().Subscribe(func(replication.Dropped) { c.lost++ })
	app.BusOf[replication.Left](db).Stream().Subscribe(func(replication.Left) { c.lost++ })

	require.NoError(b, room.Add("move", c.move(groups.New(db, groups.With(c.pos, c.vel)))))
	var began, before time.Time
	require.NoError(b, room.Add("begin", app.Task(func(core.Step) { before, began = began, time.Now() }), app.In(app.Early)))
	require.NoError(b, room.Add("end", app.Task(func(core.Step) {
		if c.measuring.Load() {
			c.took, c.gaps = append(c.took, time.Since(began)), append(c.gaps, began.Sub(before))
		}
	}), app.In(app.Output), app.After("replication.send")))
	require.NoError(b, room.Start())
	web := httptest.NewServer(server)
	b.Cleanup(func() {
		room.Close()
		web.Close()
	})
	c.url = web.URL
	return c
}

func (c *crowd) move(movers *groups.Group) app.Logic {
	wrap := func(v float64) float64 { return v - c.side*math.Floor(v/c.side) }
	var runs []database.Rows
	return app.Task(func(step core.Step) {
		runs = movers.AppendRows(runs[:0])
		for _, rows := range runs {
			p, dt := c.pos.Column(rows), step.Delta.Seconds()
			for i, v := range c.vel.Peek(rows) {
				p[i] = Position{wrap(p[i].X + v.X*dt), wrap(p[i].Y + v.Y*dt)}
			}
		}
	}).If(func(core.Step) bool { return c.moving() })
}

func (c *crowd) moving() bool { return !c.still && c.frozenAt.Load() == 0 }

// around works out what a client should see, by looking at everything.
func (c *crowd) around(client replication.ID) [][4]float64 {
	eye, _ := c.pos.Get(c.avatars[client])
	return bodies(c.room.DB(), func(p Position) bool { return math.Hypot(p.X-eye.X, p.Y-eye.Y) <= crowdSight }, c.precision)
}

func bodies(db *database.DB, keep func(Position) bool, precision float64) (all [][4]float64) {
	round := func(v float64) float64 {
		if precision == 0 {
			return v
		}
		return math.RoundToEven(v/precision) * precision
	}
	pos, vel := database.Register[Position](db), database.Register[Velocity](db)
	for key := range db.All() {
		if p, _ := pos.Get(key); keep == nil || keep(p) {
			v, _ := vel.Get(key)
			all = append(all, [4]float64{round(p.X), round(p.Y), round(v.X), round(v.Y)})
		}
	}
	slices.SortFunc(all, func(a, b [4]float64) int { return slices.Compare(a[:], b[:]) })
	return all
}

// A fan is a client's side.
type fan struct {
	client *replication.Client
	err    error

	// While the crowd was measuring:
	updates   int
	sightings int // the entities in view, summed over the updates
	bytes     atomic.Int64
}

// A countedConn counts all that a fan is sent, with the WebSocket's frames.
type countedConn struct {
	net.Conn
	fan   *fan
	crowd *crowd
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.crowd.measuring.Load() {
		c.fan.bytes.Add(int64(n))
	}
	return n, err
}

// follow applies updates until it has one of the frozen world.
func (f *fan) follow(ctx context.Context, c *crowd, phase int, joined func()) (err error) {
	counted := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return countedConn{conn, f, c}, err
	}}
	f.client, err = replication.Dial(ctx, c.url, c.schema(), database.New(), replication.HTTPClient(&http.Client{Transport: counted}))
	joined()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx) // of its own, so that clients share no channel
	defer cancel()
	for n := 0; ; n++ {
		update, err := f.client.Next(ctx)
		if frozenAt := c.frozenAt.Load(); err != nil || frozenAt != 0 && update.Tick >= frozenAt {
			return err
		}
		if c.measuring.Load() {
			f.updates++
			f.sightings += f.client.DB().Count()
		}
		if n%20 == phase {
			if err := replication.Send(ctx, f.client, Velocity{10 * rand.NormFloat64(), 10 * rand.NormFloat64()}); err != nil {
				return err
			}
		}
	}
}
