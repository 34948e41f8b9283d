package views

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file makes views true again after a handler has panicked, and after
// ErrCascade has dropped events.
//
// Say that Update panics for one ship, under a guard. The guard gets the panic, the
// view is still activated, and the other ships get theirs. When the world settles,
// Update is called for that ship once more. If it panics again, the view waits for
// the ship's next update.

// An absence says why a member has no view.
type absence uint8

const (
	givenUp  absence = iota // Create returned an error, or the view was dropped
	panicked                // Create panicked, and is called again at the member's next update
)

// call runs a function of the handler, and reports whether it returned.
func (r *resolver) call(fn func()) (ok bool) {
	r.db.Protect(func() {
		fn()
		ok = true
	})
	return ok
}

// retryLater has a member's view made or updated once more, as the world settles.
func (r *resolver) retryLater(key core.Key) {
	if run := r.run; run != nil && !run.retrying {
		run.failed = append(run.failed, key)
		run.retry.Request()
	}
}

// retryFailed drops the panics that come again, since the guard has had them once.
func (r *resolver) retryFailed(run *run) {
	failed := run.failed
	run.failed, run.retrying = nil, true
	for _, key := range failed {
		if r.run == run {
			_ = r.db.Guard(func() { r.refresh(key) })
		}
	}
	run.retrying = false
}

// followHistory catches up with the events that ErrCascade has dropped. It waits
// until computed groups are true again.
func (r *resolver) followHistory(e database.HistoryEvent) {
	if e.Reason == database.ByCascade && e.Step == database.HistorySettled {
		r.sync(r.run)
	}
}

// sync makes the views agree with the members, whatever events were missed.
func (r *resolver) sync(run *run) {
	run.started = true
	for _, b := range slices.Clone(r.bindings) {
		switch {
		case r.run != run:
			return
		case !r.members.Contains(b.key):
			r.end(b.key, true)
		default:
			if len(r.inputs) != 0 {
				r.refresh(b.key)
			}
			r.activate(b.key, r.shouldBeActive(b.key))
		}
	}
	for key := range r.absent.All() {
		if !r.members.Contains(key) {
			r.absent.Delete(key)
		}
	}
	for key := range r.members.All() {
		if r.run != run {
			return
		}
		r.join(key)
	}
}
