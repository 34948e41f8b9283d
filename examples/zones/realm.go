package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/zones/travel"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A realm is the whole world, as the process that starts it sees it.
type realm struct {
	settings
	log      *slog.Logger
	folder   string           // the broker's
	broker   *embedded.Server // nil with -nats
	conn     *nats.Conn
	watcher  *cluster.Node // which has no rooms
	board    board
	children []*process
}

// connect returns a realm that has yet to start.
func connect(s settings, log *slog.Logger) (_ *realm, err error) {
	r := &realm{settings: s, log: log, board: board{latest: map[string]report{}}}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if r.url == "" {
		if r.folder, err = os.MkdirTemp("", "zones-"); err != nil {
			return nil, err
		}
		if r.broker, err = embedded.Start(r.folder, embedded.Logger(log)); err != nil {
			return nil, err
		}
		r.url = r.broker.URL()
	}
	if r.conn, err = dial(r.settings, log); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *realm) join(ctx context.Context) (*cluster.Node, error) {
	return cluster.Join(ctx, r.conn, r.nodeOptions(r.log)...)
}

// start founds the zones once every process stands by, so that each gets its share.
func (r *realm) start(ctx context.Context) (err error) {
	if r.watcher, err = r.join(ctx); err != nil {
		return err
	}
	if err := r.board.follow(ctx, r.watcher); err != nil {
		return err
	}
	founder, err := r.join(ctx)
	if err != nil {
		return err
	}
	defer founder.Close()
	for range r.processes {
		p, err := startProcess(r.settings)
		if err != nil {
			return err
		}
		r.children = append(r.children, p)
	}
	if err := r.awaitReady(ctx); err != nil {
		return err
	}
	for zone := range r.Zones {
		if err := r.found(ctx, founder, zone); err != nil {
			return err
		}
	}
	return founder.Close() // which hands the zones to those that stand by
}

func (r *realm) awaitReady(ctx context.Context) error {
	for _, p := range r.children {
		select {
		case <-p.ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// found opens a zone and populates it, unless an earlier run did.
func (r *realm) found(ctx context.Context, node *cluster.Node, zone int) error {
	if _, running := node.Locate(travel.ZoneName(zone)); running {
		return nil
	}
	if _, err := r.open(ctx, node, zone, populating(r.Plan, zone)); !errors.Is(err, cluster.ErrOwned) {
		return err
	}
	return nil
}

func populating(plan travel.Plan, zone int) fx.Option {
	return app.System("populate", func(db *database.DB, w *travel.World) app.Logic {
		return app.Task(func(core.Step) { w.Populate(plan, zone) }).If(snapshots.Fresh(db))
	}, app.In(app.Startup))
}

// open runs a zone in this process, and lets nobody leave it.
func (r *realm) open(ctx context.Context, node *cluster.Node, zone int, options ...fx.Option) (*app.Room, error) {
	return app.Open(ctx, append(options, app.Name(travel.ZoneName(zone)), app.Logger(r.log), fx.Supply(node), r.plugin(), travel.Arrivals)...)
}

// await polls until done holds. It fails if a process has ended by itself.
func (r *realm) await(ctx context.Context, done func() bool) error {
	for {
		if i := slices.IndexFunc(r.children, (*process).ended); i >= 0 {
			return r.children[i].failure()
		}
		if done() {
			return nil
		}
		if err := sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
}

// ownerOf returns the index of the process that last ran a zone or, if that has been
// replaced, of some other.
func (r *realm) ownerOf(zone int) int {
	owner := r.board.zone(zone).Owner
	if at := slices.IndexFunc(r.children, func(p *process) bool { return addressOf(p.Pid) == owner }); at >= 0 {
		return at
	}
	return zone % len(r.children)
}

// replace starts a process in the place of one that has ended.
func (r *realm) replace(at int) error {
	p, err := startProcess(r.settings)
	if err == nil {
		r.children[at] = p
	}
	return err
}

// halt undoes start. It kills any process that is left.
func (r *realm) halt() {
	for _, p := range r.children {
		p.kill()
	}
	r.children = nil
	if r.watcher != nil {
		_ = r.watcher.Close() // only rooms can fail
	}
}

func (r *realm) close() {
	r.halt()
	if r.conn != nil {
		r.conn.Close()
	}
	if r.broker != nil {
		r.broker.Close()
	}
	if err := os.RemoveAll(r.folder); err != nil {
		r.log.Warn("cannot remove the embedded server's data", "error", err)
	}
}
