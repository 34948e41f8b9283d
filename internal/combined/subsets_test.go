package combined

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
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
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/inspector/metrics"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
	"github.com/shoal-ecs/shoal/plugins/views"
)

// A ward is a room with one patient, whose health starts at 1 and doubles in each
// tick's input.
type ward struct {
	*apptest.Room
	health  *database.Component[Health]
	patient core.Key
}

// openWard also fails the test if a goroutine outlives the room.
func openWard(t *testing.T, options ...fx.Option) *ward {
	apptest.CheckLeaks(t)
	w := new(ward)
	nurse := app.System("double", func(health *database.Component[Health]) app.Logic {
		w.health = health
		return app.Task(func(core.Step) {
			if h, ok := health.Ref(w.patient); ok {
				*h *= 2
			}
		})
	}, app.In(app.Input))
	w.Room = apptest.Start(t, append(options, app.TickRate(int(time.Second/tick)), nurse)...)
	w.patient = w.DB().Spawn(w.health.Of(1))
	return w
}

func patients(health *database.Component[Health]) *groups.Group {
	return groups.New(health.DB(), groups.With(health))
}

// firstPlugins has a use of each of the four, which keeps *seen at the patient's
// health.
var firstPlugins = []struct {
	name string
	use  func(t *testing.T, seen *Health) fx.Option
}{
	{"batches", func(_ *testing.T, seen *Health) fx.Option {
		return app.System("loop", func(health *database.Component[Health]) app.Logic {
			return batches.New1(health).ParallelSystem(func(_ core.Step, chunk batches.Chunk1[Health], _ *database.Buffer) {
				chunk.Columns()[0]++
				*seen = chunk.Columns()[0]
			})
		})
	}},
	{"reactive", func(_ *testing.T, seen *Health) fx.Option {
		return app.NewPlugin("reacting", reactive.Plugin, app.System("react", func(health *database.Component[Health]) app.Logic {
			return reactive.ToData(patients(health), reactive.Values(health), func(_ core.Key, h Health) { *seen = h })
		}))
	}},
	{"computeds", func(t *testing.T, seen *Health) fx.Option {
		return app.System("sum", func(health *database.Component[Health]) app.Logic {
			sum := computeds.Sum(computeds.Map(patients(health), health, func(h Health) Health { return h }))
			sum.Stream().Subscribe(func(h Health) { *seen = h })
			sum.Stream().Observe(t.Context()).Run()
			return app.Logic{}
		})
	}},
	{"views", func(t *testing.T, seen *Health) fx.Option {
		shown := 0
		t.Cleanup(func() { assert.Zero(t, shown, "views that outlive their room") })
		return app.NewPlugin("showing", views.Plugin, app.System("show", func(health *database.Component[Health]) app.Logic {
			return views.New(patients(health), views.Handler[*Health]{
				Create:  func(core.Key) (*Health, error) { shown++; return seen, nil },
				Update:  func(key core.Key, view *Health) { *view, _ = health.Get(key) },
				Destroy: func(*Health) { shown-- },
			}, views.UpdateOn(health)).System()
		}))
	}},
}

func TestEverySubsetOfTheFirstPluginsStartsRunsAndStops(t *testing.T) {
	for subset := range 1 << len(firstPlugins) {
		names := []string{"app"}
		for i, plugin := range firstPlugins {
			if subset>>i&1 == 1 {
				names = append(names, plugin.name)
			}
		}
		t.Run(strings.Join(names, "+"), func(t *testing.T) {
			var options []fx.Option
			seen := map[string]*Health{}
			for i, plugin := range firstPlugins {
				if subset>>i&1 == 1 {
					seen[plugin.name] = new(Health)
					options = append(options, plugin.use(t, seen[plugin.name]))
				}
			}
			w := openWard(t, options...)
			w.Tick(3)

			want := Health(8)
			if seen["batches"] != nil { // whose loop adds one in each tick
				want = 15
			}
			got, _ := w.health.Get(w.patient)
			assert.Equal(t, want, got)
			for name, h := range seen {
				assert.Equal(t, want, *h, name)
			}
			require.NoError(t, w.Close())
		})
	}
}

