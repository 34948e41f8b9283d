package views

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Plugin adds the system "views.stop", which, as the room stops, stops the
// resolvers that were started by [Resolver.Start] and are still running. Those
// that run as systems stop with or without it.
var Plugin = app.NewPlugin("views", app.System("views.stop", newStopper, app.In(app.Startup)))

func newStopper(db *database.DB) app.Logic {
	return app.Logic{Start: func(scope *app.Scope) error {
		scope.Defer(func() {
			for all := runsOf(db); len(*all) != 0; {
				scope.Room().Fail(db.Guard((*all)[len(*all)-1].stop))
			}
		})
		return nil
	}}
}

// A run is a resolver's time from a start to a stop.
type run struct {
	report   func(error)
	stop     func()
	cleanups []func()
	started  bool // the start has had its turn, and the present members have their views

	failed   []core.Key    // for which Create or Update has panicked
	retry    *database.Job // tries those once more
	retrying bool
}

// runs are those of a world that are under way, oldest first.
type runs []*run

func runsOf(db *database.DB) *runs {
	return database.Local(db, func(*database.DB) *runs { return new(runs) })
}

// System returns the logic of a system that starts the resolver and stops it. The
// handler runs in the app's order, and errors carry the system's name. Views stay
// true to their members even while the system is disabled.
func (r *Resolver[V]) System() app.Logic { return r.resolver.system() }

func (r *resolver) system() app.Logic {
	return app.Logic{Start: func(scope *app.Scope) error {
		if r.db != scope.Room().DB() {
			return fmt.Errorf("views: %s belongs to another world: make it with this room's DB", r.members.Name())
		}
		if r.run != nil {
			return fmt.Errorf("views: the resolver of %s is running already: start it once", r.members.Name())
		}
		scope.Defer(r.stop)
		r.start(scope.Report, scope.Actor())
		return nil
	}}
}

// Start gives the present members their views, and follows the set from then on.
// Inside a loop or a callback that takes its turn in the queue. Starting a
// resolver that is running does nothing.
func (r *Resolver[V]) Start() { r.resolver.startUnlessRunning() }

func (r *resolver) startUnlessRunning() {
	if r.run == nil {
		r.start(r.db.Report, nil)
	}
}

// start runs the handler as actor, unless that is nil.
func (r *resolver) start(report func(error), actor *core.Actor) {
	this := &run{report: report, stop: r.stop}
	r.run = this
	all := runsOf(r.db)
	*all = append(*all, this)
	if r.pool != nil {
		r.pool.resolvers++
	}
	var as []core.SubscribeOption
	act := func(fn func()) { fn() }
	if actor != nil {
		as, act = append(as, core.As(actor)), actor.Run
	}
	subscribe := func(stream *core.Stream[database.Event], fn func(database.Event)) {
		this.cleanups = append(this.cleanups, stream.Subscribe(fn, as...))
	}
	name := "views of " + r.members.Name()
	this.retry = r.db.NewJob(name, database.StageReport, func() { act(func() { r.retryFailed(this) }) })

	// These come first, so that they find no view yet for an entity that is joining.
	for _, input := range r.inputs {
		subscribe(input.KeyEvents(), r.followInput)
		subscribe(input.ChangedKeys(), r.followInput)
	}
	if r.activeIn != nil {
		subscribe(r.activeIn.Added(), func(e database.Event) { r.activate(e.Key, r.members.Contains(e.Key)) })
		subscribe(r.activeIn.Removed(), func(e database.Event) { r.activate(e.Key, false) })
	}
	subscribe(r.members.Events(), r.follow)
	this.cleanups = append(this.cleanups, r.db.History().Subscribe(r.followHistory, as...))
	// If ErrCascade drops this call, followHistory makes up for it.
	database.NewDeferred(r.db, name, func(this *run) {
		if r.run == this {
			act(func() { r.sync(this) })
		}
	}).Call(this)
}

// Stop ends every view, at once, and leaves the entities alone. If the handler
// panics, the other views are ended before the panic goes on. A resolver that has
// stopped can be started again; stopping it twice is harmless.
func (r *Resolver[V]) Stop() { r.resolver.stop() }

func (r *resolver) stop() {
	this := r.run
	if this == nil {
		return
	}
	r.run = nil
	all := runsOf(r.db)
	*all = slices.DeleteFunc(*all, func(other *run) bool { return other == this })
	for _, cleanup := range slices.Backward(this.cleanups) {
		cleanup()
	}
	if r.pool != nil {
		r.pool.resolvers--
	}
	r.absent.Clear()

	r.db.Hold()
	err := r.db.Guard(func() {
		for len(r.bindings) != 0 {
			r.end(r.bindings[len(r.bindings)-1].key, true)
		}
		r.emptyPool()
	})
	r.db.Release()
	if err != nil {
		panic(err)
	}
}
