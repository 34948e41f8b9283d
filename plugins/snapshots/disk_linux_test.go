package snapshots_test

import (
	"errors"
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

func TestAFolderThatCannotBeSyncedIsNoError(t *testing.T) {
	proc, err := os.Open("/proc")
	require.NoError(t, err)
	defer proc.Close()
	if !errors.Is(proc.Sync(), syscall.EINVAL) {
		t.Skip("this kernel syncs /proc")
	}
	require.NoError(t, snapshots.SyncFolder("/proc"))
}

func TestRelease1sFolderWithADevicesNameIsStillUsed(t *testing.T) {
	root := t.TempDir()
	store, folder := snapshots.Dir(root), filepath.Join(root, "con")
	require.NoError(t, os.Mkdir(folder, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "0000000001.shoal"), []byte("a"), 0o600))
	require.NoError(t, store.Put(t.Context(), "con", []byte("b")))
	assert.Equal(t, map[string]string{"0000000001.shoal": "a", "0000000002.shoal": "b"}, files(t, folder))
	worlds, err := store.Worlds(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"con"}, worlds)
}
