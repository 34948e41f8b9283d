package reactive

import (
	"fmt"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// Interval fires every period of simulation time, counted from the start of the
// system or, within [PerMember], from when the member joined. It fires in the
// system's turn, at most once, with the number of periods that have ended since
// the last time, and never drifts.
func Interval(period time.Duration) Trigger[int] {
	return Trigger[int]{spec: trigger{timer: intervalTimer, wait: period}}
}

// Delay fires once, when wait has passed. It counts as [Interval] does. A wait
// that is negative has passed already.
func Delay(wait time.Duration) Trigger[struct{}] {
	return Trigger[struct{}]{spec: trigger{timer: delayTimer, wait: max(wait, 0)}}
}

type timerKind uint8

const (
	noTimer timerKind = iota
	delayTimer
	intervalTimer
)

func (t trigger) period() time.Duration {
	if t.timer == intervalTimer {
		return t.wait
	}
	return 0
}

func (t trigger) checkTimer(r *reactor) error {
	if t.timer == intervalTimer {
		return r.needTime("Interval", t.wait, 1)
	}
	return r.joinClock()
}

// An alarm is the timer of an [Interval] or a [Delay], as a part.
type alarm struct {
	r *reactor
	*timer
}

func (t trigger) startAlarm(l link, emit emitter) (stop func(), err error) {
	if err := t.checkTimer(l.reactor); err != nil {
		return nil, err
	}
	periods := new(int)
	a := alarm{l.reactor, &timer{entry: l.owner, period: t.period(), fire: func(t *timer) { emit(core.Key{}, l.rearm(t, periods)) }}}
	if err := l.remember(a); err != nil {
		return nil, err
	}
	l.setTimer(a.timer, l.after(t.wait))
	return func() { l.timers.cancel(a.timer) }, nil
}

// rearm returns the value of a timer that has fired and, if it is an Interval, sets it again.
func (r *reactor) rearm(t *timer, periods *int) (value any) {
	if t.period == 0 {
		return nothing
	}
	ended := (r.now()-t.due)/t.period + 1
	r.setTimer(t, t.due+ended*t.period)
	*periods = int(ended)
	return periods
}

// A throttler is the windows of a [Trigger.Throttle], by member.
type throttler struct {
	link
	reopens map[core.Key]time.Duration
}

// Throttle passes on a value, and then drops the others until window has passed
// in simulation time. If values are about members, each has its own window. To
// get the last of the dropped values too, use [Trigger.ThrottleLatest].
func (t Trigger[T]) Throttle(window time.Duration) Trigger[T] {
	return Trigger[T]{spec: t.spec.throttle(window)}
}

//go:noinline
func (t trigger) throttle(window time.Duration) trigger {
	return trigger{addressed: t.addressed, owned: t.owned, open: func(l link, emit emitter) (func(), error) {
		if err := l.needTime("Throttle", window, 0); err != nil {
			return nil, err
		}
		windows, err := l.newThrottler()
		if err != nil {
			return nil, err
		}
		stop, err := t.start(l, func(key core.Key, value any) {
			if l.now() >= windows.reopens[key] {
				windows.shut(key, window)
				emit(key, value)
			}
		})
		if err != nil {
			return nil, err
		}
		return both(stop, l.onLeave(windows.leave)), nil
	}}
}

func (l link) newThrottler() (*throttler, error) {
	t := &throttler{l, map[core.Key]time.Duration{}}
	return t, l.remember(t)
}

// shut begins a window for key.
func (t *throttler) shut(key core.Key, window time.Duration) {
	t.touch(t.entryOf(key))
	t.reopens[key] = t.after(window)
}

func (t *throttler) leave(key core.Key) {
	if _, ok := t.reopens[key]; ok {
		t.touch(key)
		delete(t.reopens, key)
	}
}

// Debounce passes on the latest value, in the system's turn, once no other has
// come for quiet in simulation time. If values are about members, each has its
// own wait, which ends with nothing if it leaves.
func (t Trigger[T]) Debounce(quiet time.Duration) Trigger[T] {
	return Trigger[T]{spec: t.spec.debounce(quiet, t.sample)}
}

//go:noinline
func (t trigger) debounce(quiet time.Duration, sample any) trigger {
	return trigger{addressed: t.addressed, owned: true, open: func(l link, emit emitter) (func(), error) {
		if err := l.needTime("Debounce", quiet, 0); err != nil {
			return nil, err
		}
		d, err := t.newDebouncer(l, emit, sample)
		if err != nil {
			return nil, err
		}
		stop, err := t.start(l, func(key core.Key, value any) { d.hold(key, value, l.after(quiet)) })
		if err != nil {
			return nil, err
		}
		return both(both(stop, l.onLeave(d.leave)), d.stop), nil
	}}
}

func (r *reactor) needTime(trigger string, d, least time.Duration) error {
	if d < least {
		return fmt.Errorf("reactive: %s(%v): the least is %v", trigger, d, least)
	}
	return r.joinClock()
}

type debouncer struct {
	link
	emit    emitter
	pool    *valuePool
	pending map[core.Key]*bounce
	spare   []*bounce
}

// A bounce is a value that waits for quiet.
type bounce struct {
	timer
	key   core.Key
	value any
}

func (t trigger) newDebouncer(l link, emit emitter, sample any) (*debouncer, error) {
	pool, err := t.newPool(sample)
	if err != nil {
		return nil, err
	}
	d := &debouncer{link: l, emit: emit, pool: pool, pending: map[core.Key]*bounce{}}
	return d, l.remember(d)
}

// hold keeps a value until it is due, in place of any that waits for the same key.
func (d *debouncer) hold(key core.Key, value any, due time.Duration) {
	value = d.pool.keep(value) // first, as a Clone may panic
	d.touch(d.entryOf(key))
	if journal := d.journal(); journal != nil {
		journal.OnRewind(d.undoer(key))
	}
	b := d.bounceOf(key)
	d.pool.release(b.value)
	b.value, b.origin = value, d.db.Origin()
	d.setTimer(&b.timer, due)
}

func (d *debouncer) bounceOf(key core.Key) *bounce {
	b, ok := d.pending[key]
	if ok {
		return b
	}
	if last := len(d.spare) - 1; last >= 0 {
		b, d.spare = d.spare[last], d.spare[:last]
	} else {
		b = d.newBounce()
	}
	b.key, b.entry, d.pending[key] = key, d.entryOf(key), b
	return b
}

func (d *debouncer) newBounce() *bounce {
	b := new(bounce)
	b.fire = func(*timer) {
		key, value := b.key, b.value
		b.value = nil
		if d.forget(key); d.concerns(key) { // a value can come while its member leaves, too late for onLeave
			d.emit(key, value)
		}
		d.pool.release(value)
	}
	return b
}

// undoer returns what takes back the value that is about to come for key, if it still
// waits by then. The value that it replaced waits again.
func (d *debouncer) undoer(key core.Key) func() {
	var replaced bounce
	if b := d.pending[key]; b != nil {
		replaced = *b
		b.value = nil // the undoing keeps it
	}
	serial := d.timers.serial + 1
	return func() {
		switch b := d.pending[key]; {
		case b == nil || b.serial != serial:
		case !replaced.isSet():
			d.forget(key)
		default:
			b.value = replaced.value
			d.restoreTimer(&b.timer, d.saveTimer(&replaced.timer, key))
		}
	}
}

func (d *debouncer) forget(key core.Key) {
	if b, ok := d.pending[key]; ok {
		d.timers.cancel(&b.timer)
		delete(d.pending, key)
		d.pool.release(b.value)
		b.value, d.spare = nil, append(d.spare, b)
	}
}

func (d *debouncer) leave(key core.Key) {
	if d.pending[key] != nil {
		d.touch(key)
		d.forget(key)
	}
}

// stop may go in map order, since timers fire by time and serial alone.
func (d *debouncer) stop() {
	for key := range d.pending {
		d.forget(key)
	}
}
