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
	emitter emitter
	events  []T // those that some subscriber has yet to get
}

// emitter is the part of an Emitter that does not depend on its type.
type emitter struct {
	db      *DB
	source  *core.AnySource
	eventAt func(index int) any // returns a pointer into Emitter.events or, for -1, empties that
	users   int                 // the calls of Publish and the notices that still need their event
}

// NewEmitter returns the emitter of a new stream.
func NewEmitter[T any](db *DB, name string) *Emitter[T] {
	e := new(Emitter[T])
	e.emitter = emitter{db: db, source: core.NewAnySource(db.hub, name), eventAt: func(index int) any {
		if index >= 0 {
			return &e.events[index]
		}
		clear(e.events)
		e.events = e.events[:0]
		return nil
	}}
	return e
}

// Stream returns the end to give to consumers. Any goroutine may call it.
func (e *Emitter[T]) Stream() *core.Stream[T] { return core.StreamOf[T](e.emitter.source) }

// Source returns the stream's source, for [core.AnySource.OnSubscribe] and its like.
func (e *Emitter[T]) Source() *core.AnySource { return e.emitter.source }

// Publish gives event to the subscribers, as callbacks. Derived ones get it before Publish
// returns, and so does logic, unless the caller is derived code. Then logic gets it, with its
// origin, when derived state has caught up with the change or the settling that is under way.
// No later event overtakes it.
func (e *Emitter[T]) Publish(event T) {
	if len(e.emitter.source.Subscribers()) != 0 {
		e.events = append(e.events, event)
		e.emitter.publish(len(e.events) - 1)
	}
}

// Close ends every subscription and completes the observers, once they have been told all
// that was published.
func (e *Emitter[T]) Close() { e.emitter.close() }

func (e *emitter) close() { e.db.afterPostponed(e.source.Close) }

func (e *emitter) publish(index int) {
	db, subs := e.db, e.source.Subscribers()
	db.Hold()
	e.users += len(subs)
	for _, sub := range subs {
		if !sub.IsDerived() {
			db.postpone(notice{emitter: e, sub: sub, index: index})
		}
	}
	outer := db.deriving
	db.deriving = true
	for i := 0; i < len(subs) && subs[i].IsDerived(); i++ {
		e.deliver(subs[i], index)
	}
	if db.deriving = outer; !outer && len(subs) != 0 {
		db.deliverPostponed()
	}
	db.Release()
}

func (e *emitter) deliver(sub *core.AnySubscriber, index int) {
	e.source.PublishTo(sub, e.eventAt(index))
	if e.users--; e.users == 0 {
		e.eventAt(-1)
	}
}

// A notice is one event for one of logic's subscribers.
type notice struct {
	origin Origin
	cause  core.SpanID

	// It is one of three things: an event of a Feed, an event of an Emitter, or a function.
	hook *[1]hook
	key  core.Key

	emitter *emitter
	sub     *core.AnySubscriber
	index   int

	fn func()
}

func (db *DB) postpone(n notice) {
	n.origin, n.cause = db.origin, db.hub.Cause()
	db.notifier.postponed.push(n)
}

// afterPostponed calls fn now or, if events are postponed, when they have been delivered.
func (db *DB) afterPostponed(fn func()) {
	if db.notifier.postponed.len() == 0 {
		fn()
	} else {
		db.postpone(notice{fn: fn})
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
		switch {
		case n.hook != nil:
			db.notify(n.hook[:], n.key, nil)
		case n.emitter != nil:
			n.emitter.deliver(n.sub, n.index)
		default:
			n.fn()
		}
	}
	db.frame = outer
	db.hub.SetCause(cause)
}

// notices is a queue that reuses its memory.
type notices struct {
	items  []notice
	next   int
	pushed uint32 // how many there have ever been; it may wrap around
}

// holds reports whether the notice that made pushed n still waits.
func (q *notices) holds(n uint32) bool { return q.pushed-n < uint32(q.len()) }

func (q *notices) len() int { return len(q.items) - q.next }

// waiting is a cheaper len() != 0. pop empties items when it takes the last.
func (q *notices) waiting() bool { return len(q.items) != 0 }

func (q *notices) push(n notice) { q.items, q.pushed = append(q.items, n), q.pushed+1 }

func (q *notices) pop() (n notice) {
	n, q.items[q.next] = q.items[q.next], n
	if q.next++; q.next == len(q.items) {
		q.items, q.next = q.items[:0], 0
	}
	return n
}
