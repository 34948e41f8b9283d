package computeds

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Diff is a change to one element of a [Collection], or to one of the [Totals].
type Diff[K, V any] struct {
	Key    K
	Type   database.EventType // Added, Changed or Removed
	Origin database.Origin
	Old    V // zero if Added
	New    V // zero if Removed
}

// newDiffEmitter returns an emitter that greets each newcomer, in its turn, with an
// Added for all that is present.
func newDiffEmitter[K, V any](g *graph, name string, present iter.Seq2[K, V]) *database.Emitter[Diff[K, V]] {
	db := g.db
	emitter := database.NewEmitter[Diff[K, V]](db, name)
	emitter.Source().OnSubscribe(func(sub *core.AnySubscriber) {
		replay := g.deferred("replay of " + name)
		if sub.IsDerived() {
			replay.Derived()
		}
		replay.Call(func() {
			sub.Start()
			for key, value := range present {
				db.Protect(func() { sub.Deliver(&Diff[K, V]{Key: key, Type: database.Added, Origin: db.Origin(), New: value}) })
			}
		})
	})
	return emitter
}
