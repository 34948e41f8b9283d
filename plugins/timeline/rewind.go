package timeline

// This file lets a timeline go back to any moment in a window.
//
// As time leaves a moment in which the world may have changed, the timeline takes a
// checkpoint, which with its time makes a mark. The world stays as it is from one mark to
// the next. So with marks at 1s and 3s, Rewind(2s) goes back to the first, and sets the
// time to 2s.

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ErrWindow says that a moment is not among those that the timeline remembers.
var ErrWindow = errors.New("timeline: outside the window")

// A rewindWindow is the stretch of the past that the world can go back to.
type rewindWindow struct {
	timeline *Timeline
	journal  *database.Journal
	length   time.Duration
	earliest time.Duration
	marks    []mark // ascending; the first is at or before earliest
	target   *mark  // where the timeline's own rewind is going; nil unless one is under way

	included map[int]time.Duration // by component id, or allComponents: since when its writes are kept
	examined int                   // how many components have been searched for values

	// A room's clock jumps to the end of a tick before the timeline starts on it, so a
	// checkpoint has the clock of a tick that had not ended. This is the last that had.
	lastTick *core.Step // nil without a room
}

// allComponents stands for every component in rewindWindow.included.
const allComponents = -1

// A mark is the world as a moment left it, and as it stayed until the next mark.
type mark struct {
	at         time.Duration
	checkpoint database.Checkpoint
	lastTick   *core.Step
}

// Remember keeps, from now on, what [Timeline.Rewind] and [Past] need to go back
// by up to a window. Spawns, destructions and the coming and going of components
// are always kept, and so are writes to any component that holds a [Scalar] or a
// [Vector]. Writes to other components are kept if they are listed.
//
// Calling it again sets the window and adds to the list. It fails if a copy of a
// component would alias. It panics where [Timeline.AdvanceTo] does.
func (t *Timeline) Remember(window time.Duration, components ...database.AnyComponent) error {
	t.mustBeAtRest("Remember")
	return t.remember(window, func(w *rewindWindow) error { return w.include(t.now, components...) })
}

// RememberAll is [Timeline.Remember] with every component listed, also those that are
// registered later.
func (t *Timeline) RememberAll(window time.Duration) error {
	t.mustBeAtRest("RememberAll")
	return t.remember(window, func(w *rewindWindow) error {
		err := w.journal.IncludeAll()
		if err == nil {
			w.keptSince(allComponents, t.now)
		}
		return err
	})
}

func (t *Timeline) remember(length time.Duration, include func(*rewindWindow) error) error {
	if length < 0 {
		return fmt.Errorf("timeline: cannot remember %v: a window is not negative", length)
	}
	w := t.window
	if w == nil {
		journal, err := t.db.NewJournal()
		if err != nil {
			return fmt.Errorf("timeline: cannot remember: %w", err)
		}
		w = &rewindWindow{timeline: t, journal: journal, included: map[int]time.Duration{}}
		w.restart()
	}
	if err := errors.Join(w.includeValues(), include(w)); err != nil {
		if t.window == nil {
			w.journal.Close()
		}
		return fmt.Errorf("timeline: cannot remember: %w", err)
	}
	t.window, w.length = w, length
	return nil
}

// Rewind takes the world back to the end of an earlier moment: what happened then
// stays, and all that happened later is undone. No handler runs. Every
// [database.State] goes back too, a room's clock to the last tick that had ended
// by then. It predicts every case again at the next AdvanceTo.
//
// Outside the window, or past a [database.Journal.Seal], it returns [ErrWindow] and
// changes nothing. It panics where [Timeline.AdvanceTo] does.
func (t *Timeline) Rewind(to time.Duration) error {
	t.mustBeAtRest("Rewind")
	m, err := t.markOf(to)
	if err != nil || to == t.now {
		return err
	}
	if t.window.journal.Sealed(m.checkpoint) {
		return fmt.Errorf("%w: something final, such as a hand-off, has happened since %v", ErrWindow, to)
	}
	t.db.Settle() // or a write that is not undone would be delivered in the past
	m.at = to
	if err = t.window.rewindTo(m); err != nil { // if only a state has failed, the rest has gone back
		err = fmt.Errorf("timeline: in the rewind to %v: %w", to, err)
	}
	t.db.WithOrigin(database.Rewound, t.db.Settle)
	if t.room != nil && t.room.Pace().OnDemand {
		t.setAlarm() // "timeline.wake" may have had its turn
	}
	return err
}

func (w *rewindWindow) rewindTo(m mark) error {
	w.target = &m
	defer func() { w.target = nil }()
	err := w.journal.Rewind(m.checkpoint)
	if w.timeline.now == m.at {
		w.setClock() // again, as the checkpoint's states are committed again after the events
	}
	return err
}

// arrive finishes the timeline's own rewind, before any subscriber hears of it.
func (w *rewindWindow) arrive() {
	if t := w.timeline; t.now <= w.target.at { // else nothing was undone: a subscriber has sealed the past
		t.recordTime()
		t.now = w.target.at
		w.setClock()
	}
}

