package database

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
func (d *Deferred[T]) Call(argument T) {
	d.db.Hold()
	d.arguments = append(d.arguments, argument)
	d.db.enqueue(change{action: call, callee: d}, nil)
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
