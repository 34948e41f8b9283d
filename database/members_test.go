package database_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func recordSet(stream *core.Stream[database.Event]) *journal {
	j := new(journal)
	stream.Subscribe(func(e database.Event) { j.note("%d %v", e.Key.Slot(), e.Type) })
	return j
}

func TestFeedPublishesASetOfItsOwn(t *testing.T) {
	w := newWorld(t)
	keys := w.spawnKeys(2)
	feed := w.NewFeed("chosen", slices.Values(keys[:1]))
	set := feed.Streams()
	assert.Equal(t, "chosen", set.Name())
	assert.Same(t, w.DB, set.DB())
	replay, removing := recordSet(set.Replay()), recordSet(set.Removing())
	set.Added().Subscribe(func(database.Event) { assert.True(t, w.Held()) })
	observable := set.Removed().Observe(t.Context())

	for _, what := range []database.EventType{database.Added, database.Removing, database.Removed} {
		feed.Publish(keys[1], what)
	}
	feed.Close()
	feed.Publish(keys[1], database.Added)
	assert.Equal(t, []string{"0 added", "1 added", "1 removing", "1 removed"}, replay.take())
	assert.Equal(t, []string{"1 removing"}, removing.take())
	assert.Equal(t, []database.Event{{Key: keys[1], Type: database.Removed}}, drain[database.Event](observable))
}

// Rule 13.
func TestAReplayThatARunawayDropsComesAtSettling(t *testing.T) {
	w := newWorld(t, database.CascadeLimit(1), database.OnError(func(error) {}))
	set := w.NewFeed("chosen", slices.Values(w.spawnKeys(1))).Streams()
	var replay *journal
	database.NewDeferred(w.DB, "last generation", func(struct{}) { replay = recordSet(set.Replay()) }).Call(struct{}{})
	assert.Empty(t, replay.take())
	w.Settle()
	assert.Equal(t, []string{"0 added"}, replay.take())
}

// Rule 10.
func TestLogicFindsASetAsItsEventSays(t *testing.T) {
	w := newWorld(t)
	key, member := w.Spawn(), false
	feed := w.NewFeed("flickering", slices.Values([]core.Key{}))
	var found []bool
	feed.Streams().Added().Subscribe(func(database.Event) { found = append(found, member) })
	feed.Streams().Removed().Subscribe(func(database.Event) { found = append(found, member) })
	w.NewJob("flicker", database.StageAggregate, func() {
		for range 2 {
			feed.Flush(key)
			member = true
			feed.Publish(key, database.Added)
			feed.Publish(key, database.Removing)
			member = false
			feed.Publish(key, database.Removed)
		}
	}).Request()
	w.Settle()
	assert.Equal(t, []bool{true, false, true, false}, found)
}

// holders is a set that a plugin could write: the entities with one component.
type holders struct {
	component    database.AnyComponent
	feed         *database.Feed
	count, plans int
}

func (h *holders) plan(move *database.Move) {
	h.plans++
	if !move.MayChange(h.component) {
		return
	}
	has, will := h.component.Has, move.Outcome(h.component)
	if move.To() != nil {
		move.Enter(database.Route{Feed: h.feed, Count: &h.count, When: func(key core.Key) bool { return !has(key) && will(key) }})
	}
	if move.From() != nil {
		move.Leave(database.Route{Feed: h.feed, Count: &h.count, When: func(key core.Key) bool { return has(key) && !will(key) }})
	}
}

func TestWatcherIsAskedOncePerKindOfMove(t *testing.T) {
	w := newWorld(t)
	h := &holders{component: w.poison, feed: w.NewFeed("poisoned", nil)}
	stop := w.Watch(h.plan)
	got := recordSet(h.feed.Streams().Events())
	first, second := w.Spawn(w.poison.Of(1)), w.Spawn(w.poison.Of(1))
	assert.Equal(t, 1, h.plans)
	w.poison.Set(first, 2)
	w.health.Set(first, 1)
	w.Destroy(second)
	assert.Equal(t, []string{"0 added", "1 added", "1 removing", "1 removed"}, got.take())
	assert.Equal(t, 1, h.count)

	stop()
	w.Spawn(w.poison.Of(1))
	assert.Empty(t, got.take())
}

func TestSelectionFollowsArchetypes(t *testing.T) {
	w := newWorld(t)
	early := w.spawnKeys(4, w.health.Of(1))
	s := w.NewSelection(func(a *database.Archetype) bool { return a.Has(w.health) })
	late, outsider := w.Spawn(w.health.Of(1), w.label.Of("")), w.Spawn()
	w.Destroy(w.Spawn(w.health.Of(1), w.pos.Of(Position{})))
	w.EditMany([]core.Key{early[0], early[1], outsider, early[3]}, w.poison.Of(1))

	a := w.ArchetypeOf(early[0])
	assert.Equal(t, 5, s.Count())
	assert.Equal(t, []database.Rows{a.Rows(), w.ArchetypeOf(late).Rows()}, s.AppendRows(nil))
	assert.Equal(t, []database.Rows{{Archetype: a, To: 2}, {Archetype: a, From: 3, To: 4}}, s.AppendRowsWith(nil, w.poison))
	assert.True(t, s.Contains(a))
	assert.False(t, s.Contains(nil) || s.Contains(w.ArchetypeOf(outsider)))

	s.Close()
	w.Spawn(w.health.Of(1), w.frozen.Of(Frozen{}))
	assert.Zero(t, s.Count())
}

func TestLocalIsOnePerWorld(t *testing.T) {
	create := func(*database.DB) *int { return new(int) }
	a, b := database.New(), database.New()
	first := database.Local(a, create)
	assert.Same(t, first, database.Local(a, create))
	assert.NotSame(t, first, database.Local(b, create))
}

// What logic queues is dropped by a runaway cascade, even if derived code subscribed it.
func TestAReplayToLogicRunsAsLogic(t *testing.T) {
	var failure error
	w := newWorld(t, database.CascadeLimit(2), database.OnError(func(err error) { failure = err }))
	w.Spawn()
	everyone := w.NewFeed("everyone", w.All()).Streams()
	database.NewDeferred(w.DB, "subscribe", func(struct{}) {
		everyone.Replay().Subscribe(func(database.Event) { w.Spawn() })
	}).Derived().Call(struct{}{})

	require.ErrorIs(t, failure, database.ErrCascade)
	assert.Equal(t, 1, w.Count())
}