func (w *rewindWindow) setClock() {
	if step := w.target.lastTick; step != nil {
		w.timeline.room.SetNow(*step)
	}
}

// Past returns the value that an entity had at the end of an earlier moment,
// without rewinding, or false if it had none. It is for judging a shot by what
// the player saw. It fails with [ErrWindow], also for a moment before the component
// was listed, or if the component is not remembered.
func Past[T any](component *database.Component[T], key core.Key, at time.Duration) (value T, ok bool, err error) {
	t := Of(component.DB())
	switch checkpoint, err := t.checkpointFor(component, at); {
	case err != nil:
		return value, false, err
	case at == t.now:
		value, ok = component.Get(key)
	default:
		value, ok = component.Past(key, checkpoint)
	}
	return value, ok, nil
}

// checkpointFor returns where to read the past of a component.
func (t *Timeline) checkpointFor(component database.AnyComponent, at time.Duration) (database.Checkpoint, error) {
	m, err := t.markOf(at)
	if err != nil {
		return m.checkpoint, err
	}
	w := t.window
	if err := w.includeValues(); err != nil {
		return m.checkpoint, fmt.Errorf("timeline: %w", err)
	}
	since, included := w.included[component.ID()]
	if all, ok := w.included[allComponents]; ok && (!included || all < since) {
		since, included = all, true
	}
	switch {
	case !included:
		err = fmt.Errorf("timeline: the past of %s is not kept: list it in Remember", component.Name())
	case at < since:
		err = fmt.Errorf("%w: the past of %s is kept only from %v, when it was listed", ErrWindow, component.Name(), since)
	}
	return m.checkpoint, err
}

// markOf returns the last mark at or before a moment. The present needs none.
func (t *Timeline) markOf(at time.Duration) (m mark, err error) {
	w := t.window
	switch {
	case w == nil:
		return m, fmt.Errorf("%w: nothing is remembered: call Remember first", ErrWindow)
	case at == t.now:
		return m, nil
	case at > t.now || at < w.earliest:
		return m, fmt.Errorf("%w: %v is not between %v and %v", ErrWindow, at, w.earliest, t.now)
	}
	index := w.marksBefore(at+1) - 1
	if index < 0 || !w.journal.Reaches(w.marks[index].checkpoint) {
		return m, fmt.Errorf("%w: the world's journal no longer reaches %v", ErrWindow, at)
	}
	return w.marks[index], nil
}

func (w *rewindWindow) marksBefore(moment time.Duration) int {
	return sort.Search(len(w.marks), func(i int) bool { return w.marks[i].at >= moment })
}

// mark marks the present moment, which the world is about to leave.
func (w *rewindWindow) mark() error {
	now, includeErr := w.timeline.now, w.includeValues()
	checkpoint, err := w.journal.FullCheckpoint()
	w.marks = append(w.marks, mark{now, checkpoint, w.lastTick})
	if err = errors.Join(includeErr, err); err != nil {
		return fmt.Errorf("timeline: cannot remember %v: %w", now, err)
	}
	return nil
}

// slide forgets what the window has moved past when the time is now.
func (w *rewindWindow) slide(now time.Duration) {
	w.earliest = max(w.earliest, now-w.length)
	for len(w.marks) > 1 && w.marks[1].at <= w.earliest {
		w.marks[0], w.marks = mark{}, w.marks[1:]
		w.journal.Forget(w.marks[0].checkpoint)
	}
}

// restart forgets all, so that the window begins now.
func (w *rewindWindow) restart() {
	w.marks, w.earliest = nil, w.timeline.now
	w.truncate()
}

// truncate ends the window now, after the time has gone back. A component that was listed
// later is kept from now.
func (w *rewindWindow) truncate() {
	t := w.timeline
	w.marks, w.earliest = slices.Delete(w.marks, w.marksBefore(t.now), len(w.marks)), min(w.earliest, t.now)
	for id, since := range w.included {
		w.included[id] = min(since, t.now)
	}
	w.readClock()
}

// readClock notes that the timeline has finished the room's present tick.
func (w *rewindWindow) readClock() {
	if room := w.timeline.room; room != nil {
		w.lastTick = new(room.Now())
	}
}

func (w *rewindWindow) include(since time.Duration, components ...database.AnyComponent) error {
	if err := w.journal.Include(components...); err != nil {
		return err
	}
	for _, c := range components {
		w.keptSince(c.ID(), since)
	}
	return nil
}

func (w *rewindWindow) keptSince(id int, since time.Duration) {
	if _, included := w.included[id]; !included {
		w.included[id] = since
	}
}

// includeValues includes the components with values that have been registered
// since the last mark. No entity had one at that mark, so that is soon enough.
func (w *rewindWindow) includeValues() (err error) {
	for _, c := range newValueComponents(w.timeline.db, &w.examined) {
		err = errors.Join(err, w.include(0, c))
	}
	return err
}
