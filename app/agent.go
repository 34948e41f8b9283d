package app

import (
	"context"
	"runtime/pprof"

	"github.com/shoal-ecs/shoal/core"
)

// An agent is what work on the loop is done in the name of: a system, or the
// inbox.
type agent struct {
	actor  *core.Actor
	labels context.Context // for profiles; made once, so that a tick allocates nothing
}

func (r *Room) newAgent(name string) agent {
	return agent{r.db.Hub().NewActor(name), pprof.WithLabels(context.Background(), pprof.Labels("room", r.name, "system", name))}
}

// perform runs fn as an agent and settles the world. A panic stops the room.
func (r *Room) perform(as *agent, fn func()) { r.Fail(r.attempt(as, fn)) }

// attempt is perform, but returns the panic.
func (r *Room) attempt(as *agent, fn func()) error {
	outer, settled := r.labels, false
	r.label(as.labels)
	err := r.db.Guard(func() {
		as.actor.Run(func() {
			fn()
			if settled = !r.db.Held(); settled {
				r.db.Settle()
			}
		})
	})
	// If the world is still held, whoever holds it is inside a perform of its own, and
	// will settle. Otherwise fn recovered a panic inside a loop, which Guard has now closed.
	if !settled && err == nil && !r.db.Held() {
		err = r.db.Guard(func() { as.actor.Run(r.settle) })
	}
	r.label(outer)
	return err
}

// protect calls one of several user's functions that share a perform, so that a loop
// which it leaves open does not hold the world for the next. It reports false if fn
// panicked; the perform then fails.
func (r *Room) protect(fn func()) (returned bool) {
	r.db.Protect(func() {
		fn()
		returned = true
	})
	return returned
}

// batch calls fn, and then sends observers its events as one batch. It is guarded
// because sending first runs the hub's posted tasks, which call the user's code.
func (r *Room) batch(fn func()) { r.Fail(r.db.Guard(func() { r.db.Hub().Batch(fn) })) }

// label labels this goroutine, and so those that it goes on to start.
func (r *Room) label(labels context.Context) {
	r.labels = labels
	pprof.SetGoroutineLabels(labels)
}
