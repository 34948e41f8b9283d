package snapshots

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// For limits [Migrate] and [Transient] to the component with a name. By themselves they go by
// type, and so apply to all the components that [database.Define] has made of that type:
//
//	snapshots.For("radius", snapshots.Migrate(1, roundRadius))
//	snapshots.For("hovered", snapshots.Transient[bool]())
//
// A component has the migrations of its type and its own, in one sequence of versions.
func For(component string, options ...Option) Option {
	var own config
	for _, option := range options {
		option(&own)
	}
	if len(own.transient)+len(own.migrations) != len(options) && own.err == nil {
		return refusal("For(%q) takes only Migrate and Transient: give other options outside it", component)
	}
	return func(c *config) {
		c.scoped, c.err = append(c.scoped, scopedConfig{component, own.transient, own.migrations}), errors.Join(c.err, own.err)
	}
}

// A scopedConfig is what one [For] says.
type scopedConfig struct {
	component  string
	transient  []reflect.Type
	migrations []*migration
}

// configOf returns the configuration for one component, whose payload has type t.
func (c *config) configOf(component string, t reflect.Type) (*config, error) {
	own := *c
	for _, s := range c.scoped {
		if s.component != component {
			continue
		}
		if len(s.transient) != 0 && !slices.Contains(s.transient, t) {
			return nil, fmt.Errorf("component %s holds a %v, but For gives it Transient[%v]: use its own type", component, t, s.transient[0])
		}
		own.transient, own.migrations = slices.Concat(own.transient, s.transient), slices.Concat(own.migrations, s.migrations)
	}
	return &own, nil
}

func (c *config) allMigrations() []*migration {
	all := slices.Clone(c.migrations)
	for _, s := range c.scoped {
		all = append(all, s.migrations...)
	}
	return all
}
