package computeds

import (
	"github.com/shoal-ecs/shoal/database"
)

// A graph is the computeds of one world, and what is left for them to do.
//
// They catch up in rounds of the world's settling. Jobs, which keep collections
// and groups true, go first, a level in each round. Values are pushed only in a
// round that finds no job, so they never see the world half way.
type graph struct {
	db      *database.DB
	nodes   int // how many were made
	derived map[database.AnyComponent]derivation
	catalog catalog

	jobs, pushes agenda
	observed     []*node // shadows, which wait until the values are up to date
	scheduled    bool
	round        func() // made once, so that scheduling allocates nothing

	patient []func() // wait for a round in which nothing changes
	quiet   bool     // nothing has since the last round

	origin  database.Origin // of the changes since the last push
	changed bool

	reader  *node   // whose function is running
	stack   []*node // the values being brought up to date
	peeking bool    // that is for observers, so reads go to shadows
}

func graphOf(db *database.DB) *graph {
	return database.Local(db, func(db *database.DB) *graph {
		g := &graph{db: db, derived: map[database.AnyComponent]derivation{}}
		g.round = g.catchUp
		return g
	})
}

// noteChange is called for every change, whoever listens: if an observer could
// decide when the graph takes its turn, it could alter the simulation.
func (g *graph) noteChange() {
	if origin := g.db.Origin(); !g.changed || origin == database.Live {
		g.origin, g.changed = origin, true
	}
	g.quiet = false
	g.schedule()
}

// whenQuiet has fn called after the jobs, and before values are pushed. It waits
// a further round for other plugins, whose derived components jobs may read.
func (g *graph) whenQuiet(fn func()) {
	g.patient = append(g.patient, fn)
	g.noteChange()
}

func (g *graph) schedule() {
	if !g.scheduled {
		g.scheduled = true
		g.db.AtSettle("computeds", g.round)
	}
}

func (g *graph) catchUp() {
	g.scheduled = false
	defer g.db.Hub().SetCause(g.db.Hub().Cause())
	finished := false
	defer func() {
		if !finished { // there were jobs, or a function panicked
			g.schedule()
		}
	}()
	if len(g.jobs) != 0 {
		g.runJobs()
		return
	}
	if len(g.patient) != 0 {
		g.runPatient()
		return
	}
	g.changed = false
	g.db.WithOrigin(g.origin, g.push)
	finished = true
}

func (g *graph) runPatient() {
	if !g.quiet {
		g.quiet = true
		return
	}
	for len(g.patient) != 0 {
		g.patient[0]() // if it panics, it is called again for the rest of its backlog
		g.patient = g.patient[1:]
	}
}

// runJobs runs the lowest level's jobs in order. It stops at one that feeds back
// to an earlier one, so that a loop counts towards the world's cascade limit.
func (g *graph) runJobs() {
	level, last := g.jobs[0].level, 0
	for len(g.jobs) != 0 && g.jobs[0].level == level && g.jobs[0].id > last {
		n := g.jobs.take()
		last = n.id
		g.db.Hub().SetCause(n.cause)
		n.runJob()
	}
}

func (g *graph) push() {
	for len(g.pushes) != 0 {
		if n := g.pushes.take(); n.isShadow {
			g.observed = append(g.observed, n)
		} else {
			g.db.Hub().SetCause(n.cause)
			n.push()
		}
	}
	observed := g.observed
	g.observed = g.observed[:0]
	g.pushToObservers(observed...)
	clear(observed)
}

func (g *graph) pushToObservers(nodes ...*node) {
	g.peeking = true
	defer func() { g.peeking = false }()
	for _, n := range nodes {
		n.push()
	}
}

// inTurn runs fn now or, inside a loop or a callback, in its turn among the
// queued changes. Either way, no change is then half announced.
func (g *graph) inTurn(name string, fn func()) {
	database.NewDeferred(g.db, name, func(fn func()) { fn() }).Call(fn)
}
