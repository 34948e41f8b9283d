package database_test

import (
	"errors"
	"maps"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

func (w *world) newJournal(t *testing.T) *database.Journal {
	j, err := w.NewJournal()
	require.NoError(t, err)
	require.NoError(t, j.Include(w.health, w.poison))
	return j
}

func (w *world) capture(t *testing.T) *database.Image {
	image := new(database.Image)
	require.NoError(t, w.Capture(image, database.Skip(func(c database.AnyComponent) bool { return c == w.route })))
	return image
}

// Rule 20.
func TestHistoryTellsTheSameStepsInTheSameOrder(t *testing.T) {
	// Each function sets the scene, and returns what brings back one entity with 5 health.
	for reason, prepare := range map[database.HistoryReason]func(w *world, key core.Key) func() error{
		database.ByRestore: func(w *world, _ core.Key) func() error {
			image := w.capture(t)
			return func() error { return w.Restore(image) }
		},
		database.ByRewind: func(w *world, _ core.Key) func() error {
			j := w.newJournal(t)
			before := j.Checkpoint()
			return func() error { return j.Rewind(before) }
		},
		database.ByImport: func(w *world, key core.Key) func() error {
			parcel, _ := w.Export([]core.Key{key})
			return func() error { _, err := w.Import(parcel); return err }
		},
	} {
		t.Run(reason.String(), func(t *testing.T) {
			bothWays(t, func(t *testing.T, w *world) {
				sum, log := w.newTotal(), new(journal)
				key := w.Spawn(w.health.Of(5))
				bringBack := prepare(w, key)
				w.Destroy(key)
				w.Settle()
				w.Added().Subscribe(func(database.Event) { log.note("added") }, core.Derived())
				w.History().Subscribe(func(e database.HistoryEvent) {
					assert.Equal(t, reason, e.Reason)
					assert.NotEqual(t, database.Live, w.Origin())
					log.note("%v: %d alive, total %d", e.Step, w.Count(), sum.sum)
				})
				require.NoError(t, bringBack())
				w.Settle()
				w.Settle()
				assert.Equal(t, []string{"changing: 0 alive, total 0", "replaced: 1 alive, total 0", "added", "settled: 1 alive, total 5"}, log.take())
			})
		})
	}
}

// counter is a State that is neither staged nor keyed.
type counter struct{ n int }

func (c *counter) MarshalBinary() ([]byte, error) { return []byte(strconv.Itoa(c.n)), nil }

func (c *counter) UnmarshalBinary(data []byte) (err error) {
	c.n, err = strconv.Atoi(string(data)) // which spoils it on failure
	return err
}

// scores is a KeyedState.
type scores struct {
	database.State
	of         map[core.Key]int
	willChange func(core.Key)
	marshalled int
}

func (s *scores) Track(willChange func(core.Key)) { s.willChange = willChange }

func (s *scores) add(key core.Key) {
	s.willChange(key)
	s.of[key]++
}

func (s *scores) MarshalEntry(key core.Key) ([]byte, error) {
	if s.marshalled++; s.of[key] == 0 {
		return nil, nil
	}
	return []byte{byte(s.of[key])}, nil
}

func (s *scores) UnmarshalEntry(key core.Key, data []byte) error {
	if delete(s.of, key); data != nil {
		s.of[key] = int(data[0])
	}
	return nil
}

func (w *world) addState(t *testing.T, name string, state database.State) {
	_, err := w.AddState(name, state)
	require.NoError(t, err)
}

// Rule 20: subscribers find the states in place, and what they do to them does not count twice.
func TestAFullCheckpointBringsBackEveryKindOfState(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		plain, staged, keyed := new(counter), map[string]int{}, &scores{of: map[core.Key]int{}}
		w.addState(t, "plain", plain)
		w.addState(t, "staged", codec.State(&staged))
		w.addState(t, "keyed", keyed)
		var found []int
		w.Added().Subscribe(func(e database.Event) {
			found = []int{plain.n, staged["spawns"], len(keyed.of)}
			plain.n++
			staged["spawns"]++
			keyed.add(e.Key)
		})
		keys, j := w.spawnKeys(100), w.newJournal(t)
		before, err := j.FullCheckpoint()
		require.NoError(t, err)
		again, _ := j.FullCheckpoint()
		assert.True(t, before == again, "nothing has changed") //nolint:testifylint // it is == that is promised
		want := maps.Clone(keyed.of)

		w.Destroy(keys[0])
		w.Spawn()
		keyed.add(keys[1])
		keyed.add(keys[1])
		assert.Equal(t, 2, keyed.marshalled, "each entry that changed, once")

		for range 2 {
			require.NoError(t, j.Rewind(before))
			assert.Equal(t, []int{100, 100, 100}, found)
			assert.Equal(t, []int{100, 100}, []int{plain.n, staged["spawns"]})
			assert.Equal(t, want, keyed.of)
			w.Destroy(keys[0])
		}
	})
}

// Rule 20.
func TestDecodingAStateChangesNothing(t *testing.T) {
	w, plain, staged := newWorld(t), &counter{n: 1}, 1
	w.addState(t, "plain", plain)
	w.addState(t, "staged", codec.State(&staged))
	for _, name := range []string{"plain", "staged", "absent"} {
		_, err := w.DecodeState(name, []byte("nonsense"))
		require.ErrorContains(t, err, strconv.Quote(name))
	}
	seven, err := codec.Marshal(7)
	require.NoError(t, err)
	first, firstErr := w.DecodeState("plain", []byte("7"))
	second, secondErr := w.DecodeState("staged", seven)
	require.NoError(t, errors.Join(firstErr, secondErr))
	assert.Equal(t, []int{1, 1}, []int{plain.n, staged})

	require.NoError(t, w.Restore(new(database.Image), database.WithStates(first, second)))
	assert.Equal(t, []int{7, 7}, []int{plain.n, staged})
}

