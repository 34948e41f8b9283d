package computeds_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

func TestPeekShowsEveryKindOfComputed(t *testing.T) {
	db := database.New()
	level, tree := database.Register[int](db), relations.HierarchyOf(db)
	low := db.Spawn(level.Of(1))
	high := db.Spawn(level.Of(5), tree.Under(low))
	all := groups.New(db, groups.With(level))
	levels := computeds.Map(all, level, func(n int) int { return n }, computeds.Name("map"))
	great := computeds.Filter(all, level, func(n int) bool { return n > 2 }, computeds.Name("filter"))
	kept := []any{
		computeds.Sum(levels, computeds.Name("sum")),
		computeds.Sorted(levels, computeds.Descending, computeds.Name("sorted")),
		computeds.CountBy(levels, computeds.Name("count by")),
		computeds.NewJoin(levels, levels, computeds.Name("join")),
		computeds.Difference(all, great, computeds.Name("difference")),
		computeds.HavingSome(all, tree.ToChildren(), great, computeds.Name("having")),
		computeds.SumFor(all, computeds.Over(tree.ToChildren(), levels), computeds.Name("sum for")),
	}
	db.Settle()
	first := func(kind string, count int, label, value any) []computeds.Contents {
		return []computeds.Contents{{Kind: kind, Count: count, Items: []computeds.Item{{Label: label, Value: value}}}}
	}
	for name, want := range map[string][]computeds.Contents{
		"map":        first("collection", 2, low, 1),
		"filter":     first("group", 1, high, nil),
		"sum":        first("value", 1, nil, 6),
		"sorted":     first("ranking", 2, high, 5),
		"count by":   first("totals", 2, 1, 1),
		"join":       first("join", 2, low, low),
		"difference": first("group", 1, low, nil),
		"having":     first("group", 1, low, nil),
		"sum for":    first("collection", 2, low, 5),
		"unknown":    nil,
	} {
		assert.Equal(t, want, computeds.Peek(db, name, 1), name)
	}
	assert.Len(t, kept, 7)
}

// Rule 17.
func TestPeekDoesNotFixAValuesResult(t *testing.T) {
	db, outside := database.New(), core.Key{}
	value := computeds.New(db, func() core.Key { return outside }, computeds.Name("outside"))
	assert.Equal(t, core.Key{}, computeds.Peek(db, "outside", 1)[0].Items[0].Value)
	outside = db.Spawn()
	assert.Equal(t, outside, value.Get())
	assert.Equal(t, outside, computeds.Peek(db, "outside", 1)[0].Items[0].Value)
}
