package app

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type systemDeclaration struct {
	misplaced
	name        string
	constructor any
	options     []SystemOption
}

// System declares a system. Its constructor is a function that returns a [Logic],
// and perhaps an error. It may ask for the *[Room], the *[database.DB], any
// *[database.Component] or *[Bus], and whatever else fx provides. Constructors
// run in the order of declaration. One may be wrapped in [fx.Annotate], to tag its
// parameters or to add hooks.
func System(name string, constructor any, options ...SystemOption) fx.Option {
	return systemDeclaration{declaration(fmt.Sprintf("system %q", name)), name, constructor, options}
}

func (d systemDeclaration) wire() (fx.Option, error) {
	if err := checkName("system", d.name); err != nil {
		return nil, err
	}
	function, annotations := fxapp.Unwrap(d.constructor)
	if resultOf(function) != reflect.TypeFor[Logic]() {
		remedy := "want a func that returns app.Logic, or app.Logic and error"
		switch function.(type) {
		case Logic:
			remedy = "pass a func that returns it, so that each room gets its own"
		case func(core.Step):
			remedy = "pass a func that returns app.Task of it"
		}
		return nil, fmt.Errorf("app: the constructor of system %q has type %T: %s", d.name, function, remedy)
	}
	// fx.Annotated, unlike fx.Annotate, keeps the constructor's name in errors.
	var named any = fx.Annotated{Name: d.name, Target: function}
	if len(annotations) > 0 {
		if s := fxapp.SignatureOf(d.constructor); len(s.Gives) > 0 && !s.Provides(reflect.TypeFor[Logic]()) {
			return nil, fmt.Errorf("app: the constructor of system %q has fx.ResultTags or fx.As, but only the room takes its result: drop them", d.name)
		}
		named = fx.Annotate(function, append(annotations, fx.ResultTags(fmt.Sprintf("name:%q", d.name)))...)
	}
	return fx.Options(
		fx.Provide(named),
		fx.Invoke(fx.Annotate(
			func(r *Room, logic Logic) error { return r.Add(d.name, logic, d.options...) },
			fx.ParamTags("", fmt.Sprintf("name:%q", d.name)),
		)),
	), nil
}

type provideDeclaration struct {
	misplaced
	constructors []any
}

// Provide is [fx.Provide] for constructors that, like a [System]'s, may ask for
// any *[database.Component] or *[Bus].
func Provide(constructors ...any) fx.Option {
	return provideDeclaration{declaration("app.Provide"), constructors}
}

type componentDeclaration struct {
	misplaced
	handle   handle
	options  []database.ComponentOption
	register func(*database.DB, []database.ComponentOption) error
}

// Component registers a component before any constructor runs, and lets plain fx
// options ask for its handle. It is needed only for that, or to give options.
// Any number of plugins may declare the same component; their options add up.
//
// A component that a constructor asks for is registered before any constructor
// runs. So a plugin whose own code calls [database.Register] with options must
// declare the same options here, or that call panics and says so.
func Component[T any](options ...database.ComponentOption) fx.Option {
	return componentDeclaration{
		declaration("app.Component"), handle{goType: reflect.TypeFor[*database.Component[T]]()}, options,
		func(db *database.DB, options []database.ComponentOption) error {
			database.Register[T](db, options...)
			return nil
		},
	}
}

// Define is [Component] for [database.Define]. A constructor asks for the handle by
// its name, in a parameter object:
//
//	type Stats struct {
//		fx.In
//		Color  *database.Component[int] `name:"color"`
//		Radius *database.Component[int] `name:"radius"`
//	}
//
// Code that learns the names at run time gets the handles from database.Define.
func Define[T any](name string, options ...database.ComponentOption) fx.Option {
	return componentDeclaration{
		declaration(fmt.Sprintf("app.Define of %q", name)), handle{reflect.TypeFor[*database.Component[T]](), name, true}, options,
		func(db *database.DB, options []database.ComponentOption) error {
			_, err := database.Define[T](db, name, options...)
			return err
		},
	}
}

// A handle identifies a component or a bus.
type handle struct {
	goType  reflect.Type
	name    string // of a defined component
	defined bool
}

// handles are the components and buses that constructors ask for, in the order
// of declaration, so that component ids do not depend on fx's order.
type handles struct {
	wanted   []handle
	declared map[handle]componentDeclaration
}

func (h *handles) declare(d componentDeclaration) {
	d.options = slices.Concat(h.declared[d.handle].options, d.options)
	h.declared[d.handle] = d
	h.wanted = append(h.wanted, d.handle)
}

func (h *handles) scan(constructor any) {
	for _, v := range fxapp.SignatureOf(constructor).Needs {
		if isHandle(v.Type) {
			h.wanted = append(h.wanted, handle{v.Type, v.Name, v.Name != ""})
		}
	}
}

func isHandle(t reflect.Type) bool { return isOneOf[anyBus](t) || isOneOf[database.AnyComponent](t) }

func handlesAmong(types []reflect.Type) (list []handle) {
	for _, t := range types {
		if isHandle(t) {
			list = append(list, handle{goType: t})
		}
	}
	return list
}

// meaning drops a name that no Define declares, which is for the program to provide.
func (h *handles) meaning(wanted handle) handle {
	if _, ok := h.declared[wanted]; ok {
		return wanted
	}
	return handle{goType: wanted.goType}
}

// list returns each handle once.
func (h *handles) list() (list []handle) {
	seen := map[handle]bool{}
	for _, wanted := range h.wanted {
		if wanted = h.meaning(wanted); !seen[wanted] {
			seen[wanted], list = true, append(list, wanted)
		}
	}
	return list
}

// isOneOf reports whether t implements the sealed interface I by itself, and not as
// a type of the user's that embeds one which does.
func isOneOf[I any](t reflect.Type) bool {
	sealed := reflect.TypeFor[I]()
	return t.Kind() == reflect.Pointer && t.Implements(sealed) && t.Elem().PkgPath() == sealed.PkgPath()
}

// register must come before anything else has the world.
func (h *handles) register(db *database.DB) error {
	var refusals []error
	err := db.Guard(func() {
		for _, wanted := range h.list() {
			if d, ok := h.declared[wanted]; ok {
				refusals = append(refusals, d.register(db, d.options))
			} else {
				wanted.resolve(db)
			}
		}
	})
	return cmp.Or(err, errors.Join(refusals...))
}

func provideHandles(list []handle) fx.Option {
	var providers []any
	for _, wanted := range list {
		signature := reflect.FuncOf([]reflect.Type{reflect.TypeFor[*database.DB]()}, []reflect.Type{wanted.goType}, false)
		provider := reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
			db, _ := reflect.TypeAssert[*database.DB](in[0])
			return []reflect.Value{reflect.ValueOf(wanted.resolve(db))}
		}).Interface()
		if wanted.defined {
			provider = fx.Annotated{Name: wanted.name, Target: provider}
		}
		providers = append(providers, provider)
	}
	return fx.Provide(providers...)
}

func (h handle) resolve(db *database.DB) any {
	if h.defined {
		c, _ := db.Component(h.name)
		return c
	}
	if bus, ok := reflect.TypeAssert[anyBus](reflect.Zero(h.goType)); ok {
		return bus.of(db)
	}
	return database.RegisterHandle(db, h.goType)
}
