package app

import (
	"fmt"
	"log/slog"
	"reflect"

	"go.uber.org/fx"
)

// New returns the fx option of one room, made of plugins, systems, settings and
// any plain fx options. It provides the *[Room] and its *database.DB.
//
// The room starts after the start hooks of everything listed here, and stops
// before their stop hooks. If it stops by itself it shuts the fx app down, with
// exit code 1 if it failed.
func New(options ...fx.Option) fx.Option {
	return fx.Options(wire(options, logStart), fx.Invoke(shutDownWithRoom))
}

func wire(options []fx.Option, start startFailure) fx.Option {
	w, err := newWiring(options)
	if err != nil {
		return fx.Options(logTo(loggerAmong(options), start), fx.Error(err))
	}
	return fx.Options(
		logTo(w.log, start),
		fx.Provide(w.newRoom, (*Room).DB),
		w.handles.providers(),
		fx.Options(w.root...),
		fx.Module("room", fx.Invoke(closeAfterFailedStart)),
		fx.Options(w.modules...),
		fx.Invoke(runRoom),
	)
}

// loggerAmong returns the logger of a program whose options may not be sound.
func loggerAmong(options []fx.Option) *slog.Logger {
	var settings []Option
	for _, option := range options {
		if setting, ok := option.(Option); ok {
			settings = append(settings, setting)
		}
	}
	c, _ := newConfig(settings) // whoever builds the room reports bad settings
	return c.log
}

// wiring is a program's options, sorted by what they are.
type wiring struct {
	settings []Option
	own      []Option // the program's, which come last so that no plugin overrides them
	handles  handles
	root     []fx.Option // those that must reach every plugin
	modules  []fx.Option
	systems  map[string]*Plugin
	log      *slog.Logger
}

func newWiring(options []fx.Option) (*wiring, error) {
	parts, err := flatten(options)
	if err != nil {
		return nil, err
	}
	w := &wiring{systems: map[string]*Plugin{}, handles: handles{declared: map[reflect.Type]componentDeclaration{}}}
	var module []fx.Option
	for i, p := range parts {
		option, err := w.take(p)
		if err != nil {
			return nil, err
		}
		if p.plugin == nil {
			option = w.hoist(option)
		}
		// A plugin is one module. Each option of the program's own is one too, as
		// that is how fx can be made to invoke them in order.
		if module = append(module, option); p.plugin == nil || i+1 == len(parts) || parts[i+1].plugin != p.plugin {
			w.modules, module = append(w.modules, fx.Module(nameOf(p.plugin), module...)), nil
		}
	}
	w.settings = append(w.settings, w.own...)
	c, err := newConfig(w.settings)
	w.log = c.log
	return w, err
}

// hoist moves an option of the program's own to the root, where fx.Replace reaches
// every plugin and fx accepts its timeouts. It returns the parts that invoke: fx
// runs the invokes of modules before those of the root, so these must go in a
// module to keep their place among the plugins.
func (w *wiring) hoist(option fx.Option) fx.Option {
	list := reflect.TypeFor[[]fx.Option]()
	switch v := reflect.ValueOf(option); {
	case v.Type() == reflect.TypeOf(fx.Invoke()), v.Type() == reflect.TypeOf(fx.Module("")):
		return option
	case v.CanConvert(list): // fx.Options
		options, _ := reflect.TypeAssert[[]fx.Option](v.Convert(list))
		rest := make([]fx.Option, len(options))
		for i, option := range options {
			rest[i] = w.hoist(option)
		}
		return fx.Options(rest...)
	default:
		w.root = append(w.root, option)
		return fx.Options()
	}
}

func nameOf(p *Plugin) string {
	if p == nil {
		return "app"
	}
	return p.name
}

// take notes a part, and returns what fx should get of it.
func (w *wiring) take(p part) (fx.Option, error) {
	switch option := p.option.(type) {
	case Option:
		if p.plugin == nil && !option.adds {
			w.own = append(w.own, option)
		} else {
			w.settings = append(w.settings, option)
		}
	case componentDeclaration:
		w.handles.declare(option)
	case provideDeclaration:
		for _, constructor := range option.constructors {
			w.handles.scan(constructor)
		}
		return fx.Provide(option.constructors...), nil
	case serviceDeclaration:
		w.handles.scan(option.constructor)
		return option.wire()
	case systemDeclaration:
		if first, taken := w.systems[option.name]; taken {
			return nil, fmt.Errorf("app: two systems are named %q, in %q and in %q: rename one", option.name, nameOf(first), nameOf(p.plugin))
		}
		w.systems[option.name] = p.plugin
		w.handles.scan(option.constructor)
		return option.wire()
	default:
		return option, nil
	}
	return fx.Options(), nil
}

func (w *wiring) newRoom() (*Room, error) {
	r, err := NewRoom(w.settings...)
	if err != nil {
		return nil, err
	}
	r.services = map[reflect.Type]any{}
	return r, w.handles.register(r.db)
}

// closeAfterFailedStart comes before the plugins' hooks, so that the world closes
// even if one of those fails and the room is never started.
func closeAfterFailedStart(lifecycle fx.Lifecycle, r *Room) { lifecycle.Append(fx.StopHook(r.halt)) }

func runRoom(lifecycle fx.Lifecycle, r *Room) error {
	lifecycle.Append(fx.StartStopHook(r.Start, r.halt))
	return r.validate()
}

func shutDownWithRoom(lifecycle fx.Lifecycle, shutdowner fx.Shutdowner, r *Room) {
	stopping, watched := make(chan struct{}), make(chan struct{})
	lifecycle.Append(fx.StartStopHook(func() {
		go func() {
			defer close(watched)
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
		}()
	}, func() error {
		close(stopping)
		<-watched
		return r.Close()
	}))
}
