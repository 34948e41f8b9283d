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

// A pendingEvent is about a change that is half made. One change to a source may
// remove and add several links, and subscribers must find it complete.
type pendingEvent[R any] struct {
	event   Event[R]
	emitter *database.Emitter[Event[R]]
}

func (r *Relation[R]) addEvent(emitter *database.Emitter[Event[R]], source, target core.Key, data R) {
	r.events = append(r.events, pendingEvent[R]{Event[R]{source, target, data, r.db.Origin()}, emitter})
}

// publish sends the pending events. Call it when the index agrees with the
// component, and with the world held, so that no subscriber can add to them.
func (r *Relation[R]) publish() {
	events := r.events
	r.events = events[:0]
	for i := range events {
		events[i].emitter.Publish(events[i].event)
	}
	clear(events)
}
