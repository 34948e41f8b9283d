package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// asArena makes the test binary run as the program.
const asArena = "SHOAL_TEST_AS_ARENA"

func TestMain(m *testing.M) {
	if os.Getenv(asArena) != "" {
		main()
	}
	goleak.VerifyTestMain(m)
}

func arena(ctx context.Context, args string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = run(ctx, strings.Fields(args), &out, &errs)
	return code, out.String(), errs.String()
}

func state(t *testing.T, args string) string {
	t.Helper()
	code, stdout, stderr := arena(t.Context(), args)
	require.Zero(t, code, stderr)
	line := regexp.MustCompile(`(?m)^state [0-9a-f]{64}$`).FindString(stdout)
	require.NotEmpty(t, line, stdout)
	return line
}

func TestStateIsEqualOnAnyNumberOfCores(t *testing.T) {
	const args = "-bodies 60000 -bots 30 -ticks 480"
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	serial := state(t, args)
	runtime.GOMAXPROCS(4)
	assert.Equal(t, serial, state(t, args))
}

func TestStateFollowsEveryFlag(t *testing.T) {
	seen := map[string]bool{}
	for _, args := range []string{"", "-ticks 0", "-ticks 21", "-seed 2", "-bodies 0", "-bots 0"} {
		line := state(t, "-ticks 20 "+args)
		assert.False(t, seen[line], args)
		seen[line] = true
	}
}

func TestRestartGoesOnBitForBit(t *testing.T) {
	for _, world := range []string{"", "-bodies 3000 -bots 40 -seed 7"} {
		data := " -data " + t.TempDir()
		halfway := state(t, "-ticks 300 "+world+data)
		assert.Equal(t, halfway, state(t, "-ticks 0"+data))
		assert.Equal(t, state(t, "-ticks 600 "+world), state(t, "-ticks 300"+data), world)
	}
}

func TestUnusableDataIsAnError(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	code, stdout, stderr := arena(t.Context(), "-ticks 1 -data "+file)
	assert.Equal(t, 1, code)
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, file)
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-bodies -1":        "-bodies is -1: want 0 to 5000000",
		"-bodies 5000001":   "-bodies is 5000001",
		"-bots 501":         "-bots is 501: want 0 to 500",
		"-ticks -5":         "-ticks is -5",
		"-save-every -1s":   "-save-every is -1s",
		"-replay a -bots 1": "-bots does not go with -replay",
		"-edit":             "-edit needs -inspect",
		"-seed x":           `invalid value "x" for flag -seed`,
		"-addr=":            "-addr is empty",
		"-fast":             "not defined: -fast",
		"now":               `unexpected argument "now"`,
	} {
		code, stdout, stderr := arena(t.Context(), args)
		assert.Equal(t, 2, code, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, want)
	}
}

func TestBusyPortIsAnError(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	code, _, stderr := arena(t.Context(), "-addr "+taken.Addr().String())
	assert.Equal(t, 1, code)
	assert.Contains(t, stderr, taken.Addr().String())
	assert.Contains(t, stderr, "choose another address with -addr")
}

func TestInspectServesThePageAndTheMetrics(t *testing.T) {
	var log strings.Builder
	room := apptest.Start(t, newGame(settings{inspect: "127.0.0.1:0", bots: 1}, io.Discard), app.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	room.Tick(1)
	url := regexp.MustCompile(`http://[\d.:]+`).FindString(log.String())
	for path, want := range map[string]string{"/": "<html", "/metrics": `(?s)arena_clients.room="main". 0.*shoal_entities.room="main". 4`} {
		response, err := http.Get(url + path)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		assert.Regexp(t, want, string(body))
	}
	assert.Equal(t, state(t, "-ticks 20"), state(t, "-ticks 20 -inspect 127.0.0.1:0 -edit"), "looking changes nothing")
}

func TestSignalsStopAndSaveTheServer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent these signals")
	}
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(sig.String(), func(t *testing.T) {
			data := t.TempDir()
			server := exec.CommandContext(t.Context(), os.Args[0], "-addr", "127.0.0.1:0", "-data", data, "-bodies", "0", "-bots", "0")
			server.Env = append(os.Environ(), asArena+"=1")
			stdout, err := server.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, server.Start())
			line, err := bufio.NewReader(stdout).ReadString('\n')
			require.NoError(t, err)

			url := regexp.MustCompile(`http://\S+`).FindString(line)
			ada, err := replication.Dial(t.Context(), url+"/play", online.Schema, database.New(), replication.Credentials("Ada"))
			require.NoError(t, err)
			defer ada.Close()
			_, err = ada.Next(t.Context())
			require.NoError(t, err)

			require.NoError(t, server.Process.Signal(sig))
			for err == nil {
				_, err = ada.Next(t.Context())
			}
			require.ErrorIs(t, err, replication.ErrStopped)
			require.NoError(t, server.Wait())

			_, saved, _ := arena(t.Context(), "-ticks 0 -data "+data)
			assert.Contains(t, saved, "entities 4\n", "the board, and a ship with its turrets")
			_, resumed, _ := arena(t.Context(), "-ticks 1 -data "+data)
			assert.Contains(t, resumed, "entities 1\n", "its player is gone")
		})
	}
}
