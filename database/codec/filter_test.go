package codec_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/codec"
)

func TestFilterAgreesWithPackingWhatIsKept(t *testing.T) {
	type record struct {
		Key    core.Key
		Text   string
		When   time.Time
		Grid   [2][2]int16
		Marks  []struct{}
		Set    map[string]struct{}
		Next   *record
		Nobody *struct{}
		Inside []record
	}
	full := record{
		Key: core.KeyFromBits(7), Text: "süß", When: time.Unix(5, 0).UTC(), Grid: [2][2]int16{{1, 2}, {3, 4}}, Marks: make([]struct{}, 3),
		Set: map[string]struct{}{"a": {}, "bc": {}}, Next: &record{Text: "next"}, Nobody: &struct{}{}, Inside: []record{{}, {Marks: []struct{}{}}},
	}
	values := []record{full, {}, {Next: &full}, {Text: "last"}}
	c, err := codec.New(reflect.TypeFor[record]())
	require.NoError(t, err)
	data, err := c.Append(nil, values)
	require.NoError(t, err)
	for mask := range 1 << len(values) {
		var chosen []record
		got, err := codec.Filter(c.Layout(), data, len(values), func(i int) bool {
			if mask>>i&1 == 1 {
				chosen = append(chosen, values[i])
			}
			return mask>>i&1 == 1
		})
		require.NoError(t, err)
		want, err := c.Append(nil, chosen)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for size := range data {
		_, err := codec.Filter(c.Layout(), data[:size], len(values), func(int) bool { return true })
		require.ErrorIs(t, err, codec.ErrMalformed)
	}
}

func TestFilterEndsOnAnyLayout(t *testing.T) {
	for _, layout := range []string{"{A ^1}", "{A ^1,B ^1}", "[2147483647]^1", "[2147483647][2147483647]{}", "[2147483647]int8", "*^1", "{"} {
		_, err := codec.Filter(layout, []byte{1, 1}, 1, func(int) bool { return true })
		require.ErrorIs(t, err, codec.ErrMalformed, layout)
	}
}
