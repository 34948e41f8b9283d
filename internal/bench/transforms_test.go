package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// BenchmarkTransforms times a tick in which the same 100 scattered leaves move,
// in a tree of n entities where a parent has ten children.
func BenchmarkTransforms(b *testing.B) {
	const moves, fanOut = 100, 10
	for _, n := range []int{10000, 1000000} {
		b.Run(fmt.Sprintf("dirty/n=%d", n), func(b *testing.B) {
			room, err := app.NewRoom(app.Manual())
			require.NoError(b, err)
			space, err := transforms.Attach2D(room)
			require.NoError(b, err)
			db, local, keys := room.DB(), space.Local(), make([]core.Key, n)
			tree, up := relations.HierarchyOf(db), transforms.Transform2D{Position: mgl64.Vec2{0, 1}}
			keys[0] = db.Spawn(local.Of(up))
			for i := 1; i < n; i++ {
				keys[i] = db.Spawn(local.Of(up), tree.Under(keys[(i-1)/fanOut]))
			}

			leaves := keys[n/fanOut:]
			scattered := rand.New(rand.NewPCG(1, 2)).Perm(len(leaves))[:moves]
			require.NoError(b, room.Add("move", app.Task(func(core.Step) {
				for _, i := range scattered {
					t, _ := local.Ref(leaves[i])
					t.Position[0]++
				}
			})))
			require.NoError(b, room.Start())

			b.ReportAllocs()
			ticks := repeat(b, func() { err = room.Step() })
			require.NoError(b, err)
			require.Equal(b, uint64(n+moves*ticks), space.Recomputations())
			for _, i := range scattered {
				w, _ := space.World().Get(leaves[i])
				require.Equal(b, float64(ticks), w.Position[0])
			}
			require.NoError(b, room.Close())
		})
	}
}
