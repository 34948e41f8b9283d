package cluster

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// exit is the half of a gate that lets entities out.
type exit struct {
	tree     *relations.Hierarchy
	requests *database.Deferred[departure]
	queued   int
	closed   bool
}

type departure struct {
	key    core.Key
	to     string
	result *error // nil if the caller has not waited
}

// Send moves an entity, with its components and all below it in the hierarchy, to a
// room anywhere in the cluster. They leave this world as [database.Departed], and come
// to the other, once, as [database.Arrived], with their kinds and names. Keys in their
// components are remapped, and transient components stay behind; see
// [snapshots.Saver.Export]. If the room is not running, they wait for it.
//
// It fails, and the entity stays, with [ErrFull], or if they make more than 512 KiB.
// Inside a loop or a callback it takes its turn in the queue, and a failure that shows
// only then goes to the room's error handler.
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
	case !g.ledger.running:
		err = errors.New("the room has yet to load its world: send it in the Startup phase or later")
	case !g.ledger.hasRoom(g.queued):
		err = ErrFull
	default:
		d := departure{key: allocated, to: room}
		if !db.Held() {
			d.result = &err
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

func (g *Gate) depart(d departure) {
	g.queued--
	db := g.room.DB()
	if !db.Alive(d.key) || db.Doomed(d.key) { // like any change to one that has died meanwhile
		return
	}
	party := g.party(d.key)
	parcel, err := g.saver.Export(party)
	switch {
	case err != nil:
	case len(parcel) > payloadLimit:
		err = fmt.Errorf("with its children it has %d bytes, and the limit is %d", len(parcel), payloadLimit)
	case !g.ledger.hasRoom(0):
		err = ErrFull
	default:
		g.seal()
		name, _ := db.NameOf(d.key)
		g.ledger.send(handOff{Room: d.to, Name: name.Bits(), Parcel: parcel})
		g.room.Wake() // in case this tick is past its commit
		db.WithOrigin(database.Departed, func() { db.DestroyMany(party) })
	}
	if d.result != nil {
		*d.result = err
	} else if err != nil {
		g.scope.Report(cannotSend(d.key, d.to, err))
	}
}

// party returns an entity and those below it, but for the branches that are dying or
// leaving by themselves.
func (g *Gate) party(root core.Key) (keys []core.Key) {
	db, going := g.room.DB(), map[core.Key]bool{}
	for key := range g.tree.Subtree(root) {
		if parent, _ := g.tree.Parent(key); key == root || going[parent] && !db.Doomed(key) {
			keys, going[key] = append(keys, key), true
		}
	}
	return keys
}
