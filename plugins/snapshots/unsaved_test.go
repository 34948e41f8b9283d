package snapshots_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func TestNothingLeadsToAnUnsavedEntityAfterALoad(t *testing.T) {
	type (
		Watches struct{}
		Needs   struct{}
	)
	declare := func(db *database.DB) (*relations.Hierarchy, *relations.Relation[Watches], *relations.Relation[Needs], *database.Component[core.Key]) {
		return relations.HierarchyOf(db), relations.Many[Watches](db), relations.Many[Needs](db, relations.DieWithTarget()), database.Register[core.Key](db)
	}
	db := database.New()
	tree, watches, needs, target := declare(db)
	name, ship := core.Entity().Forge("camera"), db.Spawn()
	unsaved := database.Register[database.Unsaved](db)
	camera := db.Spawn(unsaved.Of(database.Unsaved{}), database.Named(name), tree.Under(ship), defineAll[int](t, db, "zoom")["zoom"].Of(2))
	lens := db.Spawn(tree.Under(camera))
	db.Spawn(needs.To(ship, Needs{}), needs.To(lens, Needs{}))
	guard := db.Spawn(watches.To(camera, Watches{}), watches.To(ship, Watches{}), target.Of(camera), tree.Under(ship))
	fan := db.Spawn(watches.To(lens, Watches{}))
	save, err := snapshots.Marshal(db)
	require.NoError(t, err)
	assert.Equal(t, 6, db.Count(), "saving changes nothing")

	loaded := database.New() // with neither the tag nor the zoom
	tree, watches, _, target = declare(loaded)
	require.NoError(t, snapshots.Unmarshal(loaded, save))
	require.NoError(t, loaded.Check())
	assert.ElementsMatch(t, []core.Key{ship, guard, fan}, slices.Collect(loaded.All()))
	assert.Equal(t, []core.Key{guard}, slices.Collect(tree.Children(ship)))
	assert.Equal(t, []core.Key{ship}, slices.Collect(watches.Targets(guard)))
	assert.False(t, watches.Component().Has(fan))
	assert.False(t, loaded.Spawn(database.Named(name)).IsZero(), "the name is free")
	loaded.SpawnMany(10)
	kept, _ := target.Get(guard)
	assert.False(t, loaded.Alive(kept), "Rule 3")

	var scene strings.Builder
	require.NoError(t, snapshots.WriteScene(&scene, db))
	assert.NotContains(t, scene.String(), "zoom")
	other := database.New()
	_, watches, _, _ = declare(other)
	read, err := snapshots.ReadScene(other, strings.NewReader(scene.String()))
	require.NoError(t, err)
	_, err = read.Spawn()
	require.NoError(t, err)
	other.Settle()
	assert.Equal(t, []int{3, 1}, []int{other.Count(), watches.Component().Count()})
}

func TestTheUnsavedTagTravels(t *testing.T) {
	from, to := database.New(), database.New()
	unsaved := database.Register[database.Unsaved](from)
	spark := from.Spawn(unsaved.Of(database.Unsaved{}))
	data, err := snapshots.New(from, snapshots.Dir(t.TempDir())).Export([]core.Key{spark})
	require.NoError(t, err)
	database.Register[database.Unsaved](to)
	keys, err := snapshots.New(to, snapshots.Dir(t.TempDir())).Import(data)
	require.NoError(t, err)
	assert.Equal(t, keys, to.UnsavedKeys())
}

func TestSystemsForgetAnUnsavedMember(t *testing.T) {
	heard := map[string][]core.Key{}
	open := func() (*app.Room, *database.Component[int]) {
		room, err := app.NewRoom(app.Manual())
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, room.Close()) })
		fuse := database.Register[int](room.DB())
		lit := groups.New(room.DB(), groups.With(fuse))
		hear := func(what string) func(core.Key) {
			return func(key core.Key) { heard[what] = append(heard[what], key) }
		}
		delay := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(time.Second) })
		require.NoError(t, room.Add("timer", reactive.ToEntity(lit, delay, hear("timer"))))
		require.NoError(t, room.Add("life", reactive.Lifecycle(lit, hear("setup"), hear("teardown"))))
		require.NoError(t, room.Add("late setup", reactive.Setup(lit, hear("late setup"), reactive.Collect())))
		require.NoError(t, room.Add("writes", reactive.ToEntity(lit, reactive.Changes(fuse), hear("writes"), reactive.Collect())))
		require.NoError(t, room.Start())
		return room, fuse
	}
	room, fuse := open()
	db := room.DB()
	spark, bomb := db.Spawn(fuse.Of(1), database.Register[database.Unsaved](db).Of(database.Unsaved{})), db.Spawn(fuse.Of(1))
	db.Settle()
	fuse.Set(spark, 2)
	fuse.Set(bomb, 2)
	save, err := snapshots.Marshal(db)
	require.NoError(t, err)

	room, _ = open()
	clear(heard)
	require.NoError(t, snapshots.Unmarshal(room.DB(), save))
	require.NoError(t, room.StepBy(2*time.Second))
	room.DB().Clear()
	assert.Equal(t, map[string][]core.Key{"timer": {bomb}, "teardown": {bomb}, "late setup": {bomb}, "writes": {bomb}}, heard)
}

func TestTheTimelineEndsWhatAnUnsavedEntityTookPartIn(t *testing.T) {
	type Tank struct{ Level timeline.Scalar }
	var ended []core.Key
	declare := func(db *database.DB) (*database.Component[Tank], *timeline.Field[timeline.Scalar]) {
		tank := database.Register[Tank](db)
		level, err := timeline.NewField("level", tank, func(t *Tank) *timeline.Scalar { return &t.Level })
		require.NoError(t, err)
		_, err = timeline.Of(db).Add(timeline.Rule{
			Name: "wet", For: timeline.Cases(groups.New(db, groups.With(tank))),
			Predict: func(c *timeline.Case) timeline.Prediction {
				t, _ := timeline.Read(c, 0, tank)
				return t.Level.Above(timeline.Constant(0))
			},
			End: func(e timeline.Event) { ended = append(ended, e.Key(0)) },
		})
		require.NoError(t, err)
		return tank, level
	}
	db := database.New()
	tank, level := declare(db)
	cloud := db.Spawn(tank.Of(Tank{timeline.Polynomial(0, 100, -1)}), database.Register[database.Unsaved](db).Of(database.Unsaved{}))
	pond := db.Spawn(tank.Of(Tank{timeline.Constant(1)}))
	require.NoError(t, level.Follow(pond, level.Of(cloud), timeline.InRate, -1))
	require.NoError(t, timeline.Of(db).AdvanceTo(2*time.Second))
	save, err := snapshots.Marshal(db)
	require.NoError(t, err)

	loaded := database.New()
	tank, _ = declare(loaded)
	require.NoError(t, snapshots.Unmarshal(loaded, save))
	require.NoError(t, timeline.Of(loaded).AdvanceTo(time.Minute))
	got, _ := tank.Get(pond)
	assert.InDelta(t, 3, got.Level.At(time.Minute), 1e-9, "it stops rising, as it would had the cloud been destroyed")
	assert.Equal(t, []core.Key{cloud}, ended)
}
