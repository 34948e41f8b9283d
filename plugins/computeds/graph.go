package computeds

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A graph is the computeds of one world, and what is left for them to do.
//
// A change reaches them in three steps. Take a write to a score that is under a
// Map, with a Sum and a Top over that:
//
//  1. The Map's derived subscription hears of the write, and puts its job on the
//     agenda.
//  2. In StageAggregate the agenda runs (agenda.go). The Map works the element
//     out, the Sum adds the difference, and the Top changes its members.
//  3. In StageReport, when logic has nothing left to do, the Sum's subscribers
//     get its result (outlet.go).
type graph struct {
	db      *database.DB
	nodes   int                             // how many were made
	derived map[database.AnyComponent]*node // the job that keeps each derived component
	catalog *catalog

	scheduler
	reporter
	retrier

	names *node // fires when a forged key may have come to name another entity

	arrivals        core.KeyMap[struct{}] // since the world last settled, if followsArrivals
	followsArrivals bool

	reader  *node   // whose function is running
	stack   []*node // the values being brought up to date
	peeking bool    // that is for observers, so reads go to shadows
}

func graphOf(db *database.DB) *graph {
	return database.Local(db, func(db *database.DB) *graph {
		g := &graph{db: db, derived: map[database.AnyComponent]*node{}, catalog: catalogOf(db)}
		g.catchUp = db.NewJob("computeds", database.StageAggregate, g.runJobs)
		g.report = db.NewJob("subscribers of computeds", database.StageReport, g.runPushes)
		g.retry = db.NewJob("retries of computeds", database.StageReport, g.runRetries)
		g.followNames()
		return g
	})
}

// followNames need not hear of spawns and destructions: the computed that is read by name tells of those.
func (g *graph) followNames() {
	g.names = &node{graph: g, name: "names"}
	g.db.Bound().Subscribe(func(core.Key) { g.names.invalidate() }, core.Derived())
	g.db.History().Subscribe(func(e database.HistoryEvent) {
		if e.Step == database.HistoryReplaced && (e.Reason == database.ByRestore || e.Reason == database.ByRewind) {
			g.names.invalidate()
		}
	}, core.Derived())
}

// noteChange is called for every change, whoever listens: if an observer could
// decide when the graph takes its turn, it could alter the simulation.
func (g *graph) noteChange() {
	g.report.Request()
	if len(g.jobs) != 0 && !g.running {
		g.catchUp.Request()
	}
}

// inTurn runs fn now or, inside a loop or a callback, in its turn among the
// queued changes. Either way, no change is then half announced. The call counts
// as derived code.
func (g *graph) inTurn(name string, fn func()) { g.deferred(name).Derived().Call(fn) }

// deferred returns a Deferred that loses no call: one that ErrCascade drops runs
// when the world next settles.
func (g *graph) deferred(name string) *database.Deferred[func()] {
	return database.NewDeferred(g.db, name, func(fn func()) { fn() }).OnDrop(func(fn func()) { g.db.AtSettle(name, fn) })
}

// initialize runs sync, which makes a new computed agree with the world. Inside a
// loop or a callback it runs again in its turn, because the change under way was
// planned without the computed's subscriptions.
func (g *graph) initialize(name string, sync func()) {
	if g.db.Held() {
		sync()
	}
	g.inTurn(name, sync)
}

// allocated returns the key under which a KeyMap knows an entity. For a forged key, it makes the
// names an input of the function that is running.
func (g *graph) allocated(key core.Key) core.Key {
	if key.IsForged() {
		g.names.track()
		key, _ = g.db.Resolve(key)
	}
	return key
}

// trackKey makes an entity's part an input of the function that is running, and returns its
// allocated key. A forged key can come to name any entity, so for that the whole is the input.
func (g *graph) trackKey(p *parts, key core.Key) core.Key {
	if key.IsForged() {
		p.whole.track()
		return g.allocated(key)
	}
	p.track(key.Bits())
	return key
}
