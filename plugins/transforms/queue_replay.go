package transforms

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// A recordedUpdate is an update as a recording keeps it.
type recordedUpdate[T any] struct {
	Key             core.Key
	Sequence        uint64
	Reset, Outdated bool
	Transform       T
}

func (q *Queue[T]) startRecording(scope *app.Scope) error {
	if room := scope.Room(); !room.Recorded() && !room.Replaying() {
		return nil
	}
	q.inlet = scope.NewInlet("queue")
	q.record = app.Recordable(q.inlet, "updates", func(recorded []recordedUpdate[T]) {
		updates := make([]update[T], len(recorded))
		for i, u := range recorded {
			updates[i] = update[T]{key: u.Key, sequence: u.Sequence, arrival: i, reset: u.Reset, outdated: u.Outdated, transform: u.Transform}
		}
		q.applyAll(updates)
	})
	return nil
}

// replayed records the updates that are about to be applied. In a replay it applies the recorded ones instead, and reports true.
func (q *Queue[T]) replayed(updates []update[T]) bool {
	if q.inlet == nil {
		return false
	}
	if q.inlet.Replay() {
		return true
	}
	if len(updates) != 0 {
		recorded := make([]recordedUpdate[T], len(updates))
		for i, u := range updates {
			recorded[i] = recordedUpdate[T]{u.key, u.sequence, u.reset, u.outdated, u.transform}
		}
		q.record(recorded)
	}
	return false
}
