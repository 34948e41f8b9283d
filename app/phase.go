package app

import (
	"fmt"
	"slices"
)

// A Phase is a named part of a room's life, in which systems run.
type Phase string

// The phases that every room has. A tick runs Early, the inbox, Input, Update,
// PostUpdate and Output, in that order.
const (
	Startup    Phase = "startup"     // once, before the first tick
	Early      Phase = "early"       // catch up with the clock, before the inbox
	Input      Phase = "input"       // turn what has arrived into intent
	Update     Phase = "update"      // the default
	PostUpdate Phase = "post-update" // what follows from the update
	Output     Phase = "output"      // tell the outside world
	Draw       Phase = "draw"        // only by [Room.RunPhase]
	Shutdown   Phase = "shutdown"    // once, after the last tick
)

// Phases returns the phases of a tick, in order. A plugin whose system must end the
// tick puts it in the last phase, with [Last].
func (r *Room) Phases() []Phase { return slices.Concat([]Phase{Early}, r.phases) }

// PhaseAfter adds a phase to the tick, just after another. One that is after [Early]
// is after the inbox too.
func PhaseAfter(phase, other Phase) Option {
	return setting("PhaseAfter", func(c *config) error {
		at := slices.Index(c.phases, other)
		if at < 0 && other != Early {
			return fmt.Errorf("phase %q is not in the tick, which has %q: add it first", other, c.phases)
		}
		err := c.checkNew(phase)
		c.phases = slices.Insert(c.phases, at+1, phase)
		return err
	}).adding()
}

// PhaseByHand adds a phase that, like [Draw], only [Room.RunPhase] runs.
func PhaseByHand(phase Phase) Option {
	return setting("PhaseByHand", func(c *config) error {
		err := c.checkNew(phase)
		c.handPhases = append(c.handPhases, phase)
		return err
	}).adding()
}

func (c *config) checkNew(phase Phase) error {
	if slices.Contains(c.allPhases(), phase) {
		return fmt.Errorf("there is a phase %q already: choose another name", phase)
	}
	return nil
}

// allPhases returns the phases in the order that ranks their systems.
func (c *config) allPhases() []Phase {
	return slices.Concat([]Phase{Startup, Early}, c.phases, c.handPhases, []Phase{Shutdown})
}
