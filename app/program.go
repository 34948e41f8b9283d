package app

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
)

// New returns the fx option of one room, made of plugins, systems, settings and
// any plain fx options. It provides the *[Room], its *database.DB, and every
// *database.Component or *[Bus] that the rest of the app asks for.
//
// The room starts after the start hooks of everything listed here, and stops
// before their stop hooks. Whatever else depends on the room, directly or not,
// finds it running in both of its hooks. If those stop hooks take half of fx's
// time, the room stops without waiting for them.
//
// If the room stops by itself it shuts the fx app down, with exit code 1 if it
// failed. Unless the app has an [fx.WithLogger], fx is silent until something fails.
func New(options ...fx.Option) fx.Option {
	options = slices.Clone(options)
	return fxapp.At(func(site *fxapp.Site) fx.Option {
		w, err := newWiring(options)
		if err == nil && site.Provided(reflect.TypeFor[configured]()) {
			err = errors.New("app: the fx app lists app.New twice: give one app.New all the plugins, or use app.Host for several rooms")
		}
		if err != nil {
			return refuse(site, options, logStart, err)
		}
		p := &program{wiring: w}
		w.onRoom = func() {
			if p.hooks = site.WatchHooks(); !site.Known() {
				w.log.Warn("this version of fx is unknown to Shoal, so the hooks of modules that depend on the room may run while it is stopped", "fx", fx.Version)
			}
		}
		return fx.Options(
			w.options(site, logStart, fx.Decorate(p.plugins.wrap)),
			site.Later("room", func() fx.Option {
				site.InvokeLast(p.alarm.install)
				return provideHandles(handlesAmong(site.Unprovided()))
			}),
			fx.Invoke(p.run),
		)
	})
}

// A program is a room in an fx app that is the user's.
type program struct {
	*wiring
	hooks   *fxapp.HookOrder
	alarm   stopAlarm
	plugins pluginHooks
}

func (p *program) run(lifecycle fx.Lifecycle, shutdowner fx.Shutdowner, r *Room) error {
	stopping, watched := make(chan struct{}), make(chan struct{})
	lifecycle.Append(fx.StartStopHook(func() error {
		err := p.start(r)
		if err == nil {
			go func() {
				defer close(watched)
				shutDownWithRoom(shutdowner, r, stopping)
			}()
		}
		return err
	}, func(ctx context.Context) error {
		p.alarm.cancel()
		close(stopping)
		<-watched
		ctx, cancel := leavingTime(ctx)
		defer cancel()
		go r.halt()
		return r.await(ctx)
	}))
	p.alarm.stop = func(ctx context.Context) {
		r.log.Warn("stopping the room early: the stop hooks before its own have taken half of the time")
		r.halt()
		p.plugins.stopUnless(ctx, stopping, r)
	}
	p.hooks.MoveDependentsLast(reflect.TypeFor[*Room]())
	return r.validate()
}

func shutDownWithRoom(shutdowner fx.Shutdowner, r *Room, stopping <-chan struct{}) {
	select {
	case <-stopping:
	case <-r.Done():
		code := 0
		if r.Err() != nil {
			code = 1
		}
		if err := shutdowner.Shutdown(fx.ExitCode(code)); err != nil {
			r.log.Debug("the app was shutting down already", "error", err)
		}
	}
}
