package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

// BenchmarkComputed times a tick in which the same 100 scattered members of a
// subscribed float sum change.
func BenchmarkComputed(b *testing.B) {
	const changes = 100
	for _, n := range []int{10000, 1000000} {
		b.Run(fmt.Sprintf("sum/n=%d", n), func(b *testing.B) {
			room, err := app.NewRoom(app.Manual())
			require.NoError(b, err)
			db, keys := room.DB(), make([]core.Key, n)
			pos := database.Register[Position](db)
			db.SpawnInto(keys, pos.Of(Position{X: 1}))

			var total float64
			xs := computeds.Map(groups.New(db, groups.With(pos)), pos, func(p Position) float64 { return p.X })
			computeds.Sum(xs).Stream().Subscribe(func(sum float64) { total = sum })
			scattered := rand.New(rand.NewPCG(1, 2)).Perm(n)[:changes]
			require.NoError(b, room.Add("move", app.Task(func(core.Step) {
				for _, i := range scattered {
					p, _ := pos.Ref(keys[i])
					p.X++
				}
			})))
			require.NoError(b, room.Start())

			b.ReportAllocs()
			ticks := repeat(b, func() { err = room.Step() })
			require.NoError(b, err)
			require.Equal(b, float64(n+changes*ticks), total)
			require.NoError(b, room.Close())
		})
	}
}
