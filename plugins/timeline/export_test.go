package timeline

import (
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// EventOf returns an event for a test to expect.
func EventOf(at time.Duration, members ...core.Key) Event {
	e := Event{At: at}
	copy(e.keys[:], members)
	return e
}
