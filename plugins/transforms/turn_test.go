package transforms_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A script makes some calls, given a ship at 100 and a crate at 1, and returns the
// entity to look at.
type script func(s *scene, ship, crate core.Key) core.Key

func (s *scene) move(key core.Key, x float64) { require.True(s.t, s.Kine(key).SetPosition(vec2{x, 0})) }

func (s *scene) turn(key core.Key, angle float64) { require.True(s.t, s.Kine(key).SetRotation(angle)) }

func assertAHoldChangesNothing(t *testing.T, scripts map[string]script) {
	for label, run := range scripts {
		t.Run(label, func(t *testing.T) {
			outcome := func(held bool) flat {
				s := newScene(t)
				ship, crate := s.spawn(at(100, 0)), s.spawn(at(1, 0))
				s.turret, s.bare = s.spawnUnder(ship, at(2, 0)), s.db.Spawn()
				if held {
					s.db.Hold()
				}
				key := run(s, ship, crate)
				if held {
					s.db.Release()
				}
				s.db.Settle()
				w, _ := s.World().Get(key)
				return w.Transform()
			}
			assert.Equal(t, outcome(false), outcome(true))
		})
	}
}

func TestAKineWritesBehindAQueuedSpawn(t *testing.T) {
	assertAHoldChangesNothing(t, map[string]script{
		"a root": func(s *scene, _, _ core.Key) core.Key {
			shot := s.spawn(flat{Scale: vec2{2, 2}})
			s.move(shot, 7)
			s.turn(shot, 1)
			return shot
		},
		"a child, by name": func(s *scene, ship, _ core.Key) core.Key {
			name := core.Entity().Forge("turret")
			s.db.Spawn(s.Local().Of(flat{}), s.tree.Under(ship), database.Named(name))
			require.True(s.t, s.Kine(name).SetTransform(at(7, 0)))
			return name
		},
		"a clone": func(s *scene, ship, _ core.Key) core.Key {
			twin := s.db.Clone(ship)
			s.turn(twin, 1)
			return twin
		},
		"and ahead of a later write": func(s *scene, _, _ core.Key) core.Key {
			shot := s.spawn(flat{})
			s.move(shot, 7)
			s.Local().Set(shot, at(9, 0))
			return shot
		},
		"with no transform": func(s *scene, _, _ core.Key) core.Key {
			bare := s.db.Spawn()
			s.Kine(bare).SetPosition(vec2{7, 0})
			return bare
		},
	})
}

func TestAKineWritesAtOnceInALoop(t *testing.T) {
	s := newScene(t)
	crate := s.spawnUnder(s.spawn(at(100, 0)), flat{})
	s.db.Hold()
	s.move(s.spawn(flat{}), 7)
	assert.Zero(t, testing.AllocsPerRun(10, func() { s.Kine(crate).SetPosition(vec2{5, 0}) }))
	assert.Equal(t, vec2{5, 0}, s.position(crate))
	s.db.Release()
}

func TestAKineWritesBehindWhatItDependsOn(t *testing.T) {
	edit := func(s *scene, key core.Key, x float64) {
		s.db.Edit(key, s.Local().Of(at(x, 0)), database.Register[Body](s.db).Of(Body{}))
	}
	board := func(s *scene, crate, ship core.Key) { require.NoError(s.t, s.tree.SetParent(crate, ship)) }
	assertAHoldChangesNothing(t, map[string]script{
		"an edit": func(s *scene, _, crate core.Key) core.Key {
			edit(s, crate, 50)
			s.turn(crate, 1)
			return crate
		},
		"an addition": func(s *scene, _, _ core.Key) core.Key {
			s.Local().Set(s.bare, flat{})
			s.move(s.bare, 7)
			return s.bare
		},
		"a removal": func(s *scene, _, crate core.Key) core.Key {
			s.Local().Remove(crate)
			s.Kine(crate).SetPosition(vec2{7, 0})
			return crate
		},
		"a new parent": func(s *scene, ship, crate core.Key) core.Key {
			board(s, crate, ship)
			s.move(crate, 5)
			return crate
		},
		"no parent": func(s *scene, _, _ core.Key) core.Key {
			s.tree.RemoveParent(s.turret)
			s.move(s.turret, 5)
			return s.turret
		},
		"an edit of an ancestor": func(s *scene, ship, _ core.Key) core.Key {
			edit(s, ship, 50)
			s.move(s.turret, 5)
			return s.turret
		},
		"an ancestor's new parent": func(s *scene, ship, crate core.Key) core.Key {
			board(s, ship, crate)
			s.move(s.turret, 5)
			return s.turret
		},
		"and ahead of a later Set": func(s *scene, ship, crate core.Key) core.Key {
			board(s, crate, ship)
			s.move(crate, 5)
			s.Local().Set(crate, at(9, 0))
			return crate
		},
		"and Reparent ahead of a later Set": func(s *scene, ship, crate core.Key) core.Key {
			require.NoError(s.t, s.Reparent(crate, ship))
			s.Local().Set(crate, at(9, 0))
			return crate
		},
		"and ahead of the parent's later moves": func(s *scene, ship, crate core.Key) core.Key {
			board(s, crate, ship)
			s.move(crate, 5)
			s.move(ship, 200)
			s.move(crate, 6)
			s.move(ship, 300)
			s.move(ship, 400)
			return crate
		},
		"and Reparent ahead of the parent's later move": func(s *scene, ship, crate core.Key) core.Key {
			require.NoError(s.t, s.Reparent(crate, ship))
			s.move(ship, 200)
			return crate
		},
	})
}

func TestAQueuedWriteDoesNotAllocate(t *testing.T) {
	s := newScene(t)
	ship, crate := s.spawn(at(100, 0)), s.spawn(at(1, 0))
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		s.db.Hold()
		_ = s.tree.SetParent(crate, ship)
		s.Kine(crate).SetPosition(vec2{5, 0})
		s.Kine(ship).SetPosition(vec2{200, 0})
		s.db.Release()
	}))
}

func TestAQueuedReparentJudgesTheParentInItsTurn(t *testing.T) {
	scale := func(s *scene, key core.Key, y float64) {
		s.db.Edit(key, s.Local().Of(flat{Position: vec2{100, 0}, Scale: vec2{1, y}}), database.Register[Body](s.db).Of(Body{}))
	}
	assertAHoldChangesNothing(t, map[string]script{
		"a root, beneath one that will be flat": func(s *scene, ship, crate core.Key) core.Key {
			scale(s, ship, 0)
			_ = s.Reparent(crate, ship)
			return crate
		},
		"a child, beneath one that will be flat": func(s *scene, _, crate core.Key) core.Key {
			scale(s, crate, 0)
			_ = s.Reparent(s.turret, crate)
			return s.turret
		},
		"beneath one that will no longer be flat": func(s *scene, ship, crate core.Key) core.Key {
			s.Local().Set(ship, flat{Scale: vec2{1, 0}})
			scale(s, ship, 1)
			require.NoError(s.t, s.Reparent(crate, ship))
			return crate
		},
	})
}
