package app

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/fx"
)

// A Plugin is a named list of options. It holds no state, so one serves any
// number of rooms.
type Plugin struct {
	misplaced
	name    string
	options []fx.Option
}

// NewPlugin returns a plugin made of systems, components, settings, plain fx
// options, and other plugins, which it then brings along. However often a plugin
// is listed, it is included once.
func NewPlugin(name string, options ...fx.Option) *Plugin {
	return &Plugin{declaration(fmt.Sprintf("plugin %q", name)), name, slices.Clone(options)}
}

type needs struct {
	misplaced
	names    []string
	optional bool
}

// Needs names plugins that the program must list, and that are then set up
// before this one. It suits a plugin that the program configures or chooses;
// any other can simply be brought along.
func Needs(plugins ...string) fx.Option {
	return needs{declaration("app.Needs"), slices.Clone(plugins), false}
}

// NeedsOptional is [Needs] for plugins that the program may leave out. Those that it has are
// set up before this one, so a constructor can look for their services with [ServiceOf].
func NeedsOptional(plugins ...string) fx.Option {
	return needs{declaration("app.NeedsOptional"), slices.Clone(plugins), true}
}

// A part is an option, and the plugin that it came from or nil.
type part struct {
	plugin *Plugin
	option fx.Option
}

// flatten lists every option once, each plugin's after those of the plugins that
// it needs, and otherwise as they were written. It also says what the plugins declare.
func flatten(options []fx.Option) ([]part, *declarations, error) {
	f := flattener{known: map[string]*Plugin{}, included: map[*Plugin]bool{}}
	if err := f.discover(options); err != nil {
		return nil, nil, err
	}
	err := f.include(nil, options)
	declared := &declarations{plugins: f.order}
	for _, p := range f.parts {
		if p.plugin != nil {
			declared.note(p)
		}
	}
	return f.parts, declared, err
}

type flattener struct {
	known    map[string]*Plugin
	included map[*Plugin]bool
	path     []string
	order    []string // of the plugins that have been included
	parts    []part
}

func (f *flattener) discover(options []fx.Option) error {
	for _, option := range options {
		p, ok := option.(*Plugin)
		if option == nil || ok && p == nil {
			return errors.New("app: an option or plugin is nil")
		}
		if !ok || f.known[p.name] == p {
			continue
		}
		if err := checkName("plugin", p.name); err != nil {
			return err
		}
		if f.known[p.name] != nil {
			return fmt.Errorf("app: two different plugins are named %q: list only one, and have plugins that depend on it use app.Needs", p.name)
		}
		f.known[p.name] = p
		if err := f.discover(p.options); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) include(owner *Plugin, options []fx.Option) error {
	var own []part
	for _, option := range options {
		var err error
		switch option := option.(type) {
		case *Plugin:
			err = f.require(owner, option.name)
		case needs:
			for _, name := range option.names {
				if !option.optional || f.known[name] != nil {
					err = cmp.Or(err, f.require(owner, name))
				}
			}
		default:
			if own = append(own, part{owner, option}); owner == nil {
				f.parts, own = append(f.parts, own...), nil
			}
		}
		if err != nil {
			return err
		}
	}
	f.parts = append(f.parts, own...)
	return nil
}

func (f *flattener) require(by *Plugin, name string) error {
	p := f.known[name]
	switch {
	case p == nil && by == nil:
		return fmt.Errorf("app: the program needs plugin %q: add it to the room's plugins", name)
	case p == nil:
		return fmt.Errorf("app: plugin %q needs plugin %q: add it to the room's plugins", by.name, name)
	case slices.Contains(f.path, name):
		return fmt.Errorf("app: plugins need each other: %s: move what they share into a third", cycle(f.path, name, " needs "))
	case f.included[p]:
		return nil
	}
	f.included[p], f.path = true, append(f.path, name)
	err := f.include(p, p.options)
	f.path, f.order = f.path[:len(f.path)-1], append(f.order, name)
	return err
}
