package commits

// In a replay the log has no store and makes no records. What the store did to the recorded room comes from the recording:
// entities that arrived, and news of what had become durable. Entities leave as they did, and go nowhere.

import (
	"errors"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

var errReplay = errors.New("the room is a replay, which has no store")

// A tape is a log's end of a recording.
type tape struct {
	inlet     *app.Inlet
	inTurn    bool // of "commits.commit". What a paused room publishes outside it is a posted closure's doing
	released  func(tick uint64)
	committed func(Commit)
	departed  func(Departed)
	cameBack  func(arrival)
}

// An arrival is an entity that comes out of the store.
type arrival struct {
	Name   core.Key
	Parcel []byte
	From   string
}

// committing returns the logic of "commits.commit".
func (l *Log) committing() app.Logic {
	t := &l.tape
	return app.Logic{Start: l.startTape, Run: func(core.Step) {
		if !t.inlet.Replay() {
			t.inTurn = true
			defer func() { t.inTurn = false }()
			l.commit()
		}
	}}
}

func (l *Log) startTape(scope *app.Scope) error {
	t := &l.tape
	t.inlet, l.loaded = scope.NewInlet("store"), l.room.Replaying()
	t.released = recordInTurn(t, "released", func(tick uint64) {
		for _, r := range l.relays {
			r.release(tick)
		}
	})
	t.committed = recordInTurn(t, "committed", l.commits.Publish)
	if l.gate != nil {
		t.departed = recordInTurn(t, "departed", app.BusOf[Departed](l.room.DB()).Publish)
		t.cameBack = recordInTurn(t, "came back", func(a arrival) { _ = l.gate.arrive(a) })
	}
	return nil
}

func recordInTurn[T any](t *tape, kind string, apply func(T)) func(T) {
	record := app.Recordable(t.inlet, kind, apply)
	return func(value T) {
		if t.inTurn {
			record(value)
		}
	}
}

// awaited returns what an event of [Durable] has to wait for: the next record or, in a replay, this tick.
func (l *Log) awaited() uint64 {
	if l.room.Replaying() {
		return l.room.Now().Tick
	}
	return l.next
}

// arrive is the function of the gate's command.
func (g *Gate) arrive(a arrival) error {
	if g.log.room.Replaying() { // a live room does so as it notes the visit
		g.seal()
	}
	return g.unpack(a.Name, a.Parcel, a.From)
}
