package digest_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/digest"
)

type (
	sample struct {
		Float float64
		Int   int
		Bool  bool
		Text  string
		Key   core.Key
	}
	tag struct{}
)

func of(t *testing.T, db *database.DB) string {
	t.Helper()
	sum, err := digest.Of(db)
	require.NoError(t, err)
	return sum
}

func TestOneFlippedBitShows(t *testing.T) {
	flips := []func(s *sample, bit int){
		func(s *sample, bit int) { s.Float = math.Float64frombits(math.Float64bits(s.Float) ^ 1<<bit) },
		func(s *sample, bit int) { s.Int ^= 1 << (bit % 31) },
		func(s *sample, _ int) { s.Bool = !s.Bool },
		func(s *sample, bit int) { s.Text = string([]byte{s.Text[0] ^ 1<<(bit%8)}) },
		func(s *sample, bit int) { s.Key = core.KeyFromBits(s.Key.Bits() ^ 1<<bit) },
	}
	for _, options := range [][]database.ComponentOption{nil, {database.Sparse()}} {
		db := database.New()
		samples := database.Register[sample](db, options...)
		keys := make([]core.Key, 3)
		db.SpawnInto(keys, samples.Of(sample{Text: "a"}))
		before := of(t, db)
		for _, key := range keys {
			s, _ := samples.Ref(key)
			for field, flip := range flips {
				for bit := range 64 {
					flip(s, bit)
					require.NotEqual(t, before, of(t, db), "field %d, bit %d", field, bit)
					flip(s, bit)
				}
			}
		}
		assert.Equal(t, before, of(t, db))
	}
}

func TestKeysAndTagsShow(t *testing.T) {
	db := database.New()
	key := db.Spawn()
	first := of(t, db)
	db.Destroy(key)
	key = db.Spawn()
	recycled := of(t, db)
	assert.NotEqual(t, first, recycled)
	database.Register[tag](db).Set(key, tag{})
	assert.NotEqual(t, recycled, of(t, db))
}

func TestWhatCannotBeSavedIsRefused(t *testing.T) {
	db := database.New()
	db.Spawn(database.Register[func()](db).Of(nil))
	_, err := digest.Of(db)
	assert.ErrorContains(t, err, "component func()")
}
