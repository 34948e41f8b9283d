package codec_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database/codec"
)

func decodePartly[To any](layout string, data []byte, n int) (values []To, skipped []string, err error) {
	to, err := codec.New(reflect.TypeFor[To]())
	if err != nil {
		return nil, nil, err
	}
	d, skipped, err := to.PartialDecoder(layout)
	if err != nil {
		return nil, nil, err
	}
	decoded, err := d.Decode(data, n)
	values, _ = decoded.([]To)
	return values, skipped, err
}

func convertPartly[To, From any](t *testing.T, values ...From) ([]To, []string, error) {
	from, err := codec.New(reflect.TypeFor[From]())
	require.NoError(t, err)
	data, err := from.Append(nil, values)
	require.NoError(t, err)
	return decodePartly[To](from.Layout(), data, len(values))
}

type (
	newerTree struct {
		Before   [2]int16
		N        int8
		Next     *newerTree
		Labels   map[string][]time.Time
		Marks    []struct{}
		Branches []newerTree
		Parts    []struct{ Only string }
		After    bool
	}
	olderTree struct {
		N        int8
		Branches []olderTree
		Parts    []struct{}
		After    bool
	}
)

func TestAPartialDecoderPassesOverUnknownFields(t *testing.T) {
	leaf := newerTree{N: 2, Labels: map[string][]time.Time{"a": {{}}}, Marks: make([]struct{}, 3), After: true}
	root := newerTree{Before: [2]int16{7, 8}, N: 1, Next: &leaf, Branches: []newerTree{leaf}, Parts: []struct{ Only string }{{"x"}, {}}}
	trees, skipped, err := convertPartly[olderTree](t, root, leaf)
	require.NoError(t, err)
	oldLeaf := olderTree{N: 2, After: true}
	assert.Equal(t, []olderTree{{N: 1, Branches: []olderTree{oldLeaf}, Parts: make([]struct{}, 2)}, oldLeaf}, trees)
	assert.Subset(t, skipped, []string{"codec_test.olderTree.Before", "codec_test.olderTree.Next"})

	type wide struct{ X, Y, Z int32 }
	type narrow struct{ X, Z int32 }
	flat, _, err := convertPartly[[2]narrow](t, [2]wide{{1, 2, 3}, {4, 5, 6}})
	require.NoError(t, err)
	assert.Equal(t, [][2]narrow{{{1, 3}, {4, 6}}}, flat)

	_, _, err = convertPartly[map[narrow]bool](t, map[wide]bool{{Y: 1}: true, {Y: 2}: true})
	require.ErrorContains(t, err, `a field "Y"`)
	require.NotErrorIs(t, err, codec.ErrMalformed)
}

func FuzzPartialDecoder(f *testing.F) {
	for _, layout := range []string{
		"{N int8,X ^1}", "{X {Y ^1}}", "{X [2147483647][2147483647]{},N int8}", "{X [2147483647]int64}", "{Branches []^2,X *^2}", "{Parts []{X [0]bool}}",
	} {
		f.Add(layout, []byte{2, 0, 0})
	}
	f.Fuzz(func(_ *testing.T, layout string, data []byte) { _, _, _ = decodePartly[olderTree](layout, data, 1) })
}
