package snapshots_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// frugally checks that decoding allocates in proportion to its input.
func frugally(t *testing.T, input []byte, decode func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	decode()
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<10+1024*len(input)))
}

// trySnapshot takes a file without its checksum, which would stop nearly every
// altered one at the door.
func trySnapshot(t *testing.T, body []byte) (err error) {
	w, file := newWorld().populate(), seal(body)
	before := marshal(t, w.DB)
	frugally(t, file, func() { err = snapshots.Unmarshal(w.DB, file) })
	after := marshal(t, w.DB)
	if err != nil {
		require.Equal(t, before, after)
		return err
	}
	again := newWorld()
	require.NoError(t, snapshots.Unmarshal(again.DB, after))
	require.Equal(t, after, marshal(t, again.DB))
	w.Spawn()
	w.Clear()
	require.Zero(t, w.Count()+w.guard.Count())
	return nil
}

func FuzzSnapshot(f *testing.F) {
	f.Add(unsealed(marshal(f, newWorld().populate().DB)))
	f.Add(unsealed(marshal(f, newWorld().DB)))
	f.Fuzz(func(t *testing.T, body []byte) { _ = trySnapshot(t, body) })
}

func tryScene(t *testing.T, text []byte) (err error) {
	w := newWorld()
	var scene *snapshots.Scene
	frugally(t, text, func() { scene, err = snapshots.ReadScene(w.DB, bytes.NewReader(text)) })
	require.Zero(t, w.Count())
	if err != nil {
		return err
	}
	_, err = scene.Spawn()
	require.NoError(t, err, "reading should have found it")
	return nil
}

func FuzzScene(f *testing.F) {
	f.Add([]byte(camp))
	f.Add([]byte(harbour(f)))
	f.Add([]byte(export(f, newWorld().populate().DB)))
	f.Fuzz(func(t *testing.T, text []byte) { _ = tryScene(t, text) })
}

func TestNoSmallSnapshotAllocatesMuch(t *testing.T) {
	const head = "\x6eshoal snapshot\x01"
	document := func(layout string, keys, copies int, values string) []byte {
		body, err := cbor.Marshal(map[string]any{
			"components": [][]any{{"game.Pack", 1, layout}},
			"tables":     [][]any{{make([]byte, 8*keys), slices.Repeat([][]any{{0, []byte(values)}}, copies)}},
		})
		require.NoError(t, err)
		return append([]byte(head), body...)
	}
	for _, body := range [][]byte{
		[]byte(head + "\xa1\x66tables\x9a\x7f\xff\xff\xf0"),
		[]byte(head + "\xa1\x64free\x5a\x7f\xff\xff\xf0"),
		[]byte(head + "\xa1\x64free\x48\xff\xff\xff\x7f\x00\x00\x00\x00"),
		[]byte(head + "\xa1\x66tables\x99\x10\x00" + strings.Repeat("\x00", 4096)),
		document("{Items []string}", 1, 1, "\xff\xff\xff\xff\x07"),
		document("{Inside []{}}", 1, 1, "\xff\xff\xff\xff\x07"),
		document("{Inside []^2}", 1, 1, strings.Repeat("\x80\x10", 2048)),
		document("{}", 500, 1000, ""),
		document(strings.Repeat("{Inside []", 1000), 1, 1, ""),
	} {
		require.ErrorIs(t, trySnapshot(t, body), snapshots.ErrCorrupt)
	}

	sound := unsealed(marshal(t, newWorld().populate().DB))
	for i := range sound {
		for _, value := range []byte{0x1a, 0x7f, 0x9a} {
			altered := slices.Clone(sound)
			altered[i] = value
			_ = trySnapshot(t, altered)
		}
	}
}

func TestNoSmallSceneAllocatesMuch(t *testing.T) {
	many := func(item string, n int) string { return strings.Repeat(item+",", n) + item }
	pack := `{"components": {"Pack": {"inside": [` + many("{}", 2000) + `]}}}`
	require.NoError(t, tryScene(t, fmt.Appendf(nil, `{"entities": [%s, %s]}`, pack, many("{}", 2000))))
	require.ErrorContains(t, tryScene(t, fmt.Appendf(nil, `{"prefabs": {"p": %s}, "entities": [%s]}`, pack, many(`{"prefab": "p"}`, 2000))),
		"256 times as large")
	require.Error(t, tryScene(t, []byte(strings.Repeat("[", 20000))))
	require.Error(t, tryScene(t, []byte(`{"entities": [{"components": {"Health": {"most": 9e999}}}]}`)))
}
