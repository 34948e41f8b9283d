package snapshots_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func readScene(text string) error {
	_, err := snapshots.ReadScene(database.New(), strings.NewReader(text))
	return err
}

func TestASceneMayBe64LevelsDeep(t *testing.T) {
	ofDepth := func(levels int) string {
		return "{\n\"$schema\": " + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "\n}"
	}
	require.NoError(t, readScene(ofDepth(64)))
	for _, levels := range []int{65, 100_000} { // package json has a limit of its own between these
		assert.ErrorContains(t, readScene(ofDepth(levels)), "line 2, column 75: this is nested more than 64 levels deep")
	}
}

func TestASceneWithTooManyValuesIsRefusedBeforeItIsBuilt(t *testing.T) {
	const fiveValues = `[ ], {}, {"a,]": "\",}"}, "\\", `
	text := `{"$schema": [` + fiveValues + strings.Repeat("0,", 1<<22-7) + `0]}`
	assert.ErrorContains(t, readScene(text), "it has 4194305 values, and the limit is 4194304")
}

func TestPrefabsMayExtendEachOther32Deep(t *testing.T) {
	ofDepth := func(prefabs int) string {
		var chain strings.Builder
		for i := 1; i < prefabs; i++ {
			fmt.Fprintf(&chain, `"%d": {"prefab": "%d"}, `, i, i+1)
		}
		return fmt.Sprintf(`{"prefabs": {%s"%d": {}}, "entities": [{"prefab": "1"}]}`, &chain, prefabs)
	}
	require.NoError(t, readScene(ofDepth(32)))
	assert.ErrorContains(t, readScene(ofDepth(33)), "more than 32 deep")
}

func TestAFileOf2GiBIsRefusedUnread(t *testing.T) {
	folder := t.TempDir()
	store := snapshots.Dir(folder)
	require.NoError(t, store.Put(t.Context(), "main", nil))
	ids, err := store.List(t.Context(), "main")
	require.NoError(t, err)
	path := filepath.Join(folder, "main", ids[0])
	require.NoError(t, os.Truncate(path, math.MaxInt32+1)) // a hole, which takes no disk

	frugally(t, nil, func() { _, err = store.Get(t.Context(), "main", ids[0]) })
	require.ErrorContains(t, err, "has 2147483648 bytes, and the limit is 2147483647")
	assert.NotErrorIs(t, err, snapshots.ErrCorrupt, "or a load would pass over it to an older save")
}

func TestAWorldOver2GiBIsRefusedBeforeItIsEncoded(t *testing.T) {
	type Book struct{ Text string }
	db := database.New()
	keys := make([]core.Key, 2048)
	db.SpawnInto(keys, database.Register[Book](db).Of(Book{strings.Repeat("a", 1<<20)}))
	const want = "more than 2147483647 bytes, which is the limit: it passes that with component snapshots_test.Book"

	var err error
	frugally(t, nil, func() { _, err = snapshots.Marshal(db) })
	require.ErrorContains(t, err, want)
	frugally(t, make([]byte, len(keys)), func() { _, err = snapshots.New(db, snapshots.Dir(t.TempDir())).Export(keys) })
	require.ErrorContains(t, err, want)
}

func TestAWorldThatIsTooLargeByItsCountsIsNotEvenCopied(t *testing.T) {
	type Page [4096]byte
	db := database.New()
	db.SpawnMany(1000, database.Register[Page](db).Of(Page{}))
	var err error
	frugally(t, nil, func() { _, err = snapshots.Marshal(db, snapshots.Limit(4_000_000)) })
	require.ErrorContains(t, err, "it passes that with component snapshots_test.Page")
}

// A bloat is one byte until it is packed.
type bloat struct{ packed *int }

func (b bloat) Clone() bloat                   { return b }
func (b bloat) MarshalBinary() ([]byte, error) { *b.packed++; return make([]byte, 1000), nil }
func (*bloat) UnmarshalBinary([]byte) error    { return nil }

func TestPackingStopsAtTheColumnThatPassesTheLimit(t *testing.T) {
	db, packed := database.New(), 0
	value := database.Register[bloat](db).Of(bloat{&packed})
	db.SpawnMany(2, value)
	db.SpawnMany(5, value, database.Register[int](db).Of(0))
	_, err := snapshots.Marshal(db, snapshots.Limit(1500))
	require.ErrorContains(t, err, "it passes that with component snapshots_test.bloat")
	assert.Equal(t, 2, packed)
}

func TestASnapshotMayBeExactlyAsLargeAsTheLimit(t *testing.T) {
	w := newWorld().populate()
	size := len(marshal(t, w.DB))
	_, err := snapshots.Marshal(w.DB, snapshots.Limit(size))
	require.NoError(t, err)
	_, err = snapshots.Marshal(w.DB, snapshots.Limit(size-1))
	require.ErrorContains(t, err, fmt.Sprintf("has %d bytes, and the limit is %d", size, size-1))
}
