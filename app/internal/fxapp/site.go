// Package fxapp lets an option see the fx app that it is listed in. fx has no API for that, and
// a library needs it to be quiet by default and yet leave the app's own logger alone:
//
//	fxapp.At(func(site *fxapp.Site) fx.Option {
//		if site.ChoosesLogger() {
//			return fx.NopLogger
//		}
//		return fx.Options()
//	})
//
// It reads fx's unexported fields. With a version of fx that lays them out otherwise, it touches
// none of them, and a [Site] knows nothing: its methods then have no effect, and report false.
package fxapp

import (
	"reflect"
	"slices"

	"go.uber.org/fx"
)

// A Site is the place of an option in one fx app.
type Site struct {
	module module // the one that lists the option
	inside module // the one that Inside made
}

// At returns an option that stands for what build returns. Each fx app that lists the option
// calls build, when it has applied the options before it.
func At(build func(*Site) fx.Option) fx.Option {
	if !knownLayout() {
		return build(new(Site))
	}
	return onApply(func(m module) { m.add(build(&Site{module: m})) }).option()
}

// Known reports whether the site can see its app, which it cannot with an unknown version of fx.
func (s *Site) Known() bool { return s.module.exists() }

// ChoosesLogger reports whether an fx.WithLogger here would only replace fx's default. That is
// so at the root, if no logger was listed earlier: one that is listed later wins anyway.
func (s *Site) ChoosesLogger() bool {
	return s.module.exists() && !s.module.parent().exists() && !s.module.hasOwnLogger()
}

// Decorates reports whether an earlier option of the same module decorates or replaces t.
func (s *Site) Decorates(t reflect.Type) bool {
	return s.module.exists() && slices.ContainsFunc(s.module.functions("decorators"), func(f *function) bool { return f.Provides(t) })
}

// Provided reports whether an earlier option, in any module, provides t.
func (s *Site) Provided(t reflect.Type) bool {
	for m := s.module; m.exists(); m = m.parent() { // a module is not in its parent's tree until all its options are applied
		for _, other := range m.tree() {
			if slices.ContainsFunc(other.functions("provides"), func(f *function) bool { return f.Provides(t) }) {
				return true
			}
		}
	}
	return false
}

// Inside is [fx.Module] for the options that belong to the site. The rest of the app is outside.
func (s *Site) Inside(name string, options ...fx.Option) fx.Option {
	if !s.module.exists() {
		return fx.Module(name, options...)
	}
	return fx.Module(name, onApply(func(m module) { s.inside = m }).option(), fx.Options(options...))
}

// Later returns an option that stands for what build returns, which may provide, invoke or
// be an error. It calls build once the app has applied all its options. Only build may call
// [Site.Validating], [Site.Unprovided] and [Site.InvokeLast].
func (s *Site) Later(name string, build func() fx.Option) fx.Option {
	if !s.module.exists() {
		return fx.Options()
	}
	var child module // fx comes to its constructors after its parent's
	return fx.Module(name,
		onApply(func(m module) { m.beforeProviding(func() { child.add(build()) }) }).option(),
		fx.Module(name, onApply(func(m module) { child = m }).option()),
	)
}

// Validating reports whether the app is one of [fx.ValidateApp].
func (s *Site) Validating() bool { return s.module.validating() }

// InvokeLast has function invoked after everything that the app lists.
func (s *Site) InvokeLast(function any) { s.module.root().add(fx.Invoke(function)) }

// Unprovided returns the types that functions outside require and nothing provides, in the
// order of listing. It leaves out named values and groups.
func (s *Site) Unprovided() (types []reflect.Type) {
	g := s.graph()
	askers := slices.Clone(g)
	for _, m := range s.module.root().tree() {
		askers = append(askers, m.functions("decorators")...)
	}
	for _, f := range askers {
		for _, v := range f.Needs {
			if v == (Value{Type: v.Type}) && !f.module.within(s.inside) && len(g.providers(f, v)) == 0 && !slices.Contains(types, v.Type) {
				types = append(types, v.Type)
			}
		}
	}
	return types
}
