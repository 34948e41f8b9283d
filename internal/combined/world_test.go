package combined

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
	"github.com/shoal-ecs/shoal/plugins/views"
)

type (
	vec   = mgl64.Vec2
	local = transforms.Transform2D

	Health int
	Wear   int    // derived from Health
	Place  int    // derived from a ranking
	Scars  uint64 // a digest of all that has happened to the entity, in order
	Asleep struct{}
	Body   struct {
		Path   timeline.Vector[vec]
		Charge timeline.Scalar
	}
	Aims  struct{}
	Spark struct{}
)

const (
	tick       = 100 * time.Millisecond
	fullHealth = 10
	podium     = 4
	reach      = 6.0
)

func wearOf(h Health) Wear                  { return Wear(fullHealth - h) }
func isWorn(w Wear) bool                    { return w > 4 }
func third(h Health) float64                { return float64(h) / 3 }
func isEastern(w transforms.World2D) bool   { return w.Position[0] > 0 }
func northing(w transforms.World2D) float64 { return w.Position[1] }

// A world is the simulation's handles, and what it has been seen to do.
type world struct {
	*database.DB
	t     *testing.T
	seed  uint64
	room  *app.Room
	line  *timeline.Timeline
	space *transforms.Space2D
	tree  *relations.Hierarchy
	aims  *relations.Relation[Aims]
	swarm *transforms.Swarm[transforms.Transform2D]

	health *database.Component[Health]
	wear   *database.Component[Wear]
	place  *database.Component[Place]
	scars  *database.Component[Scars]
	asleep *database.Component[Asleep]
	body   *database.Component[Body]
	charge *timeline.Field[timeline.Scalar]

	living, awake, bodies *groups.Group
	worn, eastern         *computeds.Group
	leaders               *computeds.Ranking[float64]
	total                 *computeds.Value[float64]
	healths               *computeds.Collection[Health]
	byHealth              *computeds.Index[Health]
	everywhere, amongWorn *transforms.Index[vec]
	markers, rows         *views.Resolver[*marker]

	probe   probe
	log     []string
	setUp   map[core.Key]bool
	created map[*marker]bool
}

// A marker is a view.
type marker struct {
	at     vec
	place  Place
	active bool
}

func newWorld(room *app.Room, line *timeline.Timeline, space *transforms.Space2D, tree *relations.Hierarchy) (w *world, err error) {
	db := room.DB()
	w = &world{
		DB: db, room: room, line: line, space: space, tree: tree, aims: relations.Many[Aims](db),
		health: database.Register[Health](db), wear: database.Register[Wear](db), place: database.Register[Place](db),
		scars: database.Register[Scars](db), asleep: database.Register[Asleep](db, database.Sparse()), body: database.Register[Body](db),
		setUp: map[core.Key]bool{}, created: map[*marker]bool{},
	}
	w.living, w.bodies = groups.New(db, groups.With(w.health)), groups.New(db, groups.With(w.body))
	w.awake = groups.New(db, groups.With(w.health), groups.Without(w.asleep))
	w.derive()
	if w.swarm, err = space.NewSwarm(core.NewKind[Spark](2, "spark").Kind); err != nil {
		return nil, err
	}
	w.charge, err = timeline.NewField("charge", w.body, func(b *Body) *timeline.Scalar { return &b.Charge })
	return w, err
}

// derive makes two long chains: from health through a derived component, and from
// transforms through a filter and a ranking.
func (w *world) derive() {
	computeds.Derive(w.wear, computeds.Map(w.awake, w.health, wearOf))
	w.worn = computeds.Filter(w.living, w.wear, isWorn)
	w.total = computeds.Sum(computeds.Map(w.worn, w.health, third))
	w.healths = computeds.Map(w.living, w.health, func(h Health) Health { return h })
	w.byHealth = computeds.NewIndex(w.healths)

	w.eastern = computeds.Filter(w.living, w.space.World(), isEastern)
	w.leaders = computeds.Top(computeds.Map(w.eastern, w.space.World(), northing), podium, computeds.Descending)
	computeds.Derive(w.place, computeds.Convert(w.leaders.Ranks(), func(rank int) Place { return Place(rank + 1) }))

	w.everywhere, w.amongWorn = w.space.NewIndex(reach), w.space.NewIndex(reach, transforms.Among(w.worn))
	shown := views.UpdateOn(w.space.World(), w.place)
	w.markers = views.New(w.living, w.handler(), shown, views.ActiveIn(w.worn))
	w.rows = views.NewPooled(w.leaders, views.NewPool(w.handler(), views.Growth(2)), shown)
}

