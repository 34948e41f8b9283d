package async

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Result is the outcome of one member's work.
type Result[T any] struct {
	Key core.Key
	// Value is what the last attempt returned, even with an error.
	Value T
	// Err is the last attempt's error. After a panic it has a [*core.PanicError], and after a
	// [Timeout] it has [context.DeadlineExceeded].
	Err error
	// Attempts is 1, plus the number of retries.
	Attempts int
}

// A Pool does work for each member of a set, on a limited number of goroutines.
type Pool struct {
	config
	members    database.Members
	inputType  reflect.Type
	outputType reflect.Type
	prepare    func(key core.Key, clone func(pointer any)) runFunc
	apply      func(Result[any])
	running    *runningSet
	scheduler  *scheduler // of the system's latest start; nil before the first
}

// A runFunc is the user's function, with one attempt's input bound to it.
type runFunc func(context.Context) (any, error)

// New returns a pool that does work once for each entity that is in members or joins it,
// in the order of joining. It does nothing until its [Pool.System] is added to a room.
//
//   - input runs on the loop before each attempt, and returns what the work needs. The pool
//     clones that, so an In with a pointer, slice or map needs a method; see [core.Cloner].
//   - run runs on another goroutine, and must not touch the world. Its context is cancelled when
//     the member leaves, when the system stops, and by [Timeout] and [RestartOn].
//   - apply runs on the loop, as a callback, when run has succeeded or has no retries left. It is
//     never called for an entity that has left the set since input was, even if it has come back.
//
// apply should take the entity out of the set, for instance by adding a component. One that stays
// is left alone while the program runs, but counts as unfinished after a restart.
//
//go:noinline
func New[In, Out any](
	members database.Members,
	input func(core.Key) In,
	run func(context.Context, In) (Out, error),
	apply func(Result[Out]),
	options ...Option,
) *Pool {
	if members == nil || input == nil || run == nil || apply == nil {
		panic("async: New with a nil argument: it needs a set and three functions")
	}
	prepare := func(key core.Key, clone func(any)) runFunc {
		in := input(key)
		if clone != nil {
			clone(&in)
		}
		return func(ctx context.Context) (any, error) { return run(ctx, in) }
	}
	return newPool(members, (*In)(nil), (*Out)(nil), prepare, func(r Result[any]) {
		value, _ := r.Value.(Out) // there is none after a panic
		apply(Result[Out]{r.Key, value, r.Err, r.Attempts})
	}, options)
}

// newPool takes nil pointers to the types of the inputs and the results.
func newPool(members database.Members, input, output any, prepare func(core.Key, func(any)) runFunc, apply func(Result[any]), options []Option) *Pool {
	return &Pool{
		config: configure(options), members: members, inputType: reflect.TypeOf(input).Elem(), outputType: reflect.TypeOf(output).Elem(),
		prepare: prepare, apply: apply, running: newRunningSet(members),
	}
}

// Running returns the set of members that have an attempt in progress. It leaves out those that
// wait for a worker or for a retry. Any goroutine may call it, to observe the set's streams.
func (p *Pool) Running() database.Members { return p.running }

// System returns the logic of the pool's system. In each turn it applies the results that have
// come, and then starts attempts on the free workers. It wakes a room that is on demand.
//
// A bad option, or a phase that runs only once, is an error when the system starts.
func (p *Pool) System() app.Logic {
	return app.Logic{
		Start: p.start,
		Run:   func(core.Step) { p.scheduler.takeTurn() },
		Stop:  func() { p.scheduler.stop() },
	}
}

func (p *Pool) start(scope *app.Scope) error {
	db := scope.Room().DB()
	if p.scheduler != nil && !p.scheduler.stopped {
		return errors.New("async: this pool's system is running already: call New once for each system")
	}
	if p.members.DB() != db {
		return fmt.Errorf("async: %s is a set of another world", p.members.Name())
	}
	for _, system := range scope.Room().DescribeSystems() {
		if system.Name == scope.Actor().Name() && (system.Phase == app.Startup || system.Phase == app.Shutdown) {
			return fmt.Errorf("async: the %s phase runs only once, so no result would be applied: put the pool in a phase of the tick", system.Phase)
		}
	}
	if err := p.check(db); err != nil {
		return err
	}
	clone, err := core.AnyCloner(p.inputType)
	if err != nil {
		return fmt.Errorf("async: cannot give the input to another goroutine: %w", err)
	}
	p.scheduler = newScheduler(p, scope, clone)
	return nil
}
