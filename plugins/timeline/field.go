package timeline

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Value is a [Scalar] or a [Vector].
type Value[T any] interface {
	changing
	fromPath(p path) T
}

type changing interface{ toPath() path }

func (x Scalar) toPath() path         { return path{x} }
func (Scalar) fromPath(p path) Scalar { return p[0] }

func (v Vector[V]) toPath() (p path) {
	v.readPath(&p)
	return p
}

func (Vector[V]) fromPath(p path) Vector[V] {
	return vectorOf[V](func(axis int) Scalar { return p[axis] })
}

// A Coupling is the way in which a value follows a source.
type Coupling uint8

// The couplings. Each is scaled by a weight.
const (
	// InValue passes on every change, even a jump: a rider on a platform.
	InValue Coupling = iota
	// InRate passes on the source's rate, and no jump: with weight -1, a tank
	// gains what another drains, and loses nothing when that is refilled.
	InRate
	// AsRate takes the source's value as a rate: a wind that carries many.
	AsRate
)

// A Field is one value in a component, as something that can follow others and
// be followed.
//
// The component always holds the whole change, its sources' share included, so
// reading and predicting need not know of links. A write sets the whole too; a
// rider that starts to walk adds to its motion, by [Vector.Plus].
type Field[T Value[T]] struct {
	timeline *Timeline
	name     string
}

// A Source is one entity's [Field].
type Source[T Value[T]] struct {
	field *Field[T]
	key   core.Key
}

// NewField declares a field. Its name is unique in the world, and identifies it
// in saves and errors.
func NewField[C any, T Value[T]](name string, component *database.Component[C], value func(*C) *T) (*Field[T], error) {
	t := Of(component.DB())
	if _, taken := t.links.fields[name]; taken || name == "" || value == nil {
		return nil, fmt.Errorf("timeline: cannot declare field %q: it needs a name of its own, and a function", name)
	}
	scratch := new(C)
	t.links.declare(name, access{
		get: func(key core.Key) (p path, ok bool) {
			if *scratch, ok = component.Get(key); ok {
				p = (*value(scratch)).toPath()
			}
			*scratch = *new(C)
			return p, ok
		},
		set: func(key core.Key, p path) {
			if c, ok := component.Ref(key); ok {
				v := value(c)
				*v = (*v).fromPath(p)
			}
		},
	})
	t.includeValues()
	// A rewind takes a source back together with what its links have passed on, so the
	// "changed" that follows finds nothing to pass on.
	component.ChangedKeys().Subscribe(func(e database.Event) { t.propagate(node{name, e.Key}) }, core.Derived())
	component.Removed().Subscribe(func(e database.ValueEvent[C]) {
		if !t.replacing {
			t.lose(node{name, e.Key})
		}
	}, core.Derived())
	return &Field[T]{t, name}, nil
}

// Of returns an entity's field as a source.
func (f *Field[T]) Of(key core.Key) Source[T] { return Source[T]{f, key} }

// Follow makes an entity's value change with a source, from now and with no
// jump, on top of how it changes already. Following the same source again
// replaces the link. A later write to the source reaches the value when the world
// settles. The link ends, with no jump, when either loses its component.
//
// It fails, and changes nothing, if either value is absent or not finite, with
// [ErrCycle], or with [ErrTooComplex]. If a later write makes the sum too
// complex, the link ends, and the world's error handler is told.
func (f *Field[T]) Follow(key core.Key, source Source[T], coupling Coupling, weight float64) error {
	to, from, err := f.nodes(key, source)
	if err == nil {
		err = f.timeline.follow(link{to: to, from: from, coupling: coupling, weight: weight})
	}
	if err != nil {
		return fmt.Errorf("timeline: %v cannot follow %v: %w", to, from, err)
	}
	return nil
}

// Unfollow takes a source's share out of an entity's value, from now and with no
// jump. It reports false if there was no such link.
func (f *Field[T]) Unfollow(key core.Key, source Source[T]) bool {
	to, from, err := f.nodes(key, source)
	l := f.timeline.links.find(to, from)
	if err != nil || l == nil {
		return false
	}
	f.timeline.unfollow(l)
	return true
}

func (f *Field[T]) nodes(key core.Key, source Source[T]) (to, from node, err error) {
	if source.field == nil || source.field.timeline != f.timeline {
		return node{f.name, key}, from, errors.New("the source is zero, or belongs to another world")
	}
	resolve := func(key core.Key) core.Key {
		if allocated, ok := f.timeline.db.Resolve(key); ok {
			return allocated
		}
		return key
	}
	return node{f.name, resolve(key)}, node{source.field.name, resolve(source.key)}, nil
}
