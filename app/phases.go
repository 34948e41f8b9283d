package app

import "slices"

// Phases returns the phases of a tick, in order. A plugin whose system must end the
// tick puts it in the last.
func (r *Room) Phases() []Phase { return slices.Concat([]Phase{Early}, r.phases) }
