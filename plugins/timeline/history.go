package timeline

// This file keeps the timeline right when the world is restored or rewound, by anyone.
//
// What no component tells (the time, the active cases, the links) is saved as the state
// "timeline", and is rewound by undo functions that are recorded with each change. All
// else, such as the rules' members and predictions, is derived again afterwards.
//
// For example, a tank runs dry at 3s. The timeline records "the time was 2s", and then
// "this case was not active", and the handler's writes follow those in the world's log. A
// rewind to a checkpoint of 2s, in any journal, undoes all three.

import (
	"reflect"
	"time"

	"github.com/shoal-ecs/shoal/database"
)

func (t *Timeline) followHistory(e database.HistoryEvent) {
	if e.Reason != database.ByRestore && e.Reason != database.ByRewind {
		return
	}
	t.replacing = e.Step == database.HistoryChanging
	switch {
	case e.Step == database.HistorySettled:
		return
	case e.Step == database.HistoryChanging:
	case e.Reason == database.ByRestore:
		t.restored()
	default:
		t.rewound()
	}
	t.forgetPredictions()
}

// restored follows a restore, whether or not that had a state for the timeline.
func (t *Timeline) restored() {
	if t.unclaimed == nil {
		t.unclaimed = map[string]savedRule{}
	}
	if t.window != nil {
		t.window.restart()
	}
}

func (t *Timeline) rewound() {
	t.failure = nil
	if w := t.window; w != nil && w.target != nil {
		w.arrive()
	} else if t.room != nil && t.room.Pace().OnDemand {
		t.room.Wake() // what was undone may be due again
	}
	if t.window != nil {
		t.window.truncate()
	}
}

// recordTime must precede a change of the time, unless no checkpoint can have been taken
// since the last record.
func (t *Timeline) recordTime() { t.undoTime.Record(t.now) }

// leaveMoment precedes a step forward in time, while any journal is open.
func (t *Timeline) leaveMoment(to time.Duration) {
	if t.stirred {
		if t.window != nil {
			t.refuse(t.window.mark())
		}
		t.includeValues()
		t.recordTime()
		t.stirred = false
	}
	if t.window != nil {
		t.window.slide(to)
	}
}

// includeValues has every journal rewind the components that hold values, since any
// rewind takes back the time and the links that those values rest on.
func (t *Timeline) includeValues() {
	for _, c := range newValueComponents(t.db, &t.examined) {
		_ = t.db.IncludeInJournals(c) // its copies would alias, which Remember reports
	}
}

// newValueComponents returns the components that hold values, among those whose id is at
// least *examined, and moves that past them all.
func newValueComponents(db *database.DB, examined *int) (found []database.AnyComponent) {
	for c := range db.Components() {
		if c.ID() < *examined {
			continue
		}
		if *examined++; holdsValue(c.Type(), map[reflect.Type]bool{}) {
			found = append(found, c)
		}
	}
	return found
}

func holdsValue(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Array, reflect.Slice, reflect.Map, reflect.Pointer:
		return holdsValue(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsValue(field.Type, seen) {
				return true
			}
		}
		return t.ConvertibleTo(reflect.TypeFor[Scalar]()) || t.Implements(reflect.TypeFor[changing]())
	default:
		return false
	}
}
