package core_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

func remapped[T any](t *testing.T, value T, table map[core.Key]core.Key) T {
	t.Helper()
	remap, err := core.Remapper[T]()
	require.NoError(t, err)
	require.NotNil(t, remap)
	remap(&value, func(key core.Key) core.Key { return table[key] })
	return value
}

var before, after, lost = ships.Forge("before"), ships.Forge("after"), ships.Forge("lost")

// Rule 3: keys are remapped wherever a value holds them.
func TestRemapperFindsEveryKey(t *testing.T) {
	type owner core.Key
	type tree struct {
		Key      core.Key
		Children []tree
	}
	type fleet struct {
		hidden core.Key
		Typed  core.TypedKey[Ship]
		Owner  owner
		Pair   [2]core.Key
		Tree   tree
		Wings  map[core.Key][]core.Key
		Nil    map[core.Key]int
	}
	build := func(key core.Key) fleet {
		typed, _ := ships.Narrow(key)
		return fleet{key, typed, owner(key), [2]core.Key{key}, tree{key, []tree{{Key: key}}}, map[core.Key][]core.Key{key: {key}}, nil}
	}
	assert.Equal(t, build(after), remapped(t, build(before), map[core.Key]core.Key{before: after}))
}

func TestRemapperDeletesEntriesWhoseKeyIsLost(t *testing.T) {
	got := remapped(t, map[core.Key]int{before: 1, lost: 2, {}: 3}, map[core.Key]core.Key{before: after})
	assert.Equal(t, map[core.Key]int{after: 1, {}: 3}, got)
}

type Leash struct{ To *core.Key }

func (l *Leash) RemapKeys(replace func(core.Key) core.Key) { l.To = new(replace(*l.To)) }

func TestKeysBehindAPointerNeedAMethod(t *testing.T) {
	type bare struct{ To *core.Key }
	require.ErrorContains(t, errorOf(core.Remapper[[]map[int]bare]()), "[i][key].To: give the type T that holds it a method (*T) RemapKeys")

	got := remapped(t, []Leash{{new(before)}}, map[core.Key]core.Key{before: after})
	assert.Equal(t, after, *got[0].To)
}

func TestTypesWithoutKeysNeedNoRemapper(t *testing.T) {
	type list struct {
		Next  *list
		Value any
		Bits  struct{ bits uint64 }
	}
	remap, err := core.Remapper[list]()
	require.NoError(t, err)
	assert.Nil(t, remap)
}
