package metrics_test

import (
	"log/slog"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/inspector/metrics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type Tag struct{}

// scrape returns each value by its name and the values of its labels. A histogram
// gives its sum.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := family.GetName()
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			values[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
		}
	}
	return values
}

// open returns a room with a loop of its own, at four ticks a second.
func open(t *testing.T, options ...fx.Option) *app.Room {
	t.Helper()
	room, err := app.Open(t.Context(), append(options, app.TickRate(4), app.Logger(slog.New(slog.DiscardHandler)))...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, room.Close()) })
	return room
}

func task(name string, run func(core.Step)) fx.Option {
	return app.System(name, func() app.Logic { return app.Task(run) })
}

// pass lets a synctest bubble's time go by.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestEveryMetric(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewPedanticRegistry()
		room := open(t, metrics.Plugin(registry), app.CatchUp(0),
			task("slow", func(core.Step) { time.Sleep(time.Second) }),
			fx.Invoke(func(db *database.DB) {
				tag := database.Register[Tag](db, database.Name("tag"))
				groups.New(db, groups.With(tag))
				db.SpawnMany(2, tag.Of(Tag{}))
				db.Spawn()
			}))
		room.Timings().Observe(t.Context(), core.Backlog(0, 0))
		require.NoError(t, room.Post(func() { time.Sleep(time.Second / 2) }))
		pass(time.Second)
		require.NoError(t, room.Pause())
		pass(time.Second)
		require.NoError(t, room.Post(func() {}))

		values := scrape(t, registry)
		assert.Equal(t, map[string]float64{
			"shoal_tick_seconds main":              1.5,
			"shoal_system_seconds_total main slow": 1,
			"shoal_inbox_seconds_total main":       0.5,
			"shoal_overruns_total main":            1,
			"shoal_skipped_ticks_total main":       5,
			"shoal_entities main":                  3,
			"shoal_group_entities {tag} main":      2,
			"shoal_inbox_depth main":               1,
			"shoal_observers_ended_total main":     1,
		}, values)
	})
}

func TestARoomsSeriesGoWhenItStops(t *testing.T) {
	registry := prometheus.NewRegistry()
	plugin := metrics.Plugin(registry)
	apptest.Start(t, plugin, app.Name("stays")).Tick(1)
	alone := scrape(t, registry)

	for _, ending := range []func(core.Step){func(core.Step) {}, func(core.Step) { panic("broken") }} {
		room := apptest.Start(t, plugin, app.Name("goes"), task("last", ending))
		assert.Contains(t, scrape(t, registry), "shoal_entities goes")
		failure := room.Step()
		assert.Equal(t, failure, room.Close())
		assert.Equal(t, alone, scrape(t, registry))
	}
}

func TestAFailedStartLeavesTheRegistryAsItWas(t *testing.T) {
	registry := prometheus.NewRegistry()
	apptest.Start(t, metrics.Plugin(registry)).Tick(1)
	before := scrape(t, registry)
	gauge := func(name string) fx.Option {
		return fx.Invoke(func(m *metrics.Meter) error {
			_, err := m.Gauge(name, "Living entities.", func() float64 { return 1 })
			return err
		})
	}
	for want, options := range map[string][]fx.Option{
		"its own app.Name":         {metrics.Plugin(registry)},
		`"shoal_entities"`:         {metrics.Plugin(registry), app.Name("other"), gauge("shoal_entities")},
		"not a valid metric name":  {metrics.Plugin(registry), app.Name("other"), gauge("")},
		"metrics: the registry is": {metrics.Plugin(nil)},
	} {
		_, err := app.Open(t.Context(), append(options, app.Manual(), app.Logger(slog.New(slog.DiscardHandler)))...)
		require.ErrorContains(t, err, want)
		assert.Equal(t, before, scrape(t, registry))
	}
}

func TestAScrapeDoesNotWaitForAStuckRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, unstuck := prometheus.NewRegistry(), make(chan struct{})
		defer close(unstuck)
		room := open(t, metrics.Plugin(registry), task("stuck", func(core.Step) { <-unstuck }))
		pass(time.Second)
		require.NoError(t, room.Post(func() {}))
		assert.InDelta(t, 1, scrape(t, registry)["shoal_inbox_depth main"], 0)
	})
}

func TestAScrapeDoesNotWakeARoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, ticks := prometheus.NewRegistry(), 0
		open(t, metrics.Plugin(registry), app.OnDemand(), task("count", func(core.Step) { ticks++ }))
		pass(time.Second)
		scrape(t, registry)
		pass(time.Second)
		assert.Equal(t, 1, ticks)
	})
}

