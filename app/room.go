package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ErrStopped says that a room has stopped, or is stopping.
var ErrStopped = errors.New("app: the room has stopped")

type state int

const (
	created state = iota
	running
	stopping
	stopped
)

// A Room is a world with its systems and its loop. Any number run in a process,
// and share nothing.
//
// Its methods are for the goroutine that owns the world, unless they say
// otherwise. That is the loop's once the room has started, or in a [Manual]
// room whichever calls [Room.Step].
type Room struct {
	config
	schedule
	inbox
	demand
	tape      tape
	clock     clock
	uptime    time.Duration
	db        *database.DB
	overruns  *core.Source[Overrun]
	settle    func()
	ownership *ownership           // nil if the room has no plugins
	services  map[reflect.Type]any // written only while fx builds the room

	// wanted ends if [Open] gives up on the start, so that systems stop waiting for it.
	wanted context.Context

	stopwatch stopwatch
	labels    context.Context // those of the agent at work
	began     atomic.Bool     // Start has been called; any goroutine may read this, unlike state
	paused    atomic.Bool
	advance   chan chan struct{} // asks for one tick; what is sent is closed after it

	// turn is locked by whoever is starting, ticking or stopping the room.
	turn  turnLock
	state state
	// lastTick, if set, covers the time that the loop has slept. Without it, a room
	// would be saved with the clock of whenever it last woke.
	lastTick func()

	quit        chan struct{} // closed to ask for a stop
	askedToQuit atomic.Bool   // says the same as quit, and is cheaper to read in every tick
	askStop     func()
	finished    chan struct{} // closed when the world has been closed
	done        chan struct{} // closed when whatever was opened with it has too

	mu  sync.Mutex
	err error
}

// NewRoom returns a room that has not started, without fx. Add its systems, then
// call [Room.Start].
func NewRoom(options ...Option) (*Room, error) {
	c, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	c.log = c.log.With("room", c.name)
	r := &Room{config: c, quit: make(chan struct{}), finished: make(chan struct{})}
	r.done, r.askStop = r.finished, sync.OnceFunc(func() {
		r.askedToQuit.Store(true)
		close(r.quit)
		r.Wake() // a manual room stops only when it is stepped
	})
	r.db = database.New(append(c.world, database.Logger(c.log), database.OnError(r.report), database.OnRegister(r.noteRegistration))...)
	r.turn.debugging = r.db.Debugging()
	r.settle = r.db.Settle
	r.overruns = core.NewSource[Overrun](r.db.Hub(), "overruns")
	r.stopwatch.source = core.NewSource[Timing](r.db.Hub(), "timings")
	r.wanted, r.labels, r.advance = context.Background(), context.Background(), make(chan chan struct{})
	r.inboxAgent, r.wake = r.newAgent("the inbox"), make(chan struct{}, 1)
	r.posts.Limit, r.tape.commands = c.inboxSize, r.newInlet("the inbox", &r.inboxAgent)
	r.db.Hub().OnArrival(r.Wake)
	if _, err := r.db.AddState("app.clock", &r.clock); err != nil {
		return nil, err
	}
	if err := r.db.Declare(c.kinds...); err != nil {
		return nil, err
	}
	return r, nil
}

// DB returns the room's world. Any goroutine may call it, to observe streams.
func (r *Room) DB() *database.DB { return r.db }

// Name returns the room's name. Any goroutine may call it.
func (r *Room) Name() string { return r.name }

// Logger returns a logger that names the room. Any goroutine may call it.
func (r *Room) Logger() *slog.Logger { return r.log }

// Start starts the systems in order, runs the [Startup] phase and, unless the
// room is [Manual], starts the loop on a goroutine of its own. If it fails, it
// stops what had started.
func (r *Room) Start() error {
	if !r.turn.tryLock() {
		return errors.New("app: the room has started already")
	}
	defer r.turn.unlock()
	if r.state != created {
		return errors.New("app: a room starts only once")
	}
	r.state = running
	r.began.Store(true)
	r.batch(func() {
		r.Fail(r.validate())
		for _, sys := range r.ordered {
			if !r.quitting() && !sys.scope.ended && !sys.scope.started {
				r.Fail(sys.scope.start())
			}
		}
		r.pastStartup = true
		r.settleBetweenTicks()
		r.runPhase(Startup)
	})
	if r.quitting() {
		r.shutDown(r.Err() == nil)
		return r.Err()
	}
	if r.manual {
		r.Wake() // the first tick is not on demand
	} else {
		go r.loop()
	}
	return nil
}

// Stop asks the room to stop when the tick under way ends, and does not wait.
// Any goroutine may call it, and so may a system. A [Manual] room stops in its
// next [Room.Step] or [Room.Close].
func (r *Room) Stop() { r.askStop() }

// Close stops the room, waits until it is [Room.Done], and returns [Room.Err].
// Any goroutine may call it, any number of times, but not a system, which would
// wait for itself: use [Room.Stop] there. With [Debug] on, that mistake panics.
func (r *Room) Close() error {
	if r.turn.heldByCaller() {
		panic(r.waitsForItself("Close", "use Stop"))
	}
	defer r.warnLater("Close is still waiting: is it called by one of the room's own systems? Use Stop there").Stop()
	r.halt()
	<-r.done
	return r.Err()
}

// await waits for a room that is stopping, and returns its error, or one that says that it
// has not finished. That is logged too, as the program may be about to exit.
func (r *Room) await(ctx context.Context) error {
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	if r.isDone() {
		return r.Err()
	}
	err := fmt.Errorf("it has not finished stopping: %w", context.Cause(ctx))
	r.log.Error("room left behind", "error", err)
	return errors.Join(r.Err(), roomError{r.name, err})
}

// halt stops the room on this goroutine, unless the loop gets there first.
func (r *Room) halt() {
	r.Stop()
	r.turn.lock()
	defer r.turn.unlock()
	r.shutDown(r.state == running)
}

// Done is closed when the room has stopped. Any goroutine may call it.
func (r *Room) Done() <-chan struct{} { return r.done }

func (r *Room) quitting() bool { return r.askedToQuit.Load() }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// shutDown runs what was accepted by the inbox and the Shutdown phase, if the
// room had fully started; then it stops the systems and closes the world.
func (r *Room) shutDown(wasRunning bool) {
	if r.state == stopping || r.state == stopped {
		return
	}
	if r.lastTick != nil && r.Err() == nil {
		r.lastTick()
	}
	r.posts.Close()
	r.batch(func() {
		if wasRunning {
			r.rest()
		}
		r.state = stopping
		if wasRunning {
			r.runPhase(Shutdown)
		}
		r.finishPipelines()
		for len(r.started) > 0 {
			r.retire(r.started[len(r.started)-1])
		}
	})
	r.state = stopped
	r.Fail(r.db.Guard(r.db.Close))
	if err := r.Err(); err != nil && (wasRunning || stackOf(err) != nil) { // else Start has returned it all
		r.logError("room stopped", err)
	}
	close(r.finished)
}
