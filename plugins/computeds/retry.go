package computeds

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file keeps a panic in a user's function from spoiling a computed for good.
//
// If the function of a Map panics for one entity, the guard gets the panic, the
// other entities are worked out, and the entity is noted as a failure. The Map's
// job tries its failures again each time that it has run. If any are left, it runs
// again in the next Settle, and not in this one, which could then never end.

// A retrier is the part of a graph that tries again in the next Settle.
type retrier struct {
	retry   *database.Job // runs the retries, in StageReport
	retries []*node       // the jobs that have failures, and the values and shadows that owe a push
}

func (n *node) retryLater() {
	g := n.graph
	if !n.awaitsRetry {
		n.awaitsRetry, g.retries = true, append(g.retries, n)
	}
	g.retry.RequestLater()
}

func (g *graph) runRetries() {
	due := len(g.retries)
	for i := range due {
		n := g.retries[i]
		if n.awaitsRetry = false; n.job != nil {
			n.request()
		} else if n.owesPush && n.value.isWanted(n) {
			g.peeking = n.isShadow
			if !g.try(retry, n.update) { // if it works, the update asks for the push
				n.retryLater()
			}
			g.peeking = false
		}
	}
	g.retries = slices.Delete(g.retries, 0, due)
}

// An attempt says whether a function has already panicked for the same input.
type attempt bool

const (
	firstTry attempt = false // a panic goes to the guard
	retry    attempt = true  // a panic is dropped, since the guard has had it once
)

// try calls fn, and reports whether it returned.
func (g *graph) try(a attempt, fn func()) (ok bool) {
	if a == retry {
		return g.db.Guard(fn) == nil
	}
	g.db.Protect(func() {
		fn()
		ok = true
	})
	return ok
}

// failures are the entities for which a computed's function has panicked.
type failures struct{ core.KeyMap[failure] }

type failure struct {
	stamp   database.Stamp
	retried bool
}

// note records the outcome of an attempt for key.
func (f *failures) note(g *graph, key core.Key, a attempt, ok bool) {
	if !ok {
		entry, _ := f.Put(key)
		*entry = failure{g.db.Stamp(), a == retry}
	} else if f.Len() != 0 {
		f.Delete(key)
	}
}

// retryAll calls redo, which must note its outcome, for each new failure. It does
// so for the old ones only until one fails again, because panics are slow.
func (f *failures) retryAll(job *node, redo func(core.Key, attempt)) {
	if f.Len() == 0 {
		return
	}
	g, stuck := job.graph, false
	for key, entry := range f.All() {
		if old := entry.retried; !old || !stuck {
			g.db.WithStamp(entry.stamp, func() { redo(key, retry) })
			stuck = stuck || old && f.Get(key) != nil
		}
	}
	if f.Len() != 0 {
		job.retryLater()
	}
}
