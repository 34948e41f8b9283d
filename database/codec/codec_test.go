package codec_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/codec"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and so can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func Example() {
	type before struct{ Name string }
	type after struct {
		Level int
		Name  string
	}
	data, _ := codec.Marshal(before{"Ada"})
	fmt.Printf("%q\n", data)
	fmt.Println(codec.Unmarshal[after](data))
	// Output:
	// "{Name string}\n\x03Ada"
	// {0 Ada} <nil>
}

type padded struct {
	A bool
	B int64
	C [3]struct {
		D uint8
		E float32
	}
}

type tree struct {
	Label    string
	Children []tree
	Next     *tree
}

type plain struct {
	Padded  []padded
	Wide    [40]padded
	Numbers map[string][]int16
	ByPair  map[[2]int8]*uint32
	Empties []struct{}
	Bools   [5]bool
	Int     int
}

// convert packs values and reads them as another type.
func convert(values any, as reflect.Type) (any, error) {
	from, err := codec.New(reflect.TypeOf(values).Elem())
	if err != nil {
		return nil, err
	}
	data, err := from.Append(nil, values)
	if err != nil {
		return nil, err
	}
	return decode(from.Layout(), data, reflect.ValueOf(values).Len(), as)
}

func decode(layout string, data []byte, n int, as reflect.Type) (any, error) {
	to, err := codec.New(as)
	if err != nil {
		return nil, err
	}
	decoder, err := to.Decoder(layout)
	if err != nil {
		return nil, err
	}
	return decoder.Decode(data, n)
}

func TestValuesComeBackEqual(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Make[plain](), 1, 3).Draw(t, "values")
		back, err := convert(values, reflect.TypeFor[plain]())
		require.NoError(t, err)
		require.Equal(t, values, back)
	})
}

type (
	owner core.Key
	inner struct{ X int }
)

type special struct {
	inner
	time.Time // its methods are promoted, and would leave out the rest
	Key       core.Key
	Owner     owner
	Typed     core.TypedKey[tree]
	Big       *big.Int
	Address   netip.Addr
	Tree      tree
	Nil, None []byte
	Complex   complex64
	Invalid   string
	_         [0]func()
}

func TestSpecialTypesComeBackEqual(t *testing.T) {
	kind := core.NewKind[tree](9, "tree")
	typed, _ := kind.Narrow(kind.Forge("oak"))
	value := special{
		inner: inner{7}, Time: time.Unix(1, 2).UTC(), Key: typed.Key(), Owner: owner(typed.Key()), Typed: typed,
		Big: big.NewInt(-5), Address: netip.MustParseAddr("::1"), None: []byte{}, Complex: 1 + 2i, Invalid: "\xff",
		Tree: tree{"a", []tree{{Label: "b"}}, &tree{Label: "c"}},
	}
	data, err := codec.Marshal(value)
	require.NoError(t, err)
	layout, _, _ := strings.Cut(string(data), "\n")
	assert.Equal(t, "{inner {X int64},Time binary,Key key,Owner key,Typed key,Big *text,Address binary,"+
		"Tree {Label string,Children []^2,Next *^2},Nil []uint8,None []uint8,Complex complex64,Invalid string}", layout)
	back, err := codec.Unmarshal[special](data)
	require.NoError(t, err)
	assert.Equal(t, value, back)
}

func TestFloatsKeepTheirBits(t *testing.T) {
	const signalling, negativeZero = 0x7fa00001, 0x80000000
	back, err := convert([]float32{math.Float32frombits(signalling), math.Float32frombits(negativeZero)}, reflect.TypeFor[float32]())
	require.NoError(t, err)
	floats := back.([]float32)
	assert.Equal(t, []uint32{signalling, negativeZero}, []uint32{math.Float32bits(floats[0]), math.Float32bits(floats[1])})
}

func TestTheBytesAreAsDocumented(t *testing.T) {
	data, err := codec.Marshal(struct {
		A bool
		B int16
		M map[uint8]string
		P *uint8
		N []int
	}{true, -2, map[uint8]string{3: "c", 1: "a", 2: ""}, new(uint8(9)), nil})
	require.NoError(t, err)
	assert.Equal(t, "{A bool,B int16,M map[uint8]string,P *uint8,N []int64}\n"+
		"\x01"+"\xfe\xff"+"\x04\x01\x01a\x02\x00\x03\x01c"+"\x01\x09"+"\x00", string(data))
}

