package apptest

import (
	"context"
	"testing"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
)

// A Replayer has a recording of a room. A replay.File is one.
type Replayer interface {
	// Replay opens a room, runs the whole recording in it, and returns it. After an error the room is closed.
	Replay(ctx context.Context, options ...fx.Option) (*app.Room, error)
}

// Replay runs a recording with the given plugins, and the defaults of [Start]. It ends the test if the room fails, or
// if the run differs from the recorded one. So the recording of a panic is a test that fails until the panic is fixed.
//
//	room := apptest.Replay(t, replay.File("testdata/crash.rec"), game.Plugin)
//
// It returns the room as the recording leaves it, and closes it when the test ends.
func Replay(t testing.TB, recording Replayer, options ...fx.Option) *Room {
	t.Helper()
	room, err := recording.Replay(t.Context(), append([]fx.Option{defaults(t)}, options...)...)
	if err != nil {
		t.Fatalf("apptest: the replay failed: %v", err)
	}
	return adopt(t, room)
}
