package batches

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// An Option adds a term to a batch, or says how it uses a typed one.
type Option func(*config)

type config struct {
	terms      []groups.Term
	among      []database.Members
	components []database.AnyComponent // the typed terms
	uses       [maxTerms]use           // by typed term
}

func withTerm(term groups.Term) Option { return func(c *config) { c.terms = append(c.terms, term) } }

func withUse(u use, components []database.AnyComponent) Option {
	components = slices.Clone(components)
	return func(c *config) {
		for _, component := range components {
			at := slices.Index(c.components, component)
			if at < 0 {
				panic(fmt.Sprintf("batches: %s is Optional, ReadOnly or Marked, but is not one of the batch's typed terms", component.Name()))
			}
			c.uses[at] |= u
		}
	}
}

// A use is the set of options that were given for a typed term.
type use uint8

const (
	optional use = 1 << iota
	readOnly
	marked
)

// With requires components that the loop does not need the values of.
func With(components ...database.AnyComponent) Option {
	return withTerm(groups.With(components...))
}

// WithAny requires at least one of the components.
func WithAny(components ...database.AnyComponent) Option {
	return withTerm(groups.WithAny(components...))
}

// Without excludes entities that have any of the components.
func Without(components ...database.AnyComponent) Option {
	return withTerm(groups.Without(components...))
}

// Among limits a batch to the members of a set, such as a computed group, and has it visit them in
// the set's order. A loop then costs a look-up for each member, and a chunk holds only those that
// happen to lie side by side. If Among is given more than once, the first set gives the order.
func Among(members database.Members) Option {
	return func(c *config) { c.among = append(c.among, members) }
}

// Optional includes entities that lack some typed terms. For those, the pointer
// or the column is nil.
func Optional(components ...database.AnyComponent) Option {
	return withUse(optional, components)
}

// ReadOnly undertakes not to write to some typed terms, so that a loop does not
// make them "changed".
func ReadOnly(components ...database.AnyComponent) Option {
	return withUse(readOnly, components)
}

// Marked undertakes to call [database.Component.Mark] for each value of some
// typed terms that a loop writes, so that one which touches few rows wakes few
// subscribers. In a parallel loop, use [database.Buffer.Mark].
func Marked(components ...database.AnyComponent) Option {
	return withUse(marked, components)
}
