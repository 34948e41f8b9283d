package cluster_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

// bring creates the ship if there is none.
func (z *zone) bring(name string) error {
	_, err := z.gate.Log().Gate().Bring(z.Context(), ships.Forge(name), func() error {
		z.room.DB().Spawn(database.Named(ships.Forge(name)), z.cargo.Of(Cargo{Tons: 40}))
		return nil
	})
	return err
}

// where returns "away" for a ship that is put away, and "nowhere" for one that is not found.
func (p *process) where(name string) string {
	room, found, err := commits.Where(p.Context(), p.Store(), ships.Forge(name))
	require.NoError(p, err)
	switch {
	case !found:
		return "nowhere"
	case room == "":
		return "away"
	}
	return room
}

func (z *zone) durably(fn func() error) error { return z.gate.Log().Do(z.Context(), fn) }

func TestAnEntityIsPutAwayOnOneNodeAndBroughtInOnAnother(t *testing.T) {
	h := newHarbour(t)
	first, second := h.joinMortal().logging(), h.join().logging()
	north, south := first.open("north", commits.Travel), second.open("south", commits.Travel)
	assert.Equal(t, "nowhere", second.where("ark"))
	require.NoError(t, north.bring("ark"))
	elsewhere, _ := errors.AsType[*commits.ElsewhereError](south.bring("ark"))
	assert.Equal(t, &commits.ElsewhereError{Room: "north"}, elsewhere)

	require.NoError(t, north.durably(func() error {
		north.cargo.Set(ships.Forge("ark"), Cargo{Tons: 41})
		return north.gate.Log().Gate().PutAway(ships.Forge("ark"))
	}))
	first.kill()
	assert.Equal(t, "away", second.where("ark"))
	require.NoError(t, south.bring("ark"))
	assert.Equal(t, 41, south.tons("ark"))
	assert.Equal(t, "south", second.where("ark"))
}

func TestWhereFindsWhatAGateHasSent(t *testing.T) {
	h := newHarbour(t)
	p := h.join().logging()
	north, south := p.open("north", commits.Travel), h.join().logging().open("south", commits.Travel)
	arrivals := make(chan cluster.Arrived, 10)
	south.do(func(db *database.DB) {
		app.BusOf[cluster.Arrived](db).Stream().Subscribe(func(a cluster.Arrived) {
			assert.Equal(t, database.Live, db.Origin())
			arrivals <- a
		})
	})
	require.NoError(t, errors.Join(north.bring("brought"), north.commit("spawned"), south.bring("local")))
	for _, name := range []string{"brought", "spawned"} {
		require.NoError(t, north.durably(func() error { return north.gate.Send(ships.Forge(name), "south") }))
		assert.Equal(t, "south", p.where(name))
		arrived := next(t, arrivals)
		assert.Equal(t, "north", arrived.From)
		assert.Equal(t, ships.Forge(name), ask(south, func() core.Key { name, _ := south.room.DB().NameOf(arrived.Key); return name }))
		require.ErrorContains(t, north.bring(name), `it is in room "south"`)
	}
	north.do(func(db *database.DB) { assert.NoError(t, north.gate.Send(db.Spawn(), "south")) })
	next(t, arrivals)
	assert.Equal(t, []int{0, 4}, []int{north.count(), south.count()})
	h.until("only the entries are left", func() bool { return h.messages("shoal_entities") == 3 })
	assert.Empty(t, arrivals)
}

func TestAHandOffLeavesNoEntryBehind(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	plain := p.open("plain")
	north := p.logging().open("north", commits.Travel)
	require.NoError(t, north.bring("ark"))
	require.ErrorContains(t, north.send("ark", "plain"), "that room does not list commits.Travel")
	require.ErrorContains(t, ask(north, func() error {
		ferry := north.room.DB().Spawn()
		return errors.Join(north.tree.SetParent(ships.Forge("ark"), ferry), north.gate.Send(ferry, "plain"))
	}), "is below it, and has come through a commits.Gate")
	assert.True(t, north.has("ark"))
	assert.Equal(t, "north", p.where("ark"))

	north.drainInto(plain)
	plain.drainInto(north)
}

