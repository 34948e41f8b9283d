package cluster

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// deliveryLimit is how many messages may wait for the loop.
const deliveryLimit = 64

// Arrived is published on a room's bus when an entity has come from another room, with
// its children. It is live, so any system may react to it.
type Arrived struct {
	Key  core.Key // in this world
	From string   // the room that sent it
}

// A Refusal is a hand-off that has reached a room and could not be spawned, because
// its name is taken there, it has a component that the program cannot read, or reading one
// panicked.
type Refusal struct {
	From string
	// Name is the entity's forged key, or zero if it has none.
	Name core.Key
	// Parcel is the entity and its children, as the room's [Gate.Saver] imports them. It
	// must not be modified.
	Parcel []byte
	Err    error
}

// entrance is the half of a gate that lets entities in.
type entrance struct {
	deliveries chan delivery
	arrivals   *app.Bus[Arrived]
	spawning   *database.Deferred[admission] // follows each parcel in the world's queue, to learn if that is dropped
	reasons    []error                       // for those that the ledger has as refused
}

// An admission is a hand-off whose spawn is queued.
type admission struct {
	handOff
	root core.Key
}

func (g *Gate) newEntrance() entrance {
	db := g.room.DB()
	dropped := func(a admission) {
		if !db.Alive(a.root) {
			g.refuse(a.handOff, database.ErrCascade)
		}
	}
	return entrance{
		deliveries: make(chan delivery, deliveryLimit), arrivals: app.BusOf[Arrived](db),
		spawning: database.NewDeferred(db, "an arrival", func(admission) {}).OnDrop(dropped),
	}
}

func (g *Gate) receive(record func(handOff)) {
	l := &g.ledger
	for range len(g.deliveries) {
		if len(l.Refused) >= outboxLimit || sizeOf(l.Refused) >= outboxBytesLimit {
			return // the rest wait in NATS
		}
		d := <-g.deliveries
		if d.err != nil {
			g.scope.Report(d.err)
		}
		for _, h := range d.HandOffs {
			if h.Room = d.From; l.receive(d.ID, h.Number) {
				record(h)
				g.admit(h)
			}
		}
		l.update(func() { l.read = place{d.sequence, l.read.count + 1} })
	}
}

// admit holds the world, so that no subscriber can save it, or retry, while the
// hand-off is neither spawned nor listed.
func (g *Gate) admit(h handOff) {
	db := g.room.DB()
	db.Hold()
	defer db.Release()
	g.seal()
	root, err := g.unpack(h)
	if err != nil {
		g.refuse(h, err)
		g.scope.Report(fmt.Errorf("cluster: %w: the hand-off from room %q is kept for Gate.Retry: %w", ErrSetAside, h.Room, err))
		return
	}
	g.spawning.Call(admission{h, root})
	// Retry may be called from a subscriber to an event of any origin.
	db.WithOrigin(database.Live, func() { g.arrivals.Publish(Arrived{root, h.Room}) })
}

func (g *Gate) refuse(h handOff, reason error) {
	g.ledger.update(func() { g.ledger.Refused, g.ledger.refusals = append(g.ledger.Refused, h), g.ledger.refusals+1 })
	g.reasons = append(g.reasons, reason)
}

// unpack queues the spawn of a hand-off's entities, and returns the first. A panic in an
// unmarshaller or a migration is an error like any other: if it stopped the room, the
// same message would stop each later owner.
func (g *Gate) unpack(h handOff) (root core.Key, err error) {
	var keys []core.Key
	panicked := g.room.DB().Guard(func() { keys, err = g.saver.Import(h.Parcel) })
	switch {
	case panicked != nil || err != nil:
		return root, cmp.Or(panicked, err)
	case len(keys) == 0:
		return root, errors.New("it has no entity")
	}
	return keys[0], nil
}

// Refused lists the hand-offs that could not be spawned, oldest first. Each was reported
// as [ErrSetAside], is saved with the world, and is tried again whenever the room starts.
// While there are 4,096 of them, or 32 MiB, the room receives no more.
func (g *Gate) Refused() []Refusal {
	refusals := make([]Refusal, len(g.reasons))
	for i, err := range g.reasons {
		h := g.ledger.Refused[i]
		refusals[i] = Refusal{From: h.Room, Name: core.KeyFromBits(h.Name), Parcel: h.Parcel, Err: err}
	}
	return refusals
}

// Retry tries again to spawn each of [Gate.Refused]. In the middle of a restore or a rewind,
// it does so when the world next settles.
func (g *Gate) Retry() {
	if !g.opened {
		return
	}
	if g.goingBack != 0 {
		g.retryDue = true
		return
	}
	db := g.room.DB()
	db.Hold()
	defer db.Release()
	for _, h := range g.withdraw(func(int) bool { return true }) {
		g.admit(h)
	}
}

// Discard destroys for good those of [Gate.Refused] that unwanted returns true for.
func (g *Gate) Discard(unwanted func(Refusal) bool) {
	if refusals := g.Refused(); g.opened {
		g.withdraw(func(i int) bool { return unwanted(refusals[i]) })
	}
}

// withdraw takes hand-offs off the list of those that were refused.
func (g *Gate) withdraw(chosen func(index int) bool) (taken []handOff) {
	var kept []handOff
	var reasons []error
	for i, h := range g.ledger.Refused {
		if chosen(i) {
			taken = append(taken, h)
		} else {
			kept, reasons = append(kept, h), append(reasons, g.reasons[i])
		}
	}
	if len(taken) > 0 {
		g.seal()
		g.ledger.update(func() { g.ledger.Refused, g.reasons, g.ledger.Count = kept, reasons, g.ledger.Count+1 })
		g.room.Wake() // for those that waited behind them
	}
	return taken
}
