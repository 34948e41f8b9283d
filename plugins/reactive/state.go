package reactive

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// state is a reactor as a [database.State]. It is empty while there is nothing to
// remember, and a save with an empty state opens without the system.
type state reactor

type savedSystem struct {
	Serial uint64 // of the last timer
	Parts  []savedPart
}

// remember has a part saved and rewound, from now until its trigger is stopped.
func (l link) remember(p part) error {
	if l.unsaved {
		return nil
	}
	if l.own != nil {
		*l.own = append(*l.own, p)
		return nil
	}
	if l.parts = append(l.parts, p); len(l.parts) > 1 {
		return nil
	}
	remove, err := l.db.AddState("reactive/"+l.scope.Actor().Name(), (*state)(l.reactor))
	if err == nil {
		l.atStop(both(remove, l.endLoading))
	}
	return err
}

func (s *state) MarshalBinary() ([]byte, error) {
	if s.loading != nil && s.loading.due {
		return bytes.Clone(s.loading.data), nil
	}
	saved, err := s.parts.save()
	if err != nil || s.timers.serial == 0 && !(savedPart{Parts: saved}).holdsAnything() {
		return nil, err
	}
	// This is codec.Marshal with the codec kept: a timeline asks at every event.
	c, err := (*reactor)(s).codecOf(reflect.TypeFor[savedSystem]())
	if err != nil {
		return nil, err
	}
	return c.Append([]byte(c.Layout()+"\n"), []savedSystem{{s.timers.serial, saved}})
}

// UnmarshalBinary checks the data, which takes effect as the world settles.
func (s *state) UnmarshalBinary(data []byte) (err error) {
	var saved savedSystem
	if len(data) != 0 {
		if saved, err = codec.Unmarshal[savedSystem](data); err != nil {
			return fmt.Errorf("reactive: cannot read the saved system: %w", err)
		}
	}
	apply, err := s.parts.read(saved.Parts)
	if err != nil {
		return err
	}
	r := (*reactor)(s)
	r.endLoading()
	l := &loading{reactor: r, data: bytes.Clone(data), origin: r.db.Origin(), epoch: r.db.Epoch(), stop: func() {}}
	l.apply = both(apply, func() { r.resumeTimers(saved.Serial) })
	if r.members != nil {
		l.stop = r.members.Events().Subscribe(l.follow, r.as())
	}
	r.loading = l
	l.schedule()
	return nil
}

// A loading is saved state on its way in. Computed members catch up with a restore
// over several rounds of settling, and each that joins or leaves disturbs the
// parts. So the state is applied after every such round, and the last time counts.
type loading struct {
	*reactor
	data   []byte
	apply  func()
	stop   func()
	origin database.Origin
	epoch  uint64
	step   core.Step // when it was last applied
	due    bool
}

func (l *loading) schedule() {
	l.due = true
	l.db.AtSettle("reactive state", func() {
		if l.loading == l {
			l.due, l.step = false, l.scope.Room().Now()
			l.db.WithOrigin(l.origin, l.apply)
		}
	})
}

func (l *loading) follow(e database.Event) {
	switch {
	case l.due:
	case isHistoryEvent(e.Origin) && l.epoch == l.db.Epoch() && l.step == l.scope.Room().Now():
		l.schedule()
	default:
		l.endLoading()
	}
}

func (r *reactor) endLoading() {
	if r.loading != nil {
		r.loading.stop()
		r.loading = nil
	}
}
