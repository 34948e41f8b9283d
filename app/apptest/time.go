package apptest

import (
	"testing/synctest"
	"time"
)

// Tick runs n ticks, each as long as the tick rate says, and ends the test if the
// room fails or stops. To expect that, use [Room.ExpectStop].
func (r *Room) Tick(n int) {
	r.t.Helper()
	for range n {
		r.mustRun(r.tick(r.Pace().Delta))
	}
}

// Pass has exactly d pass in the room, and fails like [Room.Tick].
//
// It runs the number of ticks that comes nearest to d, and fits the last one. An
// [app.OnDemand] room instead ticks at once, for what the test has done to it, then
// only when it asks to, and at the end. So a day of sleep costs nothing.
func (r *Room) Pass(d time.Duration) {
	r.t.Helper()
	r.mustRun(r.pass(d))
}

// ExpectStop lets time pass until the room stops, and ends the test if that takes
// longer than limit. It returns the room's error, which is nil after a clean stop.
func (r *Room) ExpectStop(limit time.Duration) error {
	r.t.Helper()
	if r.pass(limit) == nil {
		r.t.Fatalf("apptest: the room is still running after %v", limit)
	}
	return r.Close()
}

func (r *Room) mustRun(err error) {
	r.t.Helper()
	if err != nil {
		r.answered = true
		r.t.Fatalf("apptest: tick %d: %v (to expect that, use ExpectStop)", r.Now().Tick, err)
	}
}

func (r *Room) pass(d time.Duration) (err error) {
	if r.Pace().OnDemand {
		return r.passOnDemand(max(d, 0))
	}
	for delta := r.Pace().Delta; d > 0 && err == nil; d -= delta {
		if d.Round(delta) <= delta {
			delta = d
		}
		err = r.tick(delta)
	}
	return err
}

// passOnDemand answers a wake-up at once. Those that follow with no sleep between
// take a tick's length each, or a room that is always awake would never get to the end.
func (r *Room) passOnDemand(left time.Duration) error {
	err := r.step(0)
	for awake := true; left > 0 && err == nil; {
		delta, due := left, false
		if at, ok := r.NextWake(); ok {
			if in := at - r.Now().Elapsed; in > 0 {
				delta = min(delta, in)
			} else {
				due = true
			}
		}
		switch due = due || len(r.Woken()) > 0; {
		case !due:
			delta = r.doze(delta)
			err = r.step(delta)
		case awake:
			delta = min(delta, r.Pace().Delta)
			err = r.tick(delta)
		default:
			delta, err = 0, r.step(0)
		}
		left, awake = left-delta, due || delta == 0
	}
	return err
}

// doze returns how much of d passes before the room is woken.
func (r *Room) doze(d time.Duration) time.Duration {
	if !r.inBubble {
		return d
	}
	began := time.Now()
	select {
	case <-r.Woken():
	case <-time.After(d):
	}
	return time.Since(began)
}

func (r *Room) tick(delta time.Duration) error {
	if r.inBubble {
		time.Sleep(delta)
	}
	return r.step(delta)
}

func (r *Room) step(delta time.Duration) error {
	if r.inBubble {
		synctest.Wait()
		defer synctest.Wait()
	}
	err := r.StepBy(delta)
	for _, poll := range *r.polls {
		poll()
	}
	return err
}
