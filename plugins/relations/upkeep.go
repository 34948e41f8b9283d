package relations

import "github.com/shoal-ecs/shoal/core"

// A task is work of the relation's own that waits for its turn in the world's queue.
type task struct {
	kind   taskKind
	source core.Key // of reconcileSource and removeEmpty
}

type taskKind uint8

const (
	resyncIndex taskKind = iota
	reconcileSource
	removeEmpty
)

func (r *relation) runTask(t task) {
	switch t.kind {
	case resyncIndex:
		if r.needsResync {
			r.resync()
		}
	case reconcileSource:
		r.reconcile(t.source, r.live())
		r.publish()
	case removeEmpty:
		if count, present := r.store.read(t.source); present && count == 0 {
			r.removeComponent(t.source)
		}
	}
}

// removeIfEmpty queues the removal of a component that has no links left. A doomed
// source is passed over, so that a generation of a cascade that only destroys stays
// free.
func (r *relation) removeIfEmpty(source core.Key) {
	if !r.db.Doomed(source) {
		r.upkeep.Call(task{removeEmpty, source})
	}
}
