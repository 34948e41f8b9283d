package reactive

// ThrottleLatest is a throttle and a debounce in one, and is saved and rewound as those two parts.
// The throttle's window says whether a value may pass now. One that may not waits in the debouncer,
// until the window ends. With a window of 10:
//
//	time       0   3   7   10      25  27  stop
//	comes      a   b   c           d   e
//	passed on  a           c       d       e

import (
	"container/list"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// ThrottleLatest passes on the latest value at most once in each window of simulation time, and
// always the final one. A value that comes after a quiet window is passed on at once. The last of
// those that come within a window is passed on when that ends, in the system's turn, or when the
// system stops.
//
// If values are about members, each has its own window, which ends with nothing if it leaves.
// Off the loop, use [core.ThrottleLatest].
func (t Trigger[T]) ThrottleLatest(window time.Duration) Trigger[T] {
	return Trigger[T]{spec: t.spec.throttleLatest(window, t.sample)}
}

//go:noinline
func (t trigger) throttleLatest(window time.Duration, sample any) trigger {
	return trigger{addressed: t.addressed, owned: t.owned, open: func(l link, emit emitter) (func(), error) {
		if err := l.needTime("ThrottleLatest", window, 0); err != nil {
			return nil, err
		}
		windows, err := l.newThrottler()
		if err != nil {
			return nil, err
		}
		pass := func(key core.Key, value any) {
			windows.shut(key, window)
			emit(key, value)
		}
		d, err := t.newDebouncer(l, pass, sample)
		if err != nil {
			return nil, err
		}
		stop, err := t.start(l, func(key core.Key, value any) {
			// A value that is due and only waits for the system's turn is replaced, and not overtaken.
			if reopens := windows.reopens[key]; d.pending[key] != nil || l.now() < reopens && !l.flushing {
				d.hold(key, value, reopens)
			} else {
				pass(key, value)
			}
		})
		if err != nil {
			return nil, err
		}
		listed := l.finalValues.PushBack(d)
		stopLeaving := both(l.onLeave(windows.leave), l.onLeave(d.leave))
		return func() {
			l.finalValues.Remove(listed)
			stop()
			stopLeaving()
			d.stop()
		}, nil
	}}
}

// A flusher has the values that a system must pass on before it stops.
type flusher struct {
	finalValues list.List // of the *debouncer of each ThrottleLatest that is open
	flushing    bool      // they are being passed on, although the system is no longer active
}

// flush passes on the values that wait in a ThrottleLatest, in the order in which they are due.
func (r *reactor) flush() {
	var waiting []*timer
	for e := r.finalValues.Front(); e != nil; e = e.Next() {
		for _, b := range e.Value.(*debouncer).pending {
			waiting = append(waiting, &b.timer)
		}
	}
	slices.SortFunc(waiting, func(a, b *timer) int {
		if a.before(b) {
			return -1
		}
		return 1
	})
	r.flushing = true
	for _, t := range waiting {
		if t.isSet() { // else an earlier handler has made its member leave
			r.touch(t.entry)
			r.db.Protect(func() { r.handle(t.origin, func() { t.fire(t) }) })
		}
	}
	if re, ok := r.work.(*reaction); ok && r.finalValues.Len() != 0 && !re.handling {
		re.handleWaiting() // with Collect, a final value may be in the backlog
	}
	r.flushing = false
}
