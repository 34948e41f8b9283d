package cluster

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/internal/subtree"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// exit is the half of a gate that lets entities out.
type exit struct {
	tree     *relations.Hierarchy
	requests *database.Deferred[*departure]
	queued   int
	line     []*departure // keeps the outbox in the order of the calls, while the first waits
	packed   int          // bytes in the line
	closed   bool
}

type departure struct {
	subtree.Departure
	to      string
	result  *error // nil if the caller has not waited
	done    bool
	handOff handOff // once it has left the world
}

// Send moves an entity, with its components and all below it in the hierarchy, to a
// room anywhere in the cluster. They leave this world as [database.Departed], and come
// to the other, once, as [database.Arrived], with their kinds and names. Keys in their
// components are remapped, and transient components stay behind; see
// [snapshots.Saver.Export]. If the room is not running, they wait for it.
//
// It fails, and the entity stays, with [ErrFull], or if they make more than 512 KiB.
// Inside a loop or a callback it takes its turn in the queue, and a failure that shows
// only then goes to the room's error handler. If the entity or a child of it has been
// spawned in that queue, its setups and its prefab's children come first.
//
// Between rooms that list [commits.Travel], a named entity goes by [commits.Gate.Send], whose rules then apply.
func (g *Gate) Send(key core.Key, room string) (err error) {
	db := g.room.DB()
	allocated, alive := db.Writable(key)
	switch err = checkRoom(room); {
	case err != nil:
	case !alive:
		err = errors.New("there is no such entity")
	case room == g.room.Name():
		err = errors.New("it is there already")
	case g.closed:
		err = app.ErrStopped
	case !g.ledger.running && !g.room.Replaying():
		err = errors.New("the room has yet to load its world: send it in the Startup phase or later")
	case g.goingBack == database.ByRestore:
		err = errors.New("the world is being restored, which may bring it back: send it afterwards")
	case g.goesByEntry(allocated, room):
		return g.travel().Send(key, room)
	case !g.ledger.hasRoom(g.queued, g.packed):
		err = ErrFull
	default:
		d := &departure{Departure: subtree.NewDeparture(db, g.tree, allocated), to: room}
		if !db.Held() {
			d.result = &err
		} else if db.Alive(allocated) {
			d.Measure()
		}
		g.queued++
		g.requests.Call(d)
	}
	return cannotSend(key, room, err)
}

func cannotSend(key core.Key, room string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cluster: cannot send %v to room %.100q: %w", key, room, err)
}

// PendingCount returns how many hand-offs have left the world and have yet to reach NATS.
// Any goroutine may call it.
func (g *Gate) PendingCount() (count int) {
	g.ledger.update(func() { count = len(g.ledger.Outbox) })
	return count
}

// depart is a hand-off's turn in the world's queue.
func (g *Gate) depart(d *departure) {
	g.finish(d)
	defer g.fillOutbox() // even if a marshaller or a Clone panics, or all later hand-offs would wait for this one
	if d.IsDead() {
		return
	}
	party := d.Keys()
	switch {
	case d.result != nil:
		*d.result = subtree.ErrPanicked // unless pack returns
		*d.result = g.pack(d, party)
	case d.Postpone(party):
		d.done = false
		g.requests.Call(d)
	default:
		if err := g.pack(d, party); err != nil {
			g.scope.Report(cannotSend(d.Root, d.to, err))
		}
	}
}

// abandon gives up a hand-off that a runaway cascade has dropped. Its entity stays.
func (g *Gate) abandon(d *departure) {
	g.finish(d)
	g.fillOutbox()
}

// finish marks a departure as done, and puts it in the line unless it waits there already.
func (g *Gate) finish(d *departure) {
	if d.done = true; !d.Postponed {
		g.line = append(g.line, d)
	}
}

// fillOutbox moves the departures that are done from the front of the line to the outbox.
// The line is empty again before the world's queue is, so no save finds a parcel in it.
func (g *Gate) fillOutbox() {
	for ; len(g.line) > 0 && g.line[0].done; g.line[0], g.line = nil, g.line[1:] {
		g.queued--
		if h := g.line[0].handOff; h.Parcel != nil {
			if g.packed -= len(h.Parcel); !g.room.Replaying() {
				g.ledger.send(h)
			}
		}
	}
}

// pack takes a party out of the world.
func (g *Gate) pack(d *departure, party []core.Key) error {
	if err := g.checkNoEntries(party); err != nil {
		return err
	}
	parcel, err := g.saver.Export(party)
	switch {
	case err != nil:
		return err
	case len(parcel) > payloadLimit:
		return fmt.Errorf("with its children it has %d bytes, and the limit is %d", len(parcel), payloadLimit)
	case !g.ledger.hasRoom(0, g.packed):
		return ErrFull
	}
	db := g.room.DB()
	g.seal()
	name, _ := db.NameOf(d.Root)
	d.handOff, g.packed = handOff{Room: d.to, Name: name.Bits(), Parcel: parcel}, g.packed+len(parcel)
	g.room.Wake() // in case this tick is past its commit
	db.WithOrigin(database.Departed, func() { db.DestroyInTurn(party) })
	return nil
}
