package commits

// This file has what another plugin needs to build on a log, as plugins/cluster does.

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// WhenDurable returns a channel that gets one value: nil once the next record is durable, or else why it may not be.
// That record has all that has happened so far. Unlike [Log.Flush] it does not wait, and a system or a callback may call it.
// It is for the goroutine that owns the world.
func (l *Log) WhenDurable() <-chan error {
	c := newCall(nil)
	switch {
	case l.closed:
		c.outcome <- l.stopped()
	case l.room.Replaying():
		c.outcome <- nil
	default:
		l.calls = append(l.calls, c)
		l.ensureRecord()
	}
	return c.outcome
}

// ensureRecord sees to it that a record follows, even if this tick has made its own, or the room is paused and so has no ticks.
func (l *Log) ensureRecord() {
	switch {
	case l.room.Uptime() != l.committedAt: // this tick's record is still to come
	case l.room.Paused():
		l.wakeRoom()
	default:
		l.room.Wake()
	}
}

// SavingOptions returns the options that the log saves with, so that a [snapshots.Saver] can export and import in the same way.
func (l *Log) SavingOptions() []snapshots.Option { return slices.Clone(l.saving) }

// Gate returns the room's gate, or nil if it has none; see [Travel]. Once the room has started, any goroutine may call it.
func (l *Log) Gate() *Gate { return l.gate }

// Tracks reports whether the store knows of an entity in this room, because it has come through the gate or been created
// by [Gate.Bring]. If such an entity leaves in any other way, it counts as destroyed. It is for the goroutine that owns the world.
func (g *Gate) Tracks(key core.Key) bool {
	name, named := g.db.NameOf(key)
	return named && g.visits[name] != nil && !g.visits[name].Ended
}
