package core

// An Actor is a named piece of logic, such as a system. What runs as an actor
// is blamed by name for a panic and shown by name in a trace, and subscriptions
// made [As] an actor run in the order of its rank.
type Actor struct {
	hub  *Hub
	name string
	rank int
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
		h.Record(SpanRun, a.name, Key{})
	}
	fn()
	h.running, h.cause = outer, cause
}

// Running returns the innermost actor that is running, or nil.
func (h *Hub) Running() *Actor { return h.running }

// Unwind makes outer the running actor again, after a panic has been recovered.
func (h *Hub) Unwind(outer *Actor) { h.running = outer }
