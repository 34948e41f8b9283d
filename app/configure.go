package app

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
	"github.com/shoal-ecs/shoal/database"
)

type settingDeclaration struct {
	misplaced
	constructor any
}

// Configure is a setting that is made from something in the fx container. It has the
// same effect as its result would have in the same place.
//
//	app.Configure(func(c Config) app.Option { return app.TickRate(c.TickRate) })
//	app.Configure(app.Logger) // the container's *slog.Logger
//
// For several values, or a named or optional one, C is a struct that embeds [fx.In]. C
// cannot depend on the room, which is made from its settings. To set nothing, return
// the zero Option. Under [Host], [Share] the C.
func Configure[C any](setting func(C) Option) fx.Option {
	return settingDeclaration{declaration("app.Configure"), setting}
}

// settings are a room's settings, in the order of listing.
type settings struct {
	listed []listedSetting
	places []int // the indexes in listed of those that come from the container
}

type listedSetting struct {
	Option
	ofProgram bool // and not of a plugin
}

// configured holds the results of the [Configure] functions, in the order of listing.
type configured []Option

// declare keeps a place for a setting, and returns the option that provides it.
func (s *settings) declare(d settingDeclaration, ofProgram bool) (fx.Option, error) {
	if reflect.ValueOf(d.constructor).IsNil() {
		return nil, fmt.Errorf("app: Configure was given a nil %T", d.constructor)
	}
	for _, v := range fxapp.SignatureOf(d.constructor).Needs {
		if v.Type == reflect.TypeFor[*Room]() || v.Type == reflect.TypeFor[*database.DB]() || isHandle(v.Type) {
			return nil, fmt.Errorf("app: a function given to Configure asks for %v, but the room is made from its settings: ask for it in a System or a Service", v.Type)
		}
	}
	name := strconv.Itoa(len(s.places))
	s.places, s.listed = append(s.places, len(s.listed)), append(s.listed, listedSetting{ofProgram: ofProgram})
	return fx.Provide(fx.Annotated{Name: name, Target: d.constructor}), nil
}

// provider returns the constructor of configured.
func (s *settings) provider() any {
	if len(s.places) == 0 {
		return func() configured { return nil }
	}
	values := make([]fxapp.Value, len(s.places))
	for i := range values {
		values[i] = fxapp.Value{Type: reflect.TypeFor[Option](), Name: strconv.Itoa(i)}
	}
	signature := reflect.FuncOf([]reflect.Type{parameterObject(values)}, []reflect.Type{reflect.TypeFor[configured]()}, false)
	return reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
		results := make(configured, len(values))
		for i := range results {
			results[i], _ = reflect.TypeAssert[Option](in[0].Field(i + 1))
		}
		return []reflect.Value{reflect.ValueOf(results)}
	}).Interface()
}

// options puts the program's own settings last, so that no plugin overrides them. Those
// that add to a list keep their places.
func (s *settings) options(results configured) []Option {
	listed := slices.Clone(s.listed)
	for i, result := range results {
		listed[s.places[i]].Option = result
	}
	var first, last []Option
	for _, setting := range listed {
		if setting.ofProgram && !setting.adds {
			last = append(last, setting.Option)
		} else {
			first = append(first, setting.Option)
		}
	}
	return append(first, last...)
}
