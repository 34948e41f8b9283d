package snapshots_test

import (
	"fmt"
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
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

type (
	insured struct{ Times int }
	aged    struct{ Times int }
)

var (
	insurance = app.NewPlugin("insurance", app.System("insure", func(pos *database.Component[Position], c *database.Component[insured]) app.Logic {
		return reactive.Setup(groups.New(c.DB(), groups.With(pos)), func(key core.Key) {
			was, _ := c.Get(key)
			c.Set(key, insured{was.Times + 1})
		}, reactive.Backfill())
	}))
	ageing = app.NewPlugin("ageing", app.System("age", func(pos *database.Component[Position], c *database.Component[aged]) app.Logic {
		wait := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(time.Second) })
		return reactive.ToEntity(groups.New(c.DB(), groups.With(pos)), wait, func(key core.Key) {
			was, _ := c.Get(key)
			c.Set(key, aged{was.Times + 1})
		})
	}))
)

func TestEverySubsetOfPluginsStartsFromTheSaveOfAnyOther(t *testing.T) {
	all := []fx.Option{insurance, ageing, app.NewPlugin("motion", timeline.Plugin, transforms.Plugin2D)}
	const everything = 1<<3 - 1
	for pair := range (everything + 1) * (everything + 1) {
		store := snapshots.Dir(t.TempDir())
		subsets := []int{pair >> 3, pair & everything, everything}
		for i, subset := range subsets {
			plugins := []fx.Option{app.TickRate(2), app.Component[Position]()}
			for bit, plugin := range all {
				if subset>>bit&1 == 1 {
					plugins = append(plugins, plugin)
				}
			}
			w := openTown(t, store, plugins, snapshots.Dormant())
			db := w.DB()
			db.Destroy(core.Entity().Forge(fmt.Sprint("mayfly", i-1)))
			pos := database.Register[Position](db)
			db.Spawn(pos.Of(Position{}))
			db.Spawn(pos.Of(Position{}), database.Named(core.Entity().Forge(fmt.Sprint("mayfly", i))))
			step(t, w.Room, 1+i)
			if i == len(subsets)-1 {
				require.Equal(t, 4, db.Count())
				for key := range db.All() {
					policy, _ := database.Register[insured](db).Get(key)
					age, _ := database.Register[aged](db).Get(key)
					require.Equal(t, []int{1, 1}, []int{policy.Times, age.Times}, "%03b", subsets)
				}
			}
			require.NoError(t, w.Close())
		}
	}
}

func TestWorldTransformsWakeUpTrue(t *testing.T) {
	store := snapshots.Dir(t.TempDir())
	w := openTown(t, store, []fx.Option{transforms.Plugin2D})
	at := func(x float64) database.Value {
		return transforms.Of2D(w.DB()).Local().Of(transforms.Transform2D{Position: mgl64.Vec2{x}})
	}
	ship, port := w.DB().Spawn(at(10)), w.DB().Spawn(at(100))
	crate := w.DB().Spawn(at(1), relations.HierarchyOf(w.DB()).Under(ship))
	require.NoError(t, w.Close())

	w = openTown(t, store, []fx.Option{relations.Plugin}, snapshots.Dormant())
	require.NoError(t, relations.HierarchyOf(w.DB()).SetParent(crate, port))
	require.NoError(t, w.Close())

	placed, _ := transforms.Of2D(openTown(t, store, []fx.Option{transforms.Plugin2D}).DB()).World().Get(crate)
	assert.Equal(t, mgl64.Vec2{101}, placed.Position)
}
