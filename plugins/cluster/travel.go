package cluster

// This file makes hand-offs agree with commits.Travel. That keeps an entry for each named entity, which a hand-off
// would leave behind: the entity would count as destroyed, and a log-in would create a second one. So between
// rooms that have commits.Travel, a named entity goes by way of its entry.

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

// travel returns the room's other gate, or nil.
func (g *Gate) travel() *commits.Gate {
	if g.log == nil {
		return nil
	}
	return g.log.Gate()
}

func (g *Gate) startTravel(ctx context.Context, scope *app.Scope) error {
	if g.travel() == nil {
		return nil
	}
	g.relayArrivals(scope)
	return errOf(g.node.entityStream(ctx)) // so that a room whose entities could not travel does not start
}

// relayArrivals publishes an [Arrived] for each entity that another room has sent by way of its entry.
func (g *Gate) relayArrivals(scope *app.Scope) {
	scope.Defer(app.BusOf[commits.Arrived](g.room.DB()).Stream().Subscribe(func(a commits.Arrived) {
		if a.From != "" && a.From != g.room.Name() {
			g.arrivals.Publish(Arrived{a.Key, a.From})
		}
	}))
}

// goesByEntry counts on a room that has never been opened to have commits.Travel too.
func (g *Gate) goesByEntry(key core.Key, room string) bool {
	if g.travel() == nil {
		return false
	}
	_, named := g.room.DB().NameOf(key)
	if g.room.Replaying() { // either way has the same effect on the world
		return named
	}
	to, known := g.node.directory.record(room)
	return named && (to.Travel || !known)
}

// checkNoEntries refuses a party that a hand-off would separate from an entry.
func (g *Gate) checkNoEntries(party []core.Key) error {
	travel := g.travel()
	for i, key := range party {
		switch {
		case travel == nil || !travel.Tracks(key):
		case i == 0:
			return errors.New("it has come through a commits.Gate, and that room does not list commits.Travel")
		default:
			return fmt.Errorf("%v is below it, and has come through a commits.Gate by itself: unlink that, or send it first", key)
		}
	}
	return nil
}

// checkNobodyWaits refuses to delete a room that entities have been sent to by way of their entries.
func (n *Node) checkNobodyWaits(ctx context.Context, room string) error {
	return n.ifStream(ctx, n.entityStreamName(), func(stream jetstream.Stream) error {
		names, err := n.waitingFor(ctx, stream, room)
		if len(names) > 0 {
			return final{fmt.Errorf("%w: entities are waiting for it: open it to receive them", ErrInUse)}
		}
		return err
	})
}
