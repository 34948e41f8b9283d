package computeds

import (
	"cmp"

	"github.com/shoal-ecs/shoal/core"
)

// An Option configures a computed.
type Option func(*config)

type config struct {
	name     string
	sources  []string
	triggers []func(refresh func()) (stop func())
}

func configure(options []Option) (c config) {
	for _, option := range options {
		option(&c)
	}
	return c
}

// Name names a computed in errors, traces and [Describe]. The default says what it is
// made from or, for [New] and [NewProperty], the file and line that made it.
func Name(name string) Option { return func(c *config) { c.name = name } }

func madeFrom(source string) Option {
	return func(c *config) { c.sources = append(c.sources, source) }
}

// RefreshOn calls [Value.Refresh] at each event of a stream. It is for [New] and
// [FromMembers]. A computed that has no one function to run again panics if given it.
func RefreshOn[E any](trigger *core.Stream[E]) Option {
	return func(c *config) {
		c.sources = append(c.sources, trigger.Name())
		c.triggers = append(c.triggers, func(refresh func()) func() {
			return trigger.Subscribe(func(E) { refresh() }, core.Derived())
		})
	}
}

// named returns the name of a computed that cannot be refreshed.
func named(options []Option, byDefault string) string {
	c := configure(options)
	name := cmp.Or(c.name, byDefault)
	if c.triggers != nil {
		panic("computeds: " + name + " cannot RefreshOn a stream: make a value with FromStream, and read that in the function of a Map or a New")
	}
	return name
}
