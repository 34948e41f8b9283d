package core_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

func TestAKeyMapAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m core.KeyMap[int]
	keys, values := map[uint32]core.Key{}, map[core.Key]int{}
	for step := range 20_000 {
		slot := uint32(random.IntN(60) * random.IntN(3) * 50)
		key := core.KeyFromBits(1<<57 | uint64(random.IntN(2))<<32 | uint64(slot))
		_, present := values[key]
		require.Equal(t, present, m.Get(key) != nil)
		switch choice := random.IntN(1000); {
		case choice == 0:
			m.Clear()
			clear(keys)
			clear(values)
		case choice < 400:
			if require.Equal(t, present, m.Delete(key)); present {
				delete(keys, slot)
				delete(values, key)
			}
		default:
			value, added := m.Put(key)
			require.Equal(t, [2]any{!present, values[key]}, [2]any{added, *value})
			delete(values, keys[slot])
			*value, keys[slot], values[key] = step, key, step
		}
		inSlot, _ := m.InSlot(slot)
		require.Equal(t, keys[slot], inSlot)
		require.Equal(t, len(values), m.Len())
	}
	var slots []uint32
	for key, value := range m.All() {
		assert.Equal(t, values[key], *value)
		slots = append(slots, key.Slot())
	}
	assert.Equal(t, slices.Sorted(maps.Keys(keys)), slots)
}

func TestAKeyMapRefusesKeysThatHaveNoSlot(t *testing.T) {
	var m core.KeyMap[int]
	for _, key := range []core.Key{{}, core.Entity().Forge("name")} {
		assert.Panics(t, func() { m.Put(key) })
		assert.Nil(t, m.Get(key))
	}
}
