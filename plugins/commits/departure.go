package commits

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/internal/subtree"
)

// ErrNameTaken says that an entity which a room spawned by itself cannot leave, because another with that name
// is put away or in some other room.
var ErrNameTaken = errors.New("another entity has its name")

// Departed is published on a room's bus once an entity that has left is in the store, where [Where] and every
// [Gate.Bring] find it. That is the time to tell its player where to go. A crash may lose the event, but not the entity.
type Departed struct {
	Name core.Key
	To   string // the room that it was sent to, or empty if it was put away
}

// A departure is a call of Send or PutAway in the world's queue.
type departure struct {
	subtree.Departure
	to     string
	result *error // nil if the caller has not waited
}

// PutAway takes a named entity, with all below it in the hierarchy, out of the world and into the store, until
// a [Gate.Bring] in any room. In all else it is like [Gate.Send].
func (g *Gate) PutAway(key core.Key) error { return cannotLeave(key, g.leave(key, "")) }

// Send moves a named entity, with all below it in the hierarchy, to another room of the same store. They leave this world as
// [database.Departed], and come to the other, once, as [database.Arrived]. If that room is not running, they wait for it. Like
// any change, the departure is durable when its tick is; in [Log.Do], that call waits for it.
//
// It is for the goroutine that owns the world. If it fails, the entity stays. Inside a loop, a callback or a transaction it takes its
// turn in the queue, and a failure that shows only then goes to the room's error handler.
func (g *Gate) Send(key core.Key, room string) error {
	err := checkWorldName(room)
	if room == g.log.name {
		err = fmt.Errorf("it is in room %q already", room)
	}
	if err == nil {
		err = g.leave(key, room)
	}
	return cannotLeave(key, err)
}

func cannotLeave(key core.Key, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("commits: %v cannot leave: %w", key, err)
}

func (g *Gate) leave(key core.Key, to string) (err error) {
	allocated, alive := g.db.Writable(key)
	switch {
	case !g.log.loaded:
		return errors.New("the room has yet to load its world: wait for the Startup phase")
	case g.log.closed:
		return g.log.stopped()
	case !alive:
		return errors.New("there is no such entity")
	case g.restoring:
		return errors.New("the world is being restored, which may bring it back")
	}
	d := &departure{Departure: subtree.NewDeparture(g.db, g.tree, allocated), to: to}
	if !g.db.Held() {
		d.result = &err
	} else if g.db.Alive(allocated) { // so that a transaction can fail on what is known by now
		if err := g.checkLeaving(d.Measure()); err != nil {
			return err
		}
	}
	g.departures.Call(d)
	return err
}

// isOver reports whether a visit that has ended is no longer needed, though the gate may have yet to forget it.
func (g *Gate) isOver(v *visit) bool {
	durable, _ := g.log.writer.durable()
	return v.record <= durable && v.taken == nil && !g.names.isLocked(v.name())
}

func (g *Gate) checkLeaving(keys []core.Key) error {
	name, named := g.db.NameOf(keys[0])
	switch v := g.visits[name]; {
	case !named:
		return errors.New("it has no name: spawn it with database.Named")
	case v != nil && v.Ended && !g.isOver(v):
		return errors.New("another entity with its name has only just left or been destroyed: try again when that is durable")
	case g.bytes >= g.log.backlog:
		return errors.New("the entities that have left fill the Backlog, because the store is slow or failing")
	}
	for _, key := range keys[1:] {
		if name, named := g.db.NameOf(key); named && g.visits[name] != nil && !g.visits[name].Ended {
			return fmt.Errorf("%v is below it, and has come through the gate by itself: unlink that, or have it leave first", name)
		}
	}
	return nil
}

// depart is a departure's turn in the world's queue.
func (g *Gate) depart(d *departure) {
	if d.IsDead() {
		return
	}
	switch keys := d.Keys(); {
	case d.result != nil:
		*d.result = subtree.ErrPanicked // unless pack returns
		*d.result = g.pack(keys, d.to)
	case d.Postpone(keys):
		g.departures.Call(d)
	default:
		if err := g.pack(keys, d.to); err != nil {
			g.db.Report(cannotLeave(d.Root, err))
		}
	}
}

func (g *Gate) pack(keys []core.Key, to string) error {
	if err := g.checkLeaving(keys); err != nil {
		return err
	}
	parcel, err := g.log.recorder.Export(keys)
	if err != nil {
		return err
	}
	if len(parcel) > maxParcelSize {
		return fmt.Errorf("with all below it, it has %d bytes, and the limit is %d", len(parcel), maxParcelSize)
	}
	name, _ := g.db.NameOf(keys[0])
	ended := &visit{Name: name.Bits(), Ended: true, To: to, Parcel: parcel, call: g.log.current}
	if v := g.visits[name]; v != nil && !v.Ended {
		ended.Revision = v.Revision
	}
	g.note(ended)
	if g.log.current == nil {
		g.log.ensureRecord()
	}
	g.db.WithOrigin(database.Departed, func() { g.db.DestroyInTurn(keys) })
	return nil
}
