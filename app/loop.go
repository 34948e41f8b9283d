package app

import (
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// An Overrun is a tick that took too long, or after which ticks were skipped.
type Overrun struct {
	Tick    uint64
	Took    time.Duration // in real time
	Skipped int           // ticks past the [CatchUp] limit
}

// Overruns returns the stream of overruns, which are also logged, at most once
// in ten seconds. They depend on real time, so logic that must be deterministic
// should not subscribe. Any goroutine may call it.
func (r *Room) Overruns() *core.Stream[Overrun] { return r.overruns.Stream() }

// A Pace says when a room ticks. With neither flag, that is at a fixed step. With
// both, its owner steps it when it asks.
type Pace struct {
	Delta            time.Duration // the length of a tick at the [TickRate]
	OnDemand, Manual bool
}

// Pace returns the room's pace. Any goroutine may call it.
func (r *Room) Pace() Pace { return Pace{r.delta, r.onDemand, r.manual} }

func (r *Room) loop() {
	if r.onDemand {
		r.loopOnDemand()
	} else {
		r.loopFixed()
	}
	r.halt()
}

// takeTurn runs fn with the turn locked, unless the room is stopping.
func (r *Room) takeTurn(fn func()) {
	r.turn.lock()
	defer r.turn.unlock()
	if !r.quitting() {
		fn()
	}
}

func (r *Room) loopFixed() {
	const logEvery = 10 * time.Second
	var logged time.Time
	due := time.Now().Add(r.delta)
	timer := time.NewTimer(r.delta)
	defer timer.Stop()
	tick := func() {
		if r.Paused() {
			r.rest()
			due = time.Now().Add(r.delta)
			return
		}
		began := time.Now()
		r.tick(r.delta)
		now := time.Now()
		due = due.Add(r.delta)
		overrun := Overrun{Tick: r.clock.step.Tick, Took: now.Sub(began), Skipped: max(int(now.Sub(due)/r.delta)-r.catchUp, 0)}
		due = due.Add(time.Duration(overrun.Skipped) * r.delta)
		if overrun.Took <= r.delta && overrun.Skipped == 0 {
			return
		}
		r.Fail(r.db.Guard(func() { r.overruns.Publish(overrun) }))
		if now.Sub(logged) >= logEvery {
			logged = now
			r.log.Warn("tick overran", "tick", overrun.Tick, "took", overrun.Took, "budget", r.delta, "skipped", overrun.Skipped)
		}
	}
	for {
		select {
		case <-r.quit:
			return
		case <-timer.C:
			r.takeTurn(tick)
		case ticked := <-r.advance:
			r.takeTurn(func() { r.tick(r.delta) })
			due = time.Now().Add(r.delta)
			close(ticked)
		}
		timer.Reset(time.Until(due))
	}
}

func (r *Room) loopOnDemand() {
	var (
		last    = time.Now()
		owed    time.Duration // real time, pauses aside, that no tick has covered
		resting = r.Paused()
	)
	var asleep bool // the last tick ended with no stop in sight
	account := func() {
		now := time.Now()
		if !resting {
			owed += now.Sub(last)
		}
		last, resting = now, r.Paused()
	}
	timer := time.NewTimer(0) // the first tick is not on demand
	defer timer.Stop()
	tick := func() {
		r.answerWake()
		if account(); resting {
			r.rest()
			return
		}
		r.tick(owed)
		owed, asleep = 0, !r.quitting()
		if timer.Stop(); r.alarmSet {
			timer.Reset(r.alarm - r.clock.step.Elapsed - time.Since(last))
		}
	}
	r.takeTurn(func() {
		r.lastTick = func() {
			if account(); asleep && !resting && owed > 0 {
				r.tick(owed)
			}
		}
	})
	for {
		select {
		case <-r.quit:
			return
		case <-r.wake:
			r.takeTurn(tick)
		case <-timer.C:
			r.takeTurn(tick)
		case ticked := <-r.advance:
			r.takeTurn(func() {
				account()
				r.tick(r.delta)
			})
			close(ticked)
		}
	}
}