// handler passes the probe when its work is done, so a panic there is no excuse for a wrong view.
func (w *world) handler() views.Handler[*marker] {
	return views.Handler[*marker]{
		Create: func(core.Key) (*marker, error) {
			m := new(marker)
			w.created[m] = true
			return m, nil
		},
		Update: func(key core.Key, m *marker) {
			*m = w.markerOf(key, m.active)
			w.probe.pass(inUpdate, key)
		},
		Activate: func(m *marker, active bool) {
			if m.active == active {
				w.t.Error("a view's activations do not alternate")
			}
			m.active = active
			w.probe.pass(inActivate, core.Key{})
		},
		Destroy: func(m *marker) {
			if !w.created[m] || m.active {
				w.t.Error("a view is destroyed twice, or while active")
			}
			delete(w.created, m)
			w.probe.pass(inDestroy, core.Key{})
		},
	}
}

func (w *world) markerOf(key core.Key, active bool) marker {
	placed, _ := w.space.World().Get(key)
	place, _ := w.place.Get(key)
	return marker{placed.Position, place, active}
}

// note logs what a handler was called for, and leaves a trace of it in the world.
func (w *world) note(what string, key core.Key, details ...any) {
	line := fmt.Sprintln(what, key, w.room.Now().Tick, w.line.Now(), details)
	w.log = append(w.log, line)
	if scars, ok := w.scars.Ref(key); ok {
		for _, b := range []byte(line) {
			*scars = *scars*31 + Scars(b)
		}
	}
}

// start starts a room that has all that is derived, and none of the systems that
// write to the world.
func start(t *testing.T, options ...fx.Option) *world {
	var w *world
	_, err := app.Open(t.Context(), append(options,
		app.Manual(), app.TickRate(int(time.Second/tick)),
		app.Logger(slog.New(slog.DiscardHandler)), app.OnError(func(err error) { t.Error(err) }),
		reactive.Plugin, timeline.Plugin, transforms.Plugin2D, views.Plugin,
		app.Provide(newWorld), fx.Invoke(func(made *world) { w, made.t = made, t }),
		app.System("balance", (*world).balance),
		app.System("markers", func(w *world) app.Logic { return w.markers.System() }),
		app.System("rows", func(w *world) app.Logic { return w.rows.System() }))...)
	require.NoError(t, err)
	return w
}

// open starts the simulation, and closes it at the end of the test.
func open(t *testing.T, seed uint64, options ...fx.Option) *world {
	w := start(t, append(options, simulation)...)
	w.seed = seed
	t.Cleanup(w.close)
	return w
}

// remember lists only the components that systems write, and none that is derived.
func (w *world) remember() {
	require.NoError(w.t, w.line.Remember(30*tick, w.health, w.scars, w.space.Local()))
}

func (w *world) close() {
	require.NoError(w.t, w.room.Close())
	w.checkBalance()
}

// checkBalance is for a room that has stopped.
func (w *world) checkBalance() {
	assert.Empty(w.t, w.setUp, "every setup has had its teardown")
	assert.Empty(w.t, w.created, "every view has been destroyed")
}

// run returns a record of each of some ticks, and checks the world after each.
func (w *world) run(ticks int) (records [][]string) {
	for range ticks {
		w.log = nil
		require.NoError(w.t, w.room.Step())
		w.check()
		require.NoError(w.t, w.Check())
		records = append(records, slices.Concat(w.log, w.describe()))
	}
	return records
}

// describe is all that a system could read, in the order in which it would.
func (w *world) describe() []string {
	lines := []string{fmt.Sprintln("derived", w.room.Now(), w.total.Get(), w.leaders.List().Get(),
		slices.Collect(w.worn.All()), slices.Collect(w.awake.All()), w.everywhere.AppendNearest(nil, vec{}, 5), slices.Collect(w.swarm.Keys()))}
	for key := range w.All() {
		line := fmt.Sprint("entity ", key, slices.Collect(w.tree.Children(key)),
			slices.Collect(w.aims.Targets(key)), slices.Collect(w.aims.Sources(key)))
		for _, c := range w.ComponentsOf(key) {
			if line += " " + c.Name(); c.ID() != w.tree.Component().ID() && c.ID() != w.aims.Component().ID() {
				value, _ := c.GetAny(key)
				line += fmt.Sprint("=", value) // a float's shortest form tells all its bits
			}
		}
		lines = append(lines, strings.ReplaceAll(line, "\n", ""))
	}
	return lines
}
