package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

const (
	// joinLimit bounds [Join], which outlasts an election among NATS servers.
	joinLimit = 30 * time.Second
	// setUpPatience is how long one try at a step of it gets.
	setUpPatience = 3 * time.Second
)

// A Node is one process's part in a cluster. Its methods are safe on any goroutine.
type Node struct {
	config
	storage
	conn      *nats.Conn
	window    *semaphore.Weighted // see windowSize
	directory directory

	// open ends when Close is called, and ctx when the rooms have been handed over.
	open, ctx    context.Context
	shut, cancel context.CancelCauseFunc
	tasks        sync.WaitGroup
	close        func() error

	mu      sync.Mutex
	gates   map[string]*Gate // by room, from before its claim until its release
	resting map[string]rest
	// resuming counts, by room, the calls of a function that stands by.
	resuming map[string]int
	standby  sync.WaitGroup
}

// Join returns a node of the cluster that a connection leads to, and creates the
// cluster's streams and buckets if need be. ctx limits only the joining, which takes
// at most 30 seconds. It needs nats-server 2.10 or later. The connection stays the caller's, to close after the node.
func Join(ctx context.Context, conn *nats.Conn, options ...Option) (*Node, error) {
	n, err := newNode(conn, options)
	if err == nil {
		if err = n.join(ctx); err != nil {
			err = errors.Join(err, conn.LastError(), n.Close()) // a refused permission shows only there
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cluster: cannot join: %w", err)
	}
	return n, nil
}

func newNode(conn *nats.Conn, options []Option) (n *Node, err error) {
	if conn == nil {
		return nil, errors.New("the connection is nil: make one with cluster.Connect")
	}
	n = &Node{conn: conn, gates: map[string]*Gate{}, resting: map[string]rest{}, resuming: map[string]int{}}
	if n.config, err = configure(options); err != nil {
		return nil, err
	}
	if n.js, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	n.window, n.provisioning = semaphore.NewWeighted(windowSize), semaphore.NewWeighted(1)
	n.directory = directory{longestGap: n.lease / 3, entries: map[string]*entry{}, deleted: map[string]uint64{}, news: make(chan struct{})}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.open, n.shut = context.WithCancelCause(n.ctx)
	n.close = sync.OnceValue(n.leave)
	return n, nil
}

func (n *Node) join(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, joinLimit, overdue(joinLimit.String()))
	defer cancel()
	if err := n.setUp(ctx, n.provision); err != nil {
		return err
	}
	n.warnIfUnlimited(n.revisions, n.chunks, n.handOffs)
	if o := n.conn.Opts; len(n.conn.Servers()) > 1 && o.PingInterval*time.Duration(o.MaxPingsOut+1) > n.lease/2 {
		n.log.Warn("cluster: this connection would take over half a lease to leave a server that falls silent, "+
			"and so could lose its rooms: lower nats.PingInterval", "interval", o.PingInterval, "lease", n.lease)
	}
	loaded := newBell()
	n.tasks.Go(func() { n.follow(loaded.ring) })
	n.tasks.Go(n.beat)
	n.tasks.Go(n.tidy)
	select {
	case <-loaded:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the directory could not be read: %w", context.Cause(ctx))
	}
}

// grace bounds what a room waits for as it starts or stops, besides a load or a save.
func (c *config) grace() time.Duration { return max(2*c.lease, 10*time.Second) }

// Close closes the node's rooms, each of which is saved and handed over, and leaves
// the cluster. It returns the rooms' errors. Closing twice is harmless. While NATS is
// out of reach, it waits as long as the rooms' saves may take.
//
// Neither a system nor the function given to [Node.StandBy] may call it, since they would
// wait for themselves. The owner of a manual room closes that first.
func (n *Node) Close() error { return n.close() }

func (n *Node) leave() error {
	n.mu.Lock()
	n.shut(ErrClosed)
	gates := slices.Collect(maps.Values(n.gates))
	n.mu.Unlock()
	errs := make([]error, len(gates))
	var closing sync.WaitGroup
	for i, g := range gates {
		closing.Go(func() {
			if err := g.room.Close(); !errors.Is(err, ErrClosed) && !errors.Is(err, ErrOwned) { // or it never started
				errs[i] = err
			}
		})
	}
	closing.Wait()
	n.standby.Wait()
	n.mu.Lock()
	n.cancel(ErrClosed)
	n.mu.Unlock()
	n.tasks.Wait()
	return errors.Join(errs...)
}

// enter lists a room that is about to be claimed.
func (n *Node) enter(g *Gate) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.open.Err() != nil:
		return ErrClosed
	case n.gates[g.room.Name()] != nil:
		return fmt.Errorf("%w, in this process", ErrOwned)
	}
	n.gates[g.room.Name()] = g
	return nil
}

func (n *Node) exit(g *Gate) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.gates, g.room.Name())
	if g.store.lease != nil {
		n.rest(g.room.Name(), math.MaxUint64)
	}
}
