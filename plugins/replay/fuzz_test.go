package replay_test

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/plugins/replay"
)

// reseal corrects the checksums of a recording's records, so that a change reaches the code behind them.
func reseal(data []byte) []byte {
	data = slices.Clone(data)
	for rest := data[min(len(data), len("shoal recording\n")+1):]; len(rest) > 1; {
		size, n := binary.Uvarint(rest[1:])
		if n <= 0 || size > uint64(len(rest)) || 1+n+int(size)+4 > len(rest) {
			break
		}
		end := 1 + n + int(size)
		binary.LittleEndian.PutUint32(rest[end:], crc32.Checksum(rest[:end], crc32.MakeTable(crc32.Castagnoli)))
		rest = rest[end+4:]
	}
	return data
}

// FuzzRecording checks that no file makes a replay panic or hang.
func FuzzRecording(f *testing.F) {
	seed, err := os.ReadFile("testdata/version1.rec")
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		recording, err := replay.Parse(reseal(data))
		if err != nil {
			return
		}
		recording.Warnings()
		player, err := recording.Open(t.Context(), bank, quiet)
		if err != nil {
			require.NotContains(t, err.Error(), "runtime error")
			return
		}
		_, last := recording.Ticks()
		_, _ = player.Run(t.Context()), player.Seek(t.Context(), last/2)
		require.NoError(t, player.Close())
	})
}

func TestARecordingOfVersion1StillReplays(t *testing.T) {
	_, states := recordTrade(t, 6, replay.SnapshotEvery(300*time.Millisecond))
	room := apptest.Replay(t, replay.File("testdata/version1.rec"), bank)
	require.Equal(t, states[6], stateOf(t, room.Room))
}
