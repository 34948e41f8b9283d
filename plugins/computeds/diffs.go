package computeds

import (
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

// diffs is the stream of a collection. It is zero for the one inside a Filter.
type diffs struct {
	emitter anyEmitter
	source  *core.AnySource
	send    sendDiff
}

// An anyEmitter is a database.Emitter of any type.
type anyEmitter interface {
	Source() *core.AnySource
	Close()
}

// A sendDiff makes a Diff, and gives it to one subscriber or, for nil, to all.
type sendDiff func(to *core.AnySubscriber, e database.Event, from, now address)

func (c *collection) openDiffs(emitter anyEmitter, send sendDiff) {
	db := c.graph.db
	c.diffs = diffs{emitter, emitter.Source(), send}
	c.graph.greetInTurn(c.diffs.source, func(sub *core.AnySubscriber) {
		for key, element := range c.present {
			db.Protect(func() {
				send(sub, database.Event{Key: key, Type: database.Added, Origin: db.Origin()}, c.values.at(0), element)
			})
		}
	})
}

// greetInTurn has each newcomer to a stream started and greeted, in its turn.
func (g *graph) greetInTurn(source *core.AnySource, greet func(*core.AnySubscriber)) {
	source.OnSubscribe(func(sub *core.AnySubscriber) {
		replay := g.deferred("replay of " + source.Name())
		if sub.IsDerived() {
			replay.Derived()
		}
		replay.Call(func() {
			sub.Start()
			greet(sub)
		})
	})
}
