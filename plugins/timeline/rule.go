package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// maxGroups is how many groups a [Rule] may be for.
const maxGroups = 4

// A Rule predicts a condition for each of its cases, and runs handlers as that
// begins and ends. A case is one member from each group in For.
type Rule struct {
	// Name is unique in the world. It identifies the rule in saves and errors.
	Name string
	// For is from one to four groups; see [Cases].
	For []database.Members
	// Near, if set, spares a rule over pairs the ones that are far apart.
	Near Reach
	// Predict says when the condition holds. It must change nothing, and depend
	// on nothing that can change but what it gets from [Read]: not on the time.
	Predict func(*Case) Prediction

	// Begin runs at the first nanosecond at which the condition holds.
	Begin func(Event)
	// End runs at the first at which it no longer does, or a member has left.
	End func(Event)
	// Repeat, if set, runs instead of Begin when the case last began no more than
	// RepeatWithin ago. It is where a ball that bounces ever faster comes to rest.
	Repeat func(Event)
	// RepeatWithin is a microsecond by default.
	RepeatWithin time.Duration
}

// Cases lists the groups of a [Rule]. A case never has one entity twice, and where
// a group is listed more than once, its members come in the order of their keys:
// Cases(balls, balls) is every pair of balls, once.
func Cases(groups ...database.Members) []database.Members { return groups }

// An Event is a case beginning or ending.
type Event struct {
	At time.Duration
	// Left says that the case ends because a member has left its group. That
	// member may no longer be alive.
	Left bool

	keys keys
}

// Key returns the member from the rule's group of that index, as [Case.Key] does.
func (e Event) Key(member int) core.Key {
	if uint(member) >= maxGroups || e.keys[member].IsZero() {
		panic(fmt.Sprintf("timeline: the event has no member %d: count its rule's groups from 0", member))
	}
	return e.keys[member]
}

type keys [maxGroups]core.Key

func (k keys) compare(other keys) int { return slices.CompareFunc(k[:], other[:], core.Key.Compare) }

// A rule is a Rule at work in a timeline.
type rule struct {
	Rule
	timeline *Timeline
	index    int32
	arity    int
	actor    *core.Actor
	owner    *core.Actor // what traces name: the actor of its system or, with none, its own
	grid     *grid       // nil without Near
	subject  Case        // reused for every prediction
	latest   Prediction
	reads    []bool // by component id
	cleanups []func()
	warmer
	membership
	progress
	progressUndo
}

// Add starts a rule, from now until remove is called. Cases that hold already
// begin at the next [Timeline.AdvanceTo]; those that are active at the removal get
// no End. Events of one moment run in the order in which their rules were added.
func (t *Timeline) Add(definition Rule) (remove func(), err error) { return t.add(definition, nil) }

// add takes the actor of the system that the rule belongs to, or nil.
func (t *Timeline) add(definition Rule, system *core.Actor) (remove func(), err error) {
	if err := definition.check(t); err != nil {
		return nil, fmt.Errorf("timeline: cannot add rule %q: %w", definition.Name, err)
	}
	r := &rule{Rule: definition, timeline: t, index: int32(len(t.rules)), arity: len(definition.For)}
	r.For, r.RepeatWithin = slices.Clone(r.For), cmp.Or(r.RepeatWithin, time.Microsecond)
	r.actor, r.subject.rule = t.db.Hub().NewActor(fmt.Sprintf("rule %q", r.Name)), r
	r.owner = cmp.Or(system, r.actor)
	if r.Near != nil {
		if r.grid, err = r.Near.newGrid(r); err != nil {
			return nil, fmt.Errorf("timeline: cannot add rule %q: %w", r.Name, err)
		}
	}
	r.prepareUndo(t.db)
	r.load(t.unclaimed[r.Name])
	delete(t.unclaimed, r.Name)
	r.watchGroups()
	t.includeValues()
	t.rules, t.pending, r.outdated = append(t.rules, r), true, true
	return sync.OnceFunc(func() {
		t.rules[r.index] = nil
		for _, cleanup := range r.cleanups {
			cleanup()
		}
	}), nil
}

func (d *Rule) check(t *Timeline) error {
	switch {
	case d.Name == "":
		return errors.New("it has no Name")
	case slices.ContainsFunc(t.rules, func(r *rule) bool { return r != nil && r.Name == d.Name }):
		return errors.New("another rule has that name")
	case len(d.For) < 1 || len(d.For) > maxGroups:
		return fmt.Errorf("it is For %d groups: want 1 to %d", len(d.For), maxGroups)
	case slices.ContainsFunc(d.For, func(g database.Members) bool { return g == nil || g.DB() != t.db }):
		return errors.New("one of its groups is nil, or belongs to another world")
	case d.Near != nil && len(d.For) != 2:
		return fmt.Errorf("it is For %d groups, and Near is only for pairs", len(d.For))
	case d.Predict == nil:
		return errors.New("it has no Predict")
	case d.Begin == nil && d.End == nil && d.Repeat == nil:
		return errors.New("it has no handler")
	case d.RepeatWithin < 0 || d.RepeatWithin > Forever:
		return fmt.Errorf("its RepeatWithin is %v: want 0 to Forever", d.RepeatWithin)
	}
	return nil
}

func (r *rule) describe(k *keys) string {
	n := r.arity
	for k[n-1].IsZero() {
		n--
	}
	return fmt.Sprintf("rule %q for %v", r.Name, slices.Clone(k[:n]))
}

func (r *rule) refuse(k *keys, err error) {
	if t := r.timeline; t.failure == nil {
		t.refuse(fmt.Errorf("timeline: %s at %v: %w", r.describe(k), t.now, err))
	}
}

func (r *rule) run(handler func(Event), event Event) {
	run := func() { r.actor.Run(func() { handler(event) }) }
	if r.owner != r.actor && r.timeline.db.Hub().Tracing() {
		r.owner.Run(run)
	} else {
		run()
	}
}

// happen runs a fresh entry, whose time it is.
func (r *rule) happen(e *entry) error {
	if e.what == crossing {
		r.grid.cross(r.id(e.keys[0]))
		return nil
	}
	if e.what == nearing {
		r.predictBeginning(&e.keys, r.nearestImage(&e.keys))
		return nil
	}
	// A pair may have been predicted twice, so the entry may ask for what is so.
	active := r.find(&e.keys, e.what == ending)
	if (active != nil) == (e.what == beginning) {
		return nil
	}
	t := r.timeline
	event, handler := Event{At: e.at, keys: e.keys}, r.End
	if active != nil {
		event.Left = active.left
		r.end(active)
	} else {
		if err := t.budget.spend(r, &e.keys); err != nil {
			t.queue.push(e)
			return err
		}
		if handler = r.Begin; r.Repeat != nil && r.repeats(&e.keys) {
			handler = r.Repeat
		}
		r.begin(&e.keys)
	}
	if handler != nil {
		r.run(handler, event)
		t.settle()
	}
	// If a member was changed, that has led to a new prediction already.
	if e.what == beginning && t.fresh(e) {
		r.predictEnd(&e.keys)
	}
	return nil
}
