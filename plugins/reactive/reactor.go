package reactive

import (
	"errors"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

var errShared = errors.New("reactive: this logic is running already: call its constructor once for each system")

// A reactor is one run of a system, from its start to its stop: what every kind
// of system, and every trigger, needs of it.
type reactor struct {
	config
	scope    *app.Scope
	actor    *core.Actor // the scope's. Call its Act before a handler, or a trace shows the event as skipped.
	room     *app.Room
	db       *database.DB
	cleanups []func()
	stopped  bool

	clock  *clock // nil until the system needs a turn that only it knows of
	timers timerQueue
	systemTime
	each      *each // nil unless the trigger is PerMember
	work      collection
	lifecycle *lifecycle // nil unless the system is a setup or a teardown

	members    database.Members // nil if the system has none
	narrow     func()           // see followMembers; nil once it has been called
	forgetters []func(core.Key) // see onLeave
	parts      parts
	packMember func(core.Key) (travellingMember, bool) // nil if nothing could travel
	codecs     map[reflect.Type]*codec.Codec

	flusher
	entries
	loaded          *loadedState // nil unless saved state waits to be applied
	historyChanging bool         // a restore or a rewind has begun, and has not settled
}

// A collection is the work that a system has saved up for its turn.
type collection interface {
	waiting() bool
	handleWaiting()
}

// system returns logic that calls start with a new reactor each time it starts.
// members is nil unless k has them.
func system(k kind, members database.Members, options []Option, start func(*reactor) error) app.Logic {
	if k.members && members == nil {
		panic("reactive: " + k.name + " of nil members: make a set with groups.New")
	}
	c := configure(options)
	var r *reactor
	return app.Logic{
		Start: func(scope *app.Scope) error {
			if r != nil && !r.stopped {
				return errShared
			}
			db := scope.Room().DB()
			if err := c.check(k, db); err != nil {
				return err
			}
			if k.members {
				if err := checkWorld(db, members); err != nil {
					return err
				}
			}
			r = &reactor{config: c, scope: scope, actor: scope.Actor(), room: scope.Room(), db: db, members: members}
			r.actor.SkipByDefault()
			scope.Defer(r.stop)
			if c.collects {
				if err := r.joinClock(); err != nil {
					return err
				}
			}
			if err := start(r); err != nil {
				return err
			}
			if c.pauses && r.clock == nil && r.each == nil {
				return errors.New("reactive: " + k.name + " has no timers to pause: leave out PauseTimers")
			}
			return errors.Join(r.connectTimers(), r.joinTravel())
		},
		Run: func(core.Step) { r.takeTurn() },
	}
}

// atStop has fn called when the system stops, ahead of those given before it.
func (r *reactor) atStop(fn func()) { r.cleanups = append(r.cleanups, fn) }

// stop is the system's only deferred call, because the app settles after each: a
// member could leave between the end of a subscription and the last teardowns.
func (r *reactor) stop() {
	r.db.Protect(r.catchUp)
	r.flush()
	r.stopped = true
	cleanups := r.cleanups
	r.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		r.db.Protect(cleanup)
	}
}

func (r *reactor) takeTurn() {
	// Members' own triggers must stay behind the subscription that ends them.
	if r.narrow != nil && !r.db.Held() && (r.each == nil || r.each.opened == 0) {
		r.narrow()
	}
	r.fireTimers()
	if !r.stopped && r.work != nil {
		r.work.handleWaiting()
	}
}

// followMembers has joined told of the present members and of those that join, and leaving of
// those that are about to leave. It starts with the members' replay, and sets r.narrow, which trades
// that for the two streams that matter. That spares an event for each member that leaves, but is
// safe only while no event is under way.
func (r *reactor) followMembers(joined, leaving func(database.Event)) (stop func()) {
	end := r.members.Replay().Subscribe(func(e database.Event) {
		switch e.Type {
		case database.Added:
			joined(e)
		case database.Removing:
			leaving(e)
		}
	}, r.as())
	r.narrow = func() {
		if r.db.Settle(); r.stopped || r.each != nil && r.each.opened != 0 {
			return
		}
		end()
		end, r.narrow = both(r.members.Added().Subscribe(joined, r.as()), r.members.Removing().Subscribe(leaving, r.as())), nil
	}
	return func() { end() }
}

// as makes a subscription take the system's place in the app's order.
func (r *reactor) as() core.SubscribeOption { return core.As(r.actor) }

// wantsOrigin reports whether the system runs for the event being delivered.
func (r *reactor) wantsOrigin() bool { return r.allOrigins || r.db.Origin() == database.Live }

// listening reports whether the event being delivered is any of the system's
// business. One that collects loses nothing while it is inactive.
func (r *reactor) listening() bool {
	r.catchUp()
	return r.wantsOrigin() && (r.collects || r.scope.Active())
}

// isRoutine reports whether an event is live, and needs neither catchUp nor touch.
func (r *reactor) isRoutine(e database.Event) bool {
	return e.Origin == database.Live && r.loaded == nil && r.rewound == nil && r.db.Journal() == nil
}

// handle runs one piece of work that was put off, as a callback with the origin of
// its cause.
func (r *reactor) handle(origin database.Origin, work func()) {
	r.db.Hold()
	r.db.WithOrigin(origin, work)
	r.db.Release()
	r.settle()
}

// settle lets the next handler of a turn see all that the last one caused.
func (r *reactor) settle() {
	if !r.db.Held() {
		r.db.Settle()
	}
}

func mustHandle(k kind, missing bool) {
	if missing {
		panic("reactive: " + k.name + " with a nil function")
	}
}
