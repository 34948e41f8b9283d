package app

import "time"

// demand is when a room has asked to tick.
type demand struct {
	wake     chan struct{}
	alarm    time.Duration
	alarmSet bool
}

// Wake makes an [OnDemand] room tick soon. Any goroutine may call it.
func (r *Room) Wake() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// WakeAt makes an [OnDemand] room tick no later than when its Elapsed would be
// the given time. Only the earliest request is kept, until a tick reaches it, so
// a system that waits for something asks again each time it runs.
func (r *Room) WakeAt(elapsed time.Duration) {
	if !r.alarmSet || elapsed < r.alarm {
		r.alarm, r.alarmSet = elapsed, true
	}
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
