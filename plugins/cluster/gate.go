package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A Gate is a room's place in a cluster: it holds the lease, saves the world, and lets
// entities out and in. Its methods are for the goroutine that owns the world, unless
// they say otherwise.
type Gate struct {
	node    *Node
	room    *app.Room
	scope   *app.Scope
	saver   *snapshots.Saver
	log     *commits.Log // nil for a room that is kept in snapshots
	store   store
	ledger  ledger
	courier courier
	exit
	entrance

	stopWork func() // ends the courier's goroutines, and waits for them
	saves    sync.WaitGroup
	saving   atomic.Bool
	retiring atomic.Bool
	opened   bool // the Startup phase went well
	flushed  bool // the Shutdown phase did

	goingBack database.HistoryReason // the restore or rewind that is replacing the entities, or zero
	retryDue  bool                   // Retry was called meanwhile
}

// Attach makes a room that is yet to start part of a cluster, under its name. As it
// starts it takes the room's lease, or fails with [ErrOwned], and loads its snapshot.
// If the last owner has fallen silent, that waits for its lease to run out. As it stops
// it saves, and gives the room up to any node that [Node.StandBy] was called on.
//
// It does what [snapshots.Attach] does, with the cluster as the store and the options
// of [Saving], or else what [commits.Attach] does; see [Commits]. It adds systems whose names begin with "cluster.".
//
// A replay does not use the node, which may then be nil.
func Attach(room *app.Room, node *Node, options ...RoomOption) (g *Gate, err error) {
	if node == nil && !room.Replaying() {
		return nil, errors.New("cluster: the node is nil: make one with cluster.Join")
	}
	db := room.DB()
	g = &Gate{node: node, room: room, stopWork: func() {}}
	g.exit = exit{tree: relations.HierarchyOf(db), requests: database.NewDeferred(db, "a hand-off", g.depart).OnDrop(g.abandon)}
	g.entrance = g.newEntrance()
	reactive.AllowTravel(db)
	if _, err := db.AddState("cluster", &g.ledger); err != nil {
		return nil, errors.New("cluster: the room is in a cluster already")
	}
	g.store.ledger = &g.ledger
	if err := room.Add("cluster.lease", app.Logic{Start: g.claim}, app.In(app.Startup), app.First(), app.Priority(300)); err != nil {
		return nil, err
	}
	c, attach := configureRoom(options), g.attachSnapshots
	if c.logged {
		attach = g.attachLog
	}
	if err := attach(c); err != nil {
		return nil, err
	}
	if err := errors.Join(
		room.Add("cluster.loaded", app.Task(g.loaded), app.In(app.Startup), app.First(), app.Priority(100), app.SkipInReplay()),
		room.Add("cluster.open", app.Task(g.open), app.In(app.Startup), app.Last(), app.Priority(-500), app.SkipInReplay()),
		room.Add("cluster.receive", g.receiving(), app.In(app.Input), app.First(), app.Priority(300)),
	); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Gate) attachSnapshots(c roomConfig) (err error) {
	room, phases := g.room, g.room.Phases()
	if g.saver, err = snapshots.Attach(room, &g.store, c.saving...); err != nil {
		return err
	}
	return errors.Join(
		room.Add("cluster.commit", app.Task(g.commit), app.In(phases[len(phases)-1]), app.Last(), app.Priority(-500), app.SkipInReplay()),
		room.Add("cluster.flush", app.Task(g.flush), app.In(app.Shutdown), app.Last(), app.Priority(-500), app.SkipInReplay()),
	)
}

// Saver returns the room's saver. Once a save of it has succeeded, no later owner of
// the room goes back further, unless that snapshot is damaged. With [Commits], the saver only
// exports and imports, and a save fails: use [Gate.Log]. Any goroutine may call it.
func (g *Gate) Saver() *snapshots.Saver { return g.saver }

// Term returns a number that is higher than any earlier owner of the room had, or zero
// before the room starts. Give it to any other store that the room writes to, so that
// that too can refuse an owner which has been replaced.
func (g *Gate) Term() uint64 {
	if g.store.lease == nil {
		return 0
	}
	return g.store.lease.term
}

