package combined

// Logic that hears "changed" must find derived state true. The subscribers here are
// the room's first, so no other logic has written or queued anything in their round.

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func (s *subject) subscribeWitnesses() {
	witness := func(e database.Event) {
		s.checkDerivedOf(e.Key)
		s.probe.pass(inFirstChanged, e.Key)
	}
	s.health.ChangedKeys().Subscribe(witness)
	s.space.Local().ChangedKeys().Subscribe(witness)
	s.Added().Subscribe(func(e database.Event) {
		if call := s.onArrival; call != nil && e.Origin == database.Arrived {
			s.onArrival = nil
			call()
		}
	})
}

// checkDerivedOf compares what is derived from one entity with the world itself, so
// it can run in any round of any settling. It reports straight to the test, because a
// guard would hide its panic behind an injected one.
func (s *subject) checkDerivedOf(key core.Key) {
	h, living := s.health.Get(key)
	awake := living && !s.asleep.Has(key)
	wear, hasWear := s.wear.Get(key)
	element, _ := s.healths.Get(key)
	placed, hasPlace := s.space.World().Get(key)
	wantPlaced, wantPlace := s.space.Kine(key).World()
	switch {
	case element != h, hasWear != awake, awake && wear != wearOf(h), s.worn.Contains(key) != (awake && isWorn(wearOf(h))):
		s.t.Errorf("logic finds what is derived from the health of %v out of date", key)
	case hasPlace != wantPlace, placed != wantPlaced, s.eastern.Contains(key) != (living && hasPlace && isEastern(placed)):
		s.t.Errorf("logic finds what is derived from the transform of %v out of date", key)
	}
}

// settleWatched compares all derived state with the model, from inside the first
// "changed" that logic hears.
func (tr *trial) settleWatched() {
	tr.probe.arm(inFirstChanged, 0, func(core.Key) {
		tr.verifyDerived()
		tr.tally.meet("a full check inside changed")
	})
	tr.settle()
	tr.probe.disarm()
}
