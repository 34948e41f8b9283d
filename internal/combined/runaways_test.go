package combined

// ErrCascade stops a room when its tick ends, but until then the world can be used.
// So runaways are kept for the last tick of each room, which holds many of them
// among ordinary operations. The trial then ends, or resumes from a save.
//
// A runaway is a callback that causes itself again, through an entity of its own.
// It also makes one random operation in each generation. Only the last of those can
// be dropped, in whole or in part, so the model accepts either outcome for it. All
// the rest of the world, and all derived state, must be as the model says.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

const cascadeLimit = 24

type (
	Fuel    int
	Burning struct{}
)

// A runaway starts a cascade that goes on for as long as again returns true. It
// returns the function that ends its subscriptions.
type runaway struct {
	name  string
	start func(tr *trial, engine core.Key, again func() bool) (stop func())
}

var runaways = []runaway{
	{"deferred calls", func(tr *trial, _ core.Key, again func() bool) func() {
		var loop *database.Deferred[struct{}]
		loop = database.NewDeferred(tr.DB, "runaway", func(struct{}) {
			if again() {
				loop.Call(struct{}{})
			}
		})
		loop.Call(struct{}{})
		return func() {}
	}},
	{"structural changes", func(tr *trial, engine core.Key, again func() bool) func() {
		burning := database.Register[Burning](tr.DB)
		stop := burning.Events().Subscribe(func(e database.ValueEvent[Burning]) {
			switch {
			case e.Type == database.Removing || !again():
			case e.Type == database.Added:
				burning.Remove(engine)
			default:
				burning.Set(engine, Burning{})
			}
		})
		burning.Set(engine, Burning{})
		return stop
	}},
	{"changed", func(tr *trial, engine core.Key, again func() bool) func() {
		stop := tr.fuel().Changed().Subscribe(func(e database.ValueEvent[Fuel]) {
			if again() {
				tr.fuel().Set(engine, e.Value+1)
			}
		})
		tr.fuel().Set(engine, 1)
		return stop
	}},
	{"a filter", func(tr *trial, engine core.Key, again func() bool) func() {
		engines := groups.New(tr.DB, groups.With(tr.fuel()))
		fuelled := computeds.Filter(engines, tr.fuel(), func(f Fuel) bool { return f > 0 })
		stop := tr.flipFuel(fuelled, engine, again)
		return func() {
			stop()
			fuel, _ := tr.fuel().Get(engine)
			expect("being in the runaway's filter", engine, fuelled.Contains(engine), fuel > 0)
			fuelled.Close()
			engines.Release()
		}
	}},
	{"a ranking", func(tr *trial, engine core.Key, again func() bool) func() {
		rival, engines := tr.Spawn(tr.fuel().Of(1)), groups.New(tr.DB, groups.With(tr.fuel()))
		amounts := computeds.Map(engines, tr.fuel(), func(f Fuel) Fuel { return f })
		fullest := computeds.Top(amounts, 1, computeds.Descending)
		stop := tr.flipFuel(fullest, engine, again)
		return func() {
			stop()
			fuel, _ := tr.fuel().Get(engine)
			expect("leading the runaway's ranking", engine, fullest.Contains(engine), fuel > 1)
			fullest.Close()
			amounts.Close()
			engines.Release()
			tr.Destroy(rival)
		}
	}},
}

func (tr *trial) fuel() *database.Component[Fuel] { return database.Register[Fuel](tr.DB) }

// flipFuel empties the engine whenever it joins a set, and fills it whenever it leaves.
func (tr *trial) flipFuel(set database.Members, engine core.Key, again func() bool) (stop func()) {
	stop = set.Events().Subscribe(func(e database.Event) {
		switch {
		case e.Key != engine || e.Type == database.Removing || !again():
		case e.Type == database.Added:
			tr.fuel().Set(engine, 0)
		default:
			tr.fuel().Set(engine, 2)
		}
	})
	tr.fuel().Set(engine, 2)
	return stop
}

