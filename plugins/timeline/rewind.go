package timeline

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sort"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ErrWindow says that a moment is not among those that the timeline remembers.
var ErrWindow = errors.New("timeline: outside the window")

// roomClock names the app's own [database.State].
const roomClock = "app.clock"

// history is the marks that the world can go back to.
type history struct {
	timeline *Timeline
	journal  *database.Journal
	window   time.Duration
	earliest time.Duration
	marks    []mark // ascending; the first is at or before earliest
	stirred  bool   // the world may have changed since the last mark

	included map[int]time.Duration // by component id: since when its writes are kept
	examined int                   // components, for values

	// A room's clock jumps to the end of a tick before the timeline starts on it,
	// so marks take the reading of the last tick that the timeline has finished.
	clock []byte
	epoch uint64 // the world's at that reading
}

// A mark is the world as a moment left it, and as it stayed until the next mark.
type mark struct {
	at         time.Duration
	checkpoint database.Checkpoint
	states     []savedState // shared between marks while they are equal
}

type savedState struct {
	name string
	data []byte
}

// Remember keeps, from now on, what [Timeline.Rewind] and [Past] need to go back
// by up to a window. Spawns, destructions and the coming and going of components
// are always kept, and so are writes to any component that holds a [Scalar] or a
// [Vector]. Writes to other components are kept if they are listed.
//
// Calling it again sets the window and adds to the list. It fails if something
// else has started the world's [database.Journal], or if a copy of a component
// would alias. It panics where [Timeline.AdvanceTo] does.
func (t *Timeline) Remember(window time.Duration, components ...database.AnyComponent) error {
	t.mustBeAtRest("Remember")
	if window < 0 {
		return fmt.Errorf("timeline: cannot remember %v: a window is not negative", window)
	}
	h := t.history
	if h == nil {
		journal, err := t.db.NewJournal()
		if err != nil {
			return fmt.Errorf("timeline: cannot remember: %w", err)
		}
		h = &history{timeline: t, journal: journal, earliest: t.now, stirred: true, included: map[int]time.Duration{}}
	}
	if err := errors.Join(h.includeValues(), h.include(t.now, components...), h.readClock()); err != nil {
		if t.history == nil {
			h.journal.Close()
		}
		return fmt.Errorf("timeline: cannot remember: %w", err)
	}
	t.history, h.window = h, window
	return nil
}

// Rewind takes the world back to the end of an earlier moment: what happened then
// stays, and all that happened later is undone. No handler runs. Every
// [database.State] goes back too, a room's clock to the last tick that had ended
// by then. It predicts every case again at the next AdvanceTo.
//
// Outside the window, or past a [database.Journal.Seal], it returns [ErrWindow] and
// changes nothing. It panics where
// [Timeline.AdvanceTo] does.
func (t *Timeline) Rewind(to time.Duration) error {
	t.mustBeAtRest("Rewind")
	index, err := t.markOf(to)
	if err != nil || to == t.now {
		return err
	}
	h := t.history
	if h.journal.Sealed(h.marks[index].checkpoint) {
		return fmt.Errorf("%w: something final, such as a hand-off, has happened since %v", ErrWindow, to)
	}
	t.db.Settle() // or a write of the future would be delivered, as live, in the past
	t.db.WithOrigin(database.Rewound, func() {
		if err = h.journal.Rewind(h.marks[index].checkpoint); err != nil {
			return
		}
		t.now, t.failure, h.marks, h.stirred = to, nil, slices.Delete(h.marks, index+1, len(h.marks)), true
		err = errors.Join(h.restoreStates(h.marks[index].states), h.readClock())
		h.goBack(to)
		t.db.Settle()
		for _, r := range t.rules {
			if r != nil {
				r.departures = nil
			}
		}
	})
	if err == nil && t.setAlarm != nil {
		t.setAlarm() // "timeline.wake" may have had its turn
	}
	return err
}

// Past returns the value that an entity had at the end of an earlier moment,
// without rewinding, or false if it had none. It is for judging a shot by what
// the player saw. It fails with [ErrWindow], also for a moment before the component
// was listed, or if the component is not remembered.
func Past[T any](component *database.Component[T], key core.Key, at time.Duration) (value T, ok bool, err error) {
	t := Of(component.DB())
	index, err := t.markOf(at)
	if err != nil {
		return value, false, err
	}
	h := t.history
	if err := h.includeValues(); err != nil {
		return value, false, fmt.Errorf("timeline: %w", err)
	}
	switch since, included := h.included[component.ID()]; {
	case !included:
		return value, false, fmt.Errorf("timeline: the past of %s is not kept: list it in Remember", component.Name())
	case at < since:
		return value, false, fmt.Errorf("%w: the past of %s is kept only from %v, when it was listed", ErrWindow, component.Name(), since)
	case at == t.now:
		value, ok = component.Get(key)
	default:
		value, ok = component.Past(key, h.marks[index].checkpoint)
	}
	return value, ok, nil
}

