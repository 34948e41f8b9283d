package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// This is the recipe of docs/plugins.md that the two plugins have no need of.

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
