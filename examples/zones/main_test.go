package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	long = flag.Bool("long", false, "run the trials with 10,000 hand-offs and 90 faults, which takes minutes")
	seed = flag.Uint64("seed", 1, "the seed of the trials")
)

// roleVariable has the test binary be another program: "zones" or "nats".
const roleVariable = "ZONES_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "zones":
		main()
	case "nats":
		natsMain(os.Args[1])
	}
	os.Setenv(roleVariable, "zones")
	os.Unsetenv(urlVariable)
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

// patience only ends a test that would hang.
func patience() time.Duration {
	if *long {
		return 20 * time.Minute
	}
	return 3 * time.Minute
}

func quiet() *slog.Logger { return slog.New(slog.DiscardHandler) }

// A command is the program, running.
type command struct {
	*testing.T
	*exec.Cmd
	output *bufio.Scanner
	lines  []string
	stderr bytes.Buffer
	temp   string
}

func launch(t *testing.T, args ...string) *command {
	ctx, cancel := context.WithTimeout(context.Background(), patience())
	c := &command{T: t, Cmd: exec.CommandContext(ctx, os.Args[0], args...), temp: t.TempDir()}
	c.Env, c.Stderr, c.WaitDelay = append(os.Environ(), "TMPDIR="+c.temp), &c.stderr, time.Minute
	stdout, err := c.StdoutPipe()
	require.NoError(t, err)
	c.output = bufio.NewScanner(stdout)
	require.NoError(t, c.Start())
	t.Cleanup(func() {
		cancel()
		if _ = c.Wait(); t.Failed() || *long {
			t.Log(c.stderr.String())
		}
	})
	return c
}

// next returns the next line of output, or false at its end.
func (c *command) next() (string, bool) {
	if !c.output.Scan() {
		return "", false
	}
	c.Log(c.output.Text())
	c.lines = append(c.lines, c.output.Text())
	return c.output.Text(), true
}

// until returns the next line that is wanted.
func (c *command) until(wanted func(line string) bool) string {
	c.Helper()
	for {
		line, ok := c.next()
		require.True(c, ok, "the output has ended")
		if wanted(line) {
			return line
		}
	}
}

// wait returns the exit code. The program's children share its standard error, so it
// also waits for them.
func (c *command) wait() int {
	for _, ok := c.next(); ok; _, ok = c.next() {
	}
	require.NotErrorIs(c, c.Wait(), exec.ErrWaitDelay, "a child is left")
	return c.ProcessState.ExitCode()
}

// A result is what a check says of itself.
type result struct{ handOffs, kills, freezes, stops, restarts int }

// launchCheck starts a check, which passes says the result of.
func launchCheck(t *testing.T, args ...string) (c *command, passes func() result) {
	handOffs, faults := 300, 6
	if *long {
		handOffs, faults = 10_000, 90
	}
	c = launch(t, append(args, "-check", fmt.Sprint("-seed=", *seed), fmt.Sprint("-handoffs=", handOffs),
		fmt.Sprint("-faults=", faults), fmt.Sprint("-timeout=", patience()-time.Minute))...)
	return c, func() (r result) {
		require.Zero(t, c.wait())
		assert.NotContains(t, c.stderr.String(), "DATA RACE", "a process that is killed has no exit code to say so")
		last := c.lines[len(c.lines)-2:]
		assert.Equal(t, "travellers 100 lost 0 duplicated 0", last[1])
		_, err := fmt.Sscanf(last[0], "hand-offs %d kills %d freezes %d stops %d broker-restarts %d", &r.handOffs, &r.kills, &r.freezes, &r.stops, &r.restarts)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, r.handOffs, handOffs)
		assert.Equal(t, faults, r.kills+r.freezes+r.stops+r.restarts)
		assert.Positive(t, r.kills)
		assert.Positive(t, r.stops)
		assert.Equal(t, freezeSignal != nil, r.freezes > 0)
		return r
	}
}

func (c *command) assertLeftNoFiles() {
	left, err := os.ReadDir(c.temp)
	require.NoError(c, err)
	assert.Empty(c, left)
}

func TestCheckOnTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	c, passes := launchCheck(t)
	assert.Positive(t, passes().restarts)
	c.assertLeftNoFiles()
}

func TestACheckThatRunsOutOfTimeFails(t *testing.T) {
	c := launch(t, "-check", "-stay=1h", "-timeout=500ms")
	assert.Equal(t, 1, c.wait())
	assert.Contains(t, c.stderr.String(), "did not end within its -timeout of 500ms")
	assert.False(t, slices.ContainsFunc(c.lines, func(line string) bool { return strings.HasPrefix(line, "travellers") }))
	c.assertLeftNoFiles()
}

func TestBadFlags(t *testing.T) {
	for args, want := range map[string]string{
		"-zones 1":                     "-zones is 1: want 2 to 64",
		"-processes 17":                "-processes is 17: want 2 to 16",
		"-travellers 0":                "-travellers is 0: want 1 to 100000",
		"-lease 1ms":                   "-lease is 1ms: want 100ms to 1m0s",
		"-stay -1s":                    "-stay is -1s",
		"-seed x":                      "invalid value",
		"-check -handoffs 0":           "-handoffs is 0",
		"-check -faults -1":            "-faults is -1",
		"-check -timeout 0":            "-timeout is 0s",
		"-check -namespace mine":       "-namespace does not go with -check",
		"-handoffs 5":                  "-handoffs needs -check",
		"-join":                        "-join needs -nats",
		"-join -check":                 "-check does not go with -join",
		"nats://ann:hunter2@127.0.0.1": "no arguments but flags",
	} {
		var stderr strings.Builder
		assert.Equal(t, 2, run(t.Context(), strings.Fields(args), io.Discard, &stderr), args)
		assert.Contains(t, stderr.String(), want)
		assert.NotContains(t, stderr.String(), "hunter2")
	}
}

// It only parses, so nothing is dialled even if the rule is broken.
func TestACheckIsOnlyForLoopback(t *testing.T) {
	for url, allowed := range map[string]bool{
		"nats://ann:hunter2@127.0.0.1:4222":    true,
		"localhost:4222, tls://[::1]:4222":     true,
		"nats://ann:hunter2@nats.invalid":      false,
		"127.0.0.1:4222,nats.invalid:4222":     false,
		"nats://127.0.0.1:4222@nats.invalid":   false,
		"nats://localhost.invalid":             false,
		"nats://:4222":                         false,
		"nats://ann:hunter2%@127.0.0.1:4222/%": false,
	} {
		var stderr strings.Builder
		_, err := parseFlags([]string{"-check", "-nats", url}, &stderr)
		assert.Equal(t, allowed, err == nil, url)
		assert.NotContains(t, stderr.String(), "hunter2")
	}
}
