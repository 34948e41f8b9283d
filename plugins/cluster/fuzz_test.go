package cluster

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/commits"
)

// FuzzSegments gives three messages to a reader, which must return only whole records, in order.
func FuzzSegments(f *testing.F) {
	message := func(writer uint64, pieces ...piece) []byte {
		data, err := encode(segment{Version: segmentVersion, Writer: writer, Pieces: pieces})
		require.NoError(f, err)
		return data
	}
	start, end := piece{Number: 1, Size: 4, Data: []byte("ab")}, piece{Number: 1, Size: 4, Offset: 2, Data: []byte("cd")}
	f.Add(message(1, start), message(1, end, piece{Number: 2, Size: 1, Data: []byte("e")}), message(2))
	f.Add(message(1, start), message(2), message(2, end))
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		var a assembler
		for i, data := range [][]byte{first, second, third} {
			if s, err := decodeSegment(data); err == nil {
				a.add(uint64(i+1), s)
			}
		}
		records, _ := a.result()
		for i, r := range records {
			require.NotEmpty(t, r.Data)
			require.True(t, i == 0 || records[i-1].Number < r.Number)
		}
	})
}

// FuzzCut checks that a batch comes back as it was, however its records fall across segments.
func FuzzCut(f *testing.F) {
	for _, size := range []uint32{0, payloadLimit - 2*pieceOverhead - 2, payloadLimit - pieceOverhead - 1, payloadLimit, 3 * payloadLimit} {
		f.Add(size, uint16(0), uint8(0))
		f.Add(size, uint16(40_000), uint8(2))
	}
	f.Fuzz(func(t *testing.T, size uint32, small uint16, trim uint8) {
		batch := commits.Batch{Records: []commits.Record{{Number: 1, Data: bytes.Repeat([]byte("abc"), 1+int(size%(4*payloadLimit)))[:1+size%(4*payloadLimit)]}}}
		for n := range uint64(small) + 1 {
			batch.Records = append(batch.Records, commits.Record{Number: n + 2, Data: []byte{byte(n)}})
		}
		batch.TrimBefore = uint64(trim)
		var a assembler
		for pieces, end := cut(batch, cursor{}); len(pieces) > 0; pieces, end = cut(batch, end) {
			data, err := encode(segment{Version: segmentVersion, Pieces: pieces})
			require.NoError(t, err)
			require.Less(t, len(data), payloadLimit+100)
			s, err := decodeSegment(data)
			require.NoError(t, err)
			a.add(1, s)
		}
		records, err := a.result()
		require.NoError(t, err)
		require.Equal(t, batch.Records, records)
	})
}

// FuzzStored gives any bytes to the readers of an entity's entry and of a room's. What they accept must survive being written again.
func FuzzStored(f *testing.F) {
	entry, err := encode(storedEntry{Version: entryVersion, Revision: 3, For: []byte("north"), Writer: 7, Data: []byte{1}})
	require.NoError(f, err)
	f.Add(entry)
	f.Add([]byte(`{"version":2,"room":"north","id":"N","term":3,"log":true,"travel":true,"sort":"dungeon","settings":"{}"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if e, err := decodeEntry(data); err == nil {
			written, err := encode(e)
			require.NoError(t, err)
			again, err := decodeEntry(written)
			require.NoError(t, err)
			require.Equal(t, e, again)
		}
		if r, err := decodeRecord("room.north", data); err == nil {
			again, err := decodeRecord("room.north", r.encode())
			require.NoError(t, err)
			require.Equal(t, r.encode(), again.encode())
		}
	})
}
