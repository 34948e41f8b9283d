package database

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A Value is one part of a spawn or an edit: a component's value, its absence,
// a prefab, a kind or a name. Where several speak of one thing, the last wins.
// Making one in the call that uses it allocates nothing.
//
// A component that is a collection may have its values add up instead, with a method
//
//	func (T) MergeValue(later T) T
//
// which must change neither. It joins those that [Component.Of] gives in one list.
// Together they still replace a prefab's value, or an entity's.
type Value struct {
	term *term
	data storage.Address
}

// A term is what a Value does, apart from its data. The database finds its own
// pointer to a term by code, and never keeps the one in a Value: to escape
// analysis that would be keeping the data too.
type term struct {
	code      int // its place in registry.terms or, for a prefab, a negative number of its own
	role      role
	component *component
	prefab    *Prefab
}

type role uint8

const (
	sets role = iota
	setsEach
	unsets
	expands
	givesKind
	givesName
)

// These two are the same in every world, and never change.
var (
	kindTerm = &term{code: 0, role: givesKind}
	nameTerm = &term{code: 1, role: givesName}
)

func (r *registry) newTerm(c *component, role role) *term {
	t := &term{code: len(r.terms), role: role, component: c}
	r.terms = append(r.terms, t)
	return t
}

// own returns the world's pointer to v's term.
func (r *registry) own(v Value) *term {
	switch t := v.term; {
	case t == nil:
		panic("database: a zero Value: make one with Component.Of")
	case t.role == expands:
		// The world does not list its prefabs, so that they can be collected. Every term is on
		// the heap, so it is safe to hide this one from escape analysis.
		own := (*term)(storage.Borrow(storage.Address(t)))
		if own.prefab.registry != r {
			panic("database: the prefab belongs to another world: make it in this one")
		}
		return own
	case t.code < len(r.terms) && r.terms[t.code] == t:
		return r.terms[t.code]
	default:
		panic(t.component.foreign())
	}
}

// Of returns value for a spawn or an edit. A single entity takes the value as
// it is; a bulk change or a prefab gives each entity a clone.
func (c *Component[T]) Of(value T) Value { return Value{c.set, storage.Address(&value)} }

// OfEach returns values for a bulk change, one for each of its entities.
func (c *Component[T]) OfEach(values []T) Value { return Value{c.setEach, storage.Address(&values)} }

// Without returns the component's absence: in an edit it removes the component,
// and after a prefab it leaves it out.
func (c *face) Without() Value { return Value{term: c.unset} }

// OfKind sets the kind of a spawned entity. The default is [core.Entity].
func OfKind(kind core.Kind) Value { return Value{kindTerm, storage.Address(&kind)} }

// Named binds a forged key to a spawned entity, and gives it that key's kind.
// If the name is taken, or is not a forged key, nothing is spawned; see [DB.GetOrSpawn].
func Named(name core.Key) Value { return Value{nameTerm, storage.Address(&name)} }
