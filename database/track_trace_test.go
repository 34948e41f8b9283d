package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestTraceWritesShowsEachWayToWriteOneEntity(t *testing.T) {
	db := database.New()
	number := database.Register[int](db)
	other, key := db.Spawn(number.Of(1)), db.Spawn(number.Of(2))
	var written []string
	db.Hub().Trace(func(s core.Span) {
		if s.Type == core.SpanWrite {
			assert.Equal(t, key, s.Key)
			written = append(written, s.Name)
		}
	})
	stop := db.TraceWrites(key)
	late := database.Register[string](db, database.Sparse())
	late.Set(key, "added")

	number.Set(other, 3)
	number.MarkRows(db.RowOf(other))
	assert.Empty(t, written)
	number.Set(key, 3)
	db.Edit(key, number.Of(4))
	for _, numbers := range number.Columns() {
		clear(numbers)
	}
	late.Set(key, "written")
	assert.Equal(t, []string{"int", "int", "int", "string"}, written)

	stop()
	stop()
	assert.False(t, number.Tracked() || late.Tracked())
}
