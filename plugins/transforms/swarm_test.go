package transforms_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestALoopMayAddAndRemoveInstances(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, living := newScene(t), map[core.Key]flat{}
		var keys []core.Key
		add := func() {
			spark := drawFlat(t)
			key := s.sparks.Add(spark)
			require.NotContains(t, keys, key)
			keys, living[key] = append(keys, key), spark
		}
		for range 10 {
			add()
		}
		for range 3 {
			due := slices.Collect(s.sparks.Keys())
			for key, spark := range s.sparks.All() {
				require.Equal(t, due[0], key)
				require.Equal(t, living[key], *spark)
				victim := rapid.SampledFrom(keys).Draw(t, "victim")
				_, lived := living[victim]
				require.Equal(t, lived, s.sparks.Remove(victim))
				delete(living, victim)
				due = slices.DeleteFunc(due[1:], func(key core.Key) bool { return key == victim })
				if rapid.Bool().Draw(t, "add") {
					add()
				}
				require.Equal(t, len(living), s.sparks.Count())
			}
			require.Empty(t, due)
		}
		for _, key := range keys {
			got, _ := s.sparks.Transform(key)
			require.Equal(t, living[key], got)
		}
	})
}

func TestASwarmSurvivesALoopThatIsLeft(t *testing.T) {
	s := newScene(t)
	first, second := s.sparks.Add(flat{}), s.sparks.Add(flat{})
	assert.Panics(t, func() {
		for key := range s.sparks.All() {
			s.sparks.Remove(key)
			_, err := s.sparks.MarshalBinary()
			require.ErrorContains(t, err, "inside a loop")
			panic("left")
		}
	})
	assert.False(t, s.sparks.SetTransform(first, flat{}))
	assert.Equal(t, []core.Key{second}, slices.Collect(s.sparks.Keys()))
	loadStates(t, s.db, saveStates(t, s.db))

	for range s.sparks.All() {
		s.sparks.Close()
	}
	assert.Zero(t, s.sparks.Count())
	assert.Panics(t, func() { s.sparks.Add(flat{}) })
}

func TestASavedSwarmKeepsItsTransformsAndItsNextKeys(t *testing.T) {
	open := func() *transforms.Swarm[deep] {
		swarm, err := transforms.Of3D(database.New()).NewSwarm(Sparks.Kind)
		require.NoError(t, err)
		return swarm
	}
	original, loaded, spark := open(), open(), rapid.Custom(drawDeep).Example(1)
	gone, kept := original.Add(deep{}), original.Add(spark)
	original.Remove(gone)
	data, err := original.MarshalBinary()
	require.NoError(t, err)
	require.NoError(t, loaded.UnmarshalBinary(data))
	got, _ := loaded.Transform(kept)
	assert.Equal(t, spark, got)
	assert.Equal(t, original.Add(deep{}), loaded.Add(deep{}))
}

func words(values ...uint64) (data []byte) {
	for _, value := range values {
		data = binary.LittleEndian.AppendUint64(data, value)
	}
	return data
}

func TestACorruptSwarmIsRefused(t *testing.T) {
	const spark = 2 << 57
	s := newScene(t)
	key := s.sparks.Add(at(1, 1))
	for name, data := range map[string][]byte{
		"empty":           nil,
		"truncated":       words(1, 0, 0, spark),
		"too long":        words(0, 0, 0, 0),
		"overflowing":     words(0, 1<<61, 0),
		"another kind":    words(0, 1, 0, 3<<57),
		"forged":          words(0, 1, 0, spark|1<<56),
		"a slot twice":    words(0, 2, 0, spark, spark),
		"a slot too high": words(0, 1, 0, spark|1),
	} {
		require.ErrorContains(t, s.sparks.UnmarshalBinary(data), "truncated or corrupt", name)
		assert.Equal(t, vec2{1, 1}, s.position(key))
	}
}

func TestASlotRetiresWithItsLastGeneration(t *testing.T) {
	s := newScene(t)
	require.NoError(t, s.sparks.UnmarshalBinary(words(0, 1, 0, 2<<57|(1<<24-1)<<32)))
	require.True(t, s.sparks.Remove(s.sparks.Add(flat{})))
	loadStates(t, s.db, saveStates(t, s.db))
	assert.Equal(t, "2-1-0", s.sparks.Add(flat{}).String())
}
