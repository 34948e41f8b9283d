package database

import "github.com/shoal-ecs/shoal/core"

// A callee is a Deferred of any type. Each queued call is either run or skipped,
// in order.
type callee interface {
	run()
	skip()
	title() string
}

// A Deferred is a function whose calls take their turn among structural changes.
// It runs as a callback, with the world held, and counts towards the
// [CascadeLimit]. It is how a plugin keeps its own events in order.
type Deferred[T any] struct {
	db        *DB
	name      string
	fn        func(T)
	arguments []T
	next      int
}

// NewDeferred wraps fn. The name is for [ErrCascade].
func NewDeferred[T any](db *DB, name string, fn func(T)) *Deferred[T] {
	return &Deferred[T]{db: db, name: name, fn: fn}
}

// Call runs the function before it returns or, inside a loop or a callback,
// queues it. It does not allocate. A cascade that passes its limit drops the
// calls that are queued.
func (d *Deferred[T]) Call(argument T) { d.call(core.Key{}, nil, argument) }

// CallOn is [Deferred.Call] for a function that may change one component of an
// entity. Until its turn that is [Component.Queued], so a later write waits too.
func (d *Deferred[T]) CallOn(key core.Key, component AnyComponent, argument T) {
	if component.DB() != d.db {
		panic("database: " + d.name + " is called on " + component.Name() + " of another world: register it in this one")
	}
	key, _ = d.db.Writable(key)
	d.call(key, component.untyped().adder, argument)
}

func (d *Deferred[T]) call(key core.Key, touched *shape, argument T) {
	d.db.Hold()
	d.arguments = append(d.arguments, argument)
	d.db.enqueue(change{action: call, callee: d, key: key, shape: touched}, nil)
	d.db.Release()
}

func (d *Deferred[T]) title() string { return d.name }

func (d *Deferred[T]) run() {
	argument := d.arguments[d.next]
	d.skip()
	d.fn(argument)
}

func (d *Deferred[T]) skip() {
	if d.next++; d.next == len(d.arguments) {
		d.arguments, d.next = emptied(d.arguments), 0
	}
}
