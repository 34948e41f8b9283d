package cluster

// In a replay a gate has no node, lease or store. Hand-offs arrive from the recording, and those that leave go nowhere.

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// receiving returns the logic of "cluster.receive".
func (g *Gate) receiving() app.Logic {
	var (
		inlet  *app.Inlet
		record func(handOff)
	)
	return app.Logic{
		Start: func(scope *app.Scope) error {
			inlet = scope.NewInlet("hand-offs")
			record = app.Recordable(inlet, "arrival", g.admit)
			return nil
		},
		Run: func(core.Step) {
			if !inlet.Replay() {
				g.receive(record)
			}
		},
	}
}

// startReplay takes the place of claiming the lease.
func (g *Gate) startReplay(scope *app.Scope) {
	g.scope = scope
	scope.Defer(g.room.DB().History().Subscribe(g.followHistory, core.Derived()))
	g.relayArrivals(scope)
}

// heard is an event of a subject, or else a gap.
type heard[T any] struct {
	Event T
	IsGap bool
	Gap   liveGap
}

// A liveGap is a [Gap] that recordings leave out, since it tells of the network and not of the room. It is nil in a replay.
type liveGap struct{ gap *Gap }

func (liveGap) MarshalBinary() ([]byte, error) { return nil, nil }
func (*liveGap) UnmarshalBinary([]byte) error  { return nil }

func (g liveGap) tell(t *topic, scope *app.Scope) {
	if g.gap != nil {
		t.tell(*g.gap, scope.Report)
	}
}
