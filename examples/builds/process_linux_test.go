package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func program(t *testing.T, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), "/proc/self/exe", args...)
	command.Env = append(os.Environ(), asProgram+"=1", "TERM=xterm")
	return command
}

func TestResumesAfterAKill(t *testing.T) {
	data := t.TempDir()
	command := program(t, "-dry", "-v", "-delay", "50ms", "-p", "2", "-data", data, "-fail", "os", "std")
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	first, killed := outcome{}, false
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		first.lines = append(first.lines, lines.Text())
		if saves, _ := filepath.Glob(filepath.Join(data, "main", "*.shoal")); len(saves) >= 2 && !killed {
			require.NoError(t, command.Process.Kill())
			killed = true
		}
	}
	require.ErrorContains(t, command.Wait(), "killed")

	second := builds(t, "-dry", "-v", "-data", data, "-fail", "os", "std")
	assert.Equal(t, wantedEnd(t, "os"), second.last(2))
	assert.NotContains(t, second.after("ok "), first.after("ok ")[0], "what was saved is not built again")
	whole := builds(t, "-dry", "-v", "-fail", "os", "std")
	assert.Subset(t, append(first.after("ok "), second.after("ok ")...), whole.after("ok "))
}

// watch starts the tool with a server, and calls each with every event.
func watch(t *testing.T, each func(*exec.Cmd, figures), args ...string) (last figures, stderr string, err error) {
	command := program(t, append([]string{"-addr", "127.0.0.1:0"}, args...)...)
	pipe, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	messages := bufio.NewReader(pipe)
	var url string
	_, err = fmt.Fscanf(messages, "builds: listening on %s\n", &url)
	require.NoError(t, err)

	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			require.NoError(t, json.Unmarshal([]byte(data), &last))
			each(command, last)
		}
	}
	require.NoError(t, lines.Err())
	rest, _ := io.ReadAll(messages)
	return last, string(rest), command.Wait()
}

func TestEventsEndWithTheFinalFigures(t *testing.T) {
	writeModule(t)
	last, stderr, err := watch(t, func(*exec.Cmd, figures) {}, "-dry", "-delay", "1s", "-p", "4", "-fail", "m/base")
	require.ErrorContains(t, err, "exit status 1")
	assert.Empty(t, stderr)
	assert.Equal(t, figures{Packages: 4, Built: 2, Failed: 1, Blocked: 1, LongestChain: 2, BuiltChain: 1}, last)
}

func TestASignalEndsTheBuildAndItsStreams(t *testing.T) {
	writeModule(t)
	last, stderr, err := watch(t, func(command *exec.Cmd, f figures) {
		if f.Running == 3 {
			require.NoError(t, command.Process.Signal(syscall.SIGTERM))
		}
	}, "-dry", "-delay", "1h", "-p", "4")
	require.ErrorContains(t, err, "exit status 1")
	assert.Equal(t, "builds: interrupted\n", stderr)
	assert.Equal(t, 4, last.Packages)
}

func TestATerminalGetsABarThatFits(t *testing.T) {
	const columns = 40
	control, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer control.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(control.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(control.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetWinsize(int(control.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: columns}))
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	writeModule(t)
	command := program(t, "-dry", "-without", "timings,sizes")
	command.Stdout = terminal
	require.NoError(t, command.Start())
	require.NoError(t, terminal.Close())
	output, _ := io.ReadAll(control) // it ends with an error, when the program has gone
	require.NoError(t, command.Wait())

	frames := strings.Split(string(output), eraseLine)
	assert.Equal(t, []string{
		"[====================] built 4/4 failed", // one column short of the edge
		"longest-chain 2\r\npackages 4 built 4 failed 0 blocked 0\r\n",
	}, frames[len(frames)-2:])
}
