package computeds

import (
	"cmp"
	"container/heap"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file orders the jobs, so that each needs to run only once in a settling,
// and so that logic finds as many computeds true as can be.
//
// A job's level is the longest chain of computed groups and derived components
// that leads to it. Levels run lowest first, and each has two phases:
//
//	low := Filter(all, hp, isLow)    // level 0: its test, and then its members
//	hps := Map(all, hp, same)        // level 0: its elements
//	weak := Map(low, hp, same)       // level 1: it never sees what isLow refused
//
// Here hps is true before low changes its members, although it was made later.
// That matters because "removing" is the one event that logic hears at once.

// A phase is the part of a level in which a job runs.
type phase int

const (
	elementsPhase phase = iota // mappings, totals and the order of rankings
	membersPhase               // who is in a computed group
	phases
)

const (
	// repairLevel is added to the level of a job that must follow all ordinary ones.
	repairLevel = 1 << 20
	// loopStep is added to the step of a job that keeps feeding back, once the agenda has
	// been started again maxRestarts times. A loop that never ends then starves no other job.
	loopStep    = 1 << 28
	maxRestarts = 32
)

// A scheduler is the part of a graph that runs jobs.
type scheduler struct {
	catchUp *database.Job // runs the agenda, in StageAggregate
	jobs    agenda
	batch   []task // the groups of one level, while their members change
	running bool   // catchUp is running, and will find the jobs that are added
	wrote   bool   // a derived component was written since catchUp began

	restarts int // how often feedback has ended catchUp, since the agenda was empty

	topology uint64 // changes whenever a level may have
	ordered  uint64 // the topology for which the agenda was last ordered
}

// request has a job run when the world settles.
func (n *node) request() {
	if !n.listed {
		n.graph.jobs.add(n, n.step())
	}
	n.graph.noteChange()
}

// step returns a job's place in the order, before age is counted.
func (n *node) step() int {
	level := n.level()
	if n.repairs {
		level += repairLevel
	}
	return level*int(phases) + int(n.phase)
}

// level returns the level in which n becomes true. A function's input counts only
// if it is older than the function, so that feedback makes no cycle here.
func (n *node) level() int {
	g := n.graph
	if n.leveledAt == g.topology+1 {
		return n.cachedLevel
	}
	n.leveledAt, n.cachedLevel = g.topology+1, 0
	follow := func(source *node) {
		level := source.level()
		if source.phase == membersPhase || source.repairs {
			level++
		}
		n.cachedLevel = max(n.cachedLevel, level)
	}
	for _, source := range n.upstream {
		follow(source)
	}
	for _, c := range n.components {
		if source := g.derived[c]; source != nil {
			follow(source)
		}
	}
	for _, in := range n.inputs {
		if in.id < n.id {
			follow(in.node)
		}
	}
	return n.cachedLevel
}

// runJobs runs the agenda in order. It returns to the database early in two cases:
// before a new level if a derived component was written, so that the write is
// delivered first; and when a job feeds back to an earlier one, so that a loop
// counts towards the cascade limit.
func (g *graph) runJobs() {
	hub := g.db.Hub()
	cause := hub.Cause()
	if g.ordered != g.topology {
		g.ordered = g.topology
		for i := range g.jobs {
			g.jobs[i].step = g.jobs[i].node.step()
		}
		heap.Init(&g.jobs)
	}
	g.running, g.wrote = true, false
	for last := (task{step: -1}); len(g.jobs) != 0; {
		next := g.jobs[0]
		if next.compare(last) <= 0 {
			if g.restarts++; g.restarts <= maxRestarts || next.step >= loopStep || last.node.repairs {
				break
			}
			g.jobs[0].step += loopStep
			heap.Fix(&g.jobs, 0)
			continue
		}
		if g.wrote && next.step/int(phases) != last.step/int(phases) {
			break
		}
		if last = next; next.node.phase == membersPhase {
			g.changeMembers(next.step)
		} else {
			hub.SetCause(g.jobs.take().cause)
			next.node.traceUpdate()
			next.node.job()
		}
	}
	g.running = false
	if hub.SetCause(cause); len(g.jobs) != 0 {
		g.catchUp.Request()
	} else {
		g.restarts = 0
	}
}

// changeMembers changes all the groups of a level as a bulk change would: every
// "removing" comes before any member leaves or joins.
func (g *graph) changeMembers(step int) {
	for len(g.jobs) != 0 && g.jobs[0].step == step {
		g.batch = append(g.batch, g.jobs.take())
	}
	for _, t := range g.batch {
		t.node.prepare()
	}
	for _, t := range g.batch {
		hub := g.db.Hub()
		cause := hub.Cause()
		hub.SetCause(t.cause)
		t.node.traceUpdate()
		hub.SetCause(cause)
		t.node.job()
	}
	clear(g.batch)
	g.batch = g.batch[:0]
}

// An agenda is a heap of nodes, by step and then by age. Inputs are made before
// what reads them, so within a step the older goes first.
type agenda []task

// A task is a node's place on an agenda.
type task struct {
	node     *node
	step, id int
	cause    core.SpanID
}

func (t task) compare(other task) int {
	return cmp.Or(cmp.Compare(t.step, other.step), cmp.Compare(t.id, other.id))
}

func (a *agenda) add(n *node, step int) {
	if !n.listed {
		n.listed = true
		*a = append(*a, task{n, step, n.id, n.graph.db.Hub().Cause()})
		heap.Fix(a, len(*a)-1)
	}
}

func (a *agenda) take() task {
	t := (*a)[0]
	heap.Pop(a)
	t.node.listed = false
	return t
}

func (a *agenda) Len() int           { return len(*a) }
func (a *agenda) Less(i, j int) bool { return (*a)[i].compare((*a)[j]) < 0 }
func (a *agenda) Swap(i, j int)      { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }

// Push and Pop pass no task, because one in an interface would be allocated.
func (a *agenda) Push(any) {}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	(*a)[last], *a = task{}, (*a)[:last]
	return nil
}
