package transforms_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestWhatARewindUndidIsNotLive(t *testing.T) {
	for name, undone := range map[string]func(s *scene, ship core.Key){
		"a write":      func(s *scene, ship core.Key) { s.nudge(ship) },
		"a spawn":      func(s *scene, ship core.Key) { s.spawnUnder(ship, flat{}) },
		"a new parent": func(s *scene, ship core.Key) { require.NoError(t, s.tree.SetParent(ship, s.spawn(at(5, 5)))) },
		"a removal and an addition": func(s *scene, ship core.Key) {
			s.Local().Remove(ship)
			s.Local().Set(ship, at(9, 9))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			ship, other := s.spawn(at(1, 0)), s.spawn(at(2, 0))
			turret := s.spawnUnder(ship, at(1, 0))
			s.db.Settle()
			journal := journalAll(t, s.db, func(c database.AnyComponent) bool { return c == database.AnyComponent(s.Local()) })
			checkpoint := journal.Checkpoint()
			s.nudge(ship)
			s.db.Settle()
			undone(s, ship)

			origins := map[core.Key]database.Origin{}
			s.World().Events().Subscribe(func(e database.ValueEvent[transforms.World2D]) {
				if e.Type == database.Changed {
					origins[e.Key] = e.Origin
				}
			})
			require.NoError(t, journal.Rewind(checkpoint))
			s.nudge(other)
			s.db.Settle()
			assert.Equal(t, map[core.Key]database.Origin{ship: database.Rewound, turret: database.Rewound, other: database.Live}, origins)
		})
	}
}

func TestAnArrivalsFirstWorldTransformIsNotLive(t *testing.T) {
	from, s := newScene(t), newScene(t)
	parcel, err := from.db.Export([]core.Key{from.spawn(at(1, 0))})
	require.NoError(t, err)
	origins := map[core.Key]database.Origin{}
	s.World().Added().Subscribe(func(e database.ValueEvent[transforms.World2D]) { origins[e.Key] = e.Origin })
	arrived, err := s.db.Import(parcel)
	require.NoError(t, err)
	spawned := s.spawn(flat{})
	s.db.Settle()
	assert.Equal(t, map[core.Key]database.Origin{arrived[0]: database.Arrived, spawned: database.Live}, origins)
}

func TestWorldTransformsAreTrackedOnlyAroundARewind(t *testing.T) {
	s := newScene(t)
	journal := journalAll(t, s.db, func(database.AnyComponent) bool { return false })
	require.NoError(t, journal.Rewind(journal.Checkpoint()))
	s.db.Settle()
	assert.False(t, s.World().Tracked())
}

func TestAFullCheckpointBringsBackSwarmsAndSequences(t *testing.T) {
	s := newScene(t)
	index, ship, spark := s.NewIndex(1), s.spawn(flat{}), s.sparks.Add(flat{})
	s.push(ship, 5, 1, 0)
	s.push(spark, 5, 2, 0)
	s.Queue().Apply()
	s.db.Settle()
	journal, want := journalAll(t, s.db, nil), saveStates(t, s.db)
	checkpoint, err := journal.FullCheckpoint()
	require.NoError(t, err)

	for range 2 {
		s.push(spark, 9, 3, 0)
		s.push(s.sparks.Add(flat{}), 1, 4, 0)
		s.push(s.spawn(flat{}), 1, 5, 0)
		s.Queue().Apply()
		s.db.Destroy(ship)
		s.sparks.Remove(spark)
		require.NoError(t, journal.Rewind(checkpoint))
		s.db.Settle()
		assert.Equal(t, want, saveStates(t, s.db))
		assert.Equal(t, []transforms.Hit{{Key: ship, Distance: 1}, {Key: spark, Distance: 2}}, index.AppendNearest(nil, vec2{}, 9))
	}
}

func TestDecodingChangesNothingAndACommitCanBeRepeated(t *testing.T) {
	s := newScene(t)
	spark := s.sparks.Add(flat{})
	s.push(spark, 5, 2, 0)
	s.Queue().Apply()
	saved := saveStates(t, s.db)
	change := func() map[string][]byte {
		s.push(spark, 9, 3, 0)
		s.Queue().Apply()
		return saveStates(t, s.db)
	}
	changed := change()
	var commits []func()
	for name, state := range s.db.States() {
		commit, err := state.(database.StagedState).Decode(saved[name])
		require.NoError(t, err)
		commits = append(commits, commit)
	}
	require.Equal(t, changed, saveStates(t, s.db))
	for range 2 {
		for _, commit := range commits {
			commit()
		}
		require.Equal(t, saved, saveStates(t, s.db))
		change()
	}
}
