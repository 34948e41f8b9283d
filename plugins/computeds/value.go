package computeds

import (
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Value is a result that keeps itself true. With no subscriber it is worked
// out when it is read; with one, also when the world settles.
type Value[T any] struct {
	node    *node
	compute func() T
	result  T
	equal   func(a, b T) bool
	stops   []func()
	closed  bool

	peeked T // the shadow's result

	out outlet[T]
}

// New returns the value of a function. The computeds that the function read in
// its last run are its inputs, and it runs again only if one of them differs.
// A plain group or component is no input: read a [Count] or a [Map] of it. For any
// other data that it reads, see [RefreshOn]. It must change nothing.
func New[T any](db *database.DB, compute func() T, options ...Option) *Value[T] {
	return configured(db, compute, options)
}

// configured must be called by the function that the user called.
func configured[T any](db *database.DB, compute func() T, options []Option) *Value[T] {
	c := configure(options)
	if c.name == "" {
		_, file, line, _ := runtime.Caller(2)
		c.name = fmt.Sprintf("%s:%d", filepath.Base(file), line)
	}
	v := newValue(graphOf(db), c.name, compute, c.sources...)
	for _, trigger := range c.triggers {
		v.stops = append(v.stops, trigger(v.Refresh))
	}
	return v
}

func newValue[T any](g *graph, name string, compute func() T, sources ...string) *Value[T] {
	if compute == nil {
		panic("computeds: " + name + " has a nil function: give it one")
	}
	n := g.newNode(name)
	g.catalog.add(n, sources...)
	v := &Value[T]{node: n, compute: compute, equal: equality[T](g.db)}
	v.out.source = core.NewSource[T](g.db.Hub(), name)
	v.out.source.OnSubscribe(v.greet)
	n.dirty, n.value = true, v
	n.compute = func() bool { return !v.closed && v.store(n, &v.result, compute()) }
	return v
}

// store keeps a new result of n, unless it is equal to the last.
func (v *Value[T]) store(n *node, last *T, result T) (differs bool) {
	if differs = n.version == 0 || !v.equal(*last, result); differs {
		*last = result
	}
	return differs
}

// shadow returns the node that works the value out for observers. They come and
// go with goroutine timing, and a function that reads outside data gives a result
// that depends on when it runs, so they must never make the value itself run.
func (v *Value[T]) shadow() *node {
	if v.node.shadow == nil {
		s := v.node.graph.newNode(v.node.name)
		s.isShadow, s.dirty, s.value = true, true, v
		s.compute = func() bool {
			if v.closed || !v.node.stale() {
				return v.store(s, &v.peeked, v.result)
			}
			return v.store(s, &v.peeked, v.compute())
		}
		v.node.shadow = s
	}
	return v.node.shadow
}

// Get returns the result, working it out first if need be. The caller must not
// modify what the result points to.
func (v *Value[T]) Get() T {
	if v.node.graph.peeking {
		v.shadow().read()
		return v.peeked
	}
	v.node.read()
	return v.result
}

// Stream returns the stream of results. A newcomer gets the present one, and
// then each that differs from its last, when the world settles. Any goroutine
// may call it.
func (v *Value[T]) Stream() *core.Stream[T] { return v.out.source.Stream() }

// Refresh says that data which the function reads, other than computeds, has
// changed.
func (v *Value[T]) Refresh() { v.node.invalidate() }

// Close fixes the value at its present result, lets go of its inputs and ends
// its stream. A value that lives as long as its world need not be closed.
func (v *Value[T]) Close() {
	if v.closed {
		return
	}
	v.node.graph.db.Protect(v.node.update)
	v.closed, v.node.retired, v.out.sent = true, true, nil
	for _, stop := range v.stops {
		stop()
	}
	v.node.forgetInputs()
	if v.node.shadow != nil {
		v.node.shadow.forgetInputs()
	}
	v.out.source.Close()
}

// A Property is a [Value] that is set by hand. It is not saved or rewound with
// the world: state of the simulation belongs in components.
type Property[T any] struct {
	*Value[T]
	latest T
}

// NewProperty returns a property that holds initial.
func NewProperty[T any](db *database.DB, initial T, options ...Option) *Property[T] {
	p := &Property[T]{latest: initial}
	p.Value = configured(db, func() T { return p.latest }, options)
	return p
}

// Set changes the value, unless it is equal. Reads see it at once, and
// subscribers when the world settles.
func (p *Property[T]) Set(value T) {
	if reader := p.node.graph.reader; reader != nil {
		panic("computeds: the function of " + reader.name + " sets " + p.node.name + ": do that in a subscriber")
	}
	if !p.equal(p.latest, value) {
		p.latest = value
		p.node.invalidate()
	}
}
