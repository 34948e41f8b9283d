package reactive

import (
	"errors"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// PerMember gives every member a trigger of its own, from when it joins until it
// leaves. It is for [ToEntity] and [ToData]. An own trigger that cannot start is
// reported, and its member goes without. A restore calls own again, and then gives
// the trigger the timers and values that it had.
//
// A plain [Delay] or [Interval] allocates nothing. To read or restart one, see [Timers].
//
//go:noinline
func PerMember[T any](own func(core.Key) Trigger[T]) Trigger[T] {
	return Trigger[T]{spec: perMember(func(key core.Key) trigger { return own(key).spec })}
}

func perMember(own func(core.Key) trigger) trigger {
	return trigger{addressed: true, open: func(l link, emit emitter) (func(), error) {
		if l.members == nil {
			return nil, errors.New("reactive: PerMember has no members here: give it straight to ToEntity or ToData")
		}
		e := &each{link: l, triggerOf: own, emit: emit}
		e.ring = func(t *timer) {
			if key, value := t.entry, e.rearm(t, &e.periods); !e.db.Doomed(key) {
				emit(key, value)
			}
		}
		if err := l.remember(e); err != nil {
			return nil, err
		}
		l.each, l.packMember = e, e.pack
		// The replay may run handlers, and one that panics must not leave these open.
		l.atStop(e.stop)
		return l.followMembers(e.handlers()), nil
	}}
}

var errAddressed = errors.New("reactive: its own trigger is about other entities too: use it in place of PerMember")

// An each is the members' own triggers.
type each struct {
	link
	triggerOf func(core.Key) trigger
	emit      emitter
	triggers  core.KeyMap[memberTrigger]
	opened    uint64
	reordered bool // a rewind has changed when some member joined

	ring    func(*timer) // fires every plain timer
	periods int          // the value of the Interval that is firing
}

// A memberTrigger is a plain timer, unless it has been opened.
type memberTrigger struct {
	timer
	opened *openTrigger
}

type openTrigger struct {
	parts parts
	stop  func()
	// Members hear of a stream that they share in the order of their subscriptions. That must
	// be the order in which they joined, which a restore or a rewind brings back.
	joined, subscribed uint64
}

// handlers returns the functions for a member that joins and one that leaves.
//
//go:noinline
func (e *each) handlers() (joined, leaving func(database.Event)) {
	r := e.reactor
	joined = func(event database.Event) {
		if key := event.Key; !r.db.Doomed(key) {
			r.catchUp()
			if e.join(key); r.travels {
				e.unpack(key)
			}
		}
	}
	leaving = func(event database.Event) {
		r.catchUp()
		e.leave(event.Key)
	}
	return joined, leaving
}

func (e *each) join(key core.Key) {
	e.touch(key)
	e.report(key, e.open(key, e.triggerOf(key)))
}

func (e *each) open(key core.Key, t trigger) error {
	switch {
	case t.addressed:
		return errAddressed
	case t.timer == noTimer:
		return e.subscribe(key, t)
	}
	if err := t.checkTimer(e.reactor); err != nil || e.stopped {
		return err
	}
	m, _ := e.triggers.Put(key)
	m.entry, m.period, m.fire = key, t.period(), e.ring
	e.setTimer(&m.timer, e.after(t.wait))
	return nil
}

func (e *each) subscribe(key core.Key, t trigger) (err error) {
	e.opened++
	own := &openTrigger{joined: e.opened, subscribed: e.opened}
	own.stop, err = t.start(link{reactor: e.reactor, owner: key, own: &own.parts}, func(_ core.Key, value any) {
		if !e.db.Doomed(key) {
			e.emit(key, value)
		}
	})
	switch {
	case err != nil:
	case e.stopped:
		own.stop()
	default:
		m, _ := e.triggers.Put(key)
		m.opened = own
	}
	return err
}

func (e *each) leave(key core.Key) {
	m := e.triggers.Get(key)
	if m == nil {
		return
	}
	e.touch(key)
	own := m.opened
	e.timers.cancel(&m.timer)
	if e.triggers.Delete(key); own != nil {
		own.stop()
	}
}

func (e *each) stop() {
	for key := range e.triggers.All() {
		e.leave(key)
	}
}

// partsOf returns what a member's trigger remembers.
func (e *each) partsOf(m *memberTrigger) parts {
	if m.opened != nil {
		return m.opened.parts
	}
	return parts{alarm{e.reactor, &m.timer}}
}

// timerOf returns the timer of a member's Delay or Interval, or nil.
func (e *each) timerOf(key core.Key) *timer {
	m := e.triggers.Get(key)
	if m == nil {
		return nil
	}
	if m.opened == nil {
		return &m.timer
	}
	for _, p := range m.opened.parts {
		if a, ok := p.(alarm); ok {
			return a.timer
		}
	}
	return nil
}
