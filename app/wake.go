package app

import (
	"fmt"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/database"
)

// demand is when a room has asked to tick.
type demand struct {
	wake     chan struct{}
	alarm    time.Duration
	alarmSet bool
}

// An alarm is when a system has asked for a turn. It is cleared as that system's next turn begins.
type alarm struct {
	at  time.Duration
	set bool
}

// Wake makes an [OnDemand] room tick soon. Any goroutine may call it.
func (r *Room) Wake() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Wake makes an [OnDemand] room tick until the system has had another turn, which takes
// several ticks if it runs [Every] few. Any goroutine may call it.
func (s *Scope) Wake() {
	if s.posted.Len() == 0 {
		s.post(func() {})
	} else {
		s.room.Wake() // the task that waits already keeps the room ticking until the turn
	}
}

// WakeOn returns logic that gets another turn whenever an entity joins or leaves one of the
// sets. An [OnDemand] room would otherwise sleep on an entity that became ready after the
// system's turn. Other rooms tick anyway.
//
//	return app.Task(deliver).WakeOn(ready)
//
// To wake for anything else, [Subscribe] to its stream and call [Scope.Wake].
func (l Logic) WakeOn(sets ...database.Members) Logic {
	if slices.Contains(sets, nil) {
		panic("app: WakeOn a nil set: make one with groups.New")
	}
	sets, start := slices.Clone(sets), l.Start
	l.Start = func(s *Scope) error {
		for _, set := range sets {
			if err := s.wakeOn(set); err != nil {
				return err
			}
		}
		if start == nil {
			return nil
		}
		return start(s)
	}
	return l
}

func (s *Scope) wakeOn(set database.Members) error {
	if set.DB() != s.room.db {
		return fmt.Errorf("WakeOn %s, which is a set of another world", set.Name())
	}
	if !s.room.onDemand {
		return nil
	}
	wake := func(database.Event) { s.Wake() }
	s.own(set.Added().Subscribe(wake, s.asActor(nil)...))
	s.own(set.Removed().Subscribe(wake, s.asActor(nil)...))
	if set.Count() > 0 {
		s.Wake()
	}
	return nil
}

// WakeAt makes an [OnDemand] room tick no later than when its Elapsed would be
// the given time. Only the earliest request is kept, until a tick reaches it, so
// a system that waits for something asks again each time it runs.
func (r *Room) WakeAt(elapsed time.Duration) {
	if !r.alarmSet || elapsed < r.alarm {
		r.alarm, r.alarmSet = elapsed, true
	}
}

// WakeAt is [Room.WakeAt] for a turn of the system. The request lasts until the system's next
// turn, through any ticks that it sits out because it runs [Every] few.
func (s *Scope) WakeAt(elapsed time.Duration) {
	if !s.alarm.set || elapsed < s.alarm.at {
		s.alarm = alarm{elapsed, true}
	}
	s.room.WakeAt(elapsed)
}

// Woken is for the owner of a [Manual] room who steps it only on demand, as an event
// loop does. It delivers a value if the room has started, been woken or been asked to
// stop since the last step began. For a room with a loop of its own it is nil.
func (r *Room) Woken() <-chan struct{} {
	if !r.manual {
		return nil
	}
	return r.wake
}

// NextWake returns the request of [Room.WakeAt] that no tick has reached, if any.
func (r *Room) NextWake() (elapsed time.Duration, ok bool) { return r.alarm, r.alarmSet }

// answerWake comes before a tick, which covers whatever asked for one.
func (r *Room) answerWake() {
	select {
	case <-r.wake:
	default:
	}
}
