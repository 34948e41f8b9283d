package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/web"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/inspector/metrics"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

var soakTime = flag.Duration("soak", 2*time.Second, "how long clients and rooms come and go")

const (
	leastRounds = 8
	visitLength = 6           // updates
	patience    = time.Minute // for what takes milliseconds on an idle machine
	// heapSlack allows for the memory that the lasting room keeps for reuse, which
	// rises until each slot has held the largest kind of entity. It does not grow with
	// the run, so a longer one finds a smaller leak.
	heapSlack = 256 << 10
)

// In each round, clients visit a room that lasts and two that do not. The samples
// are taken between rounds, when only the first is left.
func TestSoakKeepsMemoryAndGoroutinesFlat(t *testing.T) {
	s := newSoak(t)
	lasting := s.open("lasting", true)
	s.round(0, lasting)
	fewest := runtime.NumGoroutine()

	samples := make([]sample, 0, leastRounds+*soakTime/(100*time.Millisecond)) // or they would look like a leak
	defer func() { logSeries(t, samples) }()
	for began := time.Now(); len(samples) < leastRounds || time.Since(began) < *soakTime; {
		s.round(1+len(samples), lasting)
		now := sample{goroutines: goroutinesDownTo(fewest), heap: liveHeap(t, lasting.Room), at: time.Since(began)}
		samples = append(samples, now)
		require.LessOrEqual(t, now.goroutines, fewest, "goroutines after %d rounds", 1+len(samples))
		fewest = now.goroutines
		require.False(t, t.Failed())
	}

	quarter := len(samples) / 4 // the first is for warming up
	early, late := medianHeap(samples[quarter:2*quarter]), medianHeap(samples[len(samples)-quarter:])
	t.Logf("%d rooms and %d clients came and went; the live heap was %d KiB in the second quarter, and %d in the last",
		2*(1+len(samples)), s.visits.Load(), early>>10, late>>10)
	assert.LessOrEqual(t, late, early+heapSlack, "the live heap grows")
}

// A soak is what the rooms of a server with many would share.
type soak struct {
	t         *testing.T
	rooms     *app.Rooms
	inspector *inspector.Inspector
	registry  *prometheus.Registry
	data      string
	visits    atomic.Int64
}

// A venue is a room and the URL that it serves.
type venue struct {
	*app.Room
	url string
}

func newSoak(t *testing.T) *soak {
	in, err := inspector.Listen("127.0.0.1:0")
	require.NoError(t, err)
	s := &soak{t: t, inspector: in, registry: prometheus.NewRegistry(), data: t.TempDir()}
	s.rooms = app.NewRooms(in.Plugin(), metrics.Plugin(s.registry), app.OnError(func(err error) { t.Error(err) }))
	t.Cleanup(func() { assert.NoError(t, errors.Join(s.rooms.Close(), in.Close())) })
	return s
}

func (s *soak) open(name string, saved bool) venue {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	game := settings{seed: 1, bodies: 160, bots: 6, saveEvery: 5 * time.Second}
	if saved {
		game.data = s.data
	}
	room, err := s.rooms.Open(s.t.Context(), name, newGame(game, io.Discard), web.Plugin, fx.Supply(fx.Annotate(listener, fx.As(new(net.Listener)))))
	require.NoError(s.t, err)
	return venue{room, "http://" + listener.Addr().String()}
}

func (s *soak) round(number int, lasting venue) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	fresh, resumed := s.open(fmt.Sprint("match ", number), false), s.open("resumed", true)

	var visitors sync.WaitGroup
	visit := func(to venue, end ending) {
		name := fmt.Sprint("Visitor ", s.visits.Add(1))
		visitors.Go(func() { assert.NoError(s.t, to.visit(ctx, name, end), "%s in %s", name, to.Name()) })
	}
	visit(lasting, quits)
	visit(lasting, returns)
	visit(fresh, vanishes)
	visit(fresh, quits)
	visit(resumed, outstays)
	if number%4 == 0 { // it keeps its seat for seconds
		visit(lasting, vanishes)
	}

	assert.NoError(s.t, get(ctx, lasting.url+"/players"))
	assert.NoError(s.t, get(ctx, s.inspector.URL()+"api/world?room=lasting"))
	_, err := s.registry.Gather()
	visitors.Wait()
	require.NoError(s.t, errors.Join(err, fresh.Close(), resumed.Close(), lasting.Err()))
}

func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return err
}

// An ending is how a visit ends.
type ending int

const (
	quits    ending = iota
	returns         // loses its connection, reconnects, and then quits
	vanishes        // loses its connection for good
	outstays        // is there when the room stops
)

func (v venue) visit(ctx context.Context, name string, end ending) error {
	var wire wire
	transport := &http.Transport{DialContext: wire.dial}
	defer transport.CloseIdleConnections()
	client, err := replication.Dial(ctx, v.url+"/play", online.Schema, database.New(),
		replication.Credentials(name), replication.HTTPClient(&http.Client{Transport: transport}))
	if err != nil {
		return err
	}
	defer client.Close()
	for i := range visitLength {
		if _, err := client.Next(ctx); err != nil {
			return err
		}
		if err := replication.Send(ctx, client, ships.Helm{Course: float64(i), Thrust: true, Fire: true, Blink: i == 1}); err != nil {
			return err
		}
	}

	switch end {
	case quits:
	case returns:
		wire.cut(false)
		for update := (replication.Update{}); !update.Full && err == nil; {
			update, err = client.Next(ctx)
		}
	case vanishes:
		wire.cut(true)
	case outstays:
		for v.Stop(); err == nil; {
			_, err = client.Next(ctx)
		}
		if errors.Is(err, replication.ErrStopped) {
			return nil
		}
	}
	return err
}

// A wire makes a client's connections, and can cut the latest.
type wire struct {
	mu   sync.Mutex
	conn net.Conn
	dead bool
}

func (w *wire) dial(ctx context.Context, network, address string) (net.Conn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dead {
		return nil, net.ErrClosed
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		w.conn = conn
	}
	return conn, err
}

func (w *wire) cut(forGood bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dead = forGood
	w.conn.Close()
}

type sample struct {
	at         time.Duration
	heap       uint64
	goroutines int
}

// goroutinesDownTo waits for the count to come down to a level, as those of closed
// connections end in their own time, and returns it.
func goroutinesDownTo(level int) int {
	poll := time.NewTicker(time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); ; <-poll.C {
		if count := runtime.NumGoroutine(); count <= level || time.Now().After(deadline) {
			return count
		}
	}
}

// liveHeap measures between two ticks of the room that is running.
func liveHeap(t *testing.T, room *app.Room) uint64 {
	heap, err := app.Call(t.Context(), room, func() (uint64, error) {
		runtime.GC()
		runtime.GC() // which empties the pools that the first has only aged
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc, nil
	})
	require.NoError(t, err)
	return heap
}

func medianHeap(samples []sample) uint64 {
	var heaps []uint64
	for _, s := range samples {
		heaps = append(heaps, s.heap)
	}
	slices.Sort(heaps)
	return heaps[len(heaps)/2]
}

func logSeries(t *testing.T, samples []sample) {
	const lines = 20
	for run := range slices.Chunk(samples, len(samples)/lines+1) {
		last := run[len(run)-1]
		t.Logf("%8v  %5d KiB live  %3d goroutines", last.at.Round(100*time.Millisecond), medianHeap(run)>>10, last.goroutines)
	}
}
