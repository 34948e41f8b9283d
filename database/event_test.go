package database_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 6: every way to write counts as a change, and no way to read does.
func TestWhatCountsAsAWrite(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.health.Of(1), w.poison.Of(1))
	rows := w.ArchetypeOf(key).Rows()
	checkWrites(t, w, w.health, rows)
	checkWrites(t, w, w.poison, rows)
}

func checkWrites[T ~int](t *testing.T, w *world, c *database.Component[T], rows database.Rows) {
	key, changed := rows.Keys()[0], record(c.Changed())
	for name, write := range map[string]func(){
		"Set":      func() { c.Set(key, 1) },
		"Ref":      func() { c.Ref(key) },
		"Edit":     func() { w.Edit(key, c.Of(1)) },
		"EditMany": func() { w.EditMany(rows.Keys(), c.Of(1)) },
		"EditRows": func() { w.EditRows([]database.Rows{rows}, c.Of(1)) },
		"Column":   func() { c.Column(rows) },
		"Columns":  func() { c.Columns()(func([]core.Key, []T) bool { return true }) },
		"Mark":     func() { c.Mark(key) },
		"MarkRows": func() { c.MarkRows(rows) },
	} {
		write()
		w.Settle()
		assert.Equal(t, []string{"0 changed 1"}, changed.take(), "%s of %s", name, c.Name())
	}
	c.Get(key)
	c.GetAny(key)
	c.Peek(rows)
	w.Settle()
	assert.Empty(t, changed.take())
}

// Rule 6: writes are tracked only while somebody listens.
func TestTrackingFollowsSubscriptions(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.health.Of(1))
	record(w.health.Added())
	assert.False(t, w.health.Tracked())
	w.health.Set(key, 2)

	calls := 0
	stop := w.health.ChangedKeys().Subscribe(func(database.Event) { calls++ })
	assert.True(t, w.health.Tracked())
	w.Settle()
	assert.Zero(t, calls)
	w.health.Set(key, 3)
	w.Settle()
	assert.Equal(t, 1, calls)
	stop()
	assert.False(t, w.health.Tracked())
}

// Rule 8: an edit moves once, and is whole before anyone is told.
func TestEditIsAtomic(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.frozen.Of(Frozen{}))
	var got journal
	w.Events().Subscribe(func(e database.AnyEvent) {
		got.note("%v: %v %v %v", e.Type, w.frozen.Has(key), w.health.Has(key), w.poison.Has(key))
	})
	w.Edit(key, w.health.Of(1), w.frozen.Without(), w.poison.Of(1))
	assert.Equal(t, journal{
		"removing: true false false", "removed: false true true", "added: false true true", "added: false true true",
	}, got)
}

// Rule 10: an entity is added before its components and removed after them.
func TestEventsOfALifetime(t *testing.T) {
	w := newWorld(t)
	got := w.structure()
	key := w.Spawn(w.health.Of(1))
	w.health.Set(key, 2)
	w.pos.Remove(key)
	w.Destroy(key)
	assert.Equal(t, []string{
		"0 entity added", "0 health added", "0 health removing", "0 entity removing", "0 health removed", "0 entity removed",
	}, got.take())
}

// Rule 10: in "removing" the values can still be read, and in "removed" not.
func TestRemovingCanReadWhatIsAboutToGo(t *testing.T) {
	w := newWorld(t)
	var got journal
	look := func(e database.Event) {
		label, _ := w.label.Get(e.Key)
		got.note("%v %q alive=%v doomed=%v", e.Type, label, w.Alive(e.Key), w.Doomed(e.Key))
	}
	w.Added().Subscribe(look)
	w.Removing().Subscribe(look)
	w.Removed().Subscribe(look)
	removing, removed := record(w.label.Removing()), record(w.label.Removed())
	w.Destroy(w.Spawn(w.label.Of("a")))
	assert.Equal(t, journal{
		`added "a" alive=true doomed=false`, `removing "a" alive=true doomed=true`, `removed "" alive=false doomed=false`,
	}, got)
	assert.Equal(t, []string{"0 removing a", "0 removed a"}, append(removing.take(), removed.take()...))
}

// Rule 10: subscribers run in the order they subscribed, whatever their stream,
// and then actors by rank.
func TestSubscribersRunInOrderAcrossStreams(t *testing.T) {
	w := newWorld(t)
	var got journal
	x, y := w.Hub().NewActor("x"), w.Hub().NewActor("y")
	w.health.Added().Subscribe(func(database.ValueEvent[Health]) { got.note("x") }, core.As(x))
	w.Added().Subscribe(func(database.Event) { got.note("y") }, core.As(y))
	w.label.Added().Subscribe(func(database.ValueEvent[Label]) { got.note("first") })
	w.Added().Subscribe(func(database.Event) { got.note("second") })

	w.Spawn(w.health.Of(1), w.label.Of("a"))
	assert.Equal(t, []string{"first", "second", "x", "y"}, got.take())
	x.SetRank(1)
	w.Spawn(w.health.Of(1), w.label.Of("a"))
	assert.Equal(t, []string{"first", "second", "y", "x"}, got.take())
}

