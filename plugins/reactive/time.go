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
	return Trigger[int]{open: func(l link, emit func(core.Key, int)) (func(), error) {
		if err := l.needTime("Interval", period, 1); err != nil {
			return nil, err
		}
		a := &alarm{reactor: l.reactor, period: period}
		t := &a.timer
		t.fire = func() {
			periods := (l.clock.now()-t.due)/period + 1
			l.setTimer(t, t.due+periods*period)
			emit(core.Key{}, int(periods))
		}
		return a.start(l, period)
	}}
}

// Delay fires once, when wait has passed. It counts as [Interval] does. A wait
// that is negative has passed already.
func Delay(wait time.Duration) Trigger[struct{}] {
	wait = max(wait, 0)
	return Trigger[struct{}]{open: func(l link, emit func(core.Key, struct{})) (func(), error) {
		if err := l.joinClock(); err != nil {
			return nil, err
		}
		a := &alarm{reactor: l.reactor, timer: timer{fire: func() { emit(core.Key{}, struct{}{}) }}}
		return a.start(l, wait)
	}}
}

// An alarm is the timer of an [Interval] or a [Delay].
type alarm struct {
	*reactor
	timer
	period time.Duration // zero for a Delay
}

func (a *alarm) start(l link, wait time.Duration) (stop func(), err error) {
	if err := l.remember(a); err != nil {
		return nil, err
	}
	a.setTimer(&a.timer, a.clock.after(wait))
	return func() { a.cancelTimer(&a.timer) }, nil
}

// A throttler is the windows of a [Trigger.Throttle], by member.
type throttler struct {
	link
	reopens map[core.Key]time.Duration
}

// Throttle passes on a value, and then drops the others until window has passed
// in simulation time. If values are about members, each has its own window.
func (t Trigger[T]) Throttle(window time.Duration) Trigger[T] {
	return Trigger[T]{addressed: t.addressed, owned: t.owned, open: func(l link, emit func(core.Key, T)) (func(), error) {
		if err := l.needTime("Throttle", window, 0); err != nil {
			return nil, err
		}
		reopens := map[core.Key]time.Duration{}
		if err := l.remember(&throttler{l, reopens}); err != nil {
			return nil, err
		}
		stop, err := t.start(l, func(key core.Key, value T) {
			if l.clock.now() >= reopens[key] {
				reopens[key] = l.clock.after(window)
				emit(key, value)
			}
		})
		if err != nil {
			return nil, err
		}
		return both(stop, l.onLeave(func(key core.Key) { delete(reopens, key) })), nil
	}}
}

// Debounce passes on the latest value, in the system's turn, once no other has
// come for quiet in simulation time. If values are about members, each has its
// own wait, which ends with nothing if it leaves.
func (t Trigger[T]) Debounce(quiet time.Duration) Trigger[T] {
	return Trigger[T]{addressed: t.addressed, owned: true, open: func(l link, emit func(core.Key, T)) (func(), error) {
		if err := l.needTime("Debounce", quiet, 0); err != nil {
			return nil, err
		}
		keep, err := t.keeper()
		if err != nil {
			return nil, err
		}
		d := &debouncer[T]{link: l, emit: emit, pending: map[core.Key]*bounce[T]{}}
		if err := l.remember(d); err != nil {
			return nil, err
		}
		stop, err := t.start(l, func(key core.Key, value T) {
			value = keep(value) // first, as a Clone may panic
			if journal := l.journal(); journal != nil {
				journal.OnRewind(d.undoer(key))
			}
			b := d.bounceOf(key)
			b.value, b.origin = value, l.db.Origin()
			l.setTimer(&b.timer, l.clock.after(quiet))
		})
		if err != nil {
			return nil, err
		}
		return both(both(stop, l.onLeave(d.forget)), d.stop), nil
	}}
}

func (r *reactor) needTime(trigger string, d, least time.Duration) error {
	if d < least {
		return fmt.Errorf("reactive: %s(%v): the least is %v", trigger, d, least)
	}
	return r.joinClock()
}

type debouncer[T any] struct {
	link
	emit    func(core.Key, T)
	pending map[core.Key]*bounce[T]
	spare   []*bounce[T]
}

// A bounce is a value that waits for quiet.
type bounce[T any] struct {
	timer
	key   core.Key
	value T
}

func (d *debouncer[T]) bounceOf(key core.Key) *bounce[T] {
	b, ok := d.pending[key]
	if ok {
		return b
	}
	if last := len(d.spare) - 1; last >= 0 {
		b, d.spare = d.spare[last], d.spare[:last]
	} else {
		b = d.newBounce()
	}
	b.key, d.pending[key] = key, b
	return b
}

func (d *debouncer[T]) newBounce() *bounce[T] {
	b := new(bounce[T])
	b.fire = func() {
		key, value := b.key, b.value
		if d.forget(key); d.concerns(key) { // a value can come while its member leaves, too late for onLeave
			d.emit(key, value)
		}
	}
	return b
}

// undoer returns what takes back the value that is about to come for key, if it still
// waits by then. The value that it replaced waits again.
func (d *debouncer[T]) undoer(key core.Key) func() {
	var replaced bounce[T]
	if b := d.pending[key]; b != nil {
		replaced = *b
	}
	serial := d.timers.serial + 1
	return func() {
		switch b := d.pending[key]; {
		case b == nil || b.serial != serial:
		case replaced.place == 0:
			d.forget(key)
		default:
			b.value = replaced.value
			d.restoreTimer(&b.timer, d.saveTimer(&replaced.timer, key))
		}
	}
}

func (d *debouncer[T]) forget(key core.Key) {
	if b, ok := d.pending[key]; ok {
		d.cancelTimer(&b.timer)
		delete(d.pending, key)
		var zero T
		b.value, d.spare = zero, append(d.spare, b)
	}
}

// stop may go in map order, since timers fire by time and serial alone.
func (d *debouncer[T]) stop() {
	for key := range d.pending {
		d.forget(key)
	}
}
