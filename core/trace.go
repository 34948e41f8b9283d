package core

import "slices"

// A SpanID identifies a [Span] among those of one trace. Zero is "no cause".
type SpanID uint32

// A SpanType says what a [Span] stands for.
type SpanType uint8

// The types of span.
const (
	SpanRun     SpanType = iota + 1 // an actor ran
	SpanChange                      // an entity was spawned, edited or destroyed
	SpanEvent                       // a stream gave an event to a subscriber
	SpanSkip                        // the actor whose run is the cause did not act on its event; see [Actor.Skip]
	SpanHandOff                     // the event that is the cause was kept for an actor to handle later; see [For]
	SpanUpdate                      // derived state was brought up to date
	SpanWrite                       // a component was written; see database.DB.TraceWrites
)

// A Span is one thing that happened. Following Cause leads back, across queues,
// to the system that started it.
type Span struct {
	ID, Cause SpanID
	Type      SpanType
	Name      string // of the actor, the change, the stream, the derived state or the component
	Key       Key    // the entity concerned, if any
}

type tracer struct {
	hooks       []*func(Span)
	last, cause SpanID
	lastEvent   SpanID
	recipient   *AnySubscriber // while the hooks are told of an event
}

// Trace sends every span to hook, which must not touch the world, until stop is
// called. A world that is not traced pays nothing.
func (h *Hub) Trace(hook func(Span)) (stop func()) {
	if hook == nil {
		panic("core: Trace with a nil hook: to end a trace, call the function that Trace returned")
	}
	h.setHooks(append(h.hooks, &hook))
	return func() {
		h.setHooks(slices.DeleteFunc(slices.Clone(h.hooks), func(other *func(Span)) bool { return other == &hook }))
	}
}

func (h *Hub) setHooks(hooks []*func(Span)) {
	if len(hooks) == 0 || len(h.hooks) == 0 {
		h.cause = 0
	}
	h.hooks = hooks
	h.Revise()
}

// Tracing reports whether there is a hook.
func (h *Hub) Tracing() bool { return len(h.hooks) != 0 }

// Record reports a span, and makes it the cause of those that follow until
// [Hub.SetCause]. It does nothing unless there is a hook.
func (h *Hub) Record(t SpanType, name string, key Key) {
	if h.Tracing() {
		h.record(t, name, key)
	}
}

func (h *Hub) record(t SpanType, name string, key Key) {
	h.last++
	span := Span{ID: h.last, Cause: h.cause, Type: t, Name: name, Key: key}
	for _, hook := range h.hooks {
		h.protect(func() { (*hook)(span) })
	}
	h.cause = h.last
}

// Note is [Hub.Record] for a span that causes nothing.
func (h *Hub) Note(t SpanType, name string, key Key) {
	if h.Tracing() {
		h.note(t, name, key)
	}
}

func (h *Hub) note(t SpanType, name string, key Key) {
	cause := h.cause
	h.record(t, name, key)
	h.cause = cause
}

// RecordEvent is [Hub.Record] for an event that a subscriber is about to be given. It
// leaves out observers, unless they observe for an actor.
func (h *Hub) RecordEvent(stream string, key Key, to *AnySubscriber) {
	owner := to.state.owner
	if !h.Tracing() || to.IsObserver() && owner == nil {
		return
	}
	h.recipient = to
	h.record(SpanEvent, stream, key)
	h.recipient, h.lastEvent = nil, h.last
	if owner != nil {
		h.note(SpanHandOff, owner.name, Key{})
	}
}

// Recipient returns the subscriber that the [SpanEvent] which a hook is being told of is
// for, or nil. An event has a span for each subscriber, and this tells those apart from
// the spans of several events.
func (h *Hub) Recipient() *AnySubscriber { return h.recipient }

// Cause returns the span that is under way. Keep it with work that is put off,
// and pass it to [Hub.SetCause] when that work is done.
func (h *Hub) Cause() SpanID { return h.cause }

// SetCause makes id the cause of the spans that follow.
func (h *Hub) SetCause(id SpanID) { h.cause = id }
