package snapshots_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/attributes"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A recorded world makes random changes of every kind, and keeps a base and its deltas.
type recorded struct {
	t        testing.TB
	rng      *rand.Rand
	db       *database.DB
	options  []snapshots.Option
	numbers  []*database.Component[int]
	text     *database.Component[string]
	unsaved  *database.Component[database.Unsaved]
	luck     *attributes.Attribute[int]
	score    []int
	journal  *database.Journal
	moments  []database.Checkpoint
	recorder *snapshots.Recorder
	base     []byte
	deltas   [][]byte
}

func newRecorded(t testing.TB, seed uint64) *recorded {
	t.Helper()
	db := database.New(database.Debug(seed%2 == 0))
	w := &recorded{t: t, rng: rand.New(rand.NewPCG(seed, 0)), db: db, text: database.Register[string](db), unsaved: database.Register[database.Unsaved](db)}
	w.options = []snapshots.Option{snapshots.Dormant("asleep"), snapshots.For("scratch", snapshots.Transient[int]()), snapshots.Logger(slog.New(slog.DiscardHandler))}
	define := func(db *database.DB, name string, options ...database.ComponentOption) *database.Component[int] {
		c, err := database.Define[int](db, name, options...)
		require.NoError(t, err)
		return c
	}
	w.numbers = []*database.Component[int]{define(db, "a"), define(db, "scratch"), define(db, "b"), define(db, "c", database.Sparse()), define(db, "d", database.Sparse())}
	var err error
	w.luck, err = attributes.New[int](db, "luck")
	require.NoError(t, err)
	_, err = db.AddState("score", codec.State(&w.score))
	require.NoError(t, err)
	db.OnUnsaved(func(key core.Key, add func(core.Key)) { // the entity that "a" counts to is a child
		if n, ok := w.numbers[0].Get(key); ok {
			add(core.Entity().Forge(fmt.Sprint(n % 20)))
		}
	})
	if seed%3 == 0 {
		old := database.New()
		old.SpawnMany(10, define(old, "asleep").Of(7))
		data, err := snapshots.Marshal(old)
		require.NoError(t, err)
		require.NoError(t, snapshots.Unmarshal(db, data, w.options...))
	}
	if seed%4 != 1 {
		w.journal, _ = db.NewJournal()
		require.NoError(t, w.journal.IncludeAll())
	}
	w.recorder, err = snapshots.NewRecorder(db, nil, w.options...)
	require.NoError(t, err)
	return w
}

func (w *recorded) change() {
	db, n := w.db, w.rng.IntN(1000)
	c, name := w.numbers[n%len(w.numbers)], core.Entity().Forge(fmt.Sprint(n%20))
	var key core.Key
	if keys := slices.Collect(db.All()); len(keys) != 0 {
		key = keys[w.rng.IntN(len(keys))]
	}
	switch w.rng.IntN(18) {
	case 0:
		db.SpawnMany(n%5, c.Of(n))
	case 1:
		db.GetOrSpawn(name, c.Of(n), w.text.Of(fmt.Sprint(n)))
	case 2, 3:
		db.Destroy(key)
	case 4, 5, 6:
		c.Set(key, n)
	case 7, 8:
		c.Remove(key)
	case 9:
		db.Bind(name, key)
	case 10:
		for _, values := range c.Columns() {
			values[n%len(values)]++
		}
	case 11:
		db.Edit(key, w.text.Of(fmt.Sprint(n)), c.Without())
	case 12:
		w.unsaved.Set(key, database.Unsaved{})
	case 13:
		w.unsaved.Remove(key)
	case 14:
		w.score = slices.Insert(w.score, n%(len(w.score)+1), n)
	case 15:
		w.luck.Set(key, n)
	case 16:
		db.Hold()
		w.change()
		w.change()
		db.Release()
	default:
		db.Together(func() { db.Spawn(c.Of(n)); c.Remove(key) })
	}
}