func TestSeveralPartiesHoldCheckpoints(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		keys := w.spawnKeys(3000, w.health.Of(1), w.label.Of("a"))
		long := w.newJournal(t)
		first := long.Checkpoint()
		w.writeAll(1)

		short, _ := w.NewJournal()
		require.NoError(t, short.Include(w.label))
		second := short.Checkpoint()
		short.Forget(second)
		w.writeAll(1)
		w.label.Set(keys[0], "b")
		undone := long.Checkpoint()
		assert.False(t, long.Reaches(second), "it is another journal's")
		require.NoError(t, short.Rewind(second))
		assert.Equal(t, Label("a"), get(t, w.label, keys[0]))
		assert.Equal(t, 6000, w.sumOfHealth())
		assert.False(t, long.Reaches(undone))

		short.Close()
		assert.False(t, w.label.Tracked())
		assert.Same(t, long, w.Journal())
		require.NoError(t, long.Rewind(first))
		assert.Equal(t, 3000, w.sumOfHealth())

		long.Close()
		require.ErrorContains(t, long.Include(w.health), "closed")
		long.OnRewind(func() {})
		long.Seal()
		assert.True(t, w.health.Set(keys[0], 1))
		assert.False(t, w.health.Tracked())
	})
}

func TestIncludeAllCoversLaterComponents(t *testing.T) {
	var reported error
	db := database.New(database.OnError(func(err error) { reported = err }))
	early := database.Register[Health](db)
	j, _ := db.NewJournal()
	require.NoError(t, j.IncludeAll())
	late := database.Register[Label](db)
	key := db.Spawn(early.Of(1), late.Of("a"))
	before := j.Checkpoint()
	db.Edit(key, early.Of(2), late.Of("b"))
	require.NoError(t, j.Rewind(before))
	assert.Equal(t, Health(1), get(t, early, key))
	assert.Equal(t, Label("a"), get(t, late, key))

	database.Register[Route](db)
	require.ErrorContains(t, reported, "cannot rewind database_test.Route")
	require.ErrorContains(t, j.IncludeAll(), "cannot rewind database_test.Route")
}

// Rule 15.
func TestWhatWasUndoneIsNotLive(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		keys, j, log := w.spawnKeys(2, w.health.Of(1), w.label.Of("a")), w.newJournal(t), new(journal)
		image := w.capture(t)
		w.health.Changed().Subscribe(func(e database.ValueEvent[Health]) { log.note("%v %d", e.Origin, e.Value) })
		w.label.Changed().Subscribe(func(e database.ValueEvent[Label]) { log.note("%v %s", e.Origin, e.Value) })

		w.health.Set(keys[0], 2)
		before := j.Checkpoint()
		w.writeAll(10)
		w.label.Set(keys[0], "kept")
		undone := w.Spawn(w.label.Of("b"))
		w.label.Set(undone, "c")
		require.NoError(t, j.Rewind(before))
		require.Equal(t, undone, w.Spawn(w.label.Of("d")))
		w.Settle()
		assert.Equal(t, []string{"live 2", "rewound 1", "live kept"}, log.take())

		before = j.Checkpoint()
		w.writeAll(10)
		require.NoError(t, j.Rewind(before))
		w.Settle()
		assert.Equal(t, []string{"rewound 2", "rewound 1"}, log.take())

		observed := w.health.Changed().Observe(t.Context())
		w.writeAll(10)
		require.NoError(t, w.Restore(image))
		w.Settle()
		w.Close()
		assert.Empty(t, log.take())
		assert.Empty(t, drain[database.ValueEvent[Health]](observed))
	})
}

// Rule 12.
func TestAnEntityIsDoomedWhateverEndsIt(t *testing.T) {
	w := newWorld(t)
	var doomed []bool
	w.Removing().Subscribe(func(e database.Event) { doomed = append(doomed, w.Doomed(e.Key)) })
	j := w.newJournal(t)
	before := j.Checkpoint()
	w.Spawn()
	require.NoError(t, j.Rewind(before))
	w.Spawn()
	require.NoError(t, w.Restore(new(database.Image)))
	assert.Equal(t, []bool{true, true}, doomed)
	require.NoError(t, w.Check())
}

func TestAPlainCheckpointLeavesAKeyedStateAlone(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		keyed, key, j := &scores{of: map[core.Key]int{}}, w.Spawn(), w.newJournal(t)
		w.addState(t, "keyed", keyed)
		full, err := j.FullCheckpoint()
		require.NoError(t, err)
		w.Spawn()
		plain := j.Checkpoint()
		keyed.add(key)

		require.NoError(t, j.Rewind(plain))
		assert.Equal(t, 1, keyed.of[key])

		later, err := j.FullCheckpoint()
		require.NoError(t, err)
		keyed.add(key)
		require.NoError(t, j.Rewind(later))
		assert.Equal(t, 1, keyed.of[key])
		require.NoError(t, j.Rewind(full))
		assert.Empty(t, keyed.of)
	})
}

func TestAFullCheckpointIncludesTheReactionsToEarlierWrites(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		key, j := w.Spawn(w.health.Of(5)), w.newJournal(t)
		w.health.ChangedKeys().Subscribe(func(e database.Event) { w.Destroy(e.Key) })
		w.health.Set(key, 0)
		checkpoint, err := j.FullCheckpoint()
		require.NoError(t, err)
		w.Settle()

		require.NoError(t, j.Rewind(checkpoint))
		assert.False(t, w.Alive(key))
	})
}
