package main

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/examples/arena/blink"
	"github.com/shoal-ecs/shoal/examples/arena/wisps"
)

// Version 1 of the arena made the save, with -ticks 600 -bodies 10 -bots 3.
func TestASaveOfVersion1OpensWithItsAbilities(t *testing.T) {
	data := t.TempDir()
	require.NoError(t, os.CopyFS(data, os.DirFS("testdata/version1")))
	var table *blink.Table
	room := apptest.Start(t, newGame(settings{data: data}, io.Discard), fx.Populate(&table))
	ranges, used := map[float64]int{}, 0
	for key, ability := range table.All() {
		assert.Equal(t, ability.Range == blink.ShipAbility.Range, room.DB().Alive(key))
		if ranges[ability.Range]++; ability.ReadyAt != 0 {
			used++
		}
	}
	assert.Equal(t, map[float64]int{180: wisps.Count, blink.ShipAbility.Range: 3}, ranges)
	assert.Positive(t, used, "the waits are kept")
}
