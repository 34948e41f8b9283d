package reactive

import (
	"errors"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// Timers reads and restarts the members' timers in a system whose trigger is [PerMember].
// Give it to that system with [WithTimers]:
//
//	var fuses reactive.Timers
//	logic := reactive.ToEntity(bombs, fuse, explode, reactive.WithTimers(&fuses))
//	...
//	left, burning := fuses.Left(bomb)
//	fuses.Restart(bomb)
//
// The zero value is ready to use. It has no members while its system is not running.
// Call its methods on the loop.
type Timers struct{ each *each }

// WithTimers connects timers to a system, for as long as that runs.
func WithTimers(timers *Timers) Option {
	if timers == nil {
		panic("reactive: WithTimers of nil: give it the address of a Timers")
	}
	return func(c *config) { c.handles = append(c.handles, timers) }
}

// PauseTimers makes a system's simulation time stand still while it is inactive: disabled,
// or with a false [app.Logic.If]. Without it, timers keep counting, and those that came due
// fire as soon as the system is active again.
//
// A tick counts if the system was active at the end of the tick before.
func PauseTimers() Option { return func(c *config) { c.pauses = true } }

// Left returns the time until a member's [Delay] or [Interval] is next due, which is zero if it
// only waits for its system's turn. It reports false if the entity has no such timer, or its
// Delay has fired.
func (t *Timers) Left(key core.Key) (left time.Duration, ok bool) {
	key, ok = t.resolve(key)
	if !ok {
		return 0, false
	}
	timer := t.each.timerOf(key)
	if timer == nil || !timer.isSet() {
		return 0, false
	}
	return max(timer.due-t.each.now(), 0), true
}

// Restart gives a member a fresh trigger, as if it had just joined: the function of
// [PerMember] is called again, and so may choose another wait. It works also after a [Delay] has
// fired, and drops a firing that still waits for [Collect] or [Trigger.Debounce]. It reports false
// if the entity is not a member.
func (t *Timers) Restart(key core.Key) bool {
	key, ok := t.resolve(key)
	// One that has no trigger yet is about to get it, or its function has failed.
	if e := t.each; ok && e.triggers.Get(key) != nil {
		e.db.Hold()
		for _, forget := range e.forgetters {
			forget(key)
		}
		e.leave(key)
		e.join(key)
		e.db.Release()
	}
	return ok
}

func (t *Timers) resolve(key core.Key) (core.Key, bool) {
	if t.each == nil {
		return key, false
	}
	t.each.catchUp()
	return t.each.admit(key)
}

// connectTimers must follow the start of the system's trigger.
func (r *reactor) connectTimers() error {
	for _, handle := range r.handles {
		switch {
		case r.stopped:
		case r.each == nil:
			return errors.New("reactive: WithTimers is for a system whose trigger is PerMember")
		case handle.each != nil && !handle.each.stopped:
			return errors.New("reactive: these Timers belong to another system: give each its own")
		default:
			handle.each = r.each
			r.atStop(func() { handle.each = nil })
		}
	}
	return nil
}
