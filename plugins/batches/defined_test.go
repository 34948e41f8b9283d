package batches_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

func TestGroupsAndBatchesTellDefinedComponentsApart(t *testing.T) {
	db, stats := database.New(), map[string]*database.Component[int]{}
	for _, name := range []string{"color", "radius"} {
		stat, err := database.Define[int](db, name)
		require.NoError(t, err)
		stats[name] = stat
	}
	color, radius := stats["color"], stats["radius"]
	ball, paint, hole := db.Spawn(color.Of(1), radius.Of(20)), db.Spawn(color.Of(2)), db.Spawn(radius.Of(30))
	assert.Equal(t, []core.Key{paint}, slices.Collect(groups.New(db, groups.With(color), groups.Without(radius)).All()))
	assert.Equal(t, []core.Key{hole}, slices.Collect(groups.New(db, groups.With(radius), groups.Without(color)).All()))

	var written []string
	for name, stat := range stats {
		stat.ChangedKeys().Subscribe(func(database.Event) { written = append(written, name) })
	}
	batches.New2(radius, color, batches.ReadOnly(color)).Each(func(_ core.Key, radius, color *int) { *radius += *color })
	db.Settle()
	got, _ := radius.Get(ball)
	assert.Equal(t, 21, got)
	assert.Equal(t, []string{"radius"}, written)
}