func TestASendByEntrySurvivesADeathAtEveryStep(t *testing.T) {
	steps := map[string]trap{
		"sender commits":        {text: "shoal parcel"},
		"sender leaves notice":  {text: "PUB shoal.entity.for."},
		"sender stores entry":   {text: "PUB shoal.entity.at."},
		"receiver commits":      {text: "Cargo-notes"},
		"receiver stores entry": {text: "PUB shoal.entity.at."},
		"receiver tidies":       {text: "MSG.DELETE.shoal_entities"},
	}
	t.Parallel()
	for name, step := range steps {
		for variant, delivered := range map[string]bool{"lost": false, "delivered": true} {
			t.Run(name+"/"+variant, func(t *testing.T) {
				h := newHarbour(t)
				victim, survivor := h.join(cluster.Lease(shortLease/2)).logging(), h.joinMortal().logging()
				sender, receiver, dying := survivor, victim, "south"
				if strings.HasPrefix(name, "sender") {
					sender, receiver, dying = victim, survivor, "north"
				}
				zones := map[string]*zone{"north": sender.open("north", commits.Travel), "south": receiver.open("south", commits.Travel)}
				north := zones["north"]
				require.NoError(t, north.bring("ark"))
				require.NoError(t, north.durably(func() error { north.cargo.Set(ships.Forge("ark"), Cargo{Tons: 41, Notes: "Cargo-notes"}); return nil }))
				h.until("its notice is gone", func() bool { return h.messages("shoal_entities") == 1 })
				step.deliver, step.fatal = delivered, true
				sprung := victim.wire.set(step)
				require.NoError(t, north.send("ark", "south"))
				next(t, sprung)
				victim.kill()

				zones[dying] = survivor.reopen(dying, commits.Travel)
				has, lacks := "south", "north"
				if name == "sender commits" && !delivered {
					has, lacks = lacks, has
				}
				zones[has].await("ark")
				require.ErrorContains(t, zones[lacks].bring("ark"), has)
				assert.Equal(t, []int{41, 0}, []int{zones[has].tons("ark"), zones[lacks].count()})
			})
		}
	}
}

func TestARoomThatAnEntityWaitsForIsNotDeleted(t *testing.T) {
	p := newHarbour(t).join().logging()
	north, match := p.open("north", commits.Travel), p.open("match", commits.Travel)
	match.gate.Retire()
	next(t, match.room.Done())
	require.NoError(t, north.bring("ark"))
	require.NoError(t, north.durably(func() error { return north.gate.Send(ships.Forge("ark"), "match") }))
	require.ErrorIs(t, p.Delete(t.Context(), "match"), cluster.ErrInUse)

	match = p.open("match", commits.Travel)
	match.await("ark")
	require.NoError(t, match.send("ark", "north"))
	match.gate.Retire()
	next(t, match.room.Done())
	require.NoError(t, p.Delete(t.Context(), "match"))
	north.await("ark")
}

func TestAWorldAndARoomCannotShareAName(t *testing.T) {
	p := newHarbour(t).join().logging()
	p.open("north")
	_, err := p.Store().Open(t.Context(), "north")
	require.ErrorContains(t, err, "a room of the cluster has that name")

	require.NoError(t, p.session().Write(t.Context(), batchOf(1, 10)))
	_, err = p.tryOpen(t.Context(), "main")
	require.ErrorContains(t, err, "Node.Store has a world of that name")
	p.expect(p.session(), batchOf(1, 10))
}

func TestAnEntryWhoseAnswerIsLostIsNoConflict(t *testing.T) {
	p := newHarbour(t).joinMortal()
	sprung := p.wire.set(trap{text: "PUB shoal.entity.at.", deliver: true})
	require.NoError(t, p.Store().PutEntry(t.Context(), ships.Forge("ark"), commits.Entry{Revision: 1, Data: []byte{1}}))
	next(t, sprung)
}

func TestAFullStreamOfEntitiesSaysSo(t *testing.T) {
	h := newHarbour(t)
	store := h.join(cluster.Capacity(4 << 20)).Store()
	put := func(name string) error {
		return store.PutEntry(t.Context(), ships.Forge(name), commits.Entry{Revision: 1, Data: make([]byte, 400<<10)})
	}
	require.NoError(t, errors.Join(put("ark"), put("tug")))
	require.ErrorContains(t, put("yawl"), "raise the limit of the stream shoal_entities")
	h.resize("shoal_entities", func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	require.NoError(t, put("yawl"))
}
