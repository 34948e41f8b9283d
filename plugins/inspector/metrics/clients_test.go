package metrics_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/inspector/metrics"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

type Controls struct{}

func TestAClientHasSeriesWhileItIsConnected(t *testing.T) {
	registry := prometheus.NewRegistry()
	schema := replication.Schema{replication.Public[Position]().Predicted(), replication.Input[Controls]().EachTick()}
	room, err := app.Open(t.Context(), replication.Plugin(schema), metrics.Plugin(registry),
		fx.Invoke(func(meter *metrics.Meter, server *replication.Server) error {
			return meter.Export(server.Measures()...)
		}),
	)
	require.NoError(t, err)
	defer room.Close()
	server, _ := app.ServiceOf[*replication.Server](room)
	web := httptest.NewServer(server)
	defer web.Close()
	relay := apptest.NewRelay(t, web.Listener.Addr().String(), apptest.Link{Latency: 10 * time.Millisecond})
	client, err := replication.Dial(t.Context(), "http://"+relay.Addr(), schema, database.New())
	require.NoError(t, err)
	defer client.Close()
	predictor, err := replication.Predict[Controls](t.Context(), client)
	require.NoError(t, err)
	defer predictor.Close()

	scrape := func() map[string]float64 {
		families, err := registry.Gather()
		require.NoError(t, err)
		values := map[string]float64{}
		for _, family := range families {
			if name, ours := strings.CutPrefix(family.GetName(), "shoal_client_"); ours {
				values[name] = family.GetMetric()[0].GetGauge().GetValue() + family.GetMetric()[0].GetCounter().GetValue()
			}
		}
		return values
	}
	db := room.DB()
	for x := 0.0; scrape()["corrections_total"] == 0 || scrape()["round_trip_seconds"] == 0; x++ {
		require.NoError(t, room.Do(t.Context(), func() error { // which waits for a tick
			key, _ := db.GetOrSpawn(core.Entity().Forge("hero"), database.Register[replication.Owner](db).Of(replication.Owner{Client: client.ID()}))
			database.Register[Position](db).Set(key, Position{X: x})
			return nil
		}))
		require.NoError(t, predictor.Step(Controls{}))
		require.Less(t, x, 3600.0)
	}
	assert.GreaterOrEqual(t, scrape()["round_trip_seconds"], 0.02)
	assert.Positive(t, scrape()["sent_bytes_total"])

	client.Close()
	for ticks := 0; len(scrape()) != 0; ticks++ {
		require.NoError(t, room.Do(t.Context(), func() error { return nil }))
		require.Less(t, ticks, 3600)
	}
}
