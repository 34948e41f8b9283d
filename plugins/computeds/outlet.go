package computeds

import (
	"maps"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An outlet is the part of a value that tells others of its results.
type outlet[T any] struct {
	source  *core.Source[T]
	courier *database.Deferred[delivery[T]]
	sent    map[*core.Subscriber[T]]T // the last result that each was given
	swept   int                       // len(sent) when it was last rid of those who had left
}

type delivery[T any] struct {
	to     *core.Subscriber[T]
	result T
}

func (v *Value[T]) open() {
	db, name := v.node.graph.db, v.node.name
	v.out.source = core.NewSource[T](db.Hub(), name)
	v.out.source.OnSubscribe(v.greet)
	v.out.courier = database.NewDeferred(db, "subscribers of "+name, v.deliver)
}

func (v *Value[T]) greet(sub *core.Subscriber[T]) {
	g := v.node.graph
	sub.Start()
	switch {
	case !sub.IsObserver():
		g.db.Hold()
		v.node.update()
		v.deliver(delivery[T]{sub, v.result})
		g.db.Release()
	case g.scheduled: // the world is half way
		g.pushes.add(v.shadow())
	default:
		g.pushToObservers(v.shadow())
	}
}

// pushToSubscribers queues its calls, so that every value is worked out before
// any subscriber can change an input.
func (v *Value[T]) pushToSubscribers() {
	if !v.out.source.Subscribed() {
		return
	}
	v.node.update()
	for _, sub := range v.out.source.Subscribers() {
		if !sub.IsObserver() {
			v.out.courier.Call(delivery[T]{sub, v.result})
		}
	}
}

func (v *Value[T]) pushToObservers() {
	if !v.out.source.Observed() {
		return
	}
	v.shadow().update()
	for _, sub := range v.out.source.Subscribers() {
		if sub.IsObserver() {
			v.deliver(delivery[T]{sub, v.peeked})
		}
	}
}

func (v *Value[T]) deliver(d delivery[T]) {
	last, known := v.out.sent[d.to]
	if d.to.Ended() || known && v.equal(last, d.result) {
		return
	}
	if !known {
		v.out.makeRoom()
	}
	v.out.sent[d.to] = d.result
	hub := v.node.graph.db.Hub()
	cause := hub.Cause()
	if hub.Tracing() && !d.to.IsObserver() {
		hub.Record(core.SpanEvent, v.node.name, core.Key{})
	}
	d.to.Deliver(d.result)
	hub.SetCause(cause)
}

// makeRoom readies sent for a newcomer, in O(1) on average.
func (o *outlet[T]) makeRoom() {
	if o.sent == nil {
		o.sent = map[*core.Subscriber[T]]T{}
	}
	if len(o.sent) > 2*o.swept {
		maps.DeleteFunc(o.sent, func(sub *core.Subscriber[T], _ T) bool { return sub.Ended() })
		o.swept = len(o.sent)
	}
}
