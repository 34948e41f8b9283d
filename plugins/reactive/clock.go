package reactive

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const clockName = "reactive.clock"

// Plugin adds the system "reactive.clock", which wakes an [app.OnDemand] room
// for timers, and keeps it ticking until every system with work waiting has had its
// turn. A room that lacks that system gets it when it is first needed.
var Plugin = app.NewPlugin("reactive", app.System(clockName, newClockSystem, clockPlace()...))

// clockPlace is late in the tick, when most systems have done their work.
func clockPlace() []app.SystemOption {
	return []app.SystemOption{app.In(app.Output), app.Last(), app.Priority(-200)}
}

// A clock gives turns to a room's systems that have work waiting.
type clock struct {
	room     *app.Room
	asked    core.Step  // the last in which every reactor asked for its next turn
	reactors []*reactor // whose turns come with ticks
	pausable []*reactor
}

func clockOf(room *app.Room) *clock {
	return database.Local(room.DB(), func(*database.DB) *clock {
		return &clock{room: room}
	})
}

func newClockSystem(room *app.Room) app.Logic {
	c := clockOf(room)
	return app.Task(func(core.Step) {
		c.asked = room.Now()
		for _, r := range c.pausable {
			r.setPaused(!r.scope.Active())
		}
		for _, r := range c.reactors {
			r.askForTurn()
		}
	})
}

// A systemTime is simulation time as one system's timers see it. It advances by the length of each
// tick, unless it is paused. A restore, which makes the room's time jump, so leaves a timer that it
// does not replace with the wait that it had. A rewind takes it back if the system is saved.
type systemTime struct {
	offset time.Duration // from the room's uptime; while paused, the time itself
	paused bool
	origin *time.Duration // nil unless saved times count from this, and not by the room's clock
}

func (r *reactor) now() time.Duration {
	if r.paused {
		return r.offset
	}
	return r.room.Uptime() + r.offset
}

func (r *reactor) setPaused(paused bool) {
	if paused == r.paused {
		return
	}
	r.touch(clockEntry)
	now := r.now()
	r.paused = paused
	r.offset += now - r.now()
}

// lag returns how far saved times are ahead of the system's. They are the room's, which
// is saved with them.
func (r *reactor) lag() time.Duration {
	if r.origin != nil {
		return -*r.origin
	}
	return r.room.Now().Elapsed - r.now()
}

// countingFrom calls fn, in which saved times count from origin.
func (r *reactor) countingFrom(origin time.Duration, fn func()) {
	outer := r.origin
	defer func() { r.origin = outer }()
	r.origin = &origin
	fn()
}

// after returns the time when d will have passed. Times saturate, with room to
// spare for the sums that the app makes of them.
func (r *reactor) after(d time.Duration) time.Duration { return r.now() + min(d, math.MaxInt64/2) }

// joinClock must precede the use of timers, and collecting.
func (r *reactor) joinClock() error {
	if r.clock != nil {
		return nil
	}
	room := r.room
	phases := map[string]app.Phase{}
	for _, info := range room.DescribeSystems() {
		phases[info.Name] = info.Phase
	}
	if _, ok := phases[clockName]; !ok {
		// A room that is stopping has no more ticks, and so no need of it.
		if err := room.Add(clockName, newClockSystem(room), clockPlace()...); err != nil && !errors.Is(err, app.ErrStopped) {
			return err
		}
	}
	c := clockOf(room)
	r.clock = c
	// No amount of ticking brings the turn of a system in another phase.
	if slices.Contains(room.Phases(), phases[r.scope.Actor().Name()]) {
		r.enlist(&c.reactors)
	}
	if r.pauses {
		r.enlist(&c.pausable)
		r.setPaused(!r.scope.Active())
	}
	return nil
}

// enlist puts the system in a list until it stops.
func (r *reactor) enlist(list *[]*reactor) {
	*list = append(*list, r)
	r.atStop(func() {
		*list = slices.DeleteFunc(slices.Clone(*list), func(other *reactor) bool { return other == r })
	})
}

// askForTurn has an on-demand room tick when the system next has work.
func (r *reactor) askForTurn() {
	var wait time.Duration
	switch {
	case r.work.waiting():
	case r.timers.first() != nil:
		wait = max(r.timers.first().due-r.now(), 0)
	default:
		return
	}
	if room := r.clock.room; r.scope.Active() {
		room.WakeAt(room.Now().Elapsed + wait)
	}
}

// expectTurn says that the system has new work. The clock's own system will ask
// for a turn, unless it has run in this tick already.
func (r *reactor) expectTurn() {
	if c := r.clock; c != nil && c.asked == c.room.Now() {
		r.askForTurn()
	}
}

// setTimer must follow a touch of the timer's entry.
func (r *reactor) setTimer(t *timer, due time.Duration) {
	r.touch(clockEntry)
	r.timers.serial++
	r.timers.set(t, due, r.timers.serial)
	r.expectTurn()
}

func (r *reactor) saveTimer(t *timer, key core.Key) savedItem {
	return savedItem{Key: key, At: t.due + r.lag(), Serial: t.serial, Origin: t.origin}
}

func (r *reactor) restoreTimer(t *timer, saved savedItem) {
	t.origin = saved.Origin
	r.timers.set(t, saved.At-r.lag(), saved.Serial)
}

// resumeTimers must follow the restoring of timers.
func (r *reactor) resumeTimers(serial uint64) {
	r.touch(clockEntry)
	if r.timers.serial = max(serial, r.timers.newest()); r.clock != nil {
		r.askForTurn()
	}
}

// fireTimers leaves those that are set meanwhile for the next turn, so it ends.
func (r *reactor) fireTimers() {
	for end := r.timers.serial; ; {
		t := r.timers.first()
		if t == nil || t.due > r.now() || t.serial > end || !r.scope.Active() {
			return
		}
		r.touch(t.entry)
		r.timers.cancel(t)
		r.handle(t.origin, func() { t.fire(t) })
	}
}
