package app

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
)

// Open builds a room from the same options as [New], in an fx app of its own,
// and starts it. However the room stops, that app stops with it, before the room
// is [Room.Done]. Open installs no signal handlers. The app's [fx.Shutdowner] stops
// the room, as [Room.Stop] does; an exit code other than 0 ends up in [Room.Err].
// Each stop hook has the whole of [fx.StopTimeout], and is left behind after that.
//
// ctx limits only the start. If that fails or runs out of time, whatever had
// started is stopped before Open returns. A system that is waiting for something
// then finds its [Scope.Context] cancelled.
func Open(ctx context.Context, options ...fx.Option) (*Room, error) {
	var r *Room
	started := false
	defer func() { // also if a constructor panics
		if r != nil && !started {
			r.halt()
			close(r.done)
		}
	}()
	wanted, giveUp := context.WithCancel(context.Background())
	keep := context.AfterFunc(ctx, giveUp)
	defer keep()
	hooks := &boundedHooks{ctx: ctx}
	shutdowner := new(roomShutdowner)
	container := fx.New(
		fx.Decorate(hooks.wrap),
		fx.Module("room", fx.Invoke(func(room *Room) { r, room.done, room.wanted = room, make(chan struct{}), wanted })),
		ownApp(options, shutdowner),
	)
	hooks.stopTimeout = container.StopTimeout()
	if err := container.Start(context.WithoutCancel(ctx)); err != nil {
		return nil, explain(err)
	}
	started = true
	go func() {
		<-r.finished
		r.Fail(container.Stop(context.WithoutCancel(ctx)))
		if code := shutdowner.exitCode.Load(); code != 0 { // only now, as a room that has failed is not saved
			r.Fail(fmt.Errorf("it was shut down with exit code %d", code))
		}
		close(r.done)
	}()
	if !keep() { // too late: its systems have been told to give up
		return nil, errors.Join(context.Cause(ctx), r.Close())
	}
	return r, nil
}

// ownApp returns the options of a room that has an fx app to itself.
func ownApp(options []fx.Option, shutdowner *roomShutdowner) fx.Option {
	room := fxapp.At(func(site *fxapp.Site) fx.Option {
		w, err := newWiring(options)
		if err != nil {
			return refuse(site, options, returnStart, err)
		}
		return fx.Options(w.options(site, returnStart), fx.Invoke(func(lifecycle fx.Lifecycle, r *Room) error {
			shutdowner.bind(r)
			lifecycle.Append(fx.StartStopHook(func() error { return w.start(r) }, r.halt))
			return r.validate()
		}))
	})
	return fx.Options(room, fxapp.At(func(site *fxapp.Site) fx.Option {
		if site.Decorates(reflect.TypeFor[fx.Shutdowner]()) { // the program has put its own there
			return fx.Options()
		}
		return fx.Decorate(func() fx.Shutdowner { return shutdowner })
	}))
}

// A roomShutdowner stands in for fx's, which reaches only an app that waits for signals.
type roomShutdowner struct {
	room     atomic.Pointer[Room]
	asked    atomic.Bool // a constructor may ask before there is a room
	exitCode atomic.Int64
}

func (s *roomShutdowner) bind(r *Room) {
	if s.room.Store(r); s.asked.Load() {
		r.Stop()
	}
}

func (s *roomShutdowner) Shutdown(options ...fx.ShutdownOption) error {
	for _, option := range options {
		if reflect.TypeOf(option) == reflect.TypeOf(fx.ExitCode(0)) {
			s.exitCode.Store(reflect.ValueOf(option).Int())
		}
	}
	s.asked.Store(true)
	if r := s.room.Load(); r != nil {
		r.Stop()
	}
	return nil
}

// boundedHooks applies the start's context to each hook, and keeps it from fx,
// which runs no stop hook once that has ended. A program may exit then, but a
// host lives on. For the same reason, each stop hook has a deadline of its own.
type boundedHooks struct {
	lifecycle   fx.Lifecycle
	ctx         context.Context
	stopTimeout time.Duration
}

func (b *boundedHooks) wrap(lifecycle fx.Lifecycle) fx.Lifecycle {
	b.lifecycle = lifecycle
	return b
}

func (b *boundedHooks) Append(hook fx.Hook) {
	hook.OnStop = timeLimit(b.stopContext).apply(hook.OnStop)
	bounded := hook
	if hook.OnStart != nil {
		bounded.OnStart = func(context.Context) error { return b.start(hook) }
	}
	b.lifecycle.Append(bounded)
}

// start gives up on a hook that outlasts the context, and stops it if it does
// start in the end.
func (b *boundedHooks) start(hook fx.Hook) error {
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	result, abandoned := make(chan error), make(chan struct{})
	go func() {
		err := hook.OnStart(b.ctx)
		select {
		case result <- err:
		case <-abandoned:
			if err == nil && hook.OnStop != nil {
				_ = hook.OnStop(context.WithoutCancel(b.ctx)) // Open has failed already
			}
		}
	}()
	select {
	case err := <-result:
		return err
	case <-b.ctx.Done():
		close(abandoned)
		return context.Cause(b.ctx)
	}
}

func (b *boundedHooks) stopContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, b.stopTimeout)
}
