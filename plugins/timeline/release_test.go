package timeline_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

// These tests load what another release of the program has saved.

func save(t *testing.T, db *database.DB, options ...snapshots.Option) []byte {
	data, err := snapshots.Marshal(db, options...)
	require.NoError(t, err)
	return data
}

func TestARuleThatIsNowForOneGroupHasEachPairOnce(t *testing.T) {
	pairs := func(first, second database.Members) timeline.Rule {
		return timeline.Rule{Name: "pair", For: timeline.Cases(first, second), Predict: func(*timeline.Case) timeline.Prediction {
			return timeline.Always()
		}}
	}
	old, w := newWorld(t), newWorld(t)
	shot := database.Register[Shot](old.DB)
	old.add(pairs(groups.New(old.DB, groups.With(shot)), old.gauges))
	a, b := old.spawn(1), old.spawn(1)
	shot.Set(b, Shot{})
	require.Len(t, old.advance(second), 1)

	database.Register[Shot](w.DB)
	w.add(pairs(w.gauges, w.gauges))
	require.NoError(t, snapshots.Unmarshal(w.DB, save(t, old.DB)))
	assert.Equal(t, []record{left(event("pair", "end", second, b, a)), event("pair", "begin", second, a, b)}, w.advance(2*second))
}

func TestALinkEndsIfARestoreLacksOneOfItsEnds(t *testing.T) {
	declare := func(w *world, follower, source string) (_, _ *timeline.Field[timeline.Scalar]) {
		to, err := timeline.NewField(follower, w.gauge, func(g *Gauge) *timeline.Scalar { return &g.Level })
		require.NoError(t, err)
		from, err := timeline.NewField(source, database.Register[Tank](w.DB), func(t *Tank) *timeline.Scalar { return &t.Level })
		require.NoError(t, err)
		return to, from
	}
	size := func(w *world) int {
		data, err := stateOf(w.DB).MarshalBinary()
		require.NoError(t, err)
		return len(data)
	}
	for label, c := range map[string]struct {
		follower, source string
		options          []snapshots.Option
		level            float64
		linked           bool
	}{
		"nothing":              {"gauge", "tank", nil, 3, true},
		"the source's field":   {"gauge", "other", nil, 1, false},
		"the follower's field": {"other", "tank", nil, 3, false},
		"a transient source":   {"gauge", "tank", []snapshots.Option{snapshots.Transient[Tank]()}, 1, false},
	} {
		t.Run(label, func(t *testing.T) {
			old, w, unlinked := newWorld(t), newWorld(t), newWorld(t)
			gauge, tank := declare(old, "gauge", "tank")
			upper, lower := old.Spawn(database.Register[Tank](old.DB).Of(Tank{timeline.Polynomial(0, 10, -1)})), old.spawn(0)
			require.NoError(t, gauge.Follow(lower, tank.Of(upper), timeline.InRate, -1))
			old.advance(second)

			declare(w, c.follower, c.source)
			require.NoError(t, snapshots.Unmarshal(w.DB, save(t, old.DB, c.options...), c.options...))
			w.advance(3 * second)
			unlinked.advance(3 * second)
			assert.InDelta(t, c.level, w.level(lower).At(w.Now()), 0)
			assert.Equal(t, c.linked, size(w) > size(unlinked))
		})
	}
}

func TestASaveWithNoTimelineKeepsItsClock(t *testing.T) {
	old, err := app.NewRoom(app.Manual())
	require.NoError(t, err)
	defer old.Close()
	require.NoError(t, old.Start())
	require.NoError(t, old.StepBy(time.Hour))

	room, w := newRoom(t, func(*world, timeline.Event) {}, app.Manual())
	require.NoError(t, w.Remember(time.Minute))
	require.NoError(t, room.Start())
	require.NoError(t, snapshots.Unmarshal(w.DB, save(t, old.DB())))
	require.NoError(t, room.StepBy(second))
	require.NoError(t, room.StepBy(second))
	require.NoError(t, w.Rewind(second))
	assert.Equal(t, core.Step{Tick: 2, Delta: second, Elapsed: time.Hour + second}, room.Now())
	require.NoError(t, w.Rewind(0))
	assert.Equal(t, old.Now(), room.Now())
}
