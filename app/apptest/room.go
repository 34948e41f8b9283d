package apptest

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
)

// A Room is a manual room that belongs to a test. The test's goroutine owns its
// world.
type Room struct {
	*app.Room
	t        testing.TB
	inBubble bool
	answered bool      // the test has been given the room's error
	polls    *[]func() // of the clients that have joined; a pointer, so that a Room stays comparable
}

// Start opens a room with the options of [app.Open], and closes it when the test
// ends. It is always [app.Manual]. Unless the options say otherwise, it logs to the
// test, an error that goes to [app.OnError] fails the test, and [app.Debug] is on.
func Start(t testing.TB, options ...fx.Option) *Room {
	t.Helper()
	room, err := app.Open(t.Context(), append([]fx.Option{defaults(t), app.Manual()}, options...)...)
	if err != nil {
		t.Fatalf("apptest: the room did not start: %v", err)
	}
	return adopt(t, room)
}

// defaults is a plugin, so that the settings of others override it.
func defaults(t testing.TB) *app.Plugin {
	return app.NewPlugin("apptest",
		app.Logger(slog.New(slog.NewTextHandler(t.Output(), nil))),
		app.Debug(true),
		app.OnError(func(err error) { t.Errorf("apptest: the room reported: %v", err) }),
	)
}

func adopt(t testing.TB, room *app.Room) *Room {
	t.Helper()
	r := &Room{Room: room, t: t, inBubble: rest(), polls: new([]func())}
	t.Cleanup(func() {
		t.Helper()
		if err := room.Close(); err != nil && !r.answered {
			t.Errorf("apptest: the room failed: %v", err)
		}
	})
	return r
}

// Close closes the room now. The error that it returns is the test's to judge, and
// does not fail it.
func (r *Room) Close() error {
	r.answered = true
	return r.Room.Close()
}

// rest waits for the other goroutines of a synctest bubble to block, and reports
// whether there is one. A panic is the only way that synctest has to say no.
func rest() (inBubble bool) {
	defer func() { inBubble = recover() == nil }()
	synctest.Wait()
	return true
}
