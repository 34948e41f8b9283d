package snapshots_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const holderFolder = "SNAPSHOTS_TEST_HOLD"

func openIn(ctx context.Context, folder, name string) (*app.Room, error) {
	return app.Open(ctx, app.Manual(), silent(), app.Name(name), snapshots.Plugin(snapshots.Dir(folder)))
}

// holdUntilKilled is the child process. It ends by itself when its parent does.
func holdUntilKilled(folder string) {
	_, err := openIn(context.Background(), folder, "main")
	check(err)
	fmt.Println("started")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func TestOneRoomAtATimeHasAWorld(t *testing.T) {
	folder := t.TempDir()
	first, err := openIn(t.Context(), folder, "main")
	require.NoError(t, err)
	for range 2 { // a room that is refused does not take the lock away
		_, err = openIn(t.Context(), folder, "main")
		require.ErrorIs(t, err, snapshots.ErrLocked)
		require.ErrorContains(t, err, folder)
	}
	other, err := openIn(t.Context(), folder, "other")
	require.NoError(t, err)
	require.NoError(t, other.Close())

	require.NoError(t, first.Close())
	assert.Len(t, files(t, filepath.Join(folder, "main")), 1, "the save, and nothing else")
	second, err := openIn(t.Context(), folder, "main")
	require.NoError(t, err)
	require.NoError(t, second.Close())
}

func TestAKillReleasesTheLock(t *testing.T) {
	folder := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	child := exec.CommandContext(t.Context(), self)
	child.Env, child.Stderr = append(os.Environ(), holderFolder+"="+folder), os.Stderr
	_, err = child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	_, err = bufio.NewReader(output).ReadByte()
	require.NoError(t, err)

	_, err = openIn(t.Context(), folder, "main")
	require.ErrorIs(t, err, snapshots.ErrLocked)
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	room, err := openIn(t.Context(), folder, "main")
	require.NoError(t, err)
	require.NoError(t, room.Close())
}

// Each holder removes the lock's file and its folder, while others are opening them.
func TestALockThatChangesHandsHasOneHolder(t *testing.T) {
	store := snapshots.Dir(t.TempDir())
	var holders atomic.Int32
	var rivals sync.WaitGroup
	for range 4 {
		rivals.Go(func() {
			for range 100 {
				unlock, err := store.Lock(t.Context(), "main")
				if errors.Is(err, snapshots.ErrLocked) {
					continue
				} else if err != nil {
					t.Error(err)
					return
				}
				assert.EqualValues(t, 1, holders.Add(1))
				runtime.Gosched()
				holders.Add(-1)
				unlock()
			}
		})
	}
	rivals.Wait()
}

func TestARoomThatCouldNotSaveDoesNotStart(t *testing.T) {
	root := t.TempDir()
	link := filepath.Join(root, "saves")
	if os.Symlink(filepath.Join(root, "not-mounted", "saves"), link) != nil {
		t.Skip("this user cannot make symbolic links")
	}
	_, err := openIn(t.Context(), link, "main")
	require.ErrorContains(t, err, link+" is a symbolic link that leads nowhere")

	if os.Geteuid() > 0 { // root may write anywhere
		folder := filepath.Join(root, "main")
		require.NoError(t, os.Mkdir(folder, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "lock"), nil, 0o600)) // as after a kill
		require.NoError(t, os.Chmod(folder, 0o500))
		_, err = openIn(t.Context(), root, "main")
		require.NoError(t, os.Chmod(folder, 0o700))
		require.ErrorIs(t, err, os.ErrPermission)
	}
}

func TestNoFolderHasTheNameOfAWindowsDevice(t *testing.T) {
	root := t.TempDir()
	store, worlds := snapshots.Dir(root), []string{"aux", "com1", "con", "lpt9", "nul", "prn"}
	for _, world := range worlds {
		require.NoError(t, store.Put(t.Context(), world, nil))
	}
	entries, err := os.ReadDir(root)
	require.NoError(t, err)
	for i, entry := range entries {
		assert.True(t, strings.HasPrefix(entry.Name(), worlds[i]+"+"), entry.Name())
	}
	listed, err := store.Worlds(t.Context())
	require.NoError(t, err)
	assert.Equal(t, worlds, listed)
}
