package app

import (
	"context"
	"fmt"
)

// Pause holds the room still once the tick under way ends, and does not wait for
// that. No system runs and the clock stands, but posts and calls do run, the
// world settles after each, and observers get what follows. A room may be paused
// before it starts. It fails for a [Manual] room, which has no loop. Any
// goroutine may call it.
func (r *Room) Pause() error {
	if r.manual {
		return fmt.Errorf("app: room %q is manual, so it has no loop to pause: it ticks when its owner calls Step", r.name)
	}
	r.paused.Store(true)
	r.Wake()
	return nil
}

// Resume undoes [Room.Pause]. The time that has passed is not made up for. Any
// goroutine may call it.
func (r *Room) Resume() {
	if r.paused.Swap(false) {
		r.Wake()
	}
}

// Paused reports whether the room has been paused. Any goroutine may call it.
func (r *Room) Paused() bool { return r.paused.Load() }

// Advance pauses the room, has its loop run one tick, as long as the [TickRate]
// says, and waits for that. If it returns ctx's error, the tick has not run and
// never will. Any goroutine may call it but the room's own, which would wait for
// itself. With [Debug] on, that mistake panics.
func (r *Room) Advance(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !r.manual && !r.quitting() && r.turn.heldByCaller() { // the other cases return without waiting
		panic(r.waitsForItself("Advance", "call it from another goroutine"))
	}
	if err := r.Pause(); err != nil {
		return err
	}
	defer r.warnLater("Advance is still waiting: is it called on the room's own loop?").Stop()
	ticked := make(chan struct{})
	select {
	case r.advance <- ticked:
		<-ticked
	case <-r.quit:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if r.quitting() {
		return r.stopReason()
	}
	return nil
}

// rest is what a paused room does in place of a tick.
func (r *Room) rest() {
	r.beginFrame(InboxFrame, 0, "")
	r.batch(func() {
		r.settleBetweenTicks()
		r.drainInbox()
	})
	r.endFrame()
}
