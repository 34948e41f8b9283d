package transforms_test

import (
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func assertGone(t *testing.T, kine transforms.Kine2D) {
	t.Helper()
	_, world := kine.World()
	_, transform := kine.Transform()
	_, position := kine.Position()
	_, rotation := kine.Rotation()
	assert.NotContains(t, []bool{
		world, transform, position, rotation,
		kine.SetTransform(at(9, 9)), kine.SetPosition(vec2{9, 9}), kine.SetRotation(9),
	}, true)
}

func TestAKineIsTheSameForEveryOwner(t *testing.T) {
	s := newScene(t)
	name, destroy := core.Entity().Forge("flagship"), func(key core.Key) { s.db.Destroy(key) }
	s.db.Spawn(s.Local().Of(flat{}), database.Named(name))
	parent := s.spawn(flat{Position: vec2{5, 5}, Rotation: 1, Scale: vec2{-2, 3}})
	for label, thing := range map[string]struct {
		key core.Key
		end func(core.Key)
	}{
		"root":     {s.spawn(flat{}), destroy},
		"child":    {s.spawnUnder(parent, flat{}), destroy},
		"named":    {name, destroy},
		"own kind": {s.db.Spawn(s.Local().Of(flat{}), database.OfKind(core.NewKind[Body](9, "ship").Kind)), destroy},
		"spark":    {s.sparks.Add(flat{}), func(key core.Key) { s.sparks.Remove(key) }},
		"body":     {s.placeBody(flat{}), s.removeBody},
	} {
		t.Run(label, func(t *testing.T) {
			kine, want := s.Kine(thing.key), flat{Position: vec2{1, 2}, Rotation: 0.5, Scale: vec2{3, 4}}
			check := func(written bool) {
				got, ok := kine.Transform()
				require.True(t, written && ok)
				near(t, matrixOfFlat(want), matrixOfFlat(got))
				position, _ := kine.Position()
				rotation, _ := kine.Rotation()
				w, _ := kine.World()
				assert.Equal(t, flat{Position: position, Rotation: rotation, Scale: w.Scale}, got)
			}
			assert.Equal(t, thing.key, kine.Key())
			check(kine.SetTransform(want))
			want.Position = vec2{7, 8}
			check(kine.SetPosition(want.Position))
			want.Rotation = 2
			check(kine.SetRotation(want.Rotation))

			thing.end(thing.key)
			heirs := []core.Key{s.spawn(at(1, 1)), s.sparks.Add(at(1, 1))}
			assertGone(t, kine)
			for _, heir := range heirs {
				assert.Equal(t, vec2{1, 1}, s.position(heir))
			}
		})
	}
}

func TestAKineToNothing(t *testing.T) {
	s := newScene(t)
	s.spawn(flat{})
	s.sparks.Add(flat{})
	bare := s.db.Spawn()
	assertGone(t, transforms.Kine2D{})
	for _, key := range []core.Key{{}, bare, Sparks.Forge("x"), Bodies.Forge("x"), core.KeyFromBits(math.MaxUint64), core.KeyFromBits(2<<57 | math.MaxUint32)} {
		assertGone(t, s.Kine(key))
	}
	assert.False(t, s.Local().Has(bare))
}

func TestAKineWritesOnlyWhatItIsGiven(t *testing.T) {
	s := newScene(t)
	own := flat{Position: vec2{0.1, 0.2}, Rotation: 0.3}
	child := s.spawnUnder(s.spawn(flat{Rotation: 1e6, Scale: vec2{7, 0.3}}), own)
	s.Kine(child).SetPosition(vec2{1, 1})
	moved, _ := s.Local().Get(child)
	assert.Equal(t, flat{Position: moved.Position, Rotation: own.Rotation}, moved)
	s.Kine(child).SetRotation(2)
	turned, _ := s.Local().Get(child)
	assert.Equal(t, moved.Position, turned.Position)
}

func TestAKineCannotWriteBeneathAFlatParent(t *testing.T) {
	s := newScene(t)
	child := s.spawnUnder(s.spawn(flat{Scale: vec2{1, 0}}), at(1, 1))
	assert.False(t, s.Kine(child).SetPosition(vec2{2, 2}))
	assert.Equal(t, vec2{1, 0}, s.position(child))
}

func TestAKineDoesNotReachIntoAnotherHistory(t *testing.T) {
	s, name := newScene(t), core.Entity().Forge("flagship")
	s.db.Spawn(s.Local().Of(flat{}), database.Named(name))
	journal := journalAll(t, s.db, nil)
	checkpoint := journal.Checkpoint()
	undone, named := s.Kine(s.spawn(flat{})), s.Kine(name)
	require.NoError(t, journal.Rewind(checkpoint))
	require.Equal(t, undone.Key(), s.spawn(at(1, 1)))
	assertGone(t, undone)
	assert.True(t, named.SetRotation(1))
	assert.Equal(t, vec2{1, 1}, s.position(undone.Key()))
}

func TestAParallelPassMayReadAndQuery(t *testing.T) {
	s := newScene(t)
	leaf, index := s.grow(100)[99], s.NewIndex(1)
	s.db.Share(func() {
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() {
				p, _ := s.Kine(leaf).Position()
				assert.Len(t, index.AppendWithin(nil, p, 0), 89)
			})
		}
		readers.Wait()
	})
}

