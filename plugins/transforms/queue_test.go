package transforms_test

import (
	"math"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func (s *scene) push(key core.Key, sequence uint64, x, y float64) {
	require.NoError(s.t, s.Queue().Push(key, sequence, at(x, y)))
}

func TestTheQueueDropsAndCounts(t *testing.T) {
	s, name := newScene(t), core.Entity().Forge("flagship")
	ship, dead := s.db.Spawn(s.Local().Of(flat{}), database.Named(name)), s.spawn(flat{})
	s.push(ship, 5, 5, 0)
	s.push(name, 4, 4, 0)
	s.push(dead, 1, 1, 0)
	s.push(s.db.Spawn(), 1, 1, 0)
	s.push(Sparks.Forge("nothing"), 1, 1, 0)
	s.push(s.placeBody(flat{}), 1, 0, -1)
	s.db.Destroy(dead)
	assert.Equal(t, vec2{}, s.position(ship))
	s.Queue().Apply()
	assert.Equal(t, vec2{5, 0}, s.position(ship))
	assert.Equal(t, transforms.QueueStats{Applied: 1, Stale: 1, Unknown: 3, Refused: 1}, s.Queue().Stats())

	s.push(ship, 5, 6, 0)
	s.push(ship, 3, 3, 0)
	s.Queue().Apply()
	assert.Equal(t, vec2{6, 0}, s.position(ship))
	assert.Equal(t, transforms.QueueStats{Applied: 2, Stale: 2, Unknown: 3, Refused: 1}, s.Queue().Stats())
}

func TestAChildAndItsParentBothEndWhereTheyWereSent(t *testing.T) {
	s := newScene(t)
	child, parent := s.spawn(flat{}), s.spawn(flat{})
	require.NoError(t, s.tree.SetParent(child, parent))
	s.push(child, 1, 11, 0)
	s.push(parent, 1, 10, 0)
	s.Queue().Apply()
	assert.Equal(t, vec2{11, 0}, s.position(child))
}

func TestAnUpdateFromAnotherHistoryIsUnknown(t *testing.T) {
	s := newScene(t)
	ship := s.spawn(flat{})
	s.push(ship, 1, 1, 0)
	require.NoError(t, s.db.Restore(capture(t, s.db, s.db)))
	s.Queue().Apply()
	assert.Equal(t, transforms.QueueStats{Unknown: 1}, s.Queue().Stats())
}

func TestTheQueueRefusesBadInput(t *testing.T) {
	s := newScene(t)
	ship, queue := s.spawn(flat{}), s.Queue()
	require.ErrorIs(t, queue.Push(ship, 1, flat{Rotation: math.NaN()}), transforms.ErrNotFinite)
	require.ErrorIs(t, transforms.Of3D(s.db).Queue().Push(ship, 1, deep{Scale: vec3{1, 1, math.Inf(1)}}), transforms.ErrNotFinite)
	queue.SetLimit(1)
	s.push(ship, 1, 1, 0)
	require.ErrorIs(t, queue.Push(ship, 2, flat{}), transforms.ErrQueueFull)
	queue.Apply()
	s.push(ship, 2, 2, 0)
	assert.Panics(t, func() { queue.SetLimit(0) })
	for name, state := range s.db.States() {
		require.Error(t, state.UnmarshalBinary([]byte{1}), name)
	}
}

func TestManySendersWhileTheQueueIsApplied(t *testing.T) {
	const senders, each = 4, 500
	s := newScene(t)
	spark := s.sparks.Add(flat{})
	var sending sync.WaitGroup
	for sender := range uint64(senders) {
		sending.Go(func() {
			for i := range uint64(each) {
				sequence := i*senders + sender
				assert.Zero(t, s.Queue().Stats().Unknown)
				assert.NoError(t, s.Queue().Push(spark, sequence, at(float64(sequence), 0)))
			}
		})
	}
	for range 100 {
		s.Queue().Apply()
	}
	sending.Wait()
	s.Queue().Apply()
	counts := s.Queue().Stats()
	assert.EqualValues(t, senders*each, counts.Applied+counts.Stale)
	assert.Equal(t, vec2{senders*each - 1, 0}, s.position(spark))
}

func TestARoomAppliesTheQueueAtTheStartOfInput(t *testing.T) {
	room, err := app.NewRoom(app.Manual())
	require.NoError(t, err)
	defer room.Close()
	space, err := transforms.Attach2D(room)
	require.NoError(t, err)
	_, err = transforms.Attach2D(room)
	require.NoError(t, err)
	ship := room.DB().Spawn(space.Local().Of(flat{}))
	var seen []float64
	for _, phase := range []app.Phase{app.Early, app.Input, app.Output} {
		require.NoError(t, room.Add(string(phase), app.Task(func(core.Step) {
			w, _ := space.World().Get(ship)
			seen = append(seen, w.Position[0])
			require.NoError(t, space.Queue().Push(ship, 0, at(float64(len(seen)), 0)))
		}), app.In(phase)))
	}
	require.NoError(t, room.Start())
	require.NoError(t, room.Step())
	require.NoError(t, room.Step())
	assert.Equal(t, []float64{0, 1, 1, 1, 4, 4}, seen)
}

func TestARoomAppliesTheQueueInThreeDimensions(t *testing.T) {
	var space *transforms.Space3D
	room, err := app.Open(t.Context(), app.Manual(), transforms.Plugin3D, fx.Populate(&space))
	require.NoError(t, err)
	defer room.Close()
	camera := room.DB().Spawn(space.Local().Of(deep{}))
	require.NoError(t, space.Queue().Push(camera, 1, deep{Position: vec3{1, 2, 3}}))
	require.NoError(t, room.Step())
	w, _ := space.World().Get(camera)
	assert.Equal(t, vec3{1, 2, 3}, w.Position)
}

func TestAPushWakesARoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			space *transforms.Space3D
			ship  core.Key
		)
		room, err := app.Open(t.Context(), app.OnDemand(), transforms.Plugin2D, transforms.Plugin3D,
			app.System("launch", func(db *database.DB, s *transforms.Space3D) app.Logic {
				space, ship = s, db.Spawn(s.Local().Of(deep{}))
				return app.Logic{}
			}))
		require.NoError(t, err)
		synctest.Wait()
		require.NoError(t, space.Queue().Push(ship, 1, deep{Position: vec3{1, 2, 3}}))
		synctest.Wait()
		assert.Equal(t, transforms.QueueStats{Applied: 1}, space.Queue().Stats())
		require.NoError(t, room.Close())
		<-room.Done()
	})
}

