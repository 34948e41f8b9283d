package computeds

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// A graph is the computeds of one world, and what is left for them to do.
//
// They catch up in rounds of the world's settling. Jobs, which keep collections
// and groups true, go first, a level in each round. Values are pushed only in a
// round that finds no job, so they never see the world half way.
type graph struct {
	db     *database.DB
	nodes  int         // how many were made
	levels map[int]int // of the readers of each derived component, by its id

	jobs, pushes agenda
	observed     []*node // pushes put off until the subscribers have had theirs
	scheduled    bool
	round        func() // made once, so that scheduling allocates nothing

	origin  database.Origin // of the changes since the last push
	changed bool

	reader *node   // whose function is running
	stack  []*node // the values being brought up to date
	peek   uint64  // nonzero, and new each time, while that is only for observers
	peeks  uint64
}

func graphOf(db *database.DB) *graph {
	return database.Local(db, func(db *database.DB) *graph {
		g := &graph{db: db, levels: map[int]int{}}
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
	g.schedule()
}

func (g *graph) schedule() {
	if !g.scheduled {
		g.scheduled = true
		g.db.AtSettle("computeds", g.round)
	}
}

func (g *graph) catchUp() {
	g.scheduled = false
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
	g.changed = false
	g.db.Relay(g.origin, g.push)
	finished = true
}

// runJobs runs the lowest level's jobs in order. It stops at one that feeds back
// to an earlier one, so that a loop counts towards the world's cascade limit.
func (g *graph) runJobs() {
	level, last := g.jobs[0].level, 0
	for len(g.jobs) != 0 && g.jobs[0].level == level && g.jobs[0].id > last {
		n := g.jobs.take()
		last = n.id
		n.runJob()
	}
}

func (g *graph) push() {
	for len(g.pushes) != 0 {
		switch n := g.pushes.take(); {
		case n.outlet.Subscribed():
			n.push()
		case n.outlet.Observed():
			g.observed = append(g.observed, n)
		}
	}
	observed := g.observed
	g.observed = g.observed[:0]
	g.pushToObservers(observed...)
	clear(observed)
}

func (g *graph) pushToObservers(nodes ...*node) {
	g.peeks++
	g.peek = g.peeks
	defer func() { g.peek = 0 }()
	for _, n := range nodes {
		n.push()
	}
}

// inTurn runs fn now or, inside a loop or a callback, in its turn among the
// queued changes. Either way, no change is then half announced.
func (g *graph) inTurn(name string, fn func()) {
	database.NewDeferred(g.db, name, func(fn func()) { fn() }).Call(fn)
}

// An agenda is a heap of nodes, by level and then by age. Inputs are made before
// what reads them, so that is an order in which each needs to run only once.
type agenda []*node

func (a *agenda) add(n *node) {
	if !n.listed {
		n.listed = true
		heap.Push(a, n)
	}
}

func (a *agenda) take() *node {
	n := (*a)[0]
	heap.Pop(a)
	n.listed = false
	return n
}

func (a *agenda) Len() int      { return len(*a) }
func (a *agenda) Swap(i, j int) { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *agenda) Push(n any)    { *a = append(*a, n.(*node)) }

func (a *agenda) Less(i, j int) bool {
	x, y := (*a)[i], (*a)[j]
	return cmp.Or(cmp.Compare(x.level, y.level), cmp.Compare(x.id, y.id)) < 0
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	n := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	return n
}

// A backlog is what a job has yet to look at, with the origin of each cause.
type backlog[T any] struct {
	items []backlogItem[T]
	next  int
}

type backlogItem[T any] struct {
	item   T
	origin database.Origin
}

// add also has the job run.
func (b *backlog[T]) add(job *node, item T) {
	b.items = append(b.items, backlogItem[T]{item, job.graph.db.Origin()})
	job.request()
}

// drain handles each item under its origin. After a panic it goes on with the
// next.
func (b *backlog[T]) drain(db *database.DB, handle func(T)) {
	for b.next < len(b.items) {
		it := b.items[b.next]
		b.next++
		db.Relay(it.origin, func() { handle(it.item) })
	}
	clear(b.items)
	b.items, b.next = b.items[:0], 0
}

func (b *backlog[T]) sort(compare func(a, b T) int) {
	slices.SortFunc(b.items[b.next:], func(x, y backlogItem[T]) int { return compare(x.item, y.item) })
}