func (w *recorded) tick() {
	for range w.rng.IntN(12) {
		w.change()
	}
	switch n := w.rng.IntN(100); {
	case n < 20:
		require.Error(w.t, w.db.Transact(func() error { w.change(); w.change(); return assert.AnError }))
	case n == 20:
		require.NoError(w.t, snapshots.Unmarshal(w.db, w.marshal(), w.options...))
	case n == 21:
		w.db.Clear()
	case w.journal == nil:
	case n < 45:
		moment, err := w.journal.FullCheckpoint()
		require.NoError(w.t, err)
		w.moments = append(w.moments, moment)
	case n < 60 && len(w.moments) != 0:
		if moment := w.moments[n%len(w.moments)]; w.journal.Reaches(moment) {
			require.NoError(w.t, w.journal.Rewind(moment))
			w.change()
		}
	}
	delta, _, err := w.recorder.AppendDelta(nil)
	if w.deltas = append(w.deltas, delta); errors.Is(err, snapshots.ErrNeedsBase) {
		var base *snapshots.Base
		base, err = w.recorder.Base()
		require.NoError(w.t, err)
		w.deltas = nil
		w.base, err = base.AppendBinary(nil)
	}
	require.NoError(w.t, err)
}

func (w *recorded) marshal() []byte {
	data, err := snapshots.Marshal(w.db, w.options...)
	require.NoError(w.t, err)
	return data
}

func merge(base []byte, deltas ...[]byte) ([]byte, error) {
	merger, err := snapshots.NewMerger(base)
	for i := 0; err == nil && i < len(deltas); i++ {
		err = merger.Apply(deltas[i])
	}
	if err != nil {
		return nil, err
	}
	return merger.Snapshot()
}

func TestABaseAndItsDeltasMergeIntoTheSnapshotByteForByte(t *testing.T) {
	longest := 0
	for seed := range uint64(60) {
		w := newRecorded(t, seed)
		for tick := range 50 {
			w.tick()
			merged, err := merge(w.base, w.deltas...)
			require.NoError(t, err, "seed %d, tick %d", seed, tick)
			require.Equal(t, w.marshal(), merged, "seed %d, tick %d", seed, tick)
			longest = max(longest, len(w.deltas))
		}
		require.NoError(t, w.db.Check())
	}
	assert.Equal(t, 49, longest)
}

func TestADeltaDoesNotGrowWithTheWorld(t *testing.T) {
	db := database.New()
	gold := database.Register[int](db)
	db.SpawnMany(50_000, gold.Of(1))
	keys := slices.Collect(db.All())
	recorder, err := snapshots.NewRecorder(db, nil)
	require.NoError(t, err)
	_, err = recorder.Base()
	require.NoError(t, err)
	gold.Set(keys[7], 2)
	db.Destroy(keys[9])
	delta, info, err := recorder.AppendDelta(nil)
	require.NoError(t, err)
	assert.True(t, info.Entities)
	assert.Less(t, len(delta), 200, "where the column alone has 400,000 bytes")
}

func FuzzDelta(f *testing.F) {
	w := newRecorded(f, 1)
	for range 12 {
		w.tick()
	}
	last := len(w.deltas) - 1
	f.Add(w.base, w.deltas[0], w.deltas[last])
	f.Add(w.base, w.deltas[0], w.deltas[1])
	f.Fuzz(func(t *testing.T, base, first, second []byte) {
		if data, err := merge(base, first, second); err == nil {
			into := newRecorded(t, 1)
			_ = snapshots.Unmarshal(into.db, data, into.options...)
			require.NoError(t, into.db.Check())
		}
	})
}

// A transientCount is a state that never changes by itself, and whose save says how many transient components are in use.
type transientCount struct {
	database.State
	marshalled int
}

func (*transientCount) Changes() uint64 { return 0 }

func (s *transientCount) MarshalForSave(_ []core.Key, transient []database.AnyComponent) ([]byte, error) {
	s.marshalled++
	return []byte{byte(len(transient))}, nil
}

func TestACountingStateIsMarshalledAgainWhenATransientComponentComes(t *testing.T) {
	db, state := database.New(), &transientCount{State: codec.State(new(int))}
	scratch := database.Register[int](db)
	_, err := db.AddState("count", state)
	require.NoError(t, err)
	recorder, err := snapshots.NewRecorder(db, nil, snapshots.Transient[int]())
	require.NoError(t, err)
	_, err = recorder.Base()
	require.NoError(t, err)
	changedStates := func() int {
		_, info, err := recorder.AppendDelta(nil)
		require.NoError(t, err)
		return info.States
	}
	changedStates()
	before := state.marshalled
	key := db.Spawn()
	assert.Zero(t, changedStates())
	assert.Equal(t, before, state.marshalled)
	scratch.Set(key, 1)
	assert.Equal(t, 1, changedStates())
}
