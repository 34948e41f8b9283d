package app

import "github.com/shoal-ecs/shoal/core"

// SetNow makes [Room.Now] return step, and the next tick follow it. It is for a plugin
// that rewinds the world to a moment within a tick, and wants the clock of the last tick
// that had ended by then. [Room.Uptime] does not change.
func (r *Room) SetNow(step core.Step) { r.clock.step = step }
