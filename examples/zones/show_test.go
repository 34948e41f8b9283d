//go:build unix

package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func numbers(pattern, line string) (found []int) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(line, -1) {
		number, _ := strconv.Atoi(match[1])
		found = append(found, number)
	}
	return found
}

func (c *command) children() []int {
	return numbers(` (\d+)`, c.until(func(line string) bool { return strings.HasPrefix(line, "Kill one") }))
}

// travelled waits for a status line with more hand-offs than before, and returns how many.
func (c *command) travelled(before int) (handOffs int) {
	c.until(func(line string) bool {
		_, err := fmt.Sscanf(line, "hand-offs %d", &handOffs)
		return err == nil && handOffs > before
	})
	return handOffs
}

func TestAProcessStartedByHandTakesOver(t *testing.T) {
	t.Parallel()
	servers := startNATS(t, 1)
	c := launch(t, "-nats", servers.url, "-zones=2", "-processes=2", "-lease=1m")
	children := c.children()
	require.Len(t, children, 2)
	if runtime.GOOS == "linux" {
		commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", children[0]))
		require.NoError(t, err)
		assert.Contains(t, string(commandLine), "-join")
		assert.NotContains(t, string(commandLine), password)
	}
	handOffs := c.travelled(0)

	byHand := launch(t, "-join", "-nats", servers.url, "-lease=1m")
	byHand.until(func(line string) bool { return strings.HasSuffix(line, "stands by") })
	require.NoError(t, c.Process.Signal(os.Interrupt))
	assert.Zero(t, c.wait())

	// A second run finds the zones that the first handed over.
	again := launch(t, "-nats", servers.url, "-zones=2", "-processes=2", "-lease=1m", "-travellers=1")
	again.until(func(line string) bool { return strings.Count(line, fmt.Sprintf("@%d:", byHand.Process.Pid)) == 2 })
	again.travelled(handOffs)
	for _, each := range []*command{again, byHand} {
		require.NoError(t, each.Process.Signal(syscall.SIGTERM))
		assert.Zero(t, each.wait())
	}
	for _, each := range []*command{c, again, byHand} {
		assert.NotContains(t, each.stderr.String()+strings.Join(each.lines, "\n"), password)
	}
}

func TestKillingTheParentLeavesNoChild(t *testing.T) {
	t.Parallel()
	c := launch(t)
	children := c.children()
	require.Len(t, children, 3)
	c.travelled(0)
	if runtime.GOOS == "linux" {
		require.NoError(t, syscall.Kill(children[0], syscall.SIGSTOP))
	}
	require.NoError(t, c.Process.Kill())
	c.wait()
}

func TestAWrongPasswordIsNotRepeated(t *testing.T) {
	t.Parallel()
	c := launch(t, "-nats", strings.Replace(startNATS(t, 1).url, password, "sesame", 1))
	assert.Equal(t, 1, c.wait())
	assert.Contains(t, c.stderr.String(), "Authorization Violation")
	assert.NotContains(t, c.stderr.String(), "sesame")
}
