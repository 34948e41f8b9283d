package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestATraceGivesDerivedStateACauseForEachValueOfARun(t *testing.T) {
	db := database.New()
	value := database.Register[int](db)
	a, b := db.Spawn(value.Of(1)), db.Spawn(value.Of(2))
	spans, byCause := map[core.SpanID]core.Key{}, map[core.Key][]int{}
	var logic [][]int
	database.SubscribeRuns(value, func(run database.Run[int]) {
		cause := spans[db.Hub().Cause()]
		byCause[cause] = append(byCause[cause], run.Values...)
	}, core.Derived())
	database.SubscribeRuns(value, func(run database.Run[int]) { logic = append(logic, run.Values) })
	db.Hub().Trace(func(s core.Span) { spans[s.ID] = s.Key })
	value.MarkRows(db.ArchetypeOf(a).Rows())
	db.Settle()
	assert.Equal(t, map[core.Key][]int{a: {1}, b: {2}}, byCause)
	assert.Equal(t, [][]int{{1, 2}}, logic)
}
