package app

// fx gives all of an app's stop hooks one deadline. When that has passed it skips the
// remaining hooks, and Run exits. So the hooks of a room, or of a host, share the time out.
// With fx's 15 seconds, and a server that never finishes draining:
//
//	 0    s  fx runs the hooks of what depends on the room, such as an HTTP server's drain
//	 7.5  s  the room stops and saves, even if those hooks have not returned
//	14.25 s  its plugins' stop hooks run, since fx is about to skip them
//
// If it is the room that hangs, or a hook of a plugin, that gets nine tenths of the time that is
// left. It is then named in an error, and left behind.

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"slices"
	"sync"
	"time"

	"go.uber.org/fx"
)

// leavingTime returns a context that ends when nine tenths of ctx's time have passed.
func leavingTime(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-time.Until(deadline)/10))
	}
	return context.WithCancel(ctx)
}

// A stopAlarm stops rooms if the stop hooks that run before theirs take half of the time.
type stopAlarm struct {
	stop  func(context.Context) // nil until there is something to stop
	timer *time.Timer
}

// install must be invoked last, so that its hook is the first to run.
func (a *stopAlarm) install(lifecycle fx.Lifecycle) {
	lifecycle.Append(fx.StopHook(func(ctx context.Context) {
		if deadline, ok := ctx.Deadline(); ok && a.stop != nil {
			a.timer = time.AfterFunc(time.Until(deadline)/2, func() { a.stop(ctx) })
		}
	}))
}

func (a *stopAlarm) cancel() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

// A timeLimit derives the context of one stop hook from the app's.
type timeLimit func(context.Context) (context.Context, context.CancelFunc)

// apply returns a stop hook that returns when its time is up, even if stop has not. It must
// be called directly by an Append, whose caller it names in the error.
func (limit timeLimit) apply(stop func(context.Context) error) func(context.Context) error {
	if stop == nil {
		return nil
	}
	_, file, line, _ := runtime.Caller(2)
	return func(ctx context.Context) error {
		ctx, cancel := limit(ctx)
		defer cancel()
		result := make(chan error, 1)
		go func() { result <- stop(ctx) }()
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return fmt.Errorf("app: the stop hook added at %s:%d did not finish: %w", path.Base(file), line, context.Cause(ctx))
		}
	}
}

// onlyOnce returns a stop hook that calls stop the first time, and repeats its result after that.
func onlyOnce(stop func(context.Context) error) func(context.Context) error {
	var (
		once sync.Once
		err  error
	)
	return func(ctx context.Context) error {
		once.Do(func() { err = stop(ctx) })
		return err
	}
}

// pluginHooks is the lifecycle of what is listed in [New].
type pluginHooks struct {
	lifecycle fx.Lifecycle
	stops     []func(context.Context) error
}

func (p *pluginHooks) wrap(lifecycle fx.Lifecycle) fx.Lifecycle {
	p.lifecycle = lifecycle
	return p
}

func (p *pluginHooks) Append(hook fx.Hook) {
	if hook.OnStop != nil {
		hook.OnStop = onlyOnce(timeLimit(leavingTime).apply(hook.OnStop))
		p.stops = append(p.stops, hook.OnStop)
	}
	p.lifecycle.Append(hook)
}

// stopUnless runs the stop hooks near the end of ctx's time, unless fx has reached them by then.
func (p *pluginHooks) stopUnless(ctx context.Context, reached <-chan struct{}, r *Room) {
	wait, cancel := leavingTime(ctx)
	defer cancel()
	select {
	case <-reached:
	case <-wait.Done():
		for _, stop := range slices.Backward(p.stops) {
			if err := stop(ctx); err != nil {
				r.logError("stop failed", err)
			}
		}
	}
}
