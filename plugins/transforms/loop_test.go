package transforms_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// Debug turns off the fast paths that loops take, so the two worlds must agree.
func TestLoopsGiveTheSameBitsAndEventsWithoutTheFastPaths(t *testing.T) {
	for seed := range uint64(40) {
		require.Equal(t, playLoops(t, seed, true), playLoops(t, seed, false), "seed %d", seed)
	}
}

// playLoops writes transforms in loops, tick after tick, with a rare change to the trees in
// between. It returns the events of the world transforms, if it has subscribed to those.
func playLoops(t *testing.T, seed uint64, debug bool) (events []database.ValueEvent[transforms.World2D]) {
	db, dice := database.New(database.Debug(debug)), rand.New(rand.NewPCG(seed, 0))
	space, tree, tag := transforms.Of2D(db), relations.HierarchyOf(db), database.Register[Spark](db)
	if seed%2 == 0 {
		space.World().Events().Subscribe(func(e database.ValueEvent[transforms.World2D]) { events = append(events, e) })
	}
	keys := make([]core.Key, 12)
	db.SpawnInto(keys, space.Local().Of(flat{}))
	for range 150 {
		switch i, other := dice.IntN(len(keys)), keys[dice.IntN(len(keys))]; dice.IntN(18) {
		case 0, 1, 2:
			_ = tree.SetParent(keys[i], other) // a cycle or a dead key is refused
		case 3:
			tree.RemoveParent(keys[i])
		case 4:
			space.Local().Remove(keys[i])
		case 5:
			space.Local().Set(keys[i], at(1, 2))
		case 6:
			db.Destroy(keys[i])
			keys[i] = db.Spawn(space.Local().Of(at(3, 4)))
		case 7:
			tag.Set(keys[i], Spark{})
		}
		if dice.IntN(2) == 0 {
			db.Settle()
		}
		for _, locals := range space.Local().Columns() {
			for i := range locals {
				locals[i].Position[0] += dice.Float64()
				locals[i].Rotation = float64(dice.IntN(3))
			}
			if dice.IntN(12) == 0 {
				break
			}
		}
		db.Settle()
		for _, key := range keys {
			want, _ := space.Kine(key).World()
			got, _ := space.World().Get(key)
			require.Equal(t, want, got)
		}
	}
	return events
}
