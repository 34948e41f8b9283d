package views

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// An Option configures a [Resolver].
type Option func(*config)

type config struct {
	inputs         []database.AnyComponent
	activeIn       database.Members // nil if views are always active
	destroysEntity bool
}

// UpdateOn has the handler's Update called for a member when one of the
// components is added or removed and, as the world settles, when one was written.
func UpdateOn(components ...database.AnyComponent) Option {
	components = slices.Clone(components)
	return func(c *config) { c.inputs = append(c.inputs, components...) }
}

// ActiveIn has a view be active only while its entity is also in another set,
// such as those on screen. An inactive view is still updated.
func ActiveIn(members database.Members) Option { return func(c *config) { c.activeIn = members } }

// DestroyEntity has [Resolver.Drop] destroy the view's entity too.
func DestroyEntity() Option { return func(c *config) { c.destroysEntity = true } }

func configure(members database.Members, options []Option) config {
	if members == nil {
		panic("views: a resolver of nil members: make a set with groups.New")
	}
	var c config
	for _, option := range options {
		option(&c)
	}
	mustShare := func(db *database.DB, name string) {
		if db != members.DB() {
			panic(fmt.Sprintf("views: %s and %s belong to different worlds: make them with one DB", name, members.Name()))
		}
	}
	for _, input := range c.inputs {
		mustShare(input.DB(), input.Name())
	}
	if c.activeIn != nil {
		mustShare(c.activeIn.DB(), c.activeIn.Name())
	}
	return c
}