func TestTheTimelineRunsAlone(t *testing.T) {
	var line *timeline.Timeline
	w := openWard(t, timeline.Plugin, fx.Populate(&line))
	require.NoError(t, line.Remember(time.Second, w.health))
	var rang []time.Duration
	require.NoError(t, w.Add("alarm", timeline.System(timeline.Rule{
		Name: "alarm", For: timeline.Cases(patients(w.health)),
		Predict: func(*timeline.Case) timeline.Prediction { return timeline.Instant(tick + 7) },
		Begin:   func(e timeline.Event) { rang = append(rang, e.At) },
	})))
	w.Tick(3)
	assert.Equal(t, []time.Duration{tick + 7}, rang)
	require.NoError(t, line.Rewind(tick))
	got, _ := w.health.Get(w.patient)
	assert.Equal(t, Health(2), got)
}

func TestRelationsRunAlone(t *testing.T) {
	var tree *relations.Hierarchy
	w := openWard(t, relations.Plugin, fx.Populate(&tree))
	child := w.DB().Spawn(tree.Under(w.patient))
	w.Tick(1)
	require.True(t, w.DB().Alive(child))
	w.DB().Destroy(w.patient)
	w.Tick(1)
	assert.False(t, w.DB().Alive(child))
}

func TestTransformsRunAlone(t *testing.T) {
	var space *transforms.Space2D
	w := openWard(t, transforms.Plugin2D, fx.Populate(&space))
	space.Local().Set(w.patient, transforms.Transform2D{})
	require.NoError(t, space.Queue().Push(w.patient, 1, transforms.Transform2D{Position: vec{3, 4}}))
	w.Tick(1)
	placed, _ := space.World().Get(w.patient)
	assert.Equal(t, vec{3, 4}, placed.Position)
}

func TestSnapshotsRunAlone(t *testing.T) {
	saves := snapshots.Plugin(snapshots.Dir(t.TempDir()), snapshots.Every(tick))
	first := openWard(t, saves)
	first.Tick(3)
	require.NoError(t, first.Close())
	got, _ := openWard(t, saves).health.Get(first.patient)
	assert.Equal(t, Health(8), got)
}

func TestReplicationRunsAlone(t *testing.T) {
	var server *replication.Server
	schema := replication.Schema{replication.Public[Health]()}
	w := openWard(t, replication.Plugin(schema), fx.Populate(&server))
	w.Tick(3)
	patient := w.patient
	w.patient = core.Key{} // the client joins in a tick of its own choosing
	want, _ := w.health.Get(patient)

	client, leave := join(t, w.Room.Room, server, schema)
	defer leave()
	var got []Health
	for key := range client.DB().All() {
		h, _ := database.Register[Health](client.DB()).Get(key)
		got = append(got, h)
	}
	assert.Equal(t, []Health{want}, got)
}

// join serves a manual room on loopback, and steps it until a client has its first
// update.
func join(t *testing.T, room *app.Room, server *replication.Server, schema replication.Schema) (client *replication.Client, leave func()) {
	web := httptest.NewServer(server)
	stepDuring(t, room, func() (err error) {
		if client, err = replication.Dial(t.Context(), web.URL, schema, database.New()); err == nil {
			_, err = client.Next(t.Context())
		}
		return err
	})
	return client, func() {
		client.Close()
		web.Close()
	}
}

// stepDuring runs ticks for as long as a call that needs them takes.
func stepDuring(t *testing.T, room *app.Room, call func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	pace := time.NewTicker(time.Millisecond)
	defer pace.Stop()
	for {
		select {
		case err := <-done:
			require.NoError(t, err)
			return
		case <-pace.C:
			require.NoError(t, room.Step())
		}
	}
}

func TestTheInspectorRunsAlone(t *testing.T) {
	var log bytes.Buffer
	w := openWard(t, inspector.Plugin("127.0.0.1:0"), app.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	address := regexp.MustCompile(`http://\S+/`).FindString(log.String())
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+"api/entity?key="+w.patient.String(), nil)
	require.NoError(t, err)
	request.Close = true
	var page []byte
	stepDuring(t, w.Room.Room, func() error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, err = io.ReadAll(response.Body)
		return err
	})
	assert.Contains(t, string(page), w.health.Name())
}

func TestMetricsRunAlone(t *testing.T) {
	registry := prometheus.NewRegistry()
	w := openWard(t, metrics.Plugin(registry))
	w.Tick(3)
	running, err := registry.Gather()
	require.NoError(t, err)
	assert.NotEmpty(t, running)

	require.NoError(t, w.Close())
	stopped, err := registry.Gather()
	require.NoError(t, err)
	assert.Empty(t, stopped)
}
