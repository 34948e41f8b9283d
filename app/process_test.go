package app_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// childVariable makes the test binary a server, and says what becomes of it.
const childVariable = "SHOAL_APP_TEST_CHILD"

func runChild(fate string) {
	say := func(line string) func() { return func() { fmt.Println(line) } }
	game := app.NewPlugin("game",
		fx.Invoke(func(lifecycle fx.Lifecycle) { lifecycle.Append(fx.StopHook(say("stop store"))) }),
		system("first", app.Logic{Stop: say("stop first")}),
		system("save", do(say("save")), app.In(app.Shutdown)),
		app.System("second", func(r *app.Room) app.Logic {
			return app.Logic{Stop: say("stop second"), Run: func(step core.Step) {
				switch {
				case step.Tick != 1:
				case fate == "panic":
					panic("boom")
				case fate == "stop":
					r.Stop()
				default:
					fmt.Println("ready")
				}
			}}
		}),
	)
	program := fx.New(app.New(game))
	if fate == "host" {
		program = fx.New(app.Host(game), fx.Invoke(func(lifecycle fx.Lifecycle, rooms *app.Rooms) {
			lifecycle.Append(fx.StartHook(func(ctx context.Context) error {
				_, err := rooms.Open(ctx, "lobby")
				return err
			}))
		}))
	}
	program.Done() // Run handles signals only after the start, which "ready" could outrun
	program.Run()
}

func TestProcessStopsCleanly(t *testing.T) {
	for name, c := range map[string]struct {
		fate   string
		signal os.Signal
		code   int
		logged string
	}{
		"SIGINT":          {fate: "wait", signal: syscall.SIGINT},
		"SIGTERM":         {fate: "wait", signal: syscall.SIGTERM},
		"SIGTERM to host": {fate: "host", signal: syscall.SIGTERM},
		"Stop":            {fate: "stop"},
		"panic":           {fate: "panic", code: 1, logged: "panic in second: boom"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.signal != nil && runtime.GOOS == "windows" {
				t.Skip("Windows cannot send these signals")
			}
			t.Parallel()
			binary, err := os.Executable()
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			child := exec.CommandContext(ctx, binary)
			var log strings.Builder
			child.Env, child.Stderr = append(os.Environ(), childVariable+"="+c.fate), &log
			out, err := child.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, child.Start())

			var said []string
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if lines.Text() == "ready" {
					require.NoError(t, child.Process.Signal(c.signal))
				} else {
					said = append(said, lines.Text())
				}
			}
			err = child.Wait()
			assert.Equal(t, c.code, child.ProcessState.ExitCode(), "%v: %s", err, &log)
			assert.Equal(t, []string{"save", "stop second", "stop first", "stop store"}, said)
			if c.logged != "" {
				assert.Contains(t, log.String(), c.logged)
			}
		})
	}
}
