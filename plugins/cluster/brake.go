package cluster

import (
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
)

// A brake pauses a room while its lease has run out. The room may have another owner
// by then, so it should not play on; but it may not, so it should not lose its state.
type brake struct {
	room  *app.Room
	timer *time.Timer

	mu      sync.Mutex
	until   time.Time
	applied bool
	closed  bool
}

func newBrake(room *app.Room) *brake {
	b := &brake{room: room}
	b.timer = time.AfterFunc(longestLease, b.apply)
	b.timer.Stop()
	return b
}

func (b *brake) extend(until time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.until = until
	b.timer.Reset(time.Until(until))
	if b.applied && time.Now().Before(until) {
		b.applied = false
		b.room.Resume()
		b.room.Logger().Info("cluster: the lease has been renewed, and the room goes on")
	}
}

// apply leaves alone a room that somebody else has paused, and a manual one.
func (b *brake) apply() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || time.Now().Before(b.until) {
		return
	}
	b.timer.Reset(shortestLease) // in case somebody resumes it
	if !b.room.Paused() && b.room.Pause() == nil {
		b.applied = true
		b.room.Logger().Warn("cluster: the lease could not be renewed in time, and the room is paused")
	}
}

func (b *brake) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.timer.Stop()
}
