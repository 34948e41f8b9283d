package transforms_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestATeardownFindsItsPlace(t *testing.T) {
	inLoop := func(s *scene, keys ...core.Key) {
		s.db.Hold()
		for _, key := range keys {
			s.db.Destroy(key)
		}
		s.db.Release()
	}
	for name, destroy := range map[string]func(s *scene, k []core.Key){
		"the root":          func(s *scene, k []core.Key) { s.db.Destroy(k[0]) },
		"from the middle":   func(s *scene, k []core.Key) { s.db.Destroy(k[2]); s.db.Destroy(k[0]) },
		"upwards in a loop": func(s *scene, k []core.Key) { inLoop(s, k[2], k[1], k[0]) },
		"down in a loop":    func(s *scene, k []core.Key) { inLoop(s, k...) },
		"upwards in bulk":   func(s *scene, k []core.Key) { s.db.DestroyMany([]core.Key{k[2], k[1], k[0]}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			keys := []core.Key{s.spawn(flat{Position: vec2{100, 0}, Scale: vec2{2, 1}})}
			for i := range 4 {
				keys = append(keys, s.spawnUnder(keys[i], at(1, 0)))
			}
			var places []float64
			s.db.Removing().Subscribe(func(e database.Event) {
				places = append(places, s.position(e.Key)[0])
				if e.Key == keys[4] {
					assert.True(t, s.Kine(e.Key).SetPosition(vec2{7, 7}))
					assert.Equal(t, vec2{7, 7}, s.position(e.Key))
				}
			})
			s.db.Removed().Subscribe(func(e database.Event) {
				assertGone(t, s.Kine(e.Key))
				s.spawn(at(-1, -1)) // in its slot
			})
			destroy(s, keys)
			assert.ElementsMatch(t, []float64{100, 102, 104, 106, 108}, places)
		})
	}
}

func TestAChildThatOutlivesItsParentIsARoot(t *testing.T) {
	for name, destroy := range map[string]func(s *scene, ship, turret core.Key){
		"not live": func(s *scene, ship, _ core.Key) { s.db.WithOrigin(database.Departed, func() { s.db.Destroy(ship) }) },
		"edited": func(s *scene, ship, turret core.Key) {
			s.db.Edit(turret, s.tree.Under(core.Key{}))
			s.db.Destroy(ship)
		},
	} {
		s := newScene(t)
		ship := s.spawn(at(100, 0))
		turret := s.spawnUnder(ship, at(2, 0))
		destroy(s, ship, turret)
		assert.Equal(t, vec2{2, 0}, s.position(turret), name)
		assert.Equal(t, vec2{2, 0}, s.settled(turret).Position, name)
	}
}

func TestTreesComeMoveAndGoWithoutAllocating(t *testing.T) {
	db := database.New(database.Debug(false))
	space, tree := transforms.Of2D(db), relations.HierarchyOf(db)
	for _, destroy := range []func(core.Key) bool{db.Destroy, tree.Destroy} {
		cycle := func() {
			ship := db.Spawn(space.Local().Of(at(100, 0)))
			turret := db.Spawn(space.Local().Of(at(2, 0)), tree.Under(ship))
			_ = space.Queue().Push(db.Spawn(space.Local().Of(at(1, 0)), tree.Under(turret)), 0, at(5, 5))
			space.Queue().Apply()
			destroy(ship)
			db.Settle()
		}
		cycle()
		assert.Zero(t, testing.AllocsPerRun(20, cycle))
		assert.Zero(t, db.Count())
	}
}