// lastTick ends the room with runaways.
func (tr *trial) lastTick() {
	tr.trail = tr.trail[:0]
	tr.model.tick++
	tr.model.burn()
	tr.script = func() {
		for range 1 + tr.pace/100 {
			tr.play(tr.dice.IntN(24))
			tr.runAway(oneOf(tr.dice, runaways...))
		}
		tr.play(tr.dice.IntN(24))
		tr.settleAndVerify()
	}
	err := tr.room.Step()
	tr.script = nil
	// A check that fails is a panic, which the room joins to the cascade's error.
	if _, panicked := errors.AsType[*core.PanicError](err); panicked || !errors.Is(err, database.ErrCascade) {
		panic(fmt.Errorf("a tick with runaways ends in: %w", withStack(err)))
	}
}

func (tr *trial) runAway(r runaway) {
	tr.settle()
	tr.trail = append(tr.trail, call{name: "run away through " + r.name})
	var steps []database.HistoryStep
	stopListening := tr.History().Subscribe(func(e database.HistoryEvent) {
		if e.Reason == database.ByCascade {
			steps = append(steps, e.Step)
		}
	})
	if tr.dice.IntN(2) == 0 {
		tr.armLate(oneOf(tr.dice, subscriberSites...), tr.dice.IntN(cascadeLimit/2))
	}
	engine, before, generations := tr.Spawn(tr.fuel().Of(0)), tr.model, 0
	stop := r.start(tr, engine, func() bool {
		if len(steps) == 0 {
			before = tr.model.clone()
			tr.operate()
		}
		generations++
		return generations <= 4*cascadeLimit
	})
	tr.Settle()
	tr.probe.disarm()
	stop()
	stopListening()
	want := []database.HistoryStep{database.HistoryChanging, database.HistoryReplaced, database.HistorySettled}
	if generations > 4*cascadeLimit || !slices.Equal(steps, want) {
		panic(fmt.Errorf("a runaway took %d generations, and the history's steps were %v", generations, steps))
	}
	tr.Destroy(engine)
	tr.Settle()
	tr.model = tr.outcome(before, tr.model)
	tr.cascades++
	tr.tally.meet("runaway through " + r.name)
	tr.verify()
}

// outcome returns the model that takes each entity, and each relation, from after
// the last operation if the world has it so, and otherwise from before.
func (tr *trial) outcome(before, after *model) *model {
	m := after.clone()
	m.entities = slices.DeleteFunc(m.entities, func(e entity) bool { return !tr.Alive(e.key) && before.find(e.key) == nil })
	for _, old := range before.entities {
		switch e := m.find(old.key); {
		case e == nil && tr.Alive(old.key):
			m.entities, m.dead = append(m.entities, old), before.dead
		case e != nil && tr.difference(e) != nil:
			*e = old
		}
	}
	for i := range m.entities { // how many rounds of "changed" logic heard is not foretold
		const digits = scarSetUp - 1
		e := &m.entities[i]
		scars, _ := tr.scars.Get(e.key)
		e.scars, e.written = e.scars&^digits|scars&digits, false
	}
	if len(m.entities) != len(after.entities) { // a spawn or a destruction was dropped, and so were its links
		m.parents, m.aims = before.parents, before.aims
	}
	if slices.ContainsFunc(m.entities, func(e entity) bool { p, _ := tr.tree.Parent(e.key); return p != m.parent(e.key) }) {
		m.parents = before.parents
	}
	if slices.ContainsFunc(m.entities, func(e entity) bool {
		return !slices.Equal(slices.Collect(tr.aims.Targets(e.key)), m.aims.targets(nil, e.key))
	}) {
		m.aims = before.aims
	}
	return m
}

// difference returns the first check of an entity's own components that fails.
func (tr *trial) difference(e *entity) (failure any) {
	defer func() { failure = recover() }()
	tr.verifyComponents(e)
	return nil
}
