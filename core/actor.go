package core

// An Actor is a named piece of logic, such as a system. What runs as an actor
// is blamed by name for a panic and shown by name in a trace, and subscriptions
// made [As] an actor run in the order of its rank.
type Actor struct {
	hub  *Hub
	name string
	rank int

	selective bool
	skipped   bool // in the innermost run; it is right only while tracing
}

// NewActor returns an actor of rank 0.
func (h *Hub) NewActor(name string) *Actor { return &Actor{hub: h, name: name} }

// Name returns the actor's name.
func (a *Actor) Name() string { return a.name }

// SetRank moves all of the actor's subscriptions. Lower ranks run first.
func (a *Actor) SetRank(rank int) {
	if a.rank != rank {
		a.rank = rank
		a.hub.ranks++
		a.hub.Revise()
	}
}

// Run calls fn as the actor. If fn panics, [Hub.Running] goes on naming the
// actor, so that whoever recovers can tell where the panic came from.
func (a *Actor) Run(fn func()) {
	h := a.hub
	outer, cause := h.running, h.cause
	h.running = a
	if h.Tracing() {
		a.runTraced(fn)
	} else {
		fn()
	}
	h.running, h.cause = outer, cause
}

func (a *Actor) runTraced(fn func()) {
	h, outer := a.hub, a.skipped
	forEvent := h.cause != 0 && h.cause == h.lastEvent
	h.record(SpanRun, a.name, Key{})
	run := h.cause
	a.skipped = a.selective
	if fn(); a.skipped && forEvent {
		h.cause = run
		h.Note(SpanSkip, a.name, Key{})
	}
	a.skipped = outer
}

// Skip tells a trace that the actor does not act on the event that it is running for,
// as when a filter rejects that. The run then ends with a [SpanSkip].
func (a *Actor) Skip() { a.skipped = true }

// SkipByDefault has each of the actor's runs count as skipped unless it calls [Actor.Act].
// It suits an actor that has many reasons to skip an event.
func (a *Actor) SkipByDefault() { a.selective = true }

// Act is the opposite of [Actor.Skip].
func (a *Actor) Act() { a.skipped = false }

// Running returns the innermost actor that is running, or nil.
func (h *Hub) Running() *Actor { return h.running }

// Unwind makes outer the running actor again, after a panic has been recovered.
func (h *Hub) Unwind(outer *Actor) { h.running = outer }
