package app_test

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

func TestMain(m *testing.M) {
	if fate := os.Getenv(childVariable); fate != "" {
		runChild(fate)
		return
	}
	goleak.VerifyTestMain(m)
}

type (
	Position struct{ X float64 }
	Velocity struct{ X float64 }
	Health   struct{ Points int }
	Scored   struct{ Points int }
)

func quiet() app.Option { return app.Logger(slog.New(slog.DiscardHandler)) }

// newRoom returns a silent room that has not started, and closes with the test.
func newRoom(t *testing.T, options ...app.Option) *app.Room {
	t.Helper()
	r, err := app.NewRoom(append([]app.Option{quiet()}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

// open returns a silent, manual room that fx has wired and started.
func open(t *testing.T, options ...fx.Option) *app.Room {
	t.Helper()
	r, err := app.Open(t.Context(), append([]fx.Option{quiet(), app.Manual()}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func step(t *testing.T, r *app.Room, ticks int) {
	t.Helper()
	for range ticks {
		require.NoError(t, r.Step())
	}
}

func isDone(r *app.Room) bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}

func system(name string, logic app.Logic, options ...app.SystemOption) fx.Option {
	return app.System(name, func() app.Logic { return logic }, options...)
}

func do(fn func()) app.Logic { return app.Task(func(core.Step) { fn() }) }

// A journal records what happened, on any goroutine. It can also take a log.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) note(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

// take returns the entries since it was last called.
func (j *journal) take() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := slices.Clone(j.entries)
	j.entries = nil
	return entries
}

func (j *journal) expect(t *testing.T, entries ...string) {
	t.Helper()
	require.Equal(t, entries, j.take())
}

func (j *journal) noting(entry string) func() { return func() { j.note(entry) } }

func (j *journal) task(name string) app.Logic { return do(j.noting(name)) }

// life returns logic that notes its start, runs and stop.
func (j *journal) life(name string) app.Logic {
	logic := j.task(name)
	logic.Start = func(*app.Scope) error {
		j.note("start " + name)
		return nil
	}
	logic.Stop = j.noting("stop " + name)
	return logic
}

func (j *journal) hook(name string) fx.Option {
	return fx.Invoke(func(lifecycle fx.Lifecycle) {
		lifecycle.Append(fx.StartStopHook(j.noting("start "+name), j.noting("stop "+name)))
	})
}

func (j *journal) Write(line []byte) (int, error) {
	j.note(strings.TrimSpace(string(line)))
	return len(line), nil
}

func (j *journal) logger() app.Option {
	return app.Logger(slog.New(slog.NewTextHandler(j, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	})))
}
