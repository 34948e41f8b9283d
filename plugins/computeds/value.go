package computeds

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Value is a result that keeps itself true. With no subscriber it is worked
// out when it is read; with one, also when the world settles.
type Value[T any] struct {
	node   *node
	result T
	equal  func(a, b T) bool
	stops  []func()
	closed bool

	source  *core.Source[T]
	sent    map[*core.Subscriber[T]]T // the last result that each was given
	courier *database.Deferred[delivery[T]]
}

type delivery[T any] struct {
	to     *core.Subscriber[T]
	result T
}

// An Option configures [New] or [NewProperty].
type Option func(*config)

type config struct {
	name     string
	triggers []func(refresh func()) (stop func())
}

// Name names a value in errors and traces. The default is the file and line that
// made it.
func Name(name string) Option { return func(c *config) { c.name = name } }

// RefreshOn calls [Value.Refresh] at each event of a stream.
func RefreshOn[E any](trigger *core.Stream[E]) Option {
	return func(c *config) {
		c.triggers = append(c.triggers, func(refresh func()) func() {
			return trigger.Subscribe(func(E) { refresh() })
		})
	}
}

// New returns the value of a function. The computeds that the function read in
// its last run are its inputs, and it runs again only if one of them differs.
// For any other data that it reads, see [RefreshOn]. It must change nothing.
func New[T any](db *database.DB, compute func() T, options ...Option) *Value[T] {
	return configured(db, compute, options)
}

// configured must be called by the function that the user called.
func configured[T any](db *database.DB, compute func() T, options []Option) *Value[T] {
	var c config
	for _, option := range options {
		option(&c)
	}
	if c.name == "" {
		_, file, line, _ := runtime.Caller(2)
		c.name = fmt.Sprintf("%s:%d", filepath.Base(file), line)
	}
	v := newValue(graphOf(db), c.name, compute)
	v.node.refreshed = true
	for _, trigger := range c.triggers {
		v.stops = append(v.stops, trigger(v.Refresh))
	}
	return v
}

func newValue[T any](g *graph, name string, compute func() T) *Value[T] {
	if compute == nil {
		panic("computeds: " + name + " has a nil function: give it one")
	}
	n := g.newNode(name)
	v := &Value[T]{node: n, equal: equality[T](), source: core.NewSource[T](g.db.Hub(), name)}
	v.courier = database.NewDeferred(g.db, "subscribers of "+name, v.deliver)
	v.source.OnSubscribe(v.greet)
	n.dirty, n.push, n.outlet = true, v.push, v.source
	n.compute = func() bool {
		if v.closed {
			return false
		}
		result := compute()
		if n.version != 0 && v.equal(v.result, result) {
			return false
		}
		v.result = result
		return true
	}
	return v
}

// Get returns the result, working it out first if need be. The caller must not
// modify what the result points to.
func (v *Value[T]) Get() T {
	v.node.read()
	return v.result
}

// Stream returns the stream of results. A newcomer gets the present one, and
// then each that differs from its last, when the world settles. Any goroutine
// may call it.
func (v *Value[T]) Stream() *core.Stream[T] { return v.source.Stream() }

// Refresh says that data which the function reads, other than computeds, has
// changed.
func (v *Value[T]) Refresh() {
	v.node.refreshed = true
	v.node.invalidate()
}

// Close fixes the value at its present result, lets go of its inputs and ends
// its stream. A value that lives as long as its world need not be closed.
func (v *Value[T]) Close() {
	if v.closed {
		return
	}
	v.node.update()
	v.closed, v.sent = true, nil
	for _, stop := range v.stops {
		stop()
	}
	v.node.forgetInputs()
	v.source.Close()
}

func (v *Value[T]) greet(sub *core.Subscriber[T]) {
	g := v.node.graph
	sub.Start()
	switch {
	case !sub.IsObserver():
		g.db.Hold()
		v.node.update()
		v.deliver(delivery[T]{sub, v.result})
		g.db.Release()
	case g.scheduled:
		g.pushes.add(v.node)
	default: // every subscriber has the present result, so only observers hear
		g.pushToObservers(v.node)
	}
}

// push queues the calls of subscribers, so that every value is worked out before
// any of them can change an input.
func (v *Value[T]) push() {
	v.node.update()
	for _, sub := range v.source.Subscribers() {
		if d := (delivery[T]{sub, v.result}); sub.IsObserver() {
			v.deliver(d)
		} else if v.node.graph.peek == 0 {
			v.courier.Call(d)
		}
	}
}

func (v *Value[T]) deliver(d delivery[T]) {
	last, known := v.sent[d.to]
	if d.to.Ended() || known && v.equal(last, d.result) {
		return
	}
	if !known {
		v.makeRoom()
	}
	v.sent[d.to] = d.result
	hub := v.node.graph.db.Hub()
	cause := hub.Cause()
	if hub.Tracing() && !d.to.IsObserver() {
		hub.Record(core.SpanEvent, v.node.name, core.Key{})
	}
	d.to.Deliver(d.result)
	hub.SetCause(cause)
}

// makeRoom readies sent for a newcomer, and forgets those who have left.
func (v *Value[T]) makeRoom() {
	if v.sent == nil {
		v.sent = map[*core.Subscriber[T]]T{}
	}
	maps.DeleteFunc(v.sent, func(sub *core.Subscriber[T], _ T) bool { return sub.Ended() })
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
