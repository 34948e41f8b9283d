package codec_test

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/database/codec"
)

func TestATypeMayBe64LevelsDeep(t *testing.T) {
	deep := reflect.TypeFor[bool]()
	for range 63 {
		deep = reflect.SliceOf(deep)
	}
	c, err := codec.New(deep)
	require.NoError(t, err)

	_, err = codec.New(reflect.SliceOf(deep))
	require.ErrorContains(t, err, "64 levels")
	_, err = c.Decoder("[]" + c.Layout())
	require.ErrorIs(t, err, codec.ErrMalformed)
	assert.ErrorContains(t, err, "64 levels")
}

func TestALayoutMayHave64KiB(t *testing.T) {
	withLayoutOf := func(size int) reflect.Type {
		name := strings.Repeat("A", size-len("{ bool}"))
		return reflect.StructOf([]reflect.StructField{{Name: name, Type: reflect.TypeFor[bool]()}})
	}
	c, err := codec.New(withLayoutOf(64 << 10))
	require.NoError(t, err)
	require.Len(t, c.Layout(), 64<<10)

	_, err = codec.New(withLayoutOf(64<<10 + 1))
	require.ErrorContains(t, err, "64 KiB")
	assert.Less(t, len(err.Error()), 300, "the name of a type without one is as long as its layout")
	_, err = c.Decoder("*" + c.Layout())
	require.ErrorIs(t, err, codec.ErrMalformed)
	assert.ErrorContains(t, err, "64 KiB")
}

func TestAValueMayBe1000LevelsDeep(t *testing.T) {
	deep := nest{}
	for range 999 {
		deep = nest{deep}
	}
	data, err := codec.Marshal(deep)
	require.NoError(t, err)
	back, err := codec.Unmarshal[nest](data)
	require.NoError(t, err)
	assert.Equal(t, deep, back)

	_, err = codec.Marshal(nest{deep})
	require.ErrorContains(t, err, "more than 1000 levels deep")
	_, err = codec.Unmarshal[nest]([]byte(strings.Replace(string(data), "\n", "\n\x02", 1)))
	require.ErrorIs(t, err, codec.ErrMalformed)
	assert.ErrorContains(t, err, "more than 1000 levels deep")
}

func TestSizeIsWhatAppendTakes(t *testing.T) {
	c, err := codec.New(reflect.TypeFor[plain]())
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Make[plain](), 1, 3).Draw(t, "values")
		values[0].Numbers = map[string][]int16{strings.Repeat("a", rapid.IntRange(126, 129).Draw(t, "length")): nil}
		data, err := c.Append(nil, values)
		require.NoError(t, err)
		size := int64(len(data))
		require.Equal(t, size, c.Size(values, size))
		require.Greater(t, c.Size(values, size/2), size/2)
	})
}

func TestSizeEndsOnValuesThatNeverWould(t *testing.T) {
	c, err := codec.New(reflect.TypeFor[nest]())
	require.NoError(t, err)
	circle := nest{nil, nil}
	circle[0], circle[1] = circle, circle
	assert.EqualValues(t, 1001, c.Size([]nest{circle}, math.MaxInt64))

	doubling := nest{}
	for range 100 {
		doubling = nest{doubling, doubling}
	}
	assert.EqualValues(t, 5001, c.Size([]nest{doubling}, 5000))
}
