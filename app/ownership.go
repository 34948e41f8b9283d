package app

// This file works out which plugin owns each component and state, so that a save can say so.
//
//	var Retry = app.NewPlugin("retry", app.System("backoff", newBackoff))
//
// "retry" owns the components that newBackoff asks for, and whatever newBackoff or the system
// itself is the first to register: the state "reactive/backoff", say.

import (
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A PluginInfo names a plugin, and what it owns. Both lists are sorted.
//
// A plugin owns the components that its constructors ask for or that it lists with [Component] or [Define].
// It also owns the components and states that its constructors, invoked functions and systems
// are the first to register. So several plugins may own the same one.
type PluginInfo struct {
	Name       string
	Components []string
	States     []string
}

// DescribePlugins returns the plugins of a world's room, in the order in which they are set up. A
// room from [NewRoom] has none. It is for the goroutine that owns the world.
func DescribePlugins(db *database.DB) []PluginInfo {
	o := *database.Local(db, func(*database.DB) **ownership { return new(*ownership) })
	if o == nil {
		return nil
	}
	present := maps.Collect(db.States())
	maps.DeleteFunc(o.states, func(name string, _ []string) bool { return present[name] == nil })
	infos := make([]PluginInfo, len(o.plugins))
	for i, name := range o.plugins {
		infos[i] = PluginInfo{name, ownedBy(name, o.components), ownedBy(name, o.states)}
	}
	return infos
}

func ownedBy(plugin string, owners map[string][]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(owners)), func(name string) bool { return !slices.Contains(owners[name], plugin) })
}

// declarations is what the options of a program say about its plugins. Its rooms share it.
type declarations struct {
	plugins   []string
	handles   map[handle][]string   // the plugins that ask for each
	providers map[string][]provider // by the name of the constructor
}

// A provider is a constructor that fx may call while it sets up something else.
type provider struct {
	plugin string
	lazy   bool // it runs only if something asks for its result
}

// note must be told of each part of a plugin.
func (d *declarations) note(p part) {
	var asked handles
	provide := func(constructor any, lazy bool) {
		asked.scan(constructor)
		function, _ := fxapp.Unwrap(constructor)
		if v := reflect.ValueOf(function); v.Kind() == reflect.Func && !v.IsNil() {
			name := strings.TrimSuffix(runtime.FuncForPC(v.Pointer()).Name(), "-fm") // a method value's
			d.providers[name] = append(d.providers[name], provider{p.plugin.name, lazy})
		}
	}
	if d.handles == nil {
		d.handles, d.providers = map[handle][]string{}, map[string][]provider{}
	}
	switch option := p.option.(type) {
	case componentDeclaration:
		asked.wanted = []handle{option.handle}
	case systemDeclaration:
		asked.scan(option.constructor)
	case serviceDeclaration:
		provide(option.constructor, false)
	case provideDeclaration:
		for _, constructor := range option.constructors {
			provide(constructor, true)
		}
	}
	for _, h := range asked.wanted {
		d.handles[h] = append(d.handles[h], p.plugin.name)
	}
}

// moduleOf returns the fx module of a plugin, or of the program if p is nil. A plugin's module tells
// the room when its set-up begins and ends. fx runs the invokes of inner modules first, so the first
// call needs an inner module too.
func moduleOf(p *Plugin, options []fx.Option) fx.Option {
	name := nameOf(p)
	if p == nil {
		return fx.Module(name, options...)
	}
	return fx.Module(name,
		fx.Module(name, fx.Invoke(func(r *Room) { r.ownership.settingUp = []string{name} })),
		fx.Options(options...),
		fx.Invoke(func(r *Room) { r.ownership.settingUp = nil }))
}

// ownership is the owners of what one room has. A room without plugins has none.
type ownership struct {
	*declarations
	db        *database.DB
	settingUp []string // the plugin whose invokes fx is running, if any

	asked              *handles            // by the whole program
	unregistered       map[handle][]string // what is left of handles
	components, states map[string][]string
	systems            map[*core.Actor][]string
}

// track must come before anything is registered in the room's world.
func (d *declarations) track(r *Room, asked *handles) {
	if len(d.plugins) != 0 {
		r.ownership = &ownership{
			declarations: d, db: r.db, asked: asked, unregistered: map[handle][]string{},
			components: map[string][]string{}, states: map[string][]string{}, systems: map[*core.Actor][]string{},
		}
		for h, plugins := range d.handles {
			h = asked.meaning(h)
			r.ownership.unregistered[h] = append(r.ownership.unregistered[h], plugins...)
		}
		database.Local(r.db, func(*database.DB) **ownership { return new(r.ownership) })
	}
}

func (r *Room) noteRegistration(e database.Registration) {
	switch o := r.ownership; {
	case o == nil:
	case e.Component == nil:
		if o.states[e.State] = o.current(); o.states[e.State] == nil {
			delete(o.states, e.State)
		}
	default:
		h := o.asked.meaning(handle{reflect.TypeOf(e.Component), e.Component.Name(), true})
		o.components[e.Component.Name()] = slices.Concat(o.unregistered[h], o.current())
		delete(o.unregistered, h) // a later component of the same type is not the one that was asked for
	}
}

func (o *ownership) addSystem(actor *core.Actor) {
	if o != nil {
		if plugins := o.current(); plugins != nil {
			o.systems[actor] = plugins
		}
	}
}

func (o *ownership) removeSystem(actor *core.Actor) {
	if o != nil {
		delete(o.systems, actor)
	}
}

// current returns the plugins whose code is running.
func (o *ownership) current() []string {
	if actor := o.db.Hub().Running(); actor != nil {
		return o.systems[actor]
	}
	switch p, found := o.runningProvider(); {
	case !found:
		return o.settingUp
	case p.lazy: // what it registers also goes away with the plugin that asked for it
		return append([]string{p.plugin}, o.settingUp...)
	default:
		return []string{p.plugin}
	}
}

// runningProvider finds the constructor that fx has called. fx calls one when its result is first
// needed, which may be for a module outside the room. Wrapping constructors would tell as much as
// the call stack does, but fx's errors and log would then name the wrapper.
func (d *declarations) runningProvider() (p provider, found bool) {
	const deepest = 128
	callers := make([]uintptr, deepest)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function == "reflect.Value.call" { // the frame before was the constructor
			return p, found
		}
		candidates := d.providers[frame.Function]
		if found = len(candidates) == 1; found { // plugins that one function makes may share a constructor
			p = candidates[0]
		}
	}
	return p, false
}
