package reactive

// This file makes what a system waits on a [database.State].
//
// The state cannot be put in place at the moment when it is committed. It speaks of
// members, such as "the fuse of ship 7 has 2 seconds left", and a computed group has its
// members only when it has caught up. Each member that joins also gets a fresh trigger,
// which would replace the saved one. So a commit only sets reactor.loaded, and that is
// applied once, at [database.HistorySettled].

import (
	"bytes"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// state is a reactor as a [database.StagedState]. It is empty, or expendable, while nothing
// waits, and such a save opens without the system.
type state reactor

type savedSystem struct {
	Serial uint64 // of the last timer
	Parts  []savedPart
}

// A loadedState has been committed, and is yet to be applied.
type loadedState struct {
	data   []byte
	apply  func()
	origin database.Origin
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
		l.recordStart()
		l.atStop(both(remove, l.db.History().Subscribe(l.followHistory, l.as())))
	}
	return err
}

func (s *state) MarshalBinary() ([]byte, error) { return s.marshal(nil) }

// MarshalForSave is what a snapshot calls. A save may be loaded by a program with other members, so
// it says more about them than a checkpoint has to. The keys of unsaved entities are dead after
// a load, and do no harm.
func (s *state) MarshalForSave(_ []core.Key, transient []database.AnyComponent) ([]byte, error) {
	return s.marshal(func(saved []savedPart) {
		if s.lifecycle != nil {
			s.lifecycle.describeMembers(&saved[0], transient) // it is the only part
		}
	})
}

// marshal lets amend, if there is one, add to the saved parts.
func (s *state) marshal(amend func([]savedPart)) ([]byte, error) {
	if s.loaded != nil {
		return bytes.Clone(s.loaded.data), nil
	}
	if len(s.rewound) != 0 {
		(*reactor)(s).applyEntries() // and again when the world has settled
	}
	saved, err := s.parts.save()
	if err == nil && amend != nil {
		amend(saved)
	}
	if err != nil || s.timers.serial == 0 && !(savedPart{Parts: saved}).holdsAnything() {
		return nil, err
	}
	return codec.Marshal(savedSystem{s.timers.serial, saved})
}

// Expendable tells a snapshot that a program without this system loses nothing by discarding its state.
func (s *state) Expendable() bool {
	return s.loaded == nil && s.lifecycle != nil && s.lifecycle.owesNothing()
}

func (s *state) Decode(data []byte) (commit func(), err error) {
	var saved savedSystem
	if len(data) != 0 {
		if saved, err = codec.Unmarshal[savedSystem](data); err != nil {
			return nil, fmt.Errorf("reactive: cannot read the saved system: %w", err)
		}
	} else if s.lifecycle != nil { // it had nothing to remember, which is not the same as being new
		saved.Parts = []savedPart{{Name: s.lifecycle.name()}}
	}
	applyParts, err := s.parts.read(saved.Parts)
	if err != nil {
		return nil, err
	}
	r, data := (*reactor)(s), bytes.Clone(data)
	apply := both(applyParts, func() { r.resumeTimers(saved.Serial) })
	return func() { r.loaded, r.rewound = &loadedState{data, apply, r.db.Origin()}, nil }, nil
}

// UnmarshalBinary is for a caller that loads states by itself, perhaps with no restore
// or rewind, and so with no HistorySettled. The data takes effect as the world settles.
func (s *state) UnmarshalBinary(data []byte) error {
	commit, err := s.Decode(data)
	if err != nil {
		return err
	}
	commit()
	s.db.AtSettle("reactive state", func() {
		if !s.historyChanging && !s.stopped {
			(*reactor)(s).applyLoaded()
		}
	})
	return nil
}

func (r *reactor) followHistory(e database.HistoryEvent) {
	if e.Reason != database.ByRestore && e.Reason != database.ByRewind {
		return
	}
	switch r.historyChanging = true; {
	case e.Step == database.HistorySettled:
		r.applyLoaded()
		r.historyChanging = false
	case e.Reason == database.ByRewind:
		r.followRewind(e.Step)
	default:
		r.rewound = nil
		if e.Step == database.HistoryReplaced && r.loaded == nil && r.lifecycle != nil { // the save has no state of this system
			r.loaded = &loadedState{origin: database.Restored, apply: func() { r.lifecycle.replaceMarks(savedMarks{isNew: true}) }}
		}
	}
}

// catchUp must precede whatever an event does to the parts. A program may rewind, and
// change the world again before it settles. What that change adds to the parts comes
// after the loaded state, and must not be replaced by it.
func (r *reactor) catchUp() {
	if r.loaded != nil || r.rewound != nil {
		r.catchUpIfLive()
	}
}

func (r *reactor) catchUpIfLive() {
	if !isHistoryEvent(r.db.Origin()) {
		r.applyLoaded()
	}
}

func (r *reactor) applyLoaded() {
	if loaded := r.loaded; loaded != nil {
		r.loaded = nil
		r.db.Hold()
		// After a restore, the loaded state is what every checkpoint is to find.
		r.untracked(r.historyChanging, func() { r.db.WithOrigin(loaded.origin, loaded.apply) })
		r.db.Release()
	}
	if r.rewound != nil {
		r.finishRewind()
	}
}

// journal returns where to record how to take back a value that begins to wait now, or
// nil if there is no need. A rewind to a checkpoint without states would otherwise leave
// the value waiting, and the handler would get an event that has been undone.
func (r *reactor) journal() *database.Journal {
	if journal := r.db.Journal(); journal != nil && !r.unsaved && !isHistoryEvent(r.db.Origin()) {
		return journal
	}
	return nil
}
