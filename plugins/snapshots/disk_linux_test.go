package snapshots_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// The kernel refuses the child's writes past a few blocks, as a full disk does.
func TestAFullDiskLosesNoEarlierSave(t *testing.T) {
	root, w := t.TempDir(), newWorld().populate()
	require.NoError(t, snapshots.New(w.DB, snapshots.Dir(root)).Save(t.Context()))
	before := files(t, filepath.Join(root, "main"))

	self, err := os.Executable()
	require.NoError(t, err)
	child := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 16 && exec "$0"`, self)
	child.Env = append(os.Environ(), childFolder+"="+root)
	output, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), `cannot save world "main"`)
	assert.Contains(t, string(output), syscall.EFBIG.Error())
	assert.Equal(t, before, files(t, filepath.Join(root, "main")))
}
