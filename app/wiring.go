package app

import (
	"fmt"
	"log/slog"
	"reflect"
	"sync/atomic"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
)

// options returns all that fx needs to build the room, but not the hook that runs it. The
// options in forPlugins reach only what is listed in the room.
func (w *wiring) options(site *fxapp.Site, start startFailure, forPlugins ...fx.Option) fx.Option {
	return fx.Options(
		logTo(site, func() *slog.Logger { return w.log }, start),
		fx.Provide(w.settings.provider(), w.newRoom, (*Room).DB),
		provideHandles(w.handles.list()),
		fx.Options(w.root...),
		site.Inside("room",
			fx.Options(forPlugins...),
			fx.Module("room", fx.Invoke(w.closeAfterFailedStart)),
			fx.Options(w.modules...),
		),
	)
}

// refuse stands for a room whose options are not sound.
func refuse(site *fxapp.Site, options []fx.Option, start startFailure, err error) fx.Option {
	log := loggerAmong(options)
	return fx.Options(logTo(site, func() *slog.Logger { return log }, start), fx.Error(err))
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
	settings settings
	handles  handles
	declared *declarations
	root     []fx.Option // those that must reach every plugin
	modules  []fx.Option
	systems  map[string]*Plugin
	log      *slog.Logger
	onRoom   func() // if set, is called as the room is made
	started  atomic.Bool
}

func newWiring(options []fx.Option) (*wiring, error) {
	parts, declared, err := flatten(options)
	if err != nil {
		return nil, err
	}
	w := &wiring{declared: declared, systems: map[string]*Plugin{}, handles: handles{declared: map[handle]componentDeclaration{}}}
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
			w.modules, module = append(w.modules, moduleOf(p.plugin, module)), nil
		}
	}
	c, err := newConfig(w.settings.options(nil))
	if w.log = c.log; len(w.settings.places) > 0 {
		return w, nil // a setting may depend on one from the container, so newRoom checks them
	}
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
		w.settings.listed = append(w.settings.listed, listedSetting{option, p.plugin == nil})
	case settingDeclaration:
		return w.settings.declare(option, p.plugin == nil)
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

func (w *wiring) newRoom(results configured) (*Room, error) {
	options := w.settings.options(results)
	r, err := NewRoom(options...)
	if err != nil {
		return nil, err
	}
	c, _ := newConfig(options) // NewRoom has checked them
	if w.log = c.log; w.onRoom != nil {
		w.onRoom()
	}
	r.services = map[reflect.Type]any{}
	w.declared.track(r, &w.handles)
	return r, w.handles.register(r.db)
}

// closeAfterFailedStart comes before the plugins' hooks, so that the world closes
// even if one of those fails and the room is never started.
func (w *wiring) closeAfterFailedStart(lifecycle fx.Lifecycle, r *Room) {
	lifecycle.Append(fx.StopHook(func() {
		if !w.started.Load() {
			r.halt()
		}
	}))
}

func (w *wiring) start(r *Room) error {
	err := r.Start()
	w.started.Store(err == nil)
	return err
}