func TestTypesMayChange(t *testing.T) {
	type before struct {
		A int8
		B float32
		C []struct{ X uint64 }
		D complex64
	}
	type added struct{ W, X int16 }
	type after struct {
		D   complex128
		C   []added
		New string
		B   float64
		A   int
	}
	back, err := convert([]before{{-3, 1.5, []struct{ X uint64 }{{7}}, 1 + 2i}}, reflect.TypeFor[after]())
	require.NoError(t, err)
	assert.Equal(t, []after{{1 + 2i, []added{{0, 7}}, "", 1.5, -3}}, back)
}

func TestWhatWouldBeLostIsRefused(t *testing.T) {
	for want, c := range map[string]struct{ values, as any }{
		`a field "X", which it no longer has`: {[]inner{{1}}, struct{ Y int }{}},
		`saved as "float64", and is now`:      {[]float64{1}, float32(0)},
		`saved as "[2]int64", and is now`:     {[][2]int{{}}, [3]int{}},
		`saved as "int64", and is now string`: {[]int{1}, ""},
		"300, which does not fit in uint8":    {[]int{300}, uint8(0)},
		"-1, which does not fit in uint64":    {[]int8{-1}, uint64(0)},
		"615, which does not fit in int64":    {[]uint64{math.MaxUint64}, int64(0)},
	} {
		_, err := convert(c.values, reflect.TypeOf(c.as))
		require.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, codec.ErrMalformed)
	}
}

func TestTypesThatCannotBeSavedWholeAreRefused(t *testing.T) {
	for want, value := range map[string]any{
		".Do (func()) cannot":       struct{ Do func() }{},
		".C[i] (chan int) cannot":   struct{ C []chan int }{},
		".M[key] (interface {}) ca": struct{ M map[int]any }{},
		".P (uintptr) cannot":       struct{ P uintptr }{},
		".In.n is unexported":       struct{ In *struct{ n int } }{},
		".n is unexported": struct {
			time.Time
			n int
		}{},
	} {
		_, err := codec.New(reflect.TypeOf(value))
		assert.ErrorContains(t, err, want)
	}
}

type stubborn struct{ N int }

var errStubborn = errors.New("no")

func (stubborn) MarshalBinary() ([]byte, error) { return nil, errStubborn }
func (*stubborn) UnmarshalBinary([]byte) error  { return errStubborn }

func TestValuesThatCannotBePackedAreErrors(t *testing.T) {
	loop := new(tree)
	loop.Next = loop
	_, err := codec.Marshal(loop)
	require.ErrorContains(t, err, "leads back to itself")
	_, err = codec.Marshal([]stubborn{{}})
	require.ErrorIs(t, err, errStubborn)
	_, err = codec.Unmarshal[[1]stubborn]([]byte("[1]binary\n\x00"))
	require.ErrorIs(t, err, errStubborn)
}

type nest []nest

func TestMalformedDataIsRefusedCheaply(t *testing.T) {
	for _, c := range []struct {
		layout, data string
		as           any
	}{
		{"bool", "\x02", false},
		{"int8", "\x01\x02", 0},
		{"int64", "\x01", 0},
		{"string", "\xff\xff\xff\xff\x0f", ""},
		{"[]{}", "\xff\xff\xff\xff\x0f", []padded{}},
		{"map[int8]int8", "\x03\x01\x01\x01\x02", map[int8]int8{}},
		{"*int8", "\x02\x01", new(int8)},
		{"[]^1", strings.Repeat("\x80\x10", 2048), nest{}}, // each level claims half of the data
		{"[]^1", strings.Repeat("\x02", 2000) + "\x00", nest{}},
		{"", "", 0}, {"^1", "", 0}, {"{A", "", 0}, {"[x]int8", "", 0}, {"int64 ", "", 0},
		{strings.Repeat("*", 100) + "bool", "", 0},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decode(c.layout, []byte(c.data), 1, reflect.TypeOf(c.as))
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, codec.ErrMalformed, c.layout)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<10), c.layout)
	}
}

// A selfish is written the way that comes to mind first.
type selfish struct{ N int }

func (s *selfish) MarshalBinary() ([]byte, error) { return codec.Marshal(s) }

func (s *selfish) UnmarshalBinary(data []byte) (err error) {
	*s, err = codec.Unmarshal[selfish](data)
	return err
}

func TestAMethodThatWouldCallItselfIsRefused(t *testing.T) {
	_, err := new(selfish).MarshalBinary()
	require.ErrorContains(t, err, "use codec.State")
	require.ErrorContains(t, new(selfish).UnmarshalBinary([]byte("binary\n")), "use codec.State")

	moment := time.Unix(1, 2).UTC()
	data, err := codec.State(&moment).MarshalBinary()
	require.NoError(t, err)
	var back time.Time
	require.NoError(t, codec.State(&back).UnmarshalBinary(data))
	assert.Equal(t, moment, back)
}
