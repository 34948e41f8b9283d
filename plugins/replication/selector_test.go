package replication_test

import (
	"testing"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestWhatStandsStillIsNotLookedAt(t *testing.T) {
	for name, interest := range map[string]func(*host) replication.Interest{
		"Everything": func(*host) replication.Interest { return replication.Everything() },
		"Among":      func(h *host) replication.Interest { return replication.Among(groups.New(h.db, groups.With(h.pos))) },
		"Near":       func(h *host) replication.Interest { return replication.Near(h.pos, 10, xy) },
		"NearIn":     func(h *host) replication.Interest { return replication.NearIn(transforms.Of2D(h.db).NewIndex(10), 10) },
	} {
		h := newHost(t, replication.InheritOwner(), replication.InheritVisibility())
		h.Show(interest(h))
		g, local := h.join(), transforms.Of2D(h.db).Local()
		h.db.SpawnMany(1000, h.pos.Of(Position{}), local.Of(transforms.Transform2D{}))
		h.spawn("eye", h.pos.Of(Position{}), local.Of(transforms.Transform2D{}), h.ownedBy(g.ID()))
		rock := h.spawn("rock", h.pos.Of(Position{}), local.Of(transforms.Transform2D{}))
		h.send(g)
		require.Equal(t, 1002, g.db.Count(), name)
		h.send(g)
		assert.Zero(t, h.LookedAt(g.ID()), name)

		h.db.Edit(rock, h.pos.Of(Position{X: 1}), local.Of(transforms.Transform2D{Position: mgl64.Vec2{1, 0}}))
		h.send(g)
		assert.Equal(t, Position{X: 1}, get(g.pos, g.labelled()["rock"]), name)
		assert.LessOrEqual(t, h.LookedAt(g.ID()), 2, name)
	}
}

func TestNearInAgreesWithAPlainSearchForManyViewpoints(t *testing.T) {
	h := newHost(t)
	space := transforms.Of3D(h.db)
	h.Show(replication.NearIn(space.NewIndex(2), 2))
	g := h.join()
	var eyes, things []mgl64.Vec3
	for i := range 700 {
		at, values := mgl64.Vec3{float64(i * 7 % 31), float64(i * 5 % 13), float64(i % 11)}, []database.Value{h.flag.Of(Flag{})}
		if things = append(things, at); i%9 == 0 || at[0] < 2 {
			eyes, values = append(eyes, at), append(values, h.ownedBy(g.ID()))
		}
		h.db.Spawn(append(values, space.Local().Of(transforms.Transform3D{Position: at}))...)
	}
	h.send(g)
	want := 0
	for _, at := range things {
		for _, eye := range eyes {
			if at.Sub(eye).LenSqr() <= 4 {
				want++
				break
			}
		}
	}
	require.Less(t, want, len(things))
	assert.Equal(t, want, g.db.Count())
}

func TestASetThatNobodyIsShownIsNoLongerFollowed(t *testing.T) {
	h := newHost(t)
	flagged := replication.Among(groups.New(h.db, groups.With(h.flag)))
	h.Show(flagged)
	rock, g := h.spawn("rock"), h.join()
	require.Equal(t, 1, h.Subscriptions())
	h.Show()
	for range 130 {
		h.send(g)
	}
	assert.Zero(t, h.Subscriptions())
	h.Show(flagged)
	h.send(g)
	h.flag.Set(rock, Flag{})
	h.send(g)
	assert.Equal(t, []string{"rock"}, g.labels())
}

func TestADeepTreeInheritsItsOwner(t *testing.T) {
	const depth = 20_000
	h, w := newRealmHost(t, replication.InheritOwner())
	g := h.join()
	root := h.db.Spawn(h.ownedBy(g.ID()))
	leaf := root
	for range depth {
		leaf = h.db.Spawn(w.tree.Under(leaf))
	}
	h.send(g)
	assert.Equal(t, depth+1, g.owner.Count())
	assert.Equal(t, depth, relations.HierarchyOf(g.db).Component().Count())
	assert.Equal(t, g.ID(), h.OwnerOf(leaf))
	assert.Zero(t, h.OwnerOf(core.Key{}))

	h.owner.Remove(root)
	h.send(g)
	assert.Zero(t, g.db.Count())
	assert.Zero(t, h.OwnerOf(leaf))
}

func TestWithoutInheritanceAChildHasNoOwner(t *testing.T) {
	h, w := newRealmHost(t)
	hero := h.db.Spawn(h.ownedBy(1))
	assert.Equal(t, []replication.ID{1, 0}, []replication.ID{h.OwnerOf(hero), h.OwnerOf(h.db.Spawn(w.tree.Under(hero)))})
}

func TestOnlyOwnerOnlyComponentsCanBeShared(t *testing.T) {
	h := newHost(t)
	for _, c := range []database.AnyComponent{h.pos, h.owner, database.Register[Move](h.db), database.Register[Purse](database.New())} {
		assert.Panics(t, func() { h.Share(c, nil) }, c.Name())
	}
	g := h.join()
	h.db.Spawn(h.purse.Of(Purse{1}))
	h.Share(h.purse, func(replication.ID, core.Key) bool { return true })
	h.send(g)
	assert.Equal(t, 1, g.purse.Count())
	h.Share(h.purse, nil)
	h.send(g)
	assert.Zero(t, g.db.Count())
}
