package timeline

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// Plugin provides the room's *[Timeline], as [Attach] returns it.
var Plugin = app.NewPlugin("timeline", app.Service(Attach))

// Attach returns the timeline of a room's world, and on first use has the room drive
// it, by two systems.
//
// "timeline.advance" is the first of each tick. It advances by the tick's length,
// so the inbox and all the others find the timeline at the tick's end. [ErrBudget] stops the
// room; other errors go to its error handler.
//
// "timeline.wake" is the last. It runs the events that the tick's own changes
// have made due, and has an [app.OnDemand] room wake for the next.
func Attach(room *app.Room) (*Timeline, error) {
	t := Of(room.DB())
	if t.room != nil {
		return t, nil
	}
	report := func(err error) {
		if errors.Is(err, ErrBudget) {
			room.Fail(err)
		} else if err != nil {
			room.DB().Report(err)
		}
	}
	advance := app.Task(func(step core.Step) {
		report(t.AdvanceTo(t.now + step.Delta))
		if t.window != nil {
			t.window.readClock()
		}
	})
	wake := app.Task(func(core.Step) {
		report(t.AdvanceTo(t.now))
		t.setAlarm()
	})
	phases := room.Phases()
	err := errors.Join(
		room.Add("timeline.advance", advance, app.In(app.Early), app.First(), app.Priority(100)),
		room.Add("timeline.wake", wake, app.In(phases[len(phases)-1]), app.Last(), app.Priority(-300)))
	if err != nil {
		return t, err
	}
	if t.room = room; t.window != nil {
		t.window.readClock()
	}
	return t, nil
}

// setAlarm has a room on demand wake for the next event.
func (t *Timeline) setAlarm() {
	if next, ok := t.Next(); ok {
		t.room.WakeAt(t.room.Now().Elapsed + next - t.now)
	}
}

// System returns a system that is some rules. They are added when it starts, and
// removed when it stops.
func System(rules ...Rule) app.Logic {
	rules = slices.Clone(rules)
	return app.Logic{Start: func(scope *app.Scope) error {
		t, err := Attach(scope.Room())
		if err != nil {
			return err
		}
		for _, rule := range rules {
			remove, err := t.add(rule, scope.Actor())
			if err != nil {
				return err
			}
			scope.Defer(remove)
		}
		return nil
	}}
}
