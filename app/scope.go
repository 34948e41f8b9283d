package app

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/internal/mailbox"
)

// A system is a name and a place in the schedule. Its logic can be replaced.
type system struct {
	placement
	agent
	name     string
	disabled bool
	scope    *Scope
}

// A Scope is a system's life in a room, from its Start to its Stop.
type Scope struct {
	room      *Room
	system    *system
	logic     Logic
	ctx       context.Context
	cancel    context.CancelFunc
	cleanups  []func()
	pipelines []*core.Pipeline
	starting  bool // Start is under way, so a stop must wait for it
	started   bool
	ended     bool // asked to stop
	panicked  bool // in a handler of Receive, which ends the turn and fails the room
	cleaned   bool // Stop and the cleanups have run

	last     core.Step     // of the last run
	lastTurn time.Duration // the room's uptime then, whether it ran or not, or at its start
	alarm    alarm         // see [Scope.WakeAt]
	run      func()        // made once, so that a tick allocates nothing

	subscriptions list.List               // of func(), each of which ends one that [Subscribe] made
	posted        mailbox.Mailbox[func()] // tasks for the system's next turn, from its receivers and pipelines
	items         *Inlet                  // of its receivers; nil unless it has had one in a room that is recorded or replayed
	receivers     []context.Context       // likewise, by their numbers; see recordItems
}

func (r *Room) newScope(sys *system, logic Logic) *Scope {
	if r.replaying && sys.skipInReplay {
		logic = Logic{}
	}
	s := &Scope{room: r, system: sys, logic: logic}
	s.run = func() {
		if s.Active() {
			if s.alarm.set = false; s.items != nil {
				s.items.Replay()
			}
			s.posted.Drain(mailbox.Run)
			if logic.Run != nil && !s.ended && !s.panicked {
				logic.Run(s.nextStep())
			}
		}
	}
	return s
}

// Room returns the system's room.
func (s *Scope) Room() *Room { return s.room }

// Actor returns the system as an actor. A subscription made [core.As] it runs in
// the room's order and under the system's name. [Subscribe] does that for you.
func (s *Scope) Actor() *core.Actor { return s.system.actor }

// Context is cancelled as the system stops, just before its Stop, which can then
// wait for goroutines that end with it.
func (s *Scope) Context() context.Context { return s.ctx }

// Active reports whether the system is enabled and its conditions hold. The
// room asks before each Run, and before each event of a [Subscribe]. Other logic
// asks for itself.
func (s *Scope) Active() bool {
	return !s.ended && !s.system.disabled && (len(s.logic.conditions) == 0 || s.conditionsHold())
}

func (s *Scope) conditionsHold() bool {
	for _, condition := range s.logic.conditions {
		holds := false // also if it panics
		if s.room.protect(func() { holds = condition(s.room.clock.step) }); !holds {
			return false
		}
	}
	return true
}

// Defer has fn called after the system's Stop, or if its Start fails. The last
// one deferred runs first. The world settles after each, so what must happen
// together belongs in one. If the system has stopped already, fn runs at once.
func (s *Scope) Defer(fn func()) {
	if s.cleanups = append(s.cleanups, fn); s.cleaned {
		s.cleanUp()
	}
}

// Report passes an error that should not stop the room to its [OnError]
// handler, with the system's name. To stop the room, use [Room.Fail].
func (s *Scope) Report(err error) { s.room.db.Report(s.blame(err)) }

func (s *Scope) blame(err error) error { return fmt.Errorf("app: system %q: %w", s.system.name, err) }

// nextStep returns the room's step, with a Delta that covers the ticks that the
// system sits out.
func (s *Scope) nextStep() core.Step {
	step, every := s.room.clock.step, uint64(s.system.every)
	switch {
	case every == 1:
	case s.last.Tick+every == step.Tick:
		step.Delta = step.Elapsed - s.last.Elapsed
	case s.room.onDemand: // one tick's length says nothing of the others'
		step.Delta = s.room.uptime - s.lastTurn
	default:
		step.Delta *= time.Duration(every)
	}
	s.last = step
	return step
}

func (s *Scope) start() error {
	s.ctx, s.cancel = context.WithCancel(s.room.wanted)
	s.lastTurn = s.room.uptime
	var err error
	if s.logic.Start == nil {
		s.started = true
	} else {
		s.starting = true
		panicked := s.room.attempt(&s.system.agent, func() {
			if err = s.logic.Start(s); err != nil {
				err = s.blame(err)
			}
			s.started = err == nil
		})
		s.starting, err = false, errors.Join(err, panicked)
	}
	if err != nil || s.ended { // it may have been removed meanwhile
		s.finish()
		return err
	}
	s.room.started = append(s.room.started, s)
	return nil
}

func (s *Scope) stop() {
	if s.starting {
		s.ended = true
	} else if !s.ended {
		s.finish()
	}
}

func (s *Scope) finish() {
	s.ended = true
	s.endSubscriptions()
	if s.cancel != nil {
		s.cancel()
	}
	if s.started && s.logic.Stop != nil {
		s.room.perform(&s.system.agent, s.logic.Stop)
	}
	s.cleanUp()
	s.cleaned = true
}

func (s *Scope) cleanUp() {
	for len(s.cleanups) > 0 {
		last := len(s.cleanups) - 1
		cleanup := s.cleanups[last]
		s.cleanups = slices.Delete(s.cleanups, last, last+1)
		s.room.perform(&s.system.agent, cleanup)
	}
}
