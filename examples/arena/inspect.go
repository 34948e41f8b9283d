package main

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/inspector/metrics"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// inspection serves the inspector's page at / and the metrics at /metrics.
func inspection(addr string, editable bool) *app.Plugin {
	registry := prometheus.NewRegistry()
	options := []inspector.Option{inspector.Mount("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))}
	if editable {
		options = append(options, inspector.Editable())
	}
	return app.NewPlugin("inspection",
		inspector.Plugin(addr, options...),
		metrics.Plugin(registry),
		fx.Invoke(func(meter *metrics.Meter, server *replication.Server) error {
			return meter.Export(server.Measures()...)
		}),
		fx.Invoke(func(meter *metrics.Meter, roster *online.Roster) error {
			_, err := meter.Gauge("arena_clients", "Clients that have a ship.", func() float64 { return float64(roster.Count()) })
			return err
		}),
	)
}
