package replication_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func get[T any](c *database.Component[T], key core.Key) T {
	value, _ := c.Get(key)
	return value
}

// sneak writes to the first value of a component without marking it. A client learns of
// that only if the server encodes the value again.
func sneak[T any](c *database.Component[T], value T) {
	c.Peek(groups.New(c.DB(), groups.With(c)).AppendRows(nil)[0])[0] = value
}

func TestWhatNobodyWroteIsNotEncodedAgain(t *testing.T) {
	h := newHost(t)
	rock := h.spawn("rock")
	ship := h.spawn("ship", h.pos.Of(Position{X: 1}), h.target.Of(Target{rock}))
	s := h.joinByHand()
	s.news()
	sneak(h.pos, Position{X: 2})
	sneak(h.target, Target{ship})
	h.label.Set(ship, Label{Text: "ship"})
	h.send()
	assert.Equal(t, noNews, s.news())

	for _, c := range []database.AnyComponent{h.pos, h.target} {
		c.Mark(ship)
		h.send()
		assert.NotEqual(t, noNews, s.news(), c.Name())
		c.Mark(ship)
		h.send()
		assert.Equal(t, noNews, s.news(), "%s is equal to what was sent", c.Name())
	}
}

func TestAWriteThroughACopyIsSent(t *testing.T) {
	h := newHost(t)
	it := h.spawn("it", h.trail.Of(Trail{[]int{1}}), h.links.Of(Links{Many: []core.Key{{}}}))
	g := h.join()
	get(h.trail, it).Steps[0], get(h.links, it).Many[0] = 2, it
	h.send(g)
	it = g.labelled()["it"]
	assert.Equal(t, Trail{[]int{2}}, get(g.trail, it))
	assert.Equal(t, []core.Key{it}, get(g.links, it).Many)
}

func TestANameIsFollowedToItsNewEntity(t *testing.T) {
	h := newHost(t)
	name := core.Entity().Forge("leader")
	h.spawn("follower", h.target.Of(Target{name}))
	heir := h.spawn("heir")
	g := h.join()
	require.True(t, h.db.Bind(name, heir))
	h.send(g)
	assert.Equal(t, Target{g.labelled()["heir"]}, get(g.target, g.labelled()["follower"]))
}

// The server does not look at each of so many writes.
func TestAWriteAmongManyUnseenOnesIsSent(t *testing.T) {
	h := newHost(t)
	h.Show(replication.Among(groups.New(h.db, groups.With(h.flag))))
	h.db.SpawnMany(10_000, h.pos.Of(Position{}))
	h.spawn("seen", h.pos.Of(Position{}), h.flag.Of(Flag{}))
	hidden := h.spawn("hidden", h.pos.Of(Position{}), h.flag.Of(Flag{}))
	g := h.join()
	h.flag.Remove(hidden)
	for _, positions := range h.pos.Columns() {
		for i := range positions {
			positions[i].X++
		}
	}
	h.send(g)
	assert.Equal(t, Position{X: 1}, get(g.pos, g.labelled()["seen"]))
	h.flag.Set(hidden, Flag{})
	h.send(g)
	assert.Equal(t, Position{X: 1}, get(g.pos, g.labelled()["hidden"]), "it was written in a round that did not fetch it")
}

func TestWritesAreTrackedOnlyWhileThereIsASession(t *testing.T) {
	h := newHost(t)
	ship := h.spawn("ship", h.pos.Of(Position{}))
	for x := range 2 {
		h.send()
		assert.False(t, h.pos.Tracked())
		h.pos.Set(ship, Position{X: float64(x)})
		g := h.join()
		assert.True(t, h.pos.Tracked())
		assert.Equal(t, Position{X: float64(x)}, get(g.pos, g.labelled()["ship"]))
		g.Close()
		h.await(replication.Left{Client: g.ID(), Cause: replication.ErrQuit})
	}
}

func TestARestoreReplacesEveryEntityOfAView(t *testing.T) {
	h := newHost(t)
	h.spawn("ship")
	g := h.join()
	was, image := g.labelled()["ship"], new(database.Image)
	require.NoError(t, h.db.Capture(image))
	require.NoError(t, h.db.Restore(image))
	h.send(g)
	assert.Equal(t, []string{"ship"}, g.labels())
	assert.False(t, g.db.Alive(was))
}

func TestAWriteThatWasUndoneIsNotSent(t *testing.T) {
	h := newHost(t)
	ship := h.spawn("ship")
	journal, err := h.db.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Include(h.label))
	s := h.joinByHand()
	s.news()
	before := journal.Checkpoint()
	h.label.Set(ship, Label{Text: "wreck"})
	h.flag.Set(ship, Flag{})
	h.spawn("ghost")
	require.NoError(t, journal.Rewind(before))
	h.send()
	assert.Equal(t, noNews, s.news())
}