func TestOwnRefuses(t *testing.T) {
	s := newScene(t)
	for message, kind := range map[string]core.Kind{
		`"entity" has an owner`: core.Entity(),
		`"spark" has an owner`:  Sparks.Kind,
		"not an object":         {},
		"both have number 2":    core.NewKind[Spark](2, "ember").Kind,
	} {
		_, err := s.Own(kind, physics{})
		require.ErrorContains(t, err, message)
		_, err = s.NewSwarm(kind)
		require.ErrorContains(t, err, message)
	}
	assert.Panics(t, func() { _, _ = s.Own(core.NewKind[Body](9, "ship").Kind, nil) })
}

func TestReleasingLeavesNothingBehind(t *testing.T) {
	const queueState = "transforms.2d.queue"
	for label, release := range map[string]func(s *scene, entity, spark, body core.Key){
		"each thing": func(s *scene, entity, spark, body core.Key) {
			s.db.Destroy(entity)
			s.sparks.Remove(spark)
			s.removeBody(body)
		},
		"each owner": func(s *scene, entity, _, _ core.Key) {
			s.Local().Remove(entity)
			s.sparks.Close()
			s.release()
			assert.NotContains(t, saveStates(t, s.db), "transforms.2d.swarm.2")
		},
		"by a restore": func(s *scene, _, spark, body core.Key) {
			require.NoError(t, s.db.Restore(new(database.Image)))
			s.db.Settle()
			s.sparks.Remove(spark)
			s.removeBody(body)
		},
	} {
		t.Run(label, func(t *testing.T) {
			s := newScene(t)
			index, keys := s.NewIndex(1), []core.Key{s.spawn(flat{}), s.sparks.Add(flat{}), s.placeBody(flat{})}
			for _, key := range keys {
				require.NoError(t, s.Queue().Push(key, 1, at(1, 1)))
			}
			s.Queue().Apply()
			s.db.Settle()
			require.Len(t, index.AppendWithin(nil, vec2{1, 1}, 0), 3)
			require.Len(t, saveStates(t, s.db)[queueState], 3*16)

			release(s, keys[0], keys[1], keys[2])
			assert.Zero(t, index.Count())
			assert.Empty(t, saveStates(t, s.db)[queueState])
			for _, key := range keys {
				assertGone(t, s.Kine(key))
			}
		})
	}
}

func TestAReleasedKindCanBeOwnedAgain(t *testing.T) {
	s := newScene(t)
	index, body := s.NewIndex(1), s.placeBody(at(1, 1))
	s.release()
	_, err := s.Own(Bodies.Kind, s.bodies)
	require.NoError(t, err)
	s.release() // the first owner's, which is spent
	assert.Equal(t, vec2{1, 1}, s.position(body))
	assert.Equal(t, 1, index.Count())
}
