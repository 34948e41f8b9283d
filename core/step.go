package core

import "time"

// A Step is the simulation's time during one tick. It counts whole nanoseconds,
// so it never drifts and is the same on every machine.
type Step struct {
	Tick    uint64        // 1 in the first tick, 0 before it
	Delta   time.Duration // the length of this tick
	Elapsed time.Duration // the sum of every Delta, this one included
}
