package groups

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shoal-ecs/shoal/database"
)

// A Term is one condition that a group's members meet.
type Term struct{ clauses []clause }

// A clause holds if an entity has any of its components, or none if it is
// negated. Every term is a list of these.
type clause struct {
	components []database.AnyComponent
	negated    bool
}

// With requires every one of the components.
func With(components ...database.AnyComponent) Term { return each(components, false) }

// Without excludes entities that have any of the components.
func Without(components ...database.AnyComponent) Term { return each(components, true) }

// WithAny requires at least one of the components. Each WithAny term must be met.
func WithAny(components ...database.AnyComponent) Term {
	if len(components) == 0 {
		panic("groups: WithAny of no components matches nothing: give it at least one")
	}
	return Term{[]clause{{components: slices.Clone(components)}}}
}

func each(components []database.AnyComponent, negated bool) Term {
	clauses := make([]clause, len(components))
	for i, c := range components {
		clauses[i] = clause{[]database.AnyComponent{c}, negated}
	}
	return Term{clauses}
}

// A Clause is one condition of a group, in normal form.
type Clause struct {
	Components []database.AnyComponent // a member has at least one of these
	Negated    bool                    // there is just one, and a member lacks it
}

// Clauses returns the conditions that every member meets, in an order that does
// not depend on how the terms were written.
func (g *Group) Clauses() []Clause {
	clauses := make([]Clause, len(g.definition))
	for i, c := range g.definition {
		clauses[i] = Clause{slices.Clone(c.components), c.negated}
	}
	return clauses
}

func (c clause) holds(has func(database.AnyComponent) bool) bool {
	return slices.ContainsFunc(c.components, has) != c.negated
}

func (c clause) sparse() bool {
	return slices.ContainsFunc(c.components, database.AnyComponent.IsSparse)
}

func (c clause) format(name func(database.AnyComponent) string) string {
	names := make([]string, len(c.components))
	for i, component := range c.components {
		names[i] = name(component)
	}
	if c.negated {
		return "not " + names[0]
	}
	return strings.Join(names, " or ")
}

// A definition is a group's clauses, in an order that does not depend on how they
// were written.
type definition []clause

func define(db *database.DB, terms []Term) definition {
	var d definition
	for _, term := range terms {
		for _, c := range term.clauses {
			for _, component := range c.components {
				if component == nil {
					panic("groups: a term has a nil component: get one from database.Register")
				}
				if component.DB() != db {
					panic(fmt.Sprintf("groups: component %s belongs to another world: register it in this one", component.Name()))
				}
			}
			c.components = slices.Compact(slices.SortedFunc(slices.Values(c.components), byID))
			d = append(d, c)
		}
	}
	order := func(a, b clause) int { return slices.CompareFunc(a.components, b.components, byID) }
	slices.SortFunc(d, order)
	return slices.CompactFunc(d, func(a, b clause) bool {
		if order(a, b) == 0 && a.negated != b.negated {
			panic(fmt.Sprintf("groups: %s is both required and excluded: drop one of the terms", a.components[0].Name()))
		}
		return order(a, b) == 0
	})
}

func byID(a, b database.AnyComponent) int { return cmp.Compare(a.ID(), b.ID()) }

func (d definition) holds(has func(database.AnyComponent) bool) bool {
	for _, c := range d {
		if !c.holds(has) {
			return false
		}
	}
	return true
}

func (d definition) format(name func(database.AnyComponent) string) string {
	clauses := make([]string, len(d))
	for i, c := range d {
		clauses[i] = c.format(name)
	}
	return "{" + strings.Join(clauses, ", ") + "}"
}

// key is equal for equal definitions, whatever their components are named.
func (d definition) key() string {
	return d.format(func(c database.AnyComponent) string { return strconv.Itoa(c.ID()) })
}

func (d definition) String() string { return d.format(database.AnyComponent.Name) }
