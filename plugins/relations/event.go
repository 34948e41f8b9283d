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
func (r *Relation[R]) Linked() *core.Stream[Event[R]] { return r.streams[linked] }

// Unlinked returns the stream of links that have been removed, also by the death
// of either end. A link that is replaced is unlinked before the new one is linked,
// and both subscribers find the new one in place. Any goroutine may call it.
func (r *Relation[R]) Unlinked() *core.Stream[Event[R]] { return r.streams[unlinked] }

type eventKind uint8

const (
	linked eventKind = iota
	unlinked
	refused
	eventKinds
)

var eventNames = [eventKinds]string{" linked", " unlinked", " refused"}

// A pendingEvent is about a change that is half made. One change to a source may
// remove and add several links, and subscribers must find it complete.
type pendingEvent[R any] struct {
	event Event[R]
	kind  eventKind
}

// addEvent takes the event's data from an edge.
func (r *relation) addEvent(kind eventKind, source, target core.Key, data edgeID) {
	if r.hasSubscribers(kind) || r.hasEvents { // a subscriber of an earlier event may yet subscribe to this one
		r.hasEvents = true
		r.store.addEvent(kind, source, target, data)
	}
}

func (r *relation) hasSubscribers(kind eventKind) bool {
	return len(r.sources[kind].Subscribers()) != 0
}

// addError has an error reported with the pending events, since the handler may read the relation.
func (r *relation) addError(err error) { r.hasEvents, r.errors = true, append(r.errors, err) }

// publish sends the pending events. Call it when the index agrees with the
// component, and with the world held, so that no subscriber can add to them.
func (r *relation) publish() {
	if r.hasEvents {
		r.hasEvents = false
		if r.store.publish(); r.errors != nil {
			r.reportErrors()
		}
	}
}

func (r *relation) reportErrors() {
	pending := r.errors
	r.errors = nil
	for _, err := range pending {
		r.db.Protect(func() { r.db.Report(err) })
	}
}
