package database_test

// Each test here is a fault that some ECS has shipped.

import (
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 4: the collector sees pointers as they move between tables.
func TestPointersSurviveMovesUnderGCPressure(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	type holder struct {
		Text  string
		Value *int
		Table map[int]int
		Boxed any
		Call  func() int
	}
	build := func(i int) holder {
		return holder{strconv.Itoa(i), new(i), map[int]int{0: i}, []int{i}, func() int { return i }}
	}
	w := newWorld(t)
	c := database.Register[holder](w.DB)
	keys := w.spawnKeys(300)
	for range 10 {
		w.inLoop(func() {
			for i, key := range keys {
				w.Edit(key, c.Of(build(i)), w.health.Of(1))
			}
			runtime.GC() // only the queue holds the values now
		})
		for _, key := range keys {
			w.health.Remove(key)
			w.label.Set(key, Label(make([]byte, 1024)))
		}
		w.EditRows([]database.Rows{w.ArchetypeOf(keys[0]).Rows()}, w.label.Without())
		runtime.GC()
		for i, key := range keys {
			h := get(t, c, key)
			require.Equal(t, []any{strconv.Itoa(i), i, i, []int{i}, i}, []any{h.Text, *h.Value, h.Table[0], h.Boxed, h.Call()})
		}
	}
}

// Rule 4: a tag has no column, which destroying must not look for.
func TestDestroyAnEntityThatHasATag(t *testing.T) {
	w := newWorld(t)
	removed := record(w.frozen.Removed())
	keys := w.spawnKeys(2, w.frozen.Of(Frozen{}), w.health.OfEach([]Health{1, 2}))
	assert.True(t, w.Destroy(keys[0]))
	assert.True(t, w.Destroy(w.Spawn(w.frozen.Of(Frozen{}))))
	assert.Equal(t, []string{"0 removed {}", "0 removed {}"}, removed.take())
	assert.Equal(t, 1, w.frozen.Count())
	assert.EqualValues(t, 2, get(t, w.health, keys[1]))
}

// Rule 3: a slot far past the last is not an index out of range.
func TestFarOutOfRangeKey(t *testing.T) {
	w := newWorld(t)
	w.Spawn(w.health.Of(1), w.poison.Of(1))
	record(w.health.Changed())
	for _, bits := range []uint64{1<<57 | math.MaxUint32, 1<<57 | 1<<31, 1<<57 | 1_000_000, math.MaxUint64} {
		assertAbsent(t, w, core.KeyFromBits(bits))
	}
}

// Rule 12: leaving a loop early, however often, uses nothing up.
func TestLeaveALoopEarlyOnEveryTick(t *testing.T) {
	w := newWorld(t)
	w.SpawnMany(2, w.health.Of(1), w.poison.Of(1))
	for tick := range 1000 {
		for range w.All() {
			w.Spawn()
			break
		}
		for range w.health.Columns() {
			break
		}
		func() {
			for range w.poison.Columns() {
				return
			}
		}()
		require.False(t, w.Held())
		require.Equal(t, 3+tick, w.Count())
	}
}

// Rule 4: no component type is mistaken for one a mask's width away.
func TestThe17th65thAnd257thComponentType(t *testing.T) {
	db := database.New()
	var all []database.AnyComponent
	for n := range 257 {
		all = append(all, registerAnother(db, n))
	}
	for _, nth := range []int{17, 65, 257} {
		first, c := all[0], all[nth-1]
		key := db.Spawn(numbered(t, c))
		assert.False(t, first.Has(key))
		db.Edit(key, numbered(t, first))
		assertNumbered(t, c, key)
		c.Remove(key)
		assert.Same(t, db.ArchetypeOf(db.Spawn(numbered(t, first))), db.ArchetypeOf(key))
	}
}

// Rule 8: no subscriber sees a component before its value is in place.
func TestSubscriberNeverSeesAZeroValue(t *testing.T) {
	w := newWorld(t)
	seen := 0
	w.health.Added().Subscribe(func(e database.ValueEvent[Health]) {
		seen++
		assert.Equal(t, []any{Health(1), Label("a"), Poison(2)}, []any{e.Value, get(t, w.label, e.Key), get(t, w.poison, e.Key)})
	})
	all := []database.Value{w.health.Of(1), w.label.Of("a"), w.poison.Of(2)}
	original := w.Spawn(all...)
	everyWay := func() {
		w.Spawn(w.prefab(t, all...))
		w.Clone(original)
		w.SpawnMany(2, all...)
		w.Edit(w.Spawn(), all...)
		w.EditMany(w.spawnKeys(2), all...)
		w.health.Set(w.Spawn(all[1:]...), 1)
	}
	everyWay()
	w.inLoop(everyWay)
	assert.Equal(t, 17, seen)
}

// Rules 11 and 13: a subscriber that sets its own component again neither
// recurses nor hangs.
func TestSubscriberSetsItsOwnComponentAgain(t *testing.T) {
	w, errs := limitedWorld(t)
	got := record(w.health.Events())
	stop := w.health.Events().Subscribe(func(e database.ValueEvent[Health]) {
		if e.Value > 100 {
			w.health.Set(e.Key, 100)
		}
	})
	key := w.Spawn(w.health.Of(150))
	w.Settle()
	assert.Equal(t, []string{"0 added 150", "0 changed 100"}, got.take())
	assert.Empty(t, *errs)
	stop()

	w.health.Changed().Subscribe(func(e database.ValueEvent[Health]) {
		w.health.Set(e.Key, e.Value+1)
	}, core.As(w.Hub().NewActor("healer")))
	w.health.Set(key, 0)
	w.Settle()
	w.Settle()
	require.Len(t, *errs, 1)
	require.ErrorContains(t, (*errs)[0], "health changed (by healer)")
	assert.EqualValues(t, 5, get(t, w.health, key))
}

// Rule 9: an edit of what another system destroyed reaches nobody, not even the
// entity that has taken the slot.
func TestOneSystemDestroysWhatAnotherThenEdits(t *testing.T) {
	w := newWorld(t)
	victim := w.Spawn()
	w.inLoop(func() {
		w.Destroy(victim)
		assert.False(t, w.label.Set(victim, "late"))
	})
	victim = w.Spawn()

	// Here the slot has a new holder by the time that the edit is reached.
	var heir core.Key
	w.Removed().Subscribe(func(database.Event) { heir = w.Spawn() })
	w.inLoop(func() {
		w.Destroy(victim)
		w.EditMany([]core.Key{victim}, w.label.Of("late"))
	})
	require.Equal(t, victim.Slot(), heir.Slot())
	assertAbsent(t, w, victim)
	assert.Zero(t, w.label.Count())
}

// While a Together delivers "removing", its spawns count as queued.
func TestTheSpawnsOfATogetherCanBeReachedFromItsRemoving(t *testing.T) {
	w := newWorld(t)
	old := w.Spawn()
	var coming core.Key
	w.Removing().Subscribe(func(e database.Event) {
		if e.Key == old {
			assert.True(t, w.health.RemoveOnce(coming))
			w.Clear()
		}
	})
	w.Together(func() {
		w.Destroy(old)
		coming = w.Spawn(w.health.Of(1))
	})
	assert.Zero(t, w.Count())
}

// A brittle value cannot be cloned while its first item is zero.
type brittle struct{ items []int }

func (b brittle) Clone() brittle {
	if b.items[0] == 0 {
		panic("cannot clone")
	}
	return brittle{slices.Clone(b.items)}
}

func TestAJournalDoesNotGoBackPastAValueThatItCouldNotClone(t *testing.T) {
	w := newWorld(t)
	c := database.Register[brittle](w.DB)
	key := w.Spawn(c.Of(brittle{[]int{0}}))
	journal, err := w.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Include(c))
	increment := func() {
		b, _ := c.Ref(key)
		b.items[0]++
	}
	before := journal.Checkpoint()
	require.ErrorContains(t, w.Guard(increment), "cannot clone")
	after := journal.Checkpoint()
	increment()

	require.ErrorIs(t, journal.Rewind(before), database.ErrUnreachable)
	require.NoError(t, journal.Rewind(after))
	b, _ := c.Get(key)
	assert.Equal(t, []int{1}, b.items)
}
