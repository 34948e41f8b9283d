package fxapp

// fx runs start hooks in the order in which they were appended. A room's hook is appended
// late, after those of its plugins, and so after those of modules that depend on the room:
//
//	appended:  pool, server(room), plugin(pool), room
//	wanted:    pool, plugin(pool), room, server(room)
//
// A HookOrder notes which function appends each hook, and then moves those of the dependents.

import (
	"reflect"

	"go.uber.org/fx/fxevent"
)

// A HookOrder knows who appended an app's lifecycle hooks.
type HookOrder struct {
	site    *Site
	owners  []owner // by the hook's index; zero for those from before the watch
	loggers map[module]fxevent.Logger
}

// WatchHooks starts to note who appends hooks, from the events that fx logs.
func (s *Site) WatchHooks() *HookOrder {
	h := &HookOrder{site: s, loggers: map[module]fxevent.Logger{}}
	if !s.module.exists() {
		return h
	}
	h.attribute(owner{})
	for _, m := range s.module.root().tree() {
		log := m.logger()
		if _, notInstalled := (*log).(interface{ Connect(fxevent.Logger) }); !notInstalled {
			h.loggers[m], *log = *log, hookWatcher{*log, h, m}
		}
	}
	return h
}

// attribute gives the hooks that have no owner yet to o.
func (h *HookOrder) attribute(o owner) {
	for n := h.site.module.hooks().Len(); len(h.owners) < n; {
		h.owners = append(h.owners, o)
	}
}

type hookWatcher struct {
	next   fxevent.Logger
	order  *HookOrder
	module module
}

func (w hookWatcher) LogEvent(event fxevent.Event) {
	switch e := event.(type) {
	case *fxevent.Run:
		w.order.attribute(owner{w.module, e.Name})
	case *fxevent.Invoked:
		w.order.attribute(owner{w.module, e.FunctionName})
	}
	w.next.LogEvent(event)
}

// MoveDependentsLast ends the watch. It puts the hooks of the functions that depend on t, at any
// depth, behind all that have been appended. Functions inside the site keep their places, and so
// do those that they depend on.
func (h *HookOrder) MoveDependentsLast(t reflect.Type) {
	if !h.site.module.exists() {
		return
	}
	for m, log := range h.loggers {
		*m.logger() = log
	}
	h.attribute(owner{})
	g := h.site.graph()
	dependencies, dependents := g.edges()
	moves := g.reach(dependents, func(f *function) bool { return f.Provides(t) })
	stays := g.reach(dependencies, func(f *function) bool { return f.module.within(h.site.inside) })

	hooks := h.site.module.hooks()
	ordered := reflect.MakeSlice(hooks.Type(), 0, hooks.Len())
	for _, last := range []bool{false, true} {
		for i, o := range h.owners {
			if (moves[o] && !stays[o]) == last {
				ordered = reflect.Append(ordered, hooks.Index(i))
			}
		}
	}
	hooks.Set(ordered)
}
