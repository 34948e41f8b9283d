package cluster

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// Plugin returns the plugin "cluster", which does what [Attach] does and provides the
// *[Gate] and its [Gate.Saver]. It takes the place of the plugin "snapshots", brings
// [relations.Plugin] along, and needs a *[Node]: from [fx.Supply], or [Host] and
// [app.Share]. One serves any number of rooms.
func Plugin(options ...RoomOption) *app.Plugin {
	options = slices.Clone(options)
	attach := func(room *app.Room, node *Node) (*Gate, error) { return Attach(room, node, options...) }
	return app.NewPlugin("cluster", relations.Plugin, app.Service(attach), app.Service((*Gate).Saver))
}

// Host returns the fx option that joins a program with an [app.Host] to a cluster. It
// provides the *[Node], given a *[nats.Conn], and has it stand by to resume any room in
// the program's [app.Rooms], with their common options alone.
func Host(options ...Option) fx.Option {
	options = slices.Clone(options)
	join := func(lifecycle fx.Lifecycle, conn *nats.Conn) (*Node, error) {
		node, err := Join(context.Background(), conn, options...)
		if err == nil {
			lifecycle.Append(fx.StopHook(func() { _ = node.Close() })) // for a start that fails before the hook below
		}
		return node, err
	}
	standBy := func(lifecycle fx.Lifecycle, node *Node, rooms *app.Rooms) {
		// This stop hook runs before that of the rooms, which would close them one by one.
		lifecycle.Append(fx.StartStopHook(func() {
			node.StandBy(func(ctx context.Context, room string) error { return errOf(rooms.Open(ctx, room)) })
		}, node.Close))
	}
	return fx.Module("cluster", fx.Provide(join), fx.Invoke(standBy))
}
