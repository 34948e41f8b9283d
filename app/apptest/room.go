package apptest

import (
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
)

// A Room is a manual room that belongs to a test. The test's goroutine owns its
// world.
type Room struct {
	*app.Room
	t        testing.TB
	inBubble bool
	answered bool // the test has been given the room's error
}

// Start opens a room with the options of [app.Open], and closes it when the test
// ends. It is [app.Manual] whatever the options say; to test that a room sleeps and
// wakes, use [app.Open] in a synctest bubble. Unless the options say otherwise, it
// logs to the test, and an error that goes to [app.OnError] fails that.
func Start(t testing.TB, options ...fx.Option) *Room {
	t.Helper()
	defaults := []fx.Option{
		app.Logger(slog.New(slog.NewTextHandler(t.Output(), nil))),
		app.OnError(func(err error) { t.Errorf("apptest: the room reported: %v", err) }),
	}
	room, err := app.Open(t.Context(), slices.Concat(defaults, options, []fx.Option{app.Manual()})...)
	if err != nil {
		t.Fatalf("apptest: the room did not start: %v", err)
	}
	r := &Room{Room: room, t: t, inBubble: rest()}
	t.Cleanup(func() {
		t.Helper()
		if err := room.Close(); err != nil && !r.answered {
			t.Errorf("apptest: the room failed: %v", err)
		}
	})
	return r
}

// Tick runs n ticks, and ends the test if the room fails or stops. To expect that,
// use Step and [Room.Close].
func (r *Room) Tick(n int) {
	r.t.Helper()
	for range n {
		r.tick(r.Pace().Delta)
	}
}

// Pass runs the number of ticks that comes nearest to d, and fits the last one so
// that exactly d passes in the room. It fails like [Room.Tick].
func (r *Room) Pass(d time.Duration) {
	r.t.Helper()
	if d <= 0 {
		return
	}
	delta := r.Pace().Delta
	ticks := max(d.Round(delta)/delta, 1)
	r.Tick(int(ticks - 1))
	r.tick(d - (ticks-1)*delta)
}

func (r *Room) tick(delta time.Duration) {
	r.t.Helper()
	if r.inBubble {
		time.Sleep(delta)
		synctest.Wait()
	}
	if err := r.StepBy(delta); err != nil {
		r.answered = true
		r.t.Fatalf("apptest: tick %d: %v (to expect that, call Step or StepBy, and judge its error)", r.Now().Tick, err)
	}
	if r.inBubble {
		synctest.Wait()
	}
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