// Retire stops the room, as [app.Room.Stop] does, and has no node resume it. It keeps
// its snapshots, and runs again if it is opened; see [Node.Delete]. A room that fails
// meanwhile is resumed after all. Any goroutine may call it.
func (g *Gate) Retire() {
	g.retiring.Store(true)
	g.room.Stop()
}

func (g *Gate) claim(scope *app.Scope) error {
	if g.room.Replaying() {
		g.startReplay(scope)
		return nil
	}
	n := g.node
	if err := n.enter(g); err != nil {
		return fmt.Errorf("cluster: %w", err)
	}
	scope.Defer(func() { n.exit(g) })
	scope.Defer(g.room.DB().History().Subscribe(g.followHistory, core.Derived()))
	brake := newBrake(g.room)
	scope.Defer(brake.close)
	limit := longestLease + n.grace()
	ctx, cancel := context.WithTimeoutCause(n.open, limit, overdue(limit.String()))
	defer cancel()
	defer context.AfterFunc(scope.Context(), cancel)()
	if err := g.startTravel(ctx, scope); err != nil {
		return fmt.Errorf("cluster: %w", err)
	}
	l, err := n.claim(ctx, g.room.Name(), g.accept, brake.extend)
	if err != nil {
		return fmt.Errorf("cluster: %w", err)
	}
	g.scope, g.store = scope, store{lease: l, ledger: &g.ledger, listed: l.record.Snapshots}
	g.courier = courier{node: n, room: g.room.Name(), id: l.id, ledger: &g.ledger, cleared: newBell()}
	var keeping sync.WaitGroup
	keeping.Go(func() {
		if l.keep(); !l.releasing.Load() {
			g.room.Fail(fmt.Errorf("cluster: %w", context.Cause(l.ctx)))
		}
	})
	scope.Defer(func() {
		g.release()
		keeping.Wait()
	})
	return nil
}

// accept refuses a room's entry if this program could not resume the room as it was. Otherwise it notes there how the room is opened.
func (g *Gate) accept(entry *record) error {
	recipe := g.room.Recipe()
	switch {
	case entry.Log && g.log == nil:
		return errNeedsLog
	case entry.Sort != "" && entry.Sort != recipe.Sort:
		return fmt.Errorf("the room is of the sort %q: open it with that sort's With, or with the Option of Node.Recipe", entry.Sort)
	case entry.Sort != "" && entry.Settings != recipe.Settings && g.node.isResuming(g.room.Name()):
		return errors.New("the room was to be resumed, but with other settings than it has: open it with the Option of Node.Recipe")
	}
	entry.Travel, entry.Sort, entry.Settings = g.travel() != nil, recipe.Sort, recipe.Settings
	return nil
}

func (g *Gate) loaded(core.Step) { g.room.Fail(g.ledger.run()) }

// release leaves a room that could not start as it found it, so that a new one is not
// resumed for ever.
func (g *Gate) release() {
	l := g.store.lease
	g.closed = true
	g.stopWork()
	if err := l.release(g.opened, g.flushed && g.retiring.Load()); err != nil && g.room.Err() == nil && !errors.Is(err, ErrFenced) {
		g.room.Fail(fmt.Errorf("cluster: the room was saved, but its lease is left to run out: %w", err))
	}
	g.saves.Wait()
}

// followHistory keeps hand-offs out of the middle of a restore or a rewind, where a subscriber
// may ask for one. An arrival would be wiped out there, and a restore would bring a departure back.
func (g *Gate) followHistory(e database.HistoryEvent) {
	switch {
	case e.Reason != database.ByRestore && e.Reason != database.ByRewind:
	case e.Step == database.HistoryChanging:
		g.goingBack = e.Reason
	case e.Step == database.HistoryReplaced:
		if g.goingBack = 0; g.retryDue {
			g.retryDue = false
			g.room.DB().AtSettle("a retry of hand-offs", g.Retry)
		}
	}
}

// seal keeps a rewind from undoing a hand-off. Sealing one journal seals all of the world's.
func (g *Gate) seal() {
	if journal := g.room.DB().Journal(); journal != nil {
		journal.Seal()
	}
}