// Rule 11: "changed" comes at settling, once, with the latest value, and not for
// what has since gone.
func TestChangesAreCoalesced(t *testing.T) {
	w := newWorld(t)
	keys := w.spawnKeys(4, w.health.Of(0))
	got := record(w.health.Changed())
	for _, i := range []int{1, 0, 1, 2, 3} {
		health, _ := w.health.Ref(keys[i])
		*health++
	}
	w.health.Remove(keys[2])
	w.Destroy(keys[3])
	w.Spawn(w.health.Of(9))
	assert.Empty(t, got.take())
	w.Settle()
	w.Settle()
	assert.Equal(t, []string{"1 changed 2", "0 changed 1"}, got.take())
}

// Rule 11: settling goes on until reactions are done; AtSettle comes last.
func TestSettleRunsReactionsToTheEnd(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.health.Of(1), w.label.Of(""))
	var got journal
	w.health.Changed().Subscribe(func(e database.ValueEvent[Health]) {
		w.label.Set(e.Key, "hurt")
		w.frozen.Set(e.Key, Frozen{})
	})
	w.label.Changed().Subscribe(func(e database.ValueEvent[Label]) { got.note("%s frozen=%v", e.Value, w.frozen.Has(e.Key)) })
	w.AtSettle("summary", func() { got.note("at settle held=%v", w.Held()) })
	w.health.Set(key, 0)
	w.Settle()
	w.Settle()
	assert.Equal(t, journal{"hurt frozen=true", "at settle held=true"}, got)
}

// Rule 16: unsubscribing inside a callback holds at once, in mid bulk change too.
func TestUnsubscribeInsideACallback(t *testing.T) {
	w := newWorld(t)
	calls := 0
	var stop func()
	stop = w.Added().Subscribe(func(database.Event) {
		calls++
		stop()
	})
	w.SpawnMany(3)
	assert.Equal(t, 1, calls)
}

// Rule 16: observers get copies, including the last value of what was removed.
func TestObserversGetCopiesOfValues(t *testing.T) {
	w := newWorld(t)
	observable := w.inventory.Events().Observe(t.Context())
	key := w.Spawn(w.inventory.Of(Inventory{[]string{"rope"}}))
	inventory, _ := w.inventory.Ref(key)
	inventory.Items[0] = "lamp"
	w.Settle()
	w.Destroy(key)
	w.Close()

	var got journal
	for _, e := range drain[database.ValueEvent[Inventory]](observable) {
		got.note("%v %v", e.Type, e.Value.Items)
	}
	assert.Equal(t, journal{"added [rope]", "changed [lamp]", "removing [lamp]", "removed [lamp]"}, got)
	assert.Panics(t, func() { w.route.Added().Observe(t.Context()) })
}

// Rule 17: a mass spawn is one batch, and overflows nobody.
func TestMassSpawnIsOneBatch(t *testing.T) {
	w := newWorld(t)
	observable := w.Added().ObserveBatches(t.Context())
	w.SpawnMany(100_000)
	w.Spawn()
	w.Settle()
	w.Close()
	batches := drain[[]database.Event](observable)
	require.Len(t, batches, 1)
	assert.Len(t, batches[0], 100_001)
}

// Rule 17: what an observer has had tracked does not reach a later subscriber.
func TestObserverDoesNotAlterWhatSubscribersSee(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.health.Of(1))
	w.health.Changed().Observe(t.Context())
	w.health.Set(key, 2)
	got := record(w.health.Changed())
	w.Settle()
	assert.Empty(t, got.take())
}

// Rule 7: other goroutines may observe while the owner changes the world.
func TestObserveFromAnotherGoroutine(t *testing.T) {
	w := newWorld(t)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 5 {
			heard := make(chan struct{}, 1)
			pipe := core.Pipe(t.Context(), w.health.Events(), nil, func(e database.ValueEvent[Health]) error {
				assert.NotZero(t, e.Value)
				select {
				case heard <- struct{}{}:
				default:
				}
				return nil
			}, core.Backlog(math.MaxInt, math.MaxInt)) // the loop below can outrun a reader that has yet to be scheduled
			<-heard
			pipe.Stop()
			<-pipe.Done()
		}
	}()
	for {
		select {
		case <-done:
			return
		default:
			key := w.Spawn(w.health.Of(1))
			w.health.Set(key, 2)
			w.Settle()
			w.Destroy(key)
		}
	}
}

func TestTraceFollowsCausesAcrossTheQueue(t *testing.T) {
	w := newWorld(t)
	w.health.Added().Subscribe(func(e database.ValueEvent[Health]) { w.Destroy(e.Key) }, core.As(w.Hub().NewActor("reaper")))
	var got journal
	w.Hub().Trace(func(s core.Span) { got.note("%d<%d %s", s.ID, s.Cause, s.Name) })
	w.inLoop(func() { w.Hub().NewActor("spawner").Run(func() { w.Spawn(w.health.Of(1)) }) })
	w.Spawn(w.label.Of(""))
	assert.Equal(t, journal{
		"1<0 spawner", "2<1 spawn +health", "3<2 health added", "4<3 reaper", "5<4 destroy", "6<0 spawn +label",
	}, got)
}

func TestPhasesAndOriginsHaveNames(t *testing.T) {
	assert.Equal(t, "changed database.EventType(0) live rewound database.Origin(9)",
		fmt.Sprint(database.Changed, database.EventType(0), database.Live, database.Rewound, database.Origin(9)))
}
