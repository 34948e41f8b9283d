package commits_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/attributes"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

type (
	Holds  struct{}
	Shield struct{ Charge timeline.Scalar }
)

// An armoury is a shop with links, attributes, reactive timers and a timeline. In each tick the till gets
// a shield, which is sold once it has charged.
type armoury struct {
	*shop
	holds  *relations.Relation[Holds]
	shield *database.Component[Shield]
	luck   *attributes.Attribute[int]
}

func openArmoury(t *testing.T, d *disk) *armoury {
	t.Helper()
	a := new(armoury)
	a.shop = openShop(t, app.Manual(), commits.Plugin(d), lamps(), app.Component[database.Unsaved](), app.Service(timeline.Attach),
		app.System("forge", func(db *database.DB, line *timeline.Timeline, shield *database.Component[Shield]) (_ app.Logic, err error) {
			a.holds, a.shield = relations.Many[Holds](db, relations.DieWithTarget()), shield
			if a.luck, err = attributes.New[int](db, "luck"); err != nil {
				return app.Logic{}, err
			}
			_, err = line.Add(timeline.Rule{
				Name: "charged",
				For:  timeline.Cases(groups.New(db, groups.With(shield))),
				Predict: func(c *timeline.Case) timeline.Prediction {
					s, _ := timeline.Read(c, 0, shield)
					return s.Charge.Above(timeline.Constant(1))
				},
				Begin: func(e timeline.Event) { db.Destroy(e.Key(0)); _, _ = a.sell() },
			})
			return app.Task(func(step core.Step) {
				key := db.Spawn(shield.Of(Shield{timeline.Polynomial(line.Now(), 0, float64(time.Second/step.Delta)/4.5)}))
				a.holds.Link(key, till(), Holds{})
				a.luck.Set(key, int(step.Tick))
			}), err
		}))
	return a
}

func TestFailedTransactionsAndRecoveryMakeNoDifferenceToPlugins(t *testing.T) {
	d := new(disk)
	plain, troubled := openArmoury(t, new(disk)), openArmoury(t, d)
	for tick := range 30 {
		plain.tick()
		require.Error(t, troubled.DB().Transact(func() error {
			for key := range troubled.DB().All() {
				troubled.shield.Set(key, Shield{timeline.Constant(5)})
				troubled.holds.Unlink(key, till())
				if tick%2 == 0 {
					troubled.luck.Set(key, -1)
				}
			}
			troubled.DB().Destroy(till())
			return assert.AnError
		}))
		if troubled.tick(); tick%7 == 6 {
			d = d.crash()
			troubled = openArmoury(t, d)
		}
		require.Equal(t, plain.snapshot(), troubled.snapshot(), "tick %d", tick)
		require.Equal(t, plain.holds.SourceCount(till()), troubled.holds.SourceCount(till()))
	}
	assert.Equal(t, 25, troubled.coins())
}

func TestWhatWouldDieWithAnUnsavedEntityIsNotRecovered(t *testing.T) {
	d := new(disk)
	a := openArmoury(t, d)
	db := a.DB()
	ghost := db.Spawn(database.Register[database.Unsaved](db).Of(database.Unsaved{}))
	lost, freed := db.Spawn(a.gold.Of(Gold{1})), db.Spawn(a.gold.Of(Gold{2}))
	for _, key := range []core.Key{lost, freed} {
		a.holds.Link(key, ghost, Holds{})
		a.luck.Set(key, 7)
	}
	a.tick()
	a.holds.Unlink(freed, ghost)
	a.tick()
	again := openArmoury(t, d.crash())
	assert.False(t, again.DB().Alive(ghost) || again.DB().Alive(lost))
	gold, _ := again.gold.Get(freed)
	luck, _ := again.luck.Get(freed)
	assert.Equal(t, []int{2, 7}, []int{gold.Coins, luck})
}
