package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// BenchmarkPredict times a client's Step that applies an update of n predicted entities, all moving. In "replay" each
// update differs from the prediction, and in "agree" none does. The predicted system's own time is left out.
func BenchmarkPredict(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprintf("agree/n=%d", n), func(b *testing.B) { predictArmy(b, n, 0) })
		b.Run(fmt.Sprintf("replay/n=%d", n), func(b *testing.B) { predictArmy(b, n, 1) })
	}
}

func predictArmy(b *testing.B, n int, push float64) {
	type Orders struct{}
	var inSystem time.Duration
	runs := 0
	marching := app.System("march", func(pos *database.Component[Position]) app.Logic {
		all := batches.New1(pos)
		return app.Task(func(core.Step) {
			began := time.Now()
			for p := range all.All() {
				p.X += 0.25
			}
			inSystem, runs = inSystem+time.Since(began), runs+1
		})
	})
	room, err := app.Open(b.Context(), app.Manual(), marching, replication.Plugin(replication.Schema{
		replication.Public[Position]().Precision(1.0 / 64).Predicted().Interpolated(0), replication.Input[Orders]().EachTick(),
	}, replication.SendRate(60)))
	require.NoError(b, err)
	server, _ := app.ServiceOf[*replication.Server](room)
	client, err := server.Connect(database.New(), replication.Delayed(60*time.Millisecond, 0))
	require.NoError(b, err)
	db := room.DB()
	pos, owner := database.Register[Position](db), database.Register[replication.Owner](db)
	db.SpawnMany(n-1, pos.Of(Position{}), owner.Of(replication.Owner{Client: client.ID()}))
	last := db.Spawn(pos.Of(Position{}), owner.Of(replication.Owner{Client: client.ID()}))
	predictor, err := replication.Predict[Orders](b.Context(), client, marching)
	require.NoError(b, err)

	var spent time.Duration
	var predicted int
	step := func() {
		p, _ := pos.Ref(last)
		p.Y += 2 * push / 64
		require.NoError(b, room.Step())
		inSystem, runs = 0, 0
		began := time.Now()
		err = predictor.Step(Orders{})
		spent, predicted = spent+time.Since(began)-inSystem, predicted+runs
		require.NoError(b, err)
	}
	for range 500 { // until the lead has settled
		step()
	}
	before := predictor.Corrections()
	spent, predicted = 0, 0
	for b.Loop() {
		step()
	}
	require.InDelta(b, push*float64(b.N), predictor.Corrections()-before, 0)
	b.ReportMetric(float64(spent)/float64(b.N), "ns/op")
	b.ReportMetric(float64(predicted)/float64(b.N)-1, "replayed-ticks")
	require.NoError(b, predictor.Close())
	require.NoError(b, room.Close())
}
