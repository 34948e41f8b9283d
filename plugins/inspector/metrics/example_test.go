package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/inspector/metrics"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// show prints the lines of a scrape that begin with prefix.
func show(handler http.Handler, prefix string) {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if strings.HasPrefix(line, prefix) {
			fmt.Print(line)
		}
	}
}

func Example() {
	registry := prometheus.NewRegistry()
	rooms := app.NewRooms(metrics.Plugin(registry))
	defer rooms.Close()

	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	for i, name := range []string{"duel", "melee"} {
		room, err := rooms.Open(context.Background(), name, app.Manual())
		check(err)
		room.DB().SpawnMany(2 + 10*i)
		check(room.Step())
	}
	show(mux, "shoal_entities")
	// Output:
	// shoal_entities{room="duel"} 2
	// shoal_entities{room="melee"} 12
}

type Position struct{ X, Y float64 }

func ExampleMeter_Gauge() {
	registry := prometheus.NewRegistry()
	room, err := app.Open(context.Background(), app.Manual(),
		replication.Plugin(replication.Schema{replication.Public[Position]()}),
		metrics.Plugin(registry),
		fx.Invoke(func(meter *metrics.Meter, server *replication.Server) error {
			_, err := meter.Gauge("shoal_clients", "Connected clients.", func() float64 { return float64(server.ClientCount()) })
			return err
		}),
	)
	check(err)
	defer room.Close()

	check(room.Step())
	show(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "shoal_clients")
	// Output: shoal_clients{room="main"} 0
}
