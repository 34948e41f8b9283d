package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// Plugin returns the plugin "cluster", which does what [Attach] does and provides the
// *[Gate] and its [Gate.Saver] or, with [Commits], its [Gate.Log]. It takes the place of the plugins "snapshots" and "commits", brings
// [relations.Plugin] along, and needs a *[Node]: from [fx.Supply], or [Host] and
// [app.Share]. One serves any number of rooms.
func Plugin(options ...RoomOption) *app.Plugin {
	options = slices.Clone(options)
	attach := func(room *app.Room, node *Node) (*Gate, error) { return Attach(room, node, options...) }
	keeper := app.Service((*Gate).Saver)
	if configureRoom(options).logged {
		keeper = app.Service((*Gate).Log)
	}
	return app.NewPlugin("cluster", relations.Plugin, app.Service(attach), keeper)
}

// Host returns the fx option that joins a program with an [app.Host] to a cluster. It
// provides the *[Node], given a *[nats.Conn], and has it stand by to resume any room in
// the program's [app.Rooms], with their common options and those of its [app.Sort].
func Host(options ...Option) fx.Option {
	options = slices.Clone(options)
	join := func(lifecycle fx.Lifecycle, conn *nats.Conn) (*Node, *nodeCloser, error) {
		node, err := Join(context.Background(), conn, options...)
		if err != nil {
			return nil, nil, err
		}
		c := &nodeCloser{node: node, done: make(chan struct{})}
		lifecycle.Append(fx.StopHook(c.await)) // also for a start that fails before the hook below
		return node, c, nil
	}
	standBy := func(lifecycle fx.Lifecycle, c *nodeCloser, rooms *app.Rooms) {
		lifecycle.Append(fx.StartStopHook(func() {
			c.node.StandBy(func(ctx context.Context, room string) error {
				return errOf(rooms.Open(ctx, room, c.node.Recipe(room).Option()))
			})
		}, c.lead))
	}
	return fx.Module("cluster", fx.Provide(join), fx.Invoke(standBy))
}

// A nodeCloser closes the node of a [Host]. It begins before the stop hook of the rooms, so that
// the node resumes no room meanwhile. It is awaited after that hook, so that a room which hangs
// does not keep the rooms outside the cluster from stopping, and is named by that hook.
type nodeCloser struct {
	node  *Node
	begin sync.Once
	done  chan struct{}
	err   error
}

func (c *nodeCloser) start() {
	c.begin.Do(func() {
		go func() {
			defer close(c.done)
			c.err = c.node.Close()
		}()
	})
}

// lead returns when the node has stopped standing by.
func (c *nodeCloser) lead() {
	c.start()
	<-c.node.open.Done()
}

// await leaves a tenth of fx's time for the stop hooks that follow.
func (c *nodeCloser) await(ctx context.Context) error {
	c.start()
	var overdue <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		overdue = time.After(time.Until(deadline) / 10 * 9)
	}
	select {
	case <-c.done:
		return c.err
	case <-overdue:
		return fmt.Errorf("cluster: the node has not finished leaving: %w", context.DeadlineExceeded)
	}
}
