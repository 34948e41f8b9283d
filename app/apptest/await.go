package apptest

import (
	"runtime"
	"time"
)

// A bubble has no real clock to limit [Room.Await] by, so these limit it there.
const (
	mostTicks    = 1_000_000
	longestSleep = 365 * 24 * time.Hour
)

// Await runs a tick, and then lets time pass until done returns true. It is for results that come
// from other goroutines, such as those of package async. It fails like [Room.Tick].
//
// It never waits for the room's own time: an [app.OnDemand] room goes straight to its next alarm.
// Outside a synctest bubble it does wait for goroutines, and ends the test after ten seconds. In a
// bubble it ends the test after a million ticks, or when the room has slept for a year.
func (r *Room) Await(done func() bool) {
	r.t.Helper()
	deadline := time.Now().Add(patience)
	r.mustRun(r.tickSoon())
	for ticks := 1; !done(); ticks++ {
		if r.inBubble && ticks == mostTicks || !r.inBubble && time.Now().After(deadline) {
			r.t.Fatalf("apptest: the condition of Await is still false after %d ticks", ticks)
		}
		runtime.Gosched()
		if !r.Pace().OnDemand || len(r.Woken()) > 0 {
			r.mustRun(r.tick(r.Pace().Delta))
			continue
		}
		slept, woke := r.sleep(deadline)
		if !woke {
			r.t.Fatalf("apptest: the condition of Await is false, and nothing wakes the room: see Logic.WakeOn")
		}
		r.mustRun(r.step(slept))
	}
}

// tickSoon runs the tick that answers what the test has done to the room.
func (r *Room) tickSoon() error {
	if r.Pace().OnDemand {
		return r.step(0)
	}
	return r.tick(r.Pace().Delta)
}

// sleep returns how long an on-demand room sleeps until its alarm or until it is woken.
func (r *Room) sleep(deadline time.Time) (slept time.Duration, woke bool) {
	if at, ok := r.NextWake(); ok {
		return r.doze(max(at-r.Now().Elapsed, 0)), true
	}
	if r.inBubble {
		slept = r.doze(longestSleep)
		return slept, slept < longestSleep
	}
	select {
	case <-r.Woken():
		return 0, true
	case <-time.After(time.Until(deadline)):
		return 0, false
	}
}