func TestASenderThatCountsAnewResetsItsSequence(t *testing.T) {
	before, s, name := newScene(t), newScene(t), core.Entity().Forge("flagship")
	before.db.Spawn(before.Local().Of(flat{}), database.Named(name))
	other := before.sparks.Add(flat{})
	before.push(name, 1000, 1, 0)
	before.push(other, 1000, 1, 0)
	before.Queue().Apply()
	loadStates(t, s.db, saveStates(t, before.db))
	require.NoError(t, s.db.Restore(capture(t, before.db, s.db)))

	s.push(name, 1, 2, 0)
	s.push(name, 1001, 3, 0)
	require.NoError(t, s.Queue().ResetSequence(name))
	require.NoError(t, s.Queue().ResetSequence(Sparks.Forge("nothing")))
	s.push(name, 2, 4, 0)
	s.push(name, 1, 5, 0)
	s.push(other, 1, 6, 0)
	s.Queue().Apply()
	assert.Equal(t, vec2{4, 0}, s.position(name))
	assert.Equal(t, transforms.QueueStats{Applied: 2, Stale: 3}, s.Queue().Stats())

	s.Queue().SetLimit(1)
	require.NoError(t, s.Queue().ResetSequence(name))
	require.ErrorIs(t, s.Queue().ResetSequence(name), transforms.ErrQueueFull)
	s.Queue().Apply()
	assert.Equal(t, vec2{4, 0}, s.position(name), "a reset moves nothing")
}
