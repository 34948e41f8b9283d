package core_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
)

type (
	Ship struct{}
	Rock struct{}
)

var (
	ships = core.NewKind[Ship](2, "ship")
	rocks = core.NewKind[Rock](127, "rock")
)

// Rule 1: a key is 64 bits, seven of which hold its kind.
func TestKeyLayout(t *testing.T) {
	key := core.KeyFromBits(3<<57 | 7<<32 | 42)
	assert.EqualValues(t, 3, key.KindNumber())
	assert.EqualValues(t, 42, key.Slot())
	assert.False(t, key.IsForged())
	assert.False(t, key.IsZero())
	assert.Equal(t, "3-42-7", key.String())
	assert.Equal(t, "127-xffffffffffffff", core.KeyFromBits(math.MaxUint64).String())

	assert.True(t, core.Key{}.IsZero())
	assert.Zero(t, core.Key{}.KindNumber())
	assert.Negative(t, core.Key{}.Compare(key))
	assert.Zero(t, key.Compare(core.KeyFromBits(key.Bits())))
}

// Rule 1: a forged key is equal on every machine. These are the leading bytes of
// the standard SHA-256 test vectors; saved worlds depend on them.
func TestForgeHasFixedValues(t *testing.T) {
	assert.Equal(t, "1-xe3b0c44298fc1c", core.Entity().Forge("").String())
	assert.Equal(t, "1-xba7816bf8f01cf", core.Entity().Forge("abc").String())
	assert.Equal(t, uint64(0x05ba7816bf8f01cf), ships.Forge("abc").Bits())
	assert.True(t, ships.Forge("abc").IsForged())
}

// Rule 2: narrowing checks the kind, and widening keeps it.
func TestNarrowChecksTheKind(t *testing.T) {
	key := ships.Forge("flagship")
	ship, ok := ships.Narrow(key)
	require.True(t, ok)
	assert.Equal(t, key, ship.Key())
	assert.Equal(t, key.String(), ship.String())

	rock, ok := rocks.Narrow(key)
	assert.False(t, ok)
	assert.Zero(t, rock)
	_, ok = ships.Narrow(core.Key{})
	assert.False(t, ok)
}

func (Ship) KeyKind() core.Kind { return ships.Kind }

// Rule 2: text cannot make a typed key of the wrong kind.
func TestTypedKeyIsReadFromText(t *testing.T) {
	flagship, _ := ships.Narrow(ships.Forge("flagship"))
	want := []core.TypedKey[Ship]{flagship, {}}
	text, err := json.Marshal(want)
	require.NoError(t, err)
	var got []core.TypedKey[Ship]
	require.NoError(t, json.Unmarshal(text, &got))
	assert.Equal(t, want, got)

	require.EqualError(t, got[0].UnmarshalText([]byte("127-1-0")), `core: a key of kind 127 is not of kind 2, "ship"`)
	require.ErrorContains(t, got[0].UnmarshalText([]byte("ship")), "is not a key")
	assert.Equal(t, want, got)
	require.ErrorContains(t, new(core.TypedKey[Rock]).UnmarshalText([]byte("127-1-0")), "a method KeyKind")
}

// Rule 2: kind numbers are declared, within the seven bits that a key has.
func TestKindNumbersAreDeclared(t *testing.T) {
	assert.EqualValues(t, 2, ships.Number())
	assert.Equal(t, "ship", ships.String())
	for _, number := range []uint8{0, 1, 128} {
		assert.PanicsWithValue(t, fmt.Sprintf(`core: kind "ship" has number %d: choose one from 2 to 127`, number),
			func() { core.NewKind[Ship](number, "ship") })
	}
}

// Rule 3: any 64 bits survive the text form.
func TestKeyTextRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		high, low := rapid.Uint8().Draw(t, "kind"), rapid.Uint64Max(1<<56-1).Draw(t, "rest")
		key := core.KeyFromBits(uint64(high)<<56 | low)
		parsed, err := core.ParseKey(key.String())
		require.NoError(t, err)
		require.Equal(t, key, parsed)
	})
}

// Rule 3: a key is a string in JSON, as a value and as the key of an object.
func TestKeyIsAStringInJSON(t *testing.T) {
	want := map[core.Key]core.Key{core.KeyFromBits(1<<57 | 42): ships.Forge("abc")}
	text, err := json.Marshal(want)
	require.NoError(t, err)
	assert.JSONEq(t, `{"1-42-0": "2-xba7816bf8f01cf"}`, string(text))
	var got map[core.Key]core.Key
	require.NoError(t, json.Unmarshal(text, &got))
	assert.Equal(t, want, got)

	ship, _ := ships.Narrow(ships.Forge("abc"))
	text, err = json.Marshal(ship)
	require.NoError(t, err)
	assert.JSONEq(t, `"2-xba7816bf8f01cf"`, string(text))
}

var notKeys = []string{
	"", "1", "1-2", "1-2-", "1-2-3-4", "-1-2-3", "+1-2-3", " 1-2-3", "1-x", "1-xg", "1-x1-2",
	"128-0-0", "1-4294967296-0", "1-0-16777216", "1-x100000000000000", "\x1b[2J\n", strings.Repeat("9", 1000),
}

// Rule 3: text from outside gives an error that is short and safe to log.
func TestParseKeyRefusesOtherText(t *testing.T) {
	for _, text := range notKeys {
		key := ships.Forge("kept")
		err := key.UnmarshalText([]byte(text))
		require.ErrorContains(t, err, "is not a key", "%q", text)
		assert.Less(t, len(err.Error()), 200)
		assert.NotContains(t, err.Error(), "\x1b")
		assert.Equal(t, ships.Forge("kept"), key)
	}
}

func FuzzParseKey(f *testing.F) {
	for _, text := range append([]string{"1-42-0", "127-4294967295-16777215", "2-xba7816bf8f01cf"}, notKeys...) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		key, err := core.ParseKey(text)
		if err != nil {
			require.Zero(t, key)
			return
		}
		again, err := core.ParseKey(key.String())
		require.NoError(t, err)
		require.Equal(t, key, again)
	})
}
