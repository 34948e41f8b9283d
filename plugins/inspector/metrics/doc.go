// Package metrics exports rooms to Prometheus, on a registry that you supply.
//
//	registry := prometheus.NewRegistry()
//	room, err := app.Open(ctx, game.Plugin, metrics.Plugin(registry))
//	http.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
//
// Any number of rooms share a registry. Each series has the label "room", and
// lasts from that room's start until it stops.
//
// A room measures itself as its ticks end, and a scrape reads only what it left.
// So a scrape never touches a world, wakes one that sleeps, or waits for one that
// is stuck. [Meter.Gauge] adds a measure of your own on the same terms.
package metrics
