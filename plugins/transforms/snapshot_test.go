package transforms_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestASnapshotKeepsEntitiesSwarmsAndSequences(t *testing.T) {
	saved, loaded := newScene(t), newScene(t)
	volume, index := transforms.Of3D(loaded.db), loaded.NewIndex(1)
	turret, spark := saved.spawnUnder(saved.spawn(at(10, 0)), at(1, 0)), saved.sparks.Add(flat{})
	camera := saved.db.Spawn(transforms.Of3D(saved.db).Local().Of(deep{}))
	transforms.Of3D(saved.db).Kine(camera).SetPosition(vec3{1, 2, 3})
	saved.push(spark, 5, 12, 0)
	saved.Queue().Apply()
	saved.db.Settle()
	data, err := snapshots.Marshal(saved.db)
	require.NoError(t, err)
	require.NoError(t, snapshots.Unmarshal(loaded.db, data))

	assert.Equal(t, saved.settled(turret), loaded.settled(turret))
	assert.Equal(t, []transforms.Hit{{Key: spark}, {Key: turret, Distance: 1}}, index.AppendNearest(nil, vec2{12, 0}, 2))
	position, _ := volume.Kine(camera).Position()
	assert.Equal(t, vec3{1, 2, 3}, position)
	loaded.push(spark, 4, 0, 0)
	loaded.Queue().Apply()
	assert.Equal(t, transforms.QueueStats{Stale: 1}, loaded.Queue().Stats())
}