// markOf returns the index of a moment's mark. The present needs none.
func (t *Timeline) markOf(at time.Duration) (int, error) {
	h := t.history
	if h == nil {
		return 0, fmt.Errorf("%w: nothing is remembered: call Remember first", ErrWindow)
	}
	index := sort.Search(len(h.marks), func(i int) bool { return h.marks[i].at > at }) - 1
	switch {
	case at == t.now:
	case at > t.now || at < h.earliest:
		return 0, fmt.Errorf("%w: %v is not between %v and %v", ErrWindow, at, h.earliest, t.now)
	case index < 0 || !h.journal.Reaches(h.marks[index].checkpoint):
		return 0, fmt.Errorf("%w: the world's journal no longer reaches %v, as after a restore", ErrWindow, at)
	}
	return index, nil
}

// pass marks the moment that the world is leaving, and forgets what the window
// has moved past.
func (h *history) pass(from, to time.Duration) (err error) {
	if h.stirred {
		h.stirred = false
		if err = errors.Join(h.includeValues(), h.mark(from)); err != nil {
			err = fmt.Errorf("timeline: cannot remember %v: %w", from, err)
		}
	}
	h.earliest = max(h.earliest, to-h.window)
	for len(h.marks) > 1 && h.marks[1].at <= h.earliest {
		h.marks[0], h.marks = mark{}, h.marks[1:]
		h.journal.Forget(h.marks[0].checkpoint)
	}
	return err
}

func (h *history) mark(at time.Duration) (err error) {
	var last mark
	if len(h.marks) > 0 {
		last = h.marks[len(h.marks)-1]
	}
	m := mark{at: at, checkpoint: h.journal.Checkpoint()}
	var same bool
	m.states, same, err = h.captureStates(last.states)
	switch {
	case same && m.checkpoint == last.checkpoint:
	case len(h.marks) > 0 && last.at == at: // the world was rewound to here
		h.marks[len(h.marks)-1] = m
	default:
		h.marks = append(h.marks, m)
	}
	return err
}

// captureStates returns every other plugin's state, sharing what it can with the
// last capture, and reports whether that is all of it.
func (h *history) captureStates(last []savedState) (states []savedState, same bool, err error) {
	same = true
	for name, state := range h.timeline.db.States() {
		if name == stateName {
			continue
		}
		data := h.clock
		if name != roomClock || data == nil {
			var failure error
			if data, failure = state.MarshalBinary(); failure != nil {
				err = errors.Join(err, fmt.Errorf("state %q: %w", name, failure))
				continue
			}
		}
		if i := len(states); i < len(last) && last[i].name == name && bytes.Equal(last[i].data, data) {
			data = last[i].data
		} else {
			same = false
		}
		states = append(states, savedState{name, data})
	}
	if same = same && len(states) == len(last); same {
		states = last
	}
	return states, same, err
}

// restoreStates leaves alone a state that has been added since.
func (h *history) restoreStates(saved []savedState) (err error) {
	for name, state := range h.timeline.db.States() {
		if i := slices.IndexFunc(saved, func(s savedState) bool { return s.name == name }); i >= 0 {
			if failure := state.UnmarshalBinary(bytes.Clone(saved[i].data)); failure != nil {
				err = errors.Join(err, fmt.Errorf("timeline: cannot rewind state %q: %w", name, failure))
			}
		}
	}
	return err
}

func (h *history) readClock() (err error) {
	if !h.timeline.driven {
		return nil
	}
	for name, state := range h.timeline.db.States() {
		if name == roomClock {
			h.clock, err = state.MarshalBinary()
		}
	}
	h.epoch = h.timeline.db.Epoch()
	return err
}

// endTick follows a room's advance. After the restore of a world that had no
// timeline, the marks of that tick hold the clock of another history.
func (h *history) endTick() error {
	if t := h.timeline; h.epoch != t.db.Epoch() {
		return h.restart(t.now)
	}
	return h.readClock()
}

// restart forgets all, as a restore must.
func (h *history) restart(now time.Duration) error {
	h.marks, h.earliest, h.stirred = nil, now, true
	h.goBack(now)
	return h.readClock()
}

// goBack notes that a component which was listed after a moment is kept from then.
func (h *history) goBack(to time.Duration) {
	for id, since := range h.included {
		h.included[id] = min(since, to)
	}
}

func (h *history) include(since time.Duration, components ...database.AnyComponent) error {
	if err := h.journal.Include(components...); err != nil {
		return err
	}
	for _, c := range components {
		if _, included := h.included[c.ID()]; !included {
			h.included[c.ID()] = since
		}
	}
	return nil
}

// includeValues includes the components with values that have been registered
// since the last mark. No entity had one at that mark, so that is soon enough.
func (h *history) includeValues() (err error) {
	for c := range h.timeline.db.Components() {
		if c.ID() < h.examined {
			continue
		}
		if h.examined++; holdsValue(c.Type(), map[reflect.Type]bool{}) {
			err = errors.Join(err, h.include(0, c))
		}
	}
	return err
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
