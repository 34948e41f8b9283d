package relations

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An Event is a link that was made or removed. For one source and target, the two
// alternate strictly.
type Event[R any] struct {
	Source, Target core.Key
	// Data is the link's: when it was removed, the last that it had.
	Data   R
	Origin database.Origin
}

// Linked returns the stream of new links, however they came about. Subscribers
// are callbacks, and find the link in place. Any goroutine may call it.
func (r *Relation[R]) Linked() *core.Stream[Event[R]] { return r.linked.Stream() }

// Unlinked returns the stream of links that have been removed, also by the death
// of either end. A link that is replaced is unlinked before the new one is linked,
// and both subscribers find the new one in place. Any goroutine may call it.
func (r *Relation[R]) Unlinked() *core.Stream[Event[R]] { return r.unlinked.Stream() }

// A notice is an event that waits until the index and the component agree.
type notice[R any] struct {
	event  Event[R]
	stream *core.Source[Event[R]]
}

func (r *Relation[R]) post(stream *core.Source[Event[R]], source, target core.Key, data R) {
	r.outbox = append(r.outbox, notice[R]{Event[R]{source, target, data, r.db.Origin()}, stream})
}

// publish sends what was posted. The world must be held.
func (r *Relation[R]) publish() {
	if len(r.outbox) == 0 {
		return
	}
	defer r.resume()
	for r.sent < len(r.outbox) {
		n := &r.outbox[r.sent]
		r.sent++
		n.stream.Publish(n.event)
	}
	clear(r.outbox)
	r.outbox, r.sent = r.outbox[:0], 0
}

// resume has the events that a subscriber's panic left behind sent later.
func (r *Relation[R]) resume() {
	if len(r.outbox) != 0 {
		r.requests.Call(request[R]{verb: toCatchUp})
	}
}
