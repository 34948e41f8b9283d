package database

import "github.com/shoal-ecs/shoal/core"

// An Emitter is the publishing end of a stream that derived state publishes, such as the
// links of a relation or the changes of a total. It keeps logic from finding derived state
// half way.
//
// Suppose that a scene brings ten linked entities, and a [core.Derived] subscriber indexes
// each and publishes its link. Other derived subscribers hear of each link at once. Logic hears
// of all ten, in order, when the tenth has been indexed.
type Emitter[T any] struct {
	db      *DB
	source  *core.Source[T]
	waiting fifo[addressed[T]]
	deliver func() // gives the first of waiting to its subscriber
}

type addressed[T any] struct {
	to    *core.Subscriber[T]
	event T
}

// NewEmitter returns the emitter of a new stream.
func NewEmitter[T any](db *DB, name string) *Emitter[T] {
	e := &Emitter[T]{db: db, source: core.NewSource[T](db.hub, name)}
	e.deliver = func() {
		next := e.waiting.pop()
		e.source.PublishTo(next.to, next.event)
	}
	return e
}

// Stream returns the end to give to consumers. Any goroutine may call it.
func (e *Emitter[T]) Stream() *core.Stream[T] { return e.source.Stream() }

// Source returns the stream's source, for [core.Source.OnSubscribe] and its like.
func (e *Emitter[T]) Source() *core.Source[T] { return e.source }

// Publish gives event to the subscribers, as callbacks. Derived ones get it before Publish
// returns, and so does logic, unless the caller is derived code. Then logic gets it, with its
// origin, when derived state has caught up with the change or the settling that is under way.
// No later event overtakes it.
func (e *Emitter[T]) Publish(event T) {
	subs := e.source.Subscribers()
	if len(subs) == 0 {
		return
	}
	derived := 0
	for derived < len(subs) && subs[derived].IsDerived() {
		derived++
	}
	outer := e.db.beginPublishing(len(subs)-derived, e.deliver)
	for _, sub := range subs[derived:] {
		e.waiting.push(addressed[T]{sub, event})
	}
	for _, sub := range subs[:derived] {
		e.source.PublishTo(sub, event)
	}
	e.db.endPublishing(outer)
}

// Close ends every subscription and completes the observers, once they have been told all
// that was published.
func (e *Emitter[T]) Close() { e.db.afterPostponed(e.source.Close) }

// beginPublishing postpones n calls of deliver, and readies the world for derived subscribers.
func (db *DB) beginPublishing(n int, deliver func()) (outerDeriving bool) {
	db.Hold()
	for range n {
		db.postpone(notice{deliver: deliver})
	}
	outerDeriving, db.deriving = db.deriving, true
	return outerDeriving
}

func (db *DB) endPublishing(outerDeriving bool) {
	if db.deriving = outerDeriving; !outerDeriving {
		db.deliverPostponed()
	}
	db.Release()
}

// A notice is one event for one of logic's subscribers: a hook and a key, or else a function.
type notice struct {
	hook    *[1]hook
	key     core.Key
	deliver func()
	origin  Origin
	cause   core.SpanID
}

func (db *DB) postpone(n notice) {
	n.origin, n.cause = db.origin, db.hub.Cause()
	db.notifier.postponed.push(n)
	db.notifier.postponedEver++
}

// afterPostponed calls fn now or, if events are postponed, when they have been delivered.
func (db *DB) afterPostponed(fn func()) {
	if db.notifier.postponed.len() == 0 {
		fn()
	} else {
		db.postpone(notice{deliver: fn})
	}
}

// deliverPostponed tells logic what derived state has published. The world must be held. A
// subscriber may cause a nested call, which goes on with the next notice and so keeps the order.
func (db *DB) deliverPostponed() {
	postponed := &db.notifier.postponed
	if postponed.len() == 0 {
		return
	}
	outer, cause := db.frame, db.hub.Cause()
	db.deriving = false
	for postponed.len() != 0 {
		n := postponed.pop()
		db.origin = n.origin
		db.hub.SetCause(n.cause)
		if n.hook != nil {
			db.notify(n.hook[:], n.key, nil)
		} else {
			n.deliver()
		}
	}
	db.frame = outer
	db.hub.SetCause(cause)
}

// A fifo is a queue that reuses its memory.
type fifo[T any] struct {
	items []T
	next  int
}

func (f *fifo[T]) len() int { return len(f.items) - f.next }

func (f *fifo[T]) push(item T) { f.items = append(f.items, item) }

func (f *fifo[T]) pop() (item T) {
	item, f.items[f.next] = f.items[f.next], item
	if f.next++; f.next == len(f.items) {
		f.items, f.next = f.items[:0], 0
	}
	return item
}
