package database_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func mustDefine[T any](t *testing.T, db *database.DB, name string, options ...database.ComponentOption) *database.Component[T] {
	t.Helper()
	c, err := database.Define[T](db, name, options...)
	require.NoError(t, err)
	return c
}

func valuesByName(db *database.DB, key core.Key) map[string]any {
	values := map[string]any{}
	for _, c := range db.ComponentsOf(key) {
		values[c.Name()], _ = c.GetAny(key)
	}
	return values
}

func TestDefinedComponentsOfOneTypeAreApart(t *testing.T) {
	db := database.New()
	color := mustDefine[int](t, db, "color")
	plain := database.Register[int](db)
	radius := mustDefine[int](t, db, "radius", database.Sparse())
	assert.Same(t, color, mustDefine[int](t, db, "color"))
	assert.Same(t, radius, mustDefine[int](t, db, "radius"))
	assert.Same(t, plain, database.Register[int](db))
	assert.True(t, radius.IsSparse())

	var changed []int
	color.Changed().Subscribe(func(e database.ValueEvent[int]) { changed = append(changed, e.Value) })
	key := db.Spawn(color.Of(1), radius.Of(2), plain.Of(3))
	journal, _ := db.NewJournal()
	require.NoError(t, journal.IncludeAll())
	before := journal.Checkpoint()
	color.Set(key, 10)
	radius.Set(key, 20)
	plain.Remove(key)
	db.Settle()
	assert.Equal(t, map[string]any{"color": 10, "radius": 20}, valuesByName(db, key))
	assert.Equal(t, []int{10}, changed)

	require.NoError(t, journal.Rewind(before))
	assert.Equal(t, map[string]any{"color": 1, "radius": 2, "int": 3}, valuesByName(db, key))
	assert.NoError(t, db.Check())
}

func TestDefineRefuses(t *testing.T) {
	db := database.New()
	mustDefine[int](t, db, "color")
	mustDefine[string](t, db, "größe.max_2-b")
	database.Register[int](db, database.Name("level"))
	for _, name := range []string{"", "max health", "2d", "a\n", "int#2", "a\xff", strings.Repeat("a", 129)} {
		c, err := database.Define[int](db, name)
		assert.Nil(t, c)
		require.ErrorContains(t, err, "a name begins with a letter", "%q", name)
	}
	_, err := database.Define[float64](db, "color")
	require.EqualError(t, err, `database: cannot define "color" as float64: it is already defined as int`)
	_, err = database.Define[int](db, "level")
	require.ErrorContains(t, err, "the component from Register[int] has that name")
	_, err = database.Define[int](db, "color", database.Sparse())
	require.ErrorContains(t, err, "already defined without Sparse")
	_, err = database.Define[int](db, "radius", database.Name("size"))
	require.ErrorContains(t, err, "a second name")
	assert.PanicsWithValue(t, "database: level is already registered with other options: give them where it is first registered "+
		"or, for a second component of one type, use database.Define[int]", func() { database.Register[int](db, database.Name("rank")) })
}

func TestAParcelFindsDefinedComponentsByName(t *testing.T) {
	from := database.New()
	key := from.Spawn(mustDefine[int](t, from, "color").Of(1), mustDefine[int](t, from, "radius", database.Sparse()).Of(2))
	parcel, err := from.Export([]core.Key{key})
	require.NoError(t, err)

	to := database.New()
	plain, color := database.Register[int](to), mustDefine[int](t, to, "color")
	keys, err := to.Import(parcel)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"color": 1, "radius": 2}, valuesByName(to, keys[0]))
	assert.Equal(t, []int{0, 1}, []int{plain.Count(), color.Count()})
	assert.True(t, mustDefine[int](t, to, "radius").IsSparse(), "the import has defined it")

	for want, prepare := range map[string]func(*database.DB){
		"the parcel defines radius as int, but in this world it is already defined as float64": func(db *database.DB) {
			mustDefine[float64](t, db, "radius")
		},
		"the component from Register[int] has that name": func(db *database.DB) { database.Register[int](db, database.Name("color")) },
	} {
		other := database.New()
		prepare(other)
		_, err = other.Import(parcel)
		require.ErrorContains(t, err, want)
		assert.Zero(t, other.Count())
	}

	registered := database.New()
	parcel, err = registered.Export([]core.Key{registered.Spawn(database.Register[int](registered, database.Name("color")).Of(5))})
	require.NoError(t, err)
	_, err = to.Import(parcel)
	require.ErrorContains(t, err, "color comes from Register in the parcel, and from Define in this world")
}
