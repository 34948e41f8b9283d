package app

import (
	"fmt"
	"reflect"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
)

type serviceDeclaration struct {
	misplaced
	constructor any
}

// Service is [Provide] for a constructor that runs whether or not anything asks for
// its result, which [ServiceOf] then finds. It returns one value, and perhaps an
// error. It is how a plugin gives its Attach to fx:
//
//	var Plugin = app.NewPlugin("cooldowns", app.Service(Attach))
//
// With [fx.Annotate] and [fx.As], ServiceOf finds the value under each type that fx provides
// it as. It does not find a member of a value group, and it ignores names.
func Service(constructor any) fx.Option {
	return serviceDeclaration{declaration("app.Service"), constructor}
}

// ServiceOf returns the room's [Service] of type T, for code that holds only the room,
// such as a handler with [Rooms.Get]. Any goroutine may call it once the room has
// started, but that does not make the service itself safe there; see [Room.Do].
func ServiceOf[T any](r *Room) (service T, ok bool) {
	service, ok = r.services[reflect.TypeFor[T]()].(T)
	return service, ok
}

func (d serviceDeclaration) wire() (fx.Option, error) {
	if function, _ := fxapp.Unwrap(d.constructor); resultOf(function) == nil {
		return nil, fmt.Errorf("app: the constructor of a Service has type %T: want a func that returns a value, or a value and error", function)
	}
	results := fxapp.SignatureOf(d.constructor).Gives
	signature := reflect.FuncOf([]reflect.Type{reflect.TypeFor[*Room](), parameterObject(results)}, nil, false)
	keep := reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
		r, _ := reflect.TypeAssert[*Room](in[0])
		for i, result := range results {
			if result.Group == "" {
				r.services[result.Type] = in[1].Field(i + 1).Interface()
			}
		}
		return nil
	})
	return fx.Options(fx.Provide(d.constructor), fx.Invoke(keep.Interface())), nil
}

// parameterObject returns a struct that asks fx for values. Its field 0 is the [fx.In].
func parameterObject(values []fxapp.Value) reflect.Type {
	fields := []reflect.StructField{{Name: "In", Type: reflect.TypeFor[fx.In](), Anonymous: true}}
	for i, v := range values {
		field := reflect.StructField{Name: fmt.Sprint("Value", i), Type: v.Type, Tag: reflect.StructTag(fmt.Sprintf("name:%q", v.Name))}
		if v.Group != "" {
			field.Type, field.Tag = reflect.SliceOf(v.Type), reflect.StructTag(fmt.Sprintf("group:%q", v.Group))
		}
		fields = append(fields, field)
	}
	return reflect.StructOf(fields)
}

// resultOf returns the type that a constructor makes, or nil unless it is a function
// with one result besides any error.
func resultOf(constructor any) reflect.Type {
	t, failure := reflect.TypeOf(constructor), reflect.TypeFor[error]()
	if t == nil || t.Kind() != reflect.Func || t.NumOut() == 0 || t.NumOut() > 2 ||
		t.Out(0) == failure || t.NumOut() == 2 && t.Out(1) != failure {
		return nil
	}
	return t.Out(0)
}
