package transforms_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func keysOf(hits []transforms.Hit) (keys []core.Key) {
	for _, hit := range hits {
		keys = append(keys, hit.Key)
	}
	return keys
}

func TestAnIndexFollowsEveryOwner(t *testing.T) {
	s := newScene(t)
	early := s.NewIndex(2)
	ship := s.spawn(at(100, 0))
	turret, spark, body := s.spawnUnder(ship, at(3, 0)), s.sparks.Add(at(2, 0)), s.placeBody(at(1, 0))
	s.db.Settle()
	late := s.NewIndex(50)
	check := func(want ...core.Key) {
		t.Helper()
		assert.Equal(t, want, keysOf(early.AppendWithin(nil, vec2{}, 3)))
		assert.Equal(t, want, keysOf(late.AppendWithin(nil, vec2{}, 3)))
	}
	check(body, spark)
	s.Local().Set(ship, flat{})
	check(body, spark)
	s.db.Settle()
	check(ship, body, spark, turret)
	s.placeBody(at(0, 2.5))
	check(ship, spark, body, turret)
	s.db.Destroy(ship)
	check(spark, body)

	early.Close()
	s.sparks.Add(flat{})
	assert.Empty(t, early.AppendNearest(early.AppendWithin(nil, vec2{}, 3), vec2{}, 1))
	assert.Equal(t, 3, late.Count())
}

func TestAnIndexHasWhatJoinsAsItIsFirstPlaced(t *testing.T) {
	s := newScene(t)
	east := computeds.Filter(groups.New(s.db), s.Local(), func(t flat) bool { return t.Position[0] > 0 })
	index, ship := s.NewIndex(1, transforms.Among(east)), s.spawn(at(1, 0))
	s.db.Settle()
	assert.Equal(t, []core.Key{ship}, keysOf(index.AppendWithin(nil, vec2{}, 1)))
}

func TestQueriesAppend(t *testing.T) {
	s := newScene(t)
	index, spark := s.NewIndex(1), s.sparks.Add(at(3, 4))
	first, hit := transforms.Hit{Distance: 99}, transforms.Hit{Key: spark, Distance: 5}
	assert.Equal(t, []transforms.Hit{first, hit}, index.AppendWithin([]transforms.Hit{first}, vec2{}, 5))
	assert.Equal(t, []transforms.Hit{first, hit}, index.AppendNearest([]transforms.Hit{first}, vec2{}, math.MaxInt))
	last := core.KeyFromBits(math.MaxUint64)
	assert.Equal(t, []core.Key{last, spark}, index.AppendInBox([]core.Key{last}, vec2{3, 4}, vec2{3, 4}))
}

func TestAnIndexTakesAnyNumbers(t *testing.T) {
	s, nan, inf := newScene(t), math.NaN(), math.Inf(1)
	index := s.NewIndex(1e-3)
	for i := range 50 {
		s.sparks.Add(at(float64(i), 0))
	}
	far, lost := s.sparks.Add(at(1e300, -1e300)), s.sparks.Add(flat{})
	s.sparks.SetTransform(lost, at(nan, 0))
	s.sparks.Add(at(0, inf))

	assert.Len(t, index.AppendWithin(nil, vec2{}, inf), 51)
	assert.Len(t, index.AppendInBox(nil, vec2{-inf, -inf}, vec2{inf, inf}), 51)
	assert.Equal(t, far, index.AppendNearest(nil, vec2{}, 51)[50].Key)
	assert.Len(t, index.AppendNearest(nil, vec2{1e300, -1e300}, 2), 2)
	assert.Equal(t, []core.Key{far}, keysOf(index.AppendWithin(nil, vec2{1e300, -1e300}, 1)))
	for _, hits := range [][]transforms.Hit{
		index.AppendWithin(nil, vec2{}, -1), index.AppendWithin(nil, vec2{}, nan), index.AppendWithin(nil, vec2{inf, 0}, inf),
		index.AppendNearest(nil, vec2{}, -1), index.AppendNearest(nil, vec2{nan, 0}, 1),
	} {
		assert.Empty(t, hits)
	}
	assert.Empty(t, index.AppendInBox(nil, vec2{9, 0}, vec2{0, 0}))
	assert.Empty(t, index.AppendInBox(nil, vec2{nan, 0}, vec2{9, 9}))
}

func TestNewIndexPanicsAtAMistake(t *testing.T) {
	s, other := newScene(t), database.New()
	for _, cell := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		assert.Panics(t, func() { s.NewIndex(cell) })
	}
	foreign := groups.New(other, groups.With(transforms.Of2D(other).Local()))
	assert.Panics(t, func() { s.NewIndex(1, transforms.Among(foreign)) })
}
