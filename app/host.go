package app

import (
	"errors"
	"reflect"
	"slices"

	"go.uber.org/fx"
)

type share struct {
	misplaced
	service reflect.Type
}

// Share gives every room the host's T. It goes among the options of [Host].
// Every room has the *[Rooms] themselves, unasked.
func Share[T any]() fx.Option {
	return share{misplaced{fx.Error(errors.New("app: app.Share belongs directly in app.Host"))}, reflect.TypeFor[T]()}
}

// Host returns the fx option of a program with many rooms. It provides *[Rooms]
// with the given common options, and closes them when the program stops, before
// the services that they [Share].
//
//	fx.New(fx.Provide(newStore), app.Host(app.Share[*Store](), game.Plugin), fx.Invoke(serve)).Run()
func Host(common ...fx.Option) fx.Option {
	parameters := []reflect.Type{reflect.TypeFor[fx.Lifecycle]()}
	common = slices.DeleteFunc(slices.Clone(common), func(option fx.Option) bool {
		shared, ok := option.(share)
		if ok && shared.service != reflect.TypeFor[*Rooms]() && !slices.Contains(parameters, shared.service) {
			parameters = append(parameters, shared.service)
		}
		return ok
	})
	signature := reflect.FuncOf(parameters, []reflect.Type{reflect.TypeFor[*Rooms]()}, false)
	newRooms := reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
		options := slices.Clone(common)
		for i, service := range in[1:] {
			options = append(options, supply(parameters[i+1], service))
		}
		var rooms *Rooms
		rooms = NewRooms(append(options, fx.Provide(func() *Rooms { return rooms }))...)
		lifecycle, _ := reflect.TypeAssert[fx.Lifecycle](in[0])
		lifecycle.Append(fx.StopHook(rooms.Close))
		return []reflect.Value{reflect.ValueOf(rooms)}
	})
	return fx.Options(logTo(loggerAmong(common), logStart), fx.Provide(newRooms.Interface()))
}

// supply is fx.Supply under a declared type, which may be an interface.
func supply(t reflect.Type, value reflect.Value) fx.Option {
	signature := reflect.FuncOf(nil, []reflect.Type{t}, false)
	return fx.Provide(reflect.MakeFunc(signature, func([]reflect.Value) []reflect.Value {
		return []reflect.Value{value}
	}).Interface())
}
