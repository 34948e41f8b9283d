package snapshots_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type (
	likesV1 struct{}
	likesV2 struct{ Text string }
	likes   struct{ Much int }
)

func declare[R any](db *database.DB, many bool) *relations.Relation[R] {
	name := relations.Stored(database.Name("likes"))
	if many {
		return relations.Many[R](db, name)
	}
	return relations.One[R](db, name)
}

func TestARelationsDataIsMigratedLikeAComponent(t *testing.T) {
	first := snapshots.Migrate(1, func(likesV1) (likesV2, error) { return likesV2{"1"}, nil })
	second := snapshots.Migrate(2, func(old likesV2) (likes, error) {
		much, err := strconv.Atoi(old.Text)
		return likes{much}, err
	})
	for _, many := range []bool{false, true} {
		oldest, older, db := database.New(), database.New(), database.New()
		k := make([]core.Key, 3)
		oldest.SpawnInto(k)
		declare[likesV1](oldest, many).Link(k[0], k[2], likesV1{})
		v2, now := declare[likesV2](older, many), declare[likes](db, many)

		require.NoError(t, snapshots.Unmarshal(db, marshal(t, oldest), first, second))
		data, _ := now.Get(k[0], k[2])
		assert.Equal(t, likes{1}, data)

		require.NoError(t, snapshots.Unmarshal(older, marshal(t, oldest), first))
		v2.Link(k[0], k[1], likesV2{"7"})
		require.NoError(t, snapshots.Unmarshal(db, marshal(t, older, first), first, second))
		assert.Equal(t, slices.Collect(v2.Targets(k[0])), slices.Collect(now.Targets(k[0])))
		data, _ = now.Get(k[0], k[1])
		assert.Equal(t, likes{7}, data)

		v2.Link(k[0], k[1], likesV2{"a lot"})
		require.ErrorIs(t, snapshots.Unmarshal(db, marshal(t, older, first), first, second), strconv.ErrSyntax)
	}
}

func TestARelationMayBeTransient(t *testing.T) {
	for _, many := range []bool{false, true} {
		db := database.New()
		r := declare[likes](db, many)
		source := db.Spawn(r.To(db.Spawn(), likes{1}))
		option := snapshots.Transient[likes]()
		require.NoError(t, snapshots.Unmarshal(db, marshal(t, db, option), option))
		assert.True(t, db.Alive(source))
		assert.Zero(t, r.TargetCount(source))
	}
}
