package reactive

import (
	"container/heap"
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

// A clock is a room's simulation time, as timers see it. It only ever advances
// by the length of a tick, so a restore or a rewind, which makes the room's time
// jump, leaves a timer that it does not replace with the wait that it had.
type clock struct {
	room     *app.Room
	asked    core.Step // the last in which every reactor asked for its next turn
	reactors []*reactor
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
		for _, r := range c.reactors {
			r.askForTurn()
		}
	})
}

func (c *clock) now() time.Duration { return c.room.Uptime() }

// lag returns how far the room's time is ahead. Saved times are the room's, which
// is saved with them.
func (c *clock) lag() time.Duration { return c.room.Now().Elapsed - c.now() }

// after returns the time when d will have passed. Times saturate, with room to
// spare for the sums that the app makes of them.
func (c *clock) after(d time.Duration) time.Duration { return c.now() + min(d, math.MaxInt64/2) }

// joinClock must precede the use of timers, and collecting.
func (r *reactor) joinClock() error {
	if r.clock != nil {
		return nil
	}
	room := r.scope.Room()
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
		c.reactors = append(c.reactors, r)
		r.atStop(func() {
			c.reactors = slices.DeleteFunc(slices.Clone(c.reactors), func(other *reactor) bool { return other == r })
		})
	}
	return nil
}

// askForTurn has an on-demand room tick when the system next has work.
func (r *reactor) askForTurn() {
	var wait time.Duration
	switch {
	case r.work.waiting():
	case len(r.timers.pending) != 0:
		wait = max(r.timers.pending[0].due-r.clock.now(), 0)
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

// A timer fires in its system's first turn at or after the time that it is due.
type timer struct {
	fire   func()
	origin database.Origin // of the event that it puts off, if any
	due    time.Duration
	serial uint64 // orders timers that are due together
	place  int    // in the heap, plus one; zero unless the timer is set
}

type timers struct {
	pending timerHeap
	serial  uint64
}

func (r *reactor) setTimer(t *timer, due time.Duration) {
	r.timers.serial++
	t.due, t.serial = due, r.timers.serial
	if t.place == 0 {
		heap.Push(&r.timers.pending, t)
	} else {
		heap.Fix(&r.timers.pending, t.place-1)
	}
	r.expectTurn()
}

func (r *reactor) saveTimer(t *timer, key core.Key) savedItem {
	return savedItem{Key: key, At: t.due + r.clock.lag(), Serial: t.serial, Origin: t.origin}
}

func (r *reactor) restoreTimer(t *timer, saved savedItem) {
	r.cancelTimer(t)
	t.due, t.serial, t.origin = saved.At-r.clock.lag(), saved.Serial, saved.Origin
	heap.Push(&r.timers.pending, t)
}

// resumeTimers must follow the restoring of timers.
func (r *reactor) resumeTimers(serial uint64) {
	for _, t := range r.timers.pending {
		serial = max(serial, t.serial)
	}
	if r.timers.serial = serial; r.clock != nil {
		r.askForTurn()
	}
}

func (r *reactor) cancelTimer(t *timer) {
	if t.place != 0 {
		heap.Remove(&r.timers.pending, t.place-1)
	}
}

// fireTimers leaves those that are set meanwhile for the next turn, so it ends.
func (r *reactor) fireTimers() {
	for end := r.timers.serial; len(r.timers.pending) != 0; {
		t := r.timers.pending[0]
		if t.due > r.clock.now() || t.serial > end || !r.scope.Active() {
			return
		}
		r.cancelTimer(t)
		r.handle(t.origin, t.fire)
	}
}

// timerHeap implements [heap.Interface].
type timerHeap []*timer

func (h *timerHeap) Len() int { return len(*h) }

func (h *timerHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return a.due < b.due || a.due == b.due && a.serial < b.serial
}

func (h *timerHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
	*h = append(*h, t)
	t.place = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.place = nil, (*h)[:last], 0
	return t
}
