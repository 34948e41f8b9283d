package async_test

import (
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/async"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// Whatever happens to a computed set of members, each result answers the present question, the
// limit on workers holds, and in the end no member is left over.
func TestRandomChanges(t *testing.T) {
	const workers = 3
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			room := apptest.Start(t, app.OnDemand(), app.Logger(slog.New(slog.DiscardHandler)))
			db := room.DB()
			questions, answers := database.Register[question](db), database.Register[answer](db)
			all := groups.New(db, groups.With(questions))
			members := computeds.Filter(groups.New(db, groups.With(questions), groups.Without(answers)), questions, func(q question) bool { return q > 2 })
			input := func(key core.Key) question { q, _ := questions.Get(key); return q }
			var busy atomic.Int32
			pool := async.New(members, input, func(ctx context.Context, q question) (answer, error) {
				assert.LessOrEqual(t, busy.Add(1), int32(workers))
				defer busy.Add(-1)
				a, err := think(ctx, q)
				if q%3 == 0 {
					err = io.EOF
				}
				return a, err
			}, func(r async.Result[answer]) {
				assert.True(t, members.Contains(r.Key), "seed %d", seed)
				assert.EqualValues(t, input(r.Key), r.Value, "seed %d", seed)
				answers.Set(r.Key, r.Value)
			}, async.Workers(workers), async.Retry(2, time.Second, time.Minute), async.RestartOn(questions))
			require.NoError(t, room.Add("answer", pool.System(), app.Every(1+int(seed%2))))
			waiting := computeds.Difference(members, pool.Running())

			journal, err := db.NewJournal()
			require.NoError(t, err)
			require.NoError(t, journal.Include(questions, answers))
			checkpoint := journal.Checkpoint()
			for range 150 {
				keys := append(slices.Collect(all.All()), core.Key{})
				key, q := keys[random.IntN(len(keys))], question(random.IntN(10))
				switch random.IntN(10) {
				case 0, 1:
					db.SpawnMany(2, questions.Of(q))
				case 2:
					db.Destroy(key)
				case 3, 4:
					questions.Set(key, q)
				case 5:
					answers.Remove(key)
				case 6:
					checkpoint = journal.Checkpoint()
				case 7:
					require.NoError(t, journal.Rewind(checkpoint))
				case 8:
					if q == 0 {
						data, err := snapshots.Marshal(db)
						require.NoError(t, err)
						require.NoError(t, snapshots.Unmarshal(db, data))
						checkpoint = journal.Checkpoint()
					}
				}
				room.Pass(time.Duration(random.IntN(3)) * time.Second)
				require.Equal(t, members.Count(), waiting.Count()+pool.Running().Count(), "seed %d", seed)
			}
			room.Await(func() bool { return members.Count() == 0 })
		})
	}
}
