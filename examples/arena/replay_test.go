package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"golang.org/x/sync/errgroup"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/examples/arena/digest"
	"github.com/shoal-ecs/shoal/plugins/replay"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestAGameWithRealClientsReplaysToTheSameState(t *testing.T) {
	file := filepath.Join(t.TempDir(), "game.rec")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	out, stdout := io.Pipe()
	go func() {
		defer stdout.Close()
		assert.Zero(t, run(ctx, []string{"-addr", "127.0.0.1:0", "-seed", "5", "-record", file}, stdout, t.Output()))
	}()
	lines := bufio.NewScanner(out)
	require.True(t, lines.Scan())
	server := venue{url: regexp.MustCompile(`http://\S+`).FindString(lines.Text())}
	var players errgroup.Group
	for i, end := range []ending{quits, returns, vanishes, returns, quits} {
		players.Go(func() error { return server.visit(ctx, fmt.Sprint("player ", i), end) })
	}
	require.NoError(t, players.Wait())
	stop()
	require.True(t, lines.Scan())
	recorded := lines.Text()
	require.False(t, lines.Scan())

	assert.Equal(t, recorded, state(t, "-replay "+file))

	recording, err := replay.File(file).Load()
	require.NoError(t, err)
	game, err := recordedGame(recording, t.Output())
	require.NoError(t, err)
	var joins, drops, returns int
	apptest.Replay(t, recording, append(game, fx.Invoke(func(room *app.Room) {
		app.BusOf[replication.Joined](room.DB()).Stream().Subscribe(func(replication.Joined) { joins++ })
		app.BusOf[replication.Dropped](room.DB()).Stream().Subscribe(func(replication.Dropped) { drops++ })
		app.BusOf[replication.Reconnected](room.DB()).Stream().Subscribe(func(replication.Reconnected) { returns++ })
	}))...)
	assert.Equal(t, []int{5, 2}, []int{joins, returns})
	assert.GreaterOrEqual(t, drops, 2)
}

func TestARunThatWasResumedReplays(t *testing.T) {
	data, file := t.TempDir(), filepath.Join(t.TempDir(), "game.rec")
	state(t, "-ticks 200 -bots 20 -seed 3 -data "+data)
	recorded := state(t, "-ticks 200 -data "+data+" -record "+file)
	assert.Equal(t, recorded, state(t, "-replay "+file))

	whole, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, whole[:len(whole)-len(whole)/4], 0o600))
	code, stdout, stderr := arena(t.Context(), "-replay "+file)
	assert.Zero(t, code)
	assert.Contains(t, stderr, "cut short")
	age := regexp.MustCompile(`age (\d+)`).FindStringSubmatch(stdout)[1]
	assert.Contains(t, stdout, state(t, "-bots 20 -seed 3 -ticks "+age))
}

func TestAReplayCanBeginAtAnySnapshot(t *testing.T) {
	file, s := filepath.Join(t.TempDir(), "game.rec"), settings{bodies: 160, bots: 20}
	room := apptest.Start(t, newGame(s, io.Discard), replay.Record(file, replay.SnapshotEvery(2*time.Second)))
	room.Tick(480)
	want, err := digest.Of(room.DB())
	require.NoError(t, err)
	require.NoError(t, room.Close())

	recording, err := replay.File(file).Load()
	require.NoError(t, err)
	player, err := recording.Open(t.Context(), newGame(s, io.Discard))
	require.NoError(t, err)
	defer player.Close()
	for _, tick := range []uint64{400, 250, 130} {
		require.NoError(t, player.Seek(t.Context(), tick))
		require.NoError(t, player.Run(t.Context()))
		got, err := digest.Of(player.Room().DB())
		require.NoError(t, err)
		assert.Equal(t, want, got, "from tick %d", tick)
	}
}

// BenchmarkRecordedTick measures what recording adds to a tick of the arena.
func BenchmarkRecordedTick(b *testing.B) {
	for _, s := range []settings{{bodies: 160, bots: 6}, {bodies: 20000, bots: 60}} {
		for _, every := range []int{0, 1, 60} {
			name, game := "unrecorded", []fx.Option{newGame(s, io.Discard), app.Debug(false)}
			if every != 0 {
				name = fmt.Sprint("CheckEvery=", every)
				game = append(game, replay.Record(filepath.Join(b.TempDir(), "game.rec"), replay.Last(time.Minute), replay.CheckEvery(every)))
			}
			b.Run(fmt.Sprintf("bodies=%d/%s", s.bodies, name), func(b *testing.B) {
				room := apptest.Start(b, game...)
				room.Tick(120)
				b.ReportAllocs()
				for b.Loop() {
					require.NoError(b, room.Step())
				}
			})
		}
	}
}
