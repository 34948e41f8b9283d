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

func (r *Room) attempt(as *agent, fn func()) error {
	outer := r.labels
	r.label(as.labels)
	err := r.db.Guard(func() {
		as.actor.Run(func() {
			fn()
			if !r.db.Held() { // else whoever holds it is inside a perform of its own
				r.db.Settle()
			}
		})
	})
	r.label(outer)
	return err
}

// label labels this goroutine, and so those that it goes on to start.
func (r *Room) label(labels context.Context) {
	r.labels = labels
	pprof.SetGoroutineLabels(labels)
}
