package computeds

import (
	"maps"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file tells the subscribers and observers of values of their results.
//
// It runs in StageReport, when all else has caught up. If the width and the area
// both have subscribers, and the width's subscriber sets the height, then the
// area's subscriber still gets the area that goes with that width: every result
// is worked out before the first is delivered. The new area follows in the next
// round.

// A reporter is the part of a graph that pushes results.
type reporter struct {
	report   *database.Job // runs the pushes, in StageReport
	pushes   agenda        // the values and shadows that may differ
	due      []task        // the values whose results wait to be delivered
	observed []*node       // shadows, which wait until the values are up to date
}

func (g *graph) runPushes() {
	hub := g.db.Hub()
	cause := hub.Cause()
	for len(g.pushes) != 0 {
		if t := g.pushes.take(); t.node.isShadow {
			g.observed = append(g.observed, t.node)
		} else if hub.SetCause(t.cause); t.node.value.prepare() {
			g.due = append(g.due, t)
		}
	}
	g.pushShadows(g.observed...)
	for _, t := range g.due {
		hub.SetCause(t.cause)
		t.node.value.pushToSubscribers()
	}
	hub.SetCause(cause)
	clear(g.observed)
	clear(g.due)
	g.observed, g.due = g.observed[:0], g.due[:0]
}

func (g *graph) pushShadows(shadows ...*node) {
	g.peeking = true
	defer func() { g.peeking = false }()
	for _, n := range shadows {
		n.value.pushToObservers()
	}
}

// updateForPush brings n up to date, and reports whether it could. If its function
// panics twice, the push waits until a change, a read or the next Settle has made it run again.
func (n *node) updateForPush() bool {
	g := n.graph
	n.owesPush = false
	ok := g.try(firstTry, n.update) || g.try(retry, n.update)
	if n.owesPush = !ok; !ok {
		n.retryLater()
	}
	return ok
}

// An outlet is the part of a value that tells others of its results.
type outlet struct {
	source *core.AnySource
	due    box                         // the result that is to be delivered
	to     []*core.AnySubscriber       // and to whom
	sent   map[*core.AnySubscriber]box // the last result that each was given
	swept  int                         // len(sent) when it was last rid of those who had left
}

func (v *value) greet(sub *core.AnySubscriber) {
	g := v.node.graph
	sub.Start()
	switch {
	case !sub.IsObserver():
		g.db.Hold()
		if v.node.updateForPush() {
			v.deliver(sub, v.result)
		}
		g.db.Release()
	case g.report.Pending(): // the world is half way
		g.pushes.add(v.shadow(), 0)
	default:
		g.pushShadows(v.shadow())
	}
}

// isWanted reports whether anybody waits for the result of n, which is the value's node or its shadow.
func (v *value) isWanted(n *node) bool {
	if n.isShadow {
		return v.out.source.Observed()
	}
	return v.out.source.Subscribed()
}

// prepare works the result out if there are subscribers, and reports whether it did.
func (v *value) prepare() bool {
	if !v.out.source.Subscribed() || !v.node.updateForPush() {
		return false
	}
	v.typ.assign(v.out.due.address, v.result.address)
	v.out.to = v.out.source.Subscribers()
	return true
}

func (v *value) pushToSubscribers() {
	for _, sub := range v.out.to {
		if !sub.IsObserver() {
			v.deliver(sub, v.out.due)
		}
	}
	v.out.to = nil
}

func (v *value) pushToObservers() {
	if !v.out.source.Observed() || !v.shadow().updateForPush() {
		return
	}
	for _, sub := range v.out.source.Subscribers() {
		if sub.IsObserver() {
			v.deliver(sub, v.peeked)
		}
	}
}

func (v *value) deliver(sub *core.AnySubscriber, result box) {
	last, known := v.out.sent[sub]
	if sub.Ended() || known && v.typ.equal(last.address, result.address) {
		return
	}
	if !known {
		v.out.makeRoom()
		last = v.typ.newBox()
		v.out.sent[sub] = last
	}
	v.typ.assign(last.address, result.address)
	db := v.node.graph.db
	hub := db.Hub()
	cause := hub.Cause()
	if hub.Tracing() {
		hub.RecordEvent(v.node.name, core.Key{}, sub)
	}
	db.Protect(func() { sub.Deliver(last.pointer) })
	hub.SetCause(cause)
}

// makeRoom readies sent for a newcomer, in O(1) on average.
func (o *outlet) makeRoom() {
	if o.sent == nil {
		o.sent = map[*core.AnySubscriber]box{}
	}
	if len(o.sent) > 2*o.swept {
		maps.DeleteFunc(o.sent, func(sub *core.AnySubscriber, _ box) bool { return sub.Ended() })
		o.swept = len(o.sent)
	}
}
