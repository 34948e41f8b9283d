package cluster

// This file keeps a room in a commit log, and moves it there from its snapshots:
//
//	1. The room's entry does not say "log", so the log counts as empty, and the room loads its newest snapshot.
//	2. The room writes its first record, which is the whole world.
//	3. One write to the entry sets "log" and drops the snapshots. Only then is that record acknowledged.
//
// Until step 3 any program can resume the room from its snapshots, and after it only one that reads the log.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// errNeedsLog keeps a room from starting empty, or from an old snapshot.
var errNeedsLog = errors.New("the room is kept in a commit log: give cluster.Plugin the option cluster.Commits")

// attachLog is the part of [Attach] for a room with [Commits]. The gate's systems come just before the log's, so
// that a hand-off is in the record of its own tick, and the last snapshot has an empty outbox.
func (g *Gate) attachLog(c roomConfig) (err error) {
	room, phases := g.room, g.room.Phases()
	g.ledger.logged = true
	if g.log, err = commits.Attach(room, roomStore{g.node.Store(), &g.store}, slices.Concat(
		[]commits.Option{commits.Saving(c.saving...)}, c.logging, []commits.Option{commits.From(&g.store), commits.Name(room.Name())})...); err != nil {
		return err
	}
	g.saver = snapshots.New(room.DB(), &g.store, g.log.SavingOptions()...)
	var left error
	return errors.Join(
		room.Add("cluster.commit", app.Task(g.awaitRecord), app.In(phases[len(phases)-1]), app.Last(), app.Priority(-399), app.SkipInReplay()),
		room.Add("cluster.flush", app.Task(func(core.Step) { left = g.flushLog() }), app.In(app.Shutdown), app.Last(), app.Priority(-399), app.SkipInReplay()),
		room.Add("cluster.flushed", app.Task(func(core.Step) { // a room that had failed already would have taken no last snapshot
			room.Fail(left)
			g.flushed = g.opened && room.Err() == nil
		}), app.In(app.Shutdown), app.Last(), app.Priority(-500), app.SkipInReplay()),
	)
}

// Log returns the room's commit log, or nil if it has none; see [Commits]. Any goroutine may call it.
func (g *Gate) Log() *commits.Log { return g.log }

// awaitRecord has this tick's record clear the hand-offs that wait for one. The log reports its own failures.
func (g *Gate) awaitRecord(core.Step) { g.saveIfDue(g.log.WhenDurable, func(error) {}) }

// flushLog is [Gate.flush] for a room with a log.
func (g *Gate) flushLog() error {
	if !g.stopTraffic() {
		return nil
	}
	if at, due := g.ledger.due(); due {
		if err := g.log.Flush(g.store.lease.ctx); err != nil {
			return leftToSend(err)
		}
		g.ledger.saved(at)
	}
	return g.sendLast()
}

// A roomStore is the [commits.EntityStore] of one room, whatever world it is asked to open.
type roomStore struct {
	*Store
	snapshots *store
}

func (r roomStore) Open(ctx context.Context, _ string) (commits.Session, error) {
	l := r.snapshots.lease
	if !l.found.Log {
		if err := r.checkNoWorld(ctx, l.found.Room); err != nil {
			return nil, err
		}
	}
	s, err := l.node.openSession(ctx, l.ctx, l.node.roomLog(l.id), l.term)
	if err != nil {
		return nil, err
	}
	return &roomSession{session: s, store: r.snapshots, moved: l.found.Log}, nil
}

type roomSession struct {
	*session
	store *store
	moved bool // the room's entry says that the log is what counts
}

func (r *roomSession) Read(ctx context.Context) ([]commits.Record, error) {
	if !r.moved {
		return nil, nil
	}
	records, err := r.session.Read(ctx)
	if err == nil && len(records) == 0 {
		err = fmt.Errorf("%w: the stream %s has lost the room's log", snapshots.ErrCorrupt, r.node.logStreamName())
	}
	return records, err
}

func (r *roomSession) Write(ctx context.Context, batch commits.Batch) error {
	if err := r.session.Write(ctx, batch); err != nil || r.moved {
		return err
	}
	return r.call(ctx, func(ctx context.Context) error {
		err := r.store.lease.write(ctx, func(entry *record) { entry.Log, entry.Snapshots = true, nil })
		if r.moved = err == nil; r.moved {
			r.store.discard(ctx, r.store.listed...)
		}
		return err
	})
}
