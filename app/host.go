package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
)

type share struct {
	misplaced
	service reflect.Type
}

// Share gives every room the host's T. It goes among the options of [Host].
// Every room has the *[Rooms] themselves, unasked. A room's [fx.Shutdowner] stops that
// room alone; share the host's to let rooms stop the program.
func Share[T any]() fx.Option {
	return share{misplaced{fx.Error(errors.New("app: app.Share belongs directly in app.Host"))}, reflect.TypeFor[T]()}
}

type standIns struct {
	misplaced
	options []fx.Option
}

// ValidateWith gives [fx.ValidateApp] an example of the options that the program passes to
// [Rooms.Open], for a [Host] whose common options do not make a whole room. List one for each
// kind of room. It has no effect on a program that runs.
func ValidateWith(options ...fx.Option) fx.Option {
	return standIns{misplaced{fx.Error(errors.New("app: app.ValidateWith belongs directly in app.Host"))}, slices.Clone(options)}
}

// Host returns the fx option of a program with many rooms. It provides *[Rooms]
// with the given common options, and closes them when the program stops, before
// the services that they [Share].
//
//	fx.New(fx.Provide(newStore), app.Host(app.Share[*Store](), game.Plugin), fx.Invoke(serve)).Run()
//
// It closes them with [Rooms.Shutdown], when the stop hooks of what depends on them have
// returned or have taken half of fx's time. [fx.ValidateApp] also checks a room made of the
// common options; see [ValidateWith].
func Host(common ...fx.Option) fx.Option {
	h := new(host)
	for _, option := range common {
		switch option := option.(type) {
		case share:
			if option.service != reflect.TypeFor[*Rooms]() && !slices.Contains(h.shared, option.service) {
				h.shared = append(h.shared, option.service)
			}
		case standIns:
			h.examples = append(h.examples, option.options)
		default:
			h.common = append(h.common, option)
		}
	}
	log := loggerAmong(h.common)
	return fxapp.At(func(site *fxapp.Site) fx.Option {
		alarm := new(stopAlarm)
		return fx.Options(
			logTo(site, func() *slog.Logger { return log }, logStart),
			fx.Provide(h.constructor(alarm)),
			site.Later("rooms", func() fx.Option {
				if site.Validating() {
					return fx.Options(fx.Error(h.validate()), fx.Invoke(func(*Rooms) {}))
				}
				site.InvokeLast(alarm.install)
				return fx.Options()
			}),
		)
	})
}

// A host is the options of [Host], sorted by what they are.
type host struct {
	common   []fx.Option
	shared   []reflect.Type
	examples [][]fx.Option
}

// constructor returns a function that makes *Rooms from the lifecycle and the shared services.
func (h *host) constructor(alarm *stopAlarm) any {
	parameters := append([]reflect.Type{reflect.TypeFor[fx.Lifecycle]()}, h.shared...)
	signature := reflect.FuncOf(parameters, []reflect.Type{reflect.TypeFor[*Rooms]()}, false)
	return reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
		rooms := h.newRooms(in[1:])
		lifecycle, _ := reflect.TypeAssert[fx.Lifecycle](in[0])
		lifecycle.Append(stopHook(rooms, alarm))
		return []reflect.Value{reflect.ValueOf(rooms)}
	}).Interface()
}

func (h *host) newRooms(services []reflect.Value) (rooms *Rooms) {
	options := slices.Clone(h.common)
	for i, service := range services {
		options = append(options, supply(h.shared[i], service))
	}
	rooms = NewRooms(append(options, fx.Provide(func() *Rooms { return rooms }))...)
	return rooms
}

// stopHook returns the rooms' errors, also if the alarm has closed them.
func stopHook(rooms *Rooms, alarm *stopAlarm) fx.Hook {
	shutDown := onlyOnce(func(ctx context.Context) error {
		ctx, cancel := leavingTime(ctx)
		defer cancel()
		return rooms.Shutdown(ctx)
	})
	alarm.stop = func(ctx context.Context) { _ = shutDown(ctx) }
	return fx.StopHook(func(ctx context.Context) error {
		alarm.cancel()
		return shutDown(ctx)
	})
}

// validate checks each kind of room, and runs no constructor.
func (h *host) validate() error {
	services := make([]reflect.Value, len(h.shared))
	for i, t := range h.shared {
		services[i] = reflect.Zero(t)
	}
	rooms := h.newRooms(services)
	check := func(options []fx.Option) error {
		options, err := rooms.withRecipe(options)
		if err != nil {
			return err
		}
		return fx.ValidateApp(ownApp(options, new(roomShutdowner)))
	}
	if len(h.examples) == 0 {
		if err := check(nil); err != nil {
			return fmt.Errorf("%w (in a hosted room; if Rooms.Open is given the rest, list app.ValidateWith in app.Host)", explain(err))
		}
	}
	for i, options := range h.examples {
		if err := check(options); err != nil {
			return fmt.Errorf("%w (in a hosted room, with ValidateWith number %d)", explain(err), i+1)
		}
	}
	return nil
}

// supply is fx.Supply under a declared type, which may be an interface.
func supply(t reflect.Type, value reflect.Value) fx.Option {
	signature := reflect.FuncOf(nil, []reflect.Type{t}, false)
	constructor := reflect.MakeFunc(signature, func([]reflect.Value) []reflect.Value { return []reflect.Value{value} }).Interface()
	if t == reflect.TypeFor[fx.Shutdowner]() { // every fx app provides one already
		return fx.Decorate(constructor)
	}
	return fx.Provide(constructor)
}
