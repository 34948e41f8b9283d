package app

import (
	"context"
	"errors"
	"time"

	"go.uber.org/fx"
)

// Open builds a room from the same options as [New], in an fx app of its own,
// and starts it. However the room stops, that app stops with it, before the room
// is [Room.Done]. Open installs no signal handlers.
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
	container := fx.New(
		fx.Decorate(hooks.wrap),
		fx.Module("room", fx.Invoke(func(room *Room) { r, room.done, room.wanted = room, make(chan struct{}), wanted })),
		wire(options, returnStart),
	)
	hooks.stopTimeout = container.StopTimeout()
	if err := container.Start(context.WithoutCancel(ctx)); err != nil {
		return nil, explain(err)
	}
	started = true
	go func() {
		<-r.finished
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hooks.stopTimeout)
		defer cancel()
		r.Fail(container.Stop(ctx))
		close(r.done)
	}()
	if !keep() { // too late: its systems have been told to give up
		return nil, errors.Join(context.Cause(ctx), r.Close())
	}
	return r, nil
}

// boundedHooks applies the start's context to each hook, and keeps it from fx,
// which runs no stop hook once that has ended. A program may exit then, but a
// host lives on.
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
	bounded := hook
	if hook.OnStart != nil {
		bounded.OnStart = func(context.Context) error { return b.start(hook) }
	}
	if hook.OnStop != nil {
		bounded.OnStop = func(ctx context.Context) error { return b.stop(ctx, hook) }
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
				_ = b.stop(context.WithoutCancel(b.ctx), hook) // Open has failed already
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

func (b *boundedHooks) stop(ctx context.Context, hook fx.Hook) error {
	ctx, cancel := context.WithTimeout(ctx, b.stopTimeout)
	defer cancel()
	return hook.OnStop(ctx)
}
