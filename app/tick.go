package app

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// clock is the room's step, as state that is saved and rewound.
type clock struct{ step core.Step }

var _ database.StagedState = (*clock)(nil)

func (c *clock) MarshalBinary() ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, c.step)
}

func (c *clock) UnmarshalBinary(data []byte) error {
	commit, err := c.Decode(data)
	if err == nil {
		commit()
	}
	return err
}

func (c *clock) Decode(data []byte) (commit func(), err error) {
	var step core.Step
	if want := binary.Size(step); len(data) != want {
		return nil, fmt.Errorf("app: a saved clock has %d bytes, not %d", len(data), want)
	}
	if _, err := binary.Decode(data, binary.LittleEndian, &step); err != nil {
		return nil, err
	}
	return func() { c.step = step }, nil
}

// Now returns the step of the tick under way, or else of the last.
func (r *Room) Now() core.Step { return r.clock.step }

// Uptime returns the sum of the lengths of the ticks that the room has run, with the one
// under way. A restore or a rewind makes [Room.Now] jump, but not this, so it suits a
// wait that is not saved.
func (r *Room) Uptime() time.Duration { return r.uptime }

// Step runs one tick of a [Manual] room, as long as the [TickRate] says. Once
// the room has stopped it returns [Room.Err] or, if that is nil, [ErrStopped].
func (r *Room) Step() error { return r.StepBy(r.delta) }

// StepBy is [Room.Step] with a length of the caller's choosing.
func (r *Room) StepBy(delta time.Duration) error {
	if delta < 0 {
		return fmt.Errorf("app: cannot step by %v: time does not run backwards", delta)
	}
	return r.byHand(func() {
		r.answerWake()
		r.tick(delta)
	})
}

// RunPhase runs one phase of a [Manual] room without advancing time, as an
// engine does to draw. It fails like [Room.Step].
func (r *Room) RunPhase(phase Phase) error {
	if phase != Early && !slices.Contains(r.phases, phase) && !slices.Contains(r.handPhases, phase) {
		return fmt.Errorf("app: cannot run phase %q: it is not one of %q", phase, slices.Concat([]Phase{Early}, r.phases, r.handPhases))
	}
	return r.byHand(func() {
		r.beginFrame(PhaseFrame, 0, phase)
		r.batch(func() {
			r.settleBetweenTicks()
			r.runPhase(phase)
		})
		r.endFrame()
	})
}

// byHand runs one frame of a manual room.
func (r *Room) byHand(frame func()) error {
	if !r.manual {
		return errors.New("app: this room has a loop of its own: make it app.Manual() to run it by hand")
	}
	if !r.turn.tryLock() {
		if r.quitting() {
			return r.stopReason()
		}
		return errors.New("app: the room is in a tick already: a system cannot step it, and only one goroutine may")
	}
	defer r.turn.unlock()
	if r.state == created {
		return errors.New("app: the room has not started: call Start first")
	}
	if !r.quitting() {
		frame()
	}
	if r.quitting() {
		r.shutDown(true)
		return r.stopReason()
	}
	return nil
}

func (r *Room) stopReason() error {
	if err := r.Err(); err != nil {
		return err
	}
	return ErrStopped
}

func (r *Room) failed() bool { return r.quitting() && r.Err() != nil }

func (r *Room) tick(delta time.Duration) {
	r.beginFrame(TickFrame, delta, "")
	last, watch := r.clock.step, &r.stopwatch
	r.clock.step = core.Step{Tick: last.Tick + 1, Delta: delta, Elapsed: last.Elapsed + delta}
	r.uptime += delta
	r.alarmSet = r.alarmSet && r.alarm > r.clock.step.Elapsed
	watch.start(r.clock.step)
	r.batch(func() {
		r.settleBetweenTicks()
		watch.lap()
		r.runTickPhase(0) // Early
		r.drainInbox()
		watch.timing.Inbox = watch.lap()
		for i := range r.phases {
			r.runTickPhase(1 + i)
		}
	})
	r.endFrame()
	if watch.running { // only now, so that the time covers sending observers their batches
		r.batch(watch.publish)
	}
}

// settleBetweenTicks catches up with what was written, or began to observe, while
// no system was running.
func (r *Room) settleBetweenTicks() {
	if !r.failed() {
		r.Fail(r.db.Guard(r.settle))
	}
}

// runTickPhase runs the phase that has an index in [Room.Phases].
func (r *Room) runTickPhase(index int) {
	if index < len(r.inTick) && len(r.inTick[index]) != 0 {
		r.runSystems(r.inTick[index])
	}
}

func (r *Room) runPhase(phase Phase) {
	if systems := r.byPhase[phase]; len(systems) != 0 {
		r.runSystems(systems)
	}
}

// runSystems runs the systems of one phase.
func (r *Room) runSystems(systems []*system) {
	phase := systems[0].phase
	once := phase == Startup || phase == Shutdown
	for _, sys := range systems {
		if phase != Shutdown && r.failed() {
			return
		}
		switch s := sys.scope; {
		case !s.started || s.ended:
		case once || sys.every == 1 || r.clock.step.Tick%uint64(sys.every) == 0:
			timed := r.stopwatch.running && !sys.disabled
			if r.perform(&sys.agent, s.run); timed {
				r.stopwatch.charge(sys.name)
			}
			s.lastTurn = r.uptime
		case s.posted.Len() > 0:
			r.Wake() // a room on demand must tick on until it is the system's turn
		case s.alarm.set:
			r.WakeAt(s.alarm.at)
		}
	}
}
