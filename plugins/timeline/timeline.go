package timeline

import (
	"errors"
	"fmt"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Timeline is a world's continuous time, and the rules that run in it. It
// belongs to the goroutine that owns the world.
type Timeline struct {
	db       *database.DB
	now      time.Duration
	undoTime *database.Undo[time.Duration] // puts back an earlier now
	rules    []*rule                       // in order; nil where one was removed
	queue    queue
	stamp    uint64 // counts changes to members

	pending bool  // some rule has predictions to make
	working bool  // in AdvanceTo or Next
	current entry // being run
	failure error // the first refusal since the last AdvanceTo

	budget    budget
	links     links
	unclaimed map[string]savedRule // restored for rules that are yet to be added; nil once it has advanced
	room      *app.Room            // nil unless one advances it

	window    *rewindWindow // nil unless the past is remembered
	stirred   bool          // the program has run since the time last moved, and so may have changed the world or taken a checkpoint
	replacing bool          // a restore or a rewind is removing entities, and is yet to put its own in place
	examined  int           // how many components have been searched for values
}

// Of returns the world's timeline, which starts at time zero on first use.
func Of(db *database.DB) *Timeline {
	return database.Local(db, func(db *database.DB) *Timeline {
		t := &Timeline{db: db, budget: budget{limit: defaultBudget}}
		t.undoTime = database.NewUndo(db, func(then time.Duration) { t.now = then })
		t.queue.fresh, t.queue.warm = t.fresh, t.warm
		if _, err := db.AddState(stateName, (*state)(t)); err != nil {
			panic("timeline: " + err.Error())
		}
		db.History().Subscribe(t.followHistory, core.Derived())
		t.includeValues()
		return t
	})
}

// Now returns the time that the world has reached: in a handler, that of its
// event. It is the time to write values at.
func (t *Timeline) Now() time.Duration { return t.now }

// AdvanceTo runs, in order, every event up to and including a moment, and settles
// the world after each. Advancing in one step or in many gives the same bits. It
// panics inside a loop, a callback or a handler.
//
// A case with a value that is not finite does not hold; AdvanceTo goes on to the
// end, and then returns [ErrNotFinite] for the first such. With [ErrBudget] it
// stops where it is.
func (t *Timeline) AdvanceTo(to time.Duration) error {
	t.mustBeAtRest("AdvanceTo")
	if to < t.now || to > Forever {
		return fmt.Errorf("timeline: cannot advance from %v to %v: time runs forwards, as far as Forever", t.now, to)
	}
	var err error
	t.work(func() {
		if unclaimed := t.unclaimed; unclaimed != nil { // it is the first since a restore
			if journal := t.db.Journal(); journal != nil {
				journal.OnRewind(func() { t.unclaimed = unclaimed })
			}
			t.unclaimed = nil
			t.endBrokenLinks()
			t.settle()
		}
		t.budget.restart(t.stamp)
		for e := &t.current; err == nil && t.queue.pop(to, e); {
			t.moveTo(e.at)
			err = t.rules[e.rule].happen(e)
		}
		if err == nil {
			t.moveTo(to)
		}
	})
	if t.failure != nil {
		err, t.failure = errors.Join(err, t.failure), nil
	}
	return err
}

// work settles and then calls fn. If a rule panics and a guard lets the world go
// on, whatever was half done is predicted again.
func (t *Timeline) work(fn func()) {
	finished := false
	t.working = true
	defer func() {
		if t.working = false; !finished {
			t.forgetPredictions()
		}
	}()
	t.settle()
	fn()
	finished = true
}

// Next returns a moment before which no event is due, as things stand, or false
// if none ever is. It may be early, but a loop that sleeps until then and
// advances will miss nothing. It panics where [Timeline.AdvanceTo] does.
func (t *Timeline) Next() (at time.Duration, ok bool) {
	t.mustBeAtRest("Next")
	t.work(func() { at, ok = t.queue.earliest() })
	return at, ok
}

func (t *Timeline) mustBeAtRest(call string) {
	if t.working || t.db.Held() {
		panic("timeline: " + call + " inside a handler, a loop or a callback: call it after that ends")
	}
}

func (t *Timeline) moveTo(moment time.Duration) {
	if moment == t.now {
		return
	}
	if t.db.Journal() != nil {
		t.leaveMoment(moment)
	}
	t.now = moment
	t.budget.restart(t.stamp)
}

// settle delivers the world's changes, and brings the predictions up to date.
func (t *Timeline) settle() {
	t.db.Settle()
	t.stirred = true
	if !t.pending {
		return
	}
	for _, r := range t.rules {
		if r != nil {
			r.refresh()
		}
	}
	t.pending = false
	t.queue.tidy()
}

// forgetPredictions has every rule start again from its groups.
func (t *Timeline) forgetPredictions() {
	for _, r := range t.rules {
		if r != nil {
			r.outdated, t.pending = true, true
		}
	}
	t.queue.restart(t.now)
	t.current.stamp = 0 // a handler may have rewound the world, and its event's members with it
}

func (t *Timeline) fresh(e *entry) bool {
	r := t.rules[e.rule]
	return r != nil && r.fresh(e)
}

// refuse keeps an error for AdvanceTo to return.
func (t *Timeline) refuse(err error) {
	if t.failure == nil {
		t.failure = err
	}
}
