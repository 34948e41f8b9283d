package core

// A SpanID identifies a [Span] among those of one trace. Zero is "no cause".
type SpanID uint32

// A SpanType says what a [Span] stands for.
type SpanType uint8

// The types of span.
const (
	SpanRun    SpanType = iota + 1 // an actor ran
	SpanChange                     // an entity was spawned, edited or destroyed
	SpanEvent                      // a stream gave an event to a subscriber
)

// A Span is one thing that happened. Following Cause leads back, across queues,
// to the system that started it.
type Span struct {
	ID, Cause SpanID
	Type      SpanType
	Name      string // of the actor, the change or the stream
	Key       Key    // the entity concerned, if any
}

type tracer struct {
	hook        func(Span)
	last, cause SpanID
}

// Trace sends every span to hook, which must not touch the world, until it is
// called again with nil. A world that is not traced pays nothing.
func (h *Hub) Trace(hook func(Span)) {
	h.hook, h.cause = hook, 0
	h.Revise()
}

// Tracing reports whether a hook is set.
func (h *Hub) Tracing() bool { return h.hook != nil }

// Record reports a span, and makes it the cause of those that follow until
// [Hub.SetCause]. It does nothing unless a hook is set.
func (h *Hub) Record(t SpanType, name string, key Key) {
	if h.hook != nil {
		h.last++
		h.hook(Span{ID: h.last, Cause: h.cause, Type: t, Name: name, Key: key})
		h.cause = h.last
	}
}

// Cause returns the span that is under way. Keep it with work that is put off,
// and pass it to [Hub.SetCause] when that work is done.
func (h *Hub) Cause() SpanID { return h.cause }

// SetCause makes id the cause of the spans that follow.
func (h *Hub) SetCause(id SpanID) { h.cause = id }
