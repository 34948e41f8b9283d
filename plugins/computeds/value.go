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
	_       [0]func(T) // so that it cannot be converted to a value of another type
	untyped anyValue
}

// New returns the value of a function. The computeds that the function read in
// its last run are its inputs, and it runs again only if one of them differs.
// A plain group or component is no input: read a [Count] or a [Map] of it. For any
// other data that it reads, see [RefreshOn]. It must change nothing.
func New[T any](db *database.DB, compute func() T, options ...Option) *Value[T] {
	return &Value[T]{untyped: configured(db, typeOf[T](db), storing(compute), options)}
}

// storing returns a function that stores the result of compute, or nil for nil.
func storing[T any](compute func() T) func(result address) {
	if compute == nil {
		return nil
	}
	return func(result address) { *(*T)(result) = compute() }
}

// Get returns the result, working it out first if need be. The caller must not
// modify what the result points to.
func (v *Value[T]) Get() T { return *(*T)(v.untyped.get()) }

// Stream returns the stream of results. A newcomer gets the present one, and
// then each that differs from its last, when the world settles. Any goroutine
// may call it.
func (v *Value[T]) Stream() *core.Stream[T] { return core.StreamOf[T](v.untyped.stream()) }

// Refresh says that data which the function reads, other than computeds, has
// changed.
func (v *Value[T]) Refresh() { v.untyped.refresh() }

// Close fixes the value at its present result, lets go of its inputs and ends
// its stream. A value that lives as long as its world need not be closed.
func (v *Value[T]) Close() { v.untyped.close() }

// A Property is a [Value] that is set by hand. It is not saved or rewound with
// the world: state of the simulation belongs in components.
type Property[T any] struct {
	*Value[T]
	latest, offered T
}

// NewProperty returns a property that holds initial.
func NewProperty[T any](db *database.DB, initial T, options ...Option) *Property[T] {
	p := &Property[T]{latest: initial}
	p.Value = &Value[T]{untyped: configured(db, typeOf[T](db), func(result address) { *(*T)(result) = p.latest }, options)}
	return p
}

// Set changes the value, unless it is equal. Reads see it at once, and
// subscribers when the world settles.
func (p *Property[T]) Set(value T) {
	p.offered = value
	p.untyped.set(address(&p.latest), address(&p.offered))
}

// A value is a Value of any type.
type value struct {
	node    *node
	typ     *valueType
	compute func(result address)
	stops   []func()
	closed  bool

	result box
	next   box // where compute puts its result, which may be equal
	peeked box // the shadow's result

	out outlet
}

// configured must be called by the function that the user called.
func configured(db *database.DB, t *valueType, compute func(address), options []Option) anyValue {
	c := configure(options)
	if c.name == "" {
		_, file, line, _ := runtime.Caller(2)
		c.name = fmt.Sprintf("%s:%d", filepath.Base(file), line)
	}
	v := newValue(graphOf(db), c.name, t, compute, c.sources...)
	for _, trigger := range c.triggers {
		v.stops = append(v.stops, trigger(v.node.invalidate))
	}
	return v
}

func newValue(g *graph, name string, t *valueType, compute func(address), sources ...string) *value {
	if compute == nil {
		panic("computeds: " + name + " has a nil function: give it one")
	}
	n := g.newNode(name)
	g.catalog.add(n, sources...)
	v := &value{node: n, typ: t, compute: compute, result: t.newBox(), next: t.newBox()}
	v.out.source, v.out.due = core.NewAnySource(g.db.Hub(), name), t.newBox()
	v.out.source.OnSubscribe(v.greet)
	n.dirty, n.value, n.peek = true, v, v.peek
	n.compute = func() bool { return !v.closed && v.store(n, v.result, v.run()) }
	return v
}

func (v *value) title() string           { return v.node.name }
func (v *value) stream() *core.AnySource { return v.out.source }
func (v *value) refresh()                { v.node.invalidate() }
func (v *value) onClose(stop func())     { v.stops = append(v.stops, stop) }

func (v *value) run() box {
	v.compute(v.next.address)
	return v.next
}

// store keeps a new result of n, unless it is equal to the last.
func (v *value) store(n *node, last, result box) (differs bool) {
	if differs = n.version == 0 || !v.typ.equal(last.address, result.address); differs {
		v.typ.assign(last.address, result.address)
	}
	return differs
}

// shadow returns the node that works the value out for observers. They come and
// go with goroutine timing, and a function that reads outside data gives a result
// that depends on when it runs, so they must never make the value itself run.
func (v *value) shadow() *node {
	if v.node.shadow == nil {
		s := v.node.graph.newNode(v.node.name)
		s.isShadow, s.dirty, s.value = true, true, v
		s.compute = func() bool {
			if v.closed || !v.node.stale() {
				return v.store(s, v.peeked, v.result)
			}
			return v.store(s, v.peeked, v.run())
		}
		v.node.shadow, v.peeked = s, v.typ.newBox()
	}
	return v.node.shadow
}

func (v *value) get() address {
	if v.node.graph.peeking {
		v.shadow().read()
		return v.peeked.address
	}
	v.node.read()
	return v.result.address
}

// set is Property.Set.
func (v *value) set(latest, offered address) {
	if reader := v.node.graph.reader; reader != nil {
		panic("computeds: the function of " + reader.name + " sets " + v.node.name + ": do that in a subscriber")
	}
	if !v.typ.equal(latest, offered) {
		v.typ.assign(latest, offered)
		v.node.invalidate()
	}
}

func (v *value) close() {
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
