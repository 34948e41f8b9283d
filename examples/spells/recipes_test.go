package main

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// These are the recipes of docs/plugins.md that the two plugins have no need of.

type (
	manaV1    struct{ Percent float64 }
	mana      struct{ Points int }
	manaState struct{ now mana }
)

func (s *manaState) MarshalBinary() ([]byte, error) { return codec.Marshal(s.now) }

func (s *manaState) UnmarshalBinary(data []byte) error {
	now, err := codec.Unmarshal[mana](data)
	if err != nil {
		old, oldErr := codec.Unmarshal[manaV1](data)
		if oldErr != nil {
			return errors.Join(err, oldErr)
		}
		now = mana{Points: int(old.Percent * 2)}
	}
	s.now = now
	return nil
}

func TestAStateReadsItsOlderForm(t *testing.T) {
	store := snapshots.Dir(t.TempDir())
	run := func(state database.State) {
		add := func(db *database.DB) (database.State, error) {
			_, err := db.AddState("mana", state)
			return state, err
		}
		require.NoError(t, apptest.Start(t, app.Service(add), snapshots.Plugin(store)).Close())
	}
	run(codec.State(&manaV1{Percent: 40}))
	for range 2 { // from the old form, and then from the new
		var state manaState
		run(&state)
		require.Equal(t, mana{Points: 80}, state.now)
	}
}

type (
	unread  struct{}
	reading struct{}
)

// Transient leaves the tag out of saves, so that interrupted work begins again.
func (reading) Transient() {}

// study stands for slow work, which ends early with its context.
func study(ctx context.Context) {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
}

// newScholars studies unread scrolls off the loop, two at a time.
func newScholars(db *database.DB, todo *database.Component[unread], busy *database.Component[reading]) app.Logic {
	const limit = 2
	waiting, running := groups.New(db, groups.With(todo), groups.Without(busy)), groups.New(db, groups.With(busy))
	var ctx context.Context
	var workers sync.WaitGroup
	results := make(chan rxgo.Item, limit) // so that no worker waits to send
	return app.Logic{
		Start: func(s *app.Scope) error {
			ctx = s.Context()
			app.Receive(s, rxgo.FromChannel(results), func(key core.Key) { db.Edit(key, todo.Without(), busy.Without()) })
			return nil
		},
		Run: func(core.Step) {
			free := limit - running.Count()
			for key := range waiting.All() {
				if free--; free < 0 {
					break
				}
				busy.Set(key, reading{})
				workers.Go(func() { study(ctx); results <- rxgo.Of(key) })
			}
		},
		Stop: func() { workers.Wait(); close(results) },
	}
}

func TestWorkThatIsInterruptedBeginsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		library := app.NewPlugin("library", app.System("scholars", newScholars), snapshots.Plugin(snapshots.Dir(t.TempDir())))
		left := func(room *apptest.Room) int {
			return groups.New(room.DB(), groups.With(database.Register[unread](room.DB()))).Count()
		}
		room := apptest.Start(t, library)
		room.DB().SpawnMany(3, database.Register[unread](room.DB()).Of(unread{}))
		room.Pass(1500 * time.Millisecond)
		require.Equal(t, 1, left(room))
		require.NoError(t, room.Close())

		room = apptest.Start(t, library)
		require.Equal(t, 1, left(room))
		room.Pass(1500 * time.Millisecond)
		require.Zero(t, left(room))
	})
}
