package snapshots_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

var kills = flag.Int("kills", 5, "how often to kill a process that is saving")

const (
	childFolder = "SNAPSHOTS_TEST_FOLDER"
	crowd       = 20000
)

// saveUntilKilled is the child process. Each save has the next number in all its
// entities, and the child prints that number once the save is durable. It gives up
// by itself after ten seconds.
func saveUntilKilled(folder string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	w := newWorld()
	saver := snapshots.New(w.DB, snapshots.Dir(folder, snapshots.Keep(1)))
	_, err := saver.Load(ctx)
	check(err)
	for number := w.number() + 1; ; number++ {
		w.Clear()
		w.SpawnMany(crowd, w.health.Of(Health{Points: number}))
		check(saver.Save(ctx))
		fmt.Println(number)
	}
}

func (w *world) number() int {
	for _, column := range w.health.Columns() {
		return column[0].Points
	}
	return 0
}

func TestAKillAtAnyMomentLosesNoSave(t *testing.T) {
	folder, dice := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	self, err := os.Executable()
	require.NoError(t, err)
	for range *kills {
		child := exec.CommandContext(t.Context(), self)
		child.Env, child.Stderr = append(os.Environ(), childFolder+"="+folder), os.Stderr
		output, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		lines := bufio.NewReader(output)
		_, err = lines.Peek(1)
		require.NoError(t, err)
		time.Sleep(time.Duration(dice.Int64N(int64(30 * time.Millisecond)))) // this picks the moment
		require.NoError(t, child.Process.Kill())
		printed, err := io.ReadAll(lines)
		require.NoError(t, err)
		require.Error(t, child.Wait())
		numbers := strings.Fields(string(printed))
		durable, err := strconv.Atoi(numbers[len(numbers)-1])
		require.NoError(t, err)

		// The newest file must open, with no falling back.
		w, store := newWorld(), snapshots.Dir(folder)
		ids, err := store.List(t.Context(), "main")
		require.NoError(t, err)
		file, err := store.Get(t.Context(), "main", ids[0])
		require.NoError(t, err)
		require.NoError(t, snapshots.Unmarshal(w.DB, file))
		require.Equal(t, crowd, w.Count())
		require.Contains(t, []int{durable, durable + 1}, w.number())
	}
}