func TestAFixedLoopCountsOnceASecondAndAtEachAdvance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		room := open(t, metrics.Plugin(registry), app.System("breed", func(db *database.DB) app.Logic {
			return app.Task(func(core.Step) { db.Spawn() })
		}))
		var counts []int
		note := func() { counts = append(counts, int(scrape(t, registry)["shoal_entities main"])) }
		for range 6 {
			pass(time.Second / 4)
			note()
		}
		require.NoError(t, room.Advance(t.Context()))
		note()
		assert.Equal(t, []int{1, 1, 1, 1, 5, 5, 7}, counts)
	})
}

func TestSeriesFollowGroupsAndSystems(t *testing.T) {
	registry := prometheus.NewRegistry()
	room := apptest.Start(t, metrics.Plugin(registry))
	room.Tick(1)
	always := scrape(t, registry)
	others := func() []string {
		room.Tick(1)
		return slices.DeleteFunc(slices.Sorted(maps.Keys(scrape(t, registry))), func(name string) bool {
			_, ok := always[name]
			return ok
		})
	}
	group := groups.New(room.DB())
	require.NoError(t, room.Add("first", app.Logic{}))
	assert.Equal(t, []string{"shoal_group_entities {} main", "shoal_system_seconds_total main first"}, others())

	group.Release()
	require.NoError(t, room.Remove("first"))
	groups.New(room.DB(), groups.With(database.Register[Tag](room.DB(), database.Name("not \xff text"))))
	assert.Contains(t, others(), "shoal_group_entities {not \uFFFD text} main")
}

func TestAMeterCanJoinARunningRoom(t *testing.T) {
	registry, room := prometheus.NewRegistry(), apptest.Start(t)
	meter, err := metrics.Attach(room.Room, registry)
	require.NoError(t, err)
	seven := func() float64 { return 7 }
	remove, err := meter.Gauge("late", "Seven.", seven)
	require.NoError(t, err)
	_, err = meter.Gauge("late", "Seven.", seven)
	require.ErrorContains(t, err, "on the registry already")
	remove()
	assert.NotContains(t, scrape(t, registry), "late main")
	_, err = meter.Gauge("late", "Seven.", seven)
	require.NoError(t, err)
	remove() // does not take its successor
	room.Tick(1)
	assert.InDelta(t, 7, scrape(t, registry)["late main"], 0)

	require.NoError(t, room.Remove("metrics"))
	assert.Empty(t, scrape(t, registry))
}

func TestAMeteredTickAllocatesNothing(t *testing.T) {
	room := apptest.Start(t, metrics.Plugin(prometheus.NewRegistry()), task("idle", func(core.Step) {}))
	groups.New(room.DB())
	assert.Zero(t, testing.AllocsPerRun(10, func() { _ = room.Step() }))
}

func TestOnlyThisPluginLinksPrometheusAndItLinksNoOther(t *testing.T) {
	const plugins = "github.com/shoal-ecs/shoal/plugins/"
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{.Deps}}", plugins+"...").Output()
	require.NoError(t, err)
	var linkers []string
	for line := range strings.Lines(string(output)) {
		if path, linked, _ := strings.Cut(line, " "); strings.Contains(linked, "prometheus") {
			linkers = append(linkers, path)
			assert.NotContains(t, linked, plugins)
		}
	}
	assert.Equal(t, []string{plugins + "inspector/metrics"}, linkers)
}

func TestTickBuckets(t *testing.T) {
	registry := prometheus.NewRegistry()
	room := apptest.Start(t, metrics.Plugin(registry, metrics.TickBuckets(time.Second, time.Hour)))
	assert.Equal(t, []float64{1, 3600}, bucketEnds(t, registry))
	_, err := metrics.Attach(room.Room, registry, metrics.TickBuckets(time.Second, time.Second))
	require.ErrorContains(t, err, "number 2 is not")
}

func TestTheDefaultBuckets(t *testing.T) {
	registry := prometheus.NewRegistry()
	apptest.Start(t, metrics.Plugin(registry))
	ends := bucketEnds(t, registry)
	require.Len(t, ends, 15)
	assert.InDelta(t, 65e-6, ends[0], 1e-6)
	assert.InDelta(t, 1.07, ends[14], 0.01)
	assert.Contains(t, ends, 1.0/60)
}

func bucketEnds(t *testing.T, registry *prometheus.Registry) (ends []float64) {
	families, err := registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, bucket := range family.GetMetric()[0].GetHistogram().GetBucket() {
			ends = append(ends, bucket.GetUpperBound())
		}
	}
	return ends
}
