package commits

// This file keeps a gate's visits in step with the world. departure.go ends visits, arrival.go begins them, and
// entry.go explains the protocol.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// Travel is the plugin "commits.travel", which provides the room's *[Gate]. List it beside [Plugin] in every
// room that entities travel to or from.
var Travel = app.NewPlugin("commits.travel", app.Service(NewGate))

// A Gate lets named entities into and out of a room, each with all below it in the hierarchy. Whatever is killed
// and whenever, an entity is in exactly one place: in a room, on its way to one, or put away in the store.
// docs/travel.md is the manual.
type Gate struct {
	log   *Log
	db    *database.DB
	store EntityStore
	names nameLocks

	// The rest is the loop's.
	tree       *relations.Hierarchy
	arrivals   *app.Command[arrival] // so that they are recorded
	departures *database.Deferred[*departure]
	visits     map[core.Key]*visit // by name
	changed    []*visit            // since the last record
	leaving    []*visit            // those that have ended and are not known to be durable, oldest first
	bytes      int                 // of their parcels
	left       []*visit            // those that are durable, and that the gate has yet to forget
	removed    []core.Key          // names whose entities may have been destroyed since the last record
	history    travelHistory
	restoring  bool
}

// NewGate gives a gate to a room that is yet to start. The log's store must be an [EntityStore].
func NewGate(log *Log) (*Gate, error) {
	store, ok := log.store.(EntityStore)
	switch {
	case !ok && !log.room.Replaying():
		return nil, fmt.Errorf("commits: entities cannot travel through a %T, because it is no EntityStore", log.store)
	case log.gate != nil || log.loaded:
		return nil, errors.New("commits: a room has one gate, which is made before it starts")
	}
	if err := checkWorldName(log.name); err != nil {
		return nil, fmt.Errorf("commits: %w", err)
	}
	db := log.room.DB()
	g := &Gate{log: log, db: db, store: store, tree: relations.HierarchyOf(db), visits: map[core.Key]*visit{}}
	g.departures = database.NewDeferred(db, "a departure", g.depart)
	reactive.AllowTravel(db)
	if _, err := db.AddState("commits.travel", &g.history); err != nil {
		return nil, err
	}
	db.History().Subscribe(g.followRestores, core.Derived())
	db.Removing().Subscribe(func(e database.Event) {
		if name, named := db.NameOf(e.Key); named && g.visits[name] != nil {
			g.removed = append(g.removed, name)
		}
	}, core.Derived())
	arrivals, err := app.NewCommand(log.room, "commits.arrival", g.arrive)
	if err != nil {
		return nil, err
	}
	log.gate, g.arrivals = g, arrivals
	return g, log.room.Add("commits.receive", app.Logic{Start: g.startReceiving, Run: func(core.Step) {}}, app.In(app.Startup), app.SkipInReplay())
}

func checkWorldName(name string) error {
	if name == "" || len(name) > maxWorldName {
		return fmt.Errorf("a room's name has %d bytes: want 1 to %d", len(name), maxWorldName)
	}
	return nil
}

// resume takes over the visits that the log has. Those that have ended go into the first record again, so their entries are stored
// before the room has started.
func (g *Gate) resume(visits map[core.Key]*visit) {
	g.history.running = true
	for _, v := range sortedVisits(visits) {
		if v.quiet = true; v.Ended {
			g.list(v)
		} else {
			g.visits[v.name()], g.removed = v, append(g.removed, v.name()) // an unsaved entity is not recovered
		}
	}
}

func sortedVisits(visits map[core.Key]*visit) []*visit {
	return slices.SortedFunc(maps.Values(visits), func(a, b *visit) int { return cmp.Compare(a.Name, b.Name) })
}

// note begins or ends a visit. Other rooms will rely on that, so the world may no longer go back to before it.
func (g *Gate) note(v *visit) {
	if g.seal(); !g.log.room.Replaying() {
		g.history.add(v)
		g.list(v)
	}
}

func (g *Gate) seal() {
	if journal := g.db.Journal(); journal != nil {
		journal.Seal()
	}
}

func (g *Gate) list(v *visit) {
	v.record, g.visits[v.name()], g.changed = g.log.next, v, append(g.changed, v)
	if v.Ended {
		g.leaving, g.bytes = append(g.leaving, v), g.bytes+len(v.Parcel)
	}
}

// endDestroyed ends the visits of entities that have been destroyed. It waits for a record, because until then a rewind may
// bring one back, or a system may spawn it anew.
func (g *Gate) endDestroyed() {
	for _, name := range g.removed {
		if v := g.visits[name]; v != nil && !v.Ended && !g.db.Alive(name) {
			g.note(&visit{Name: v.Name, Revision: v.Revision, Ended: true})
		}
	}
	g.removed = g.removed[:0]
}

// publish tells of the departures that are durable, and forgets them.
func (g *Gate) publish(durable uint64) {
	for len(g.leaving) != 0 && g.leaving[0].record <= durable {
		v := g.leaving[0]
		g.leaving[0], g.leaving, g.bytes = nil, g.leaving[1:], g.bytes-len(v.Parcel)
		if g.left = append(g.left, v); v.taken != nil {
			g.db.Report(v.taken)
		} else if len(v.Parcel) != 0 && !v.quiet {
			departed := Departed{Name: v.name(), To: v.To}
			g.log.tape.departed(departed)
			app.BusOf[Departed](g.db).Publish(departed)
		}
	}
	g.left = slices.DeleteFunc(g.left, g.forget)
}

// forget reports false for a visit that is still needed.
func (g *Gate) forget(v *visit) bool {
	switch name := v.name(); {
	case g.visits[name] != v:
	case v.taken != nil:
		return g.takeBack(v)
	case g.names.isLocked(name): // whoever has the lock may have read the entry before the entity left
		return false
	default:
		delete(g.visits, name)
	}
	return true
}

// takeBack spawns an entity again that could not leave, unless the room has given its name to another meanwhile.
func (g *Gate) takeBack(v *visit) bool {
	if g.db.Alive(v.name()) || g.log.closed {
		return false
	}
	back := arrival{v.name(), v.Parcel, g.log.name}
	if g.log.tape.cameBack(back); g.arrivals.Run(back) != nil {
		return false
	}
	g.note(&visit{Name: v.Name, Ended: true}) // which has no revision and no parcel, so it only cancels v
	return true
}

func (g *Gate) keyOf(name core.Key) core.Key {
	key, _ := g.db.Writable(name)
	return key
}

func (g *Gate) followRestores(e database.HistoryEvent) {
	switch {
	case e.Reason != database.ByRestore || !g.history.running:
	case e.Step == database.HistoryChanging:
		g.restoring, g.history.restored = true, false
	case e.Step == database.HistoryReplaced:
		if g.restoring = false; !g.history.restored && g.history.digest != 0 {
			g.log.room.Fail(errors.New("commits: the world was replaced by one without the state \"commits.travel\", which could lose or double entities that have travelled"))
		}
		for _, v := range sortedVisits(g.visits) {
			g.removed = append(g.removed, v.name())
		}
	}
}

// limited gives a call to the store the log's time limit.
func (g *Gate) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, g.log.timeout)
}
