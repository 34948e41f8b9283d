package database_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 9 and Rule 12, on the fast path for an edge with one subscriber.
func TestAnEdgesOnlySubscriberMayQueueAndPanic(t *testing.T) {
	for _, what := range []database.EventType{database.Added, database.Removing, database.Removed} {
		t.Run(what.String(), func(t *testing.T) {
			db := database.New(database.Debug(false))
			c, actor := database.Register[int](db), db.Hub().NewActor("culprit")
			key, calls := db.Spawn(), 0
			feed := db.NewFeed("holders", func(func(core.Key) bool) {})
			db.Watch(func(move *database.Move) {
				if move.To() != nil && move.To().Has(c) {
					move.Enter(database.Route{Feed: feed})
				} else if move.From() != nil && move.From().Has(c) {
					move.Leave(database.Route{Feed: feed})
				}
			})
			s := feed.Streams()
			stream := map[database.EventType]*core.Stream[database.Event]{database.Added: s.Added(), database.Removing: s.Removing(), database.Removed: s.Removed()}[what]
			var seen []int
			stream.Subscribe(func(database.Event) {
				value, _ := c.Get(key)
				seen = append(seen, value)
				for range 500 { // enough to move the entities' records
					db.Spawn()
				}
				if calls++; calls > 1 {
					db.Hold()
					panic("oops")
				}
			}, core.As(actor))

			for round := 1; round <= 3; round++ { // the first makes the plans
				err := db.Guard(func() {
					c.Set(key, round)
					c.Remove(key)
					require.Nil(t, db.Hub().Running())
					require.False(t, db.Held())
					require.Equal(t, 1+500*round, db.Count())
				})
				if round == 1 {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, "culprit")
				}
				require.False(t, c.Has(key))
			}
			if what == database.Removed {
				require.Equal(t, []int{0, 0, 0}, seen)
			} else {
				require.Equal(t, []int{1, 2, 3}, seen)
			}
		})
	}
}
