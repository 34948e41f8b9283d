package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
)

func TestALongScanShowsProgressAndNoPartialTotals(t *testing.T) {
	root, err := resolve(t.TempDir())
	require.NoError(t, err)
	for i := range 2 * looksPerTick {
		require.NoError(t, os.WriteFile(filepath.Join(root, strconv.Itoa(i)), nil, 0o644))
	}
	var stdout, stderr strings.Builder
	room := apptest.Start(t, linesPlugin, app.TickRate(2), fx.Supply(settings{root: root, stdout: &stdout, stderr: &stderr}))

	room.Pass(progressEvery)
	assert.Regexp(t, `^watch: scanning, \d+ files so far\n$`, stderr.String())
	assert.Empty(t, stdout.String())

	room.Pass(5 * progressEvery)
	assert.Equal(t, 1, strings.Count(stderr.String(), "\n"))
	assert.Equal(t, "files 2000 bytes 0\n", stdout.String())
}
