package snapshots

import (
	"fmt"
	"reflect"
	"slices"
)

// A migration turns a slice of one version of a component into one of a later.
type migration struct {
	version  int
	from, to reflect.Type
	apply    func(values any) (any, error)
}

// Migrate says how to read a component that was saved at the given version. Old
// is a type with the fields that it had then. New is the component, or else the
// Old of the next version's migration. An error from upgrade fails the load.
//
// A component's version is 1 until it has a migration, and then one more than its
// latest. Fields that are added or reordered need none. The data of a relation is
// migrated as if it were the component.
func Migrate[Old, New any](version int, upgrade func(Old) (New, error)) Option {
	if version < 1 || upgrade == nil {
		return refusal("Migrate(%d) to %v: want a version from 1 up, and a function", version, reflect.TypeFor[New]())
	}
	m := &migration{version, reflect.TypeFor[Old](), reflect.TypeFor[New](), func(values any) (any, error) {
		old, _ := values.([]Old)
		upgraded := make([]New, len(old))
		for i, value := range old {
			var err error
			if upgraded[i], err = upgrade(value); err != nil {
				return nil, fmt.Errorf("the migration of version %d to %v: %w", version, reflect.TypeFor[New](), err)
			}
		}
		return upgraded, nil
	}}
	return func(c *config) { c.migrations = append(c.migrations, m) }
}

// A route is the migrations that bring an old version of a component up to date.
type route []*migration

func (r route) apply(values any) (_ any, err error) {
	for _, m := range r {
		if values, err = m.apply(values); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// routes is by the old version.
type routes map[int]route

// routesTo returns the present version of a component, and the ways to it.
func (c *config) routesTo(t reflect.Type) (version int, ways routes, err error) {
	version = 1
	for _, m := range c.migrations {
		if m.to == t {
			version = max(version, m.version+1)
		}
	}
	ways = routes{}
	for _, m := range slices.SortedStableFunc(slices.Values(c.migrations), func(a, b *migration) int { return b.version - a.version }) {
		next := ways[m.version+1]
		if len(next) == 0 || next[0].from != m.to {
			if next = nil; m.to != t {
				continue
			}
		}
		if other := ways[m.version]; other != nil && other[0] != m {
			return 0, nil, fmt.Errorf("%v has two migrations from version %d: remove one", t, m.version)
		}
		ways[m.version] = append(route{m}, next...)
	}
	return version, ways, nil
}
