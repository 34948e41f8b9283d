package computeds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ErrCycle goes to the world's error handler, with the names along the cycle,
// when a value needs itself. The read that closes the cycle gets the value's
// last result. It also goes there, with the keys, when the links of a roll-up form a cycle.
var ErrCycle = errors.New("computeds: cycle")

// A node is a vertex of the graph, and one of three things: a value, which has
// compute; a job; or, with neither, a signal that some structure has changed.
//
// A change alerts everything downstream, which is cheap, and runs nothing. A
// read then works upstream, and runs only what has an input that really differs.
type node struct {
	graph *graph
	name  string
	id    int

	compute  func() (differs bool)
	value    *value // of a value or its shadow
	shadow   *node  // of a value that an observer has needed
	isShadow bool

	job     func()
	prepare func() // runs before the job, in membersPhase
	phase   phase
	repairs bool // it is the job of a derived component

	partOf *parts // nil unless it is the signal of a part
	part   uint64

	upstream    []*node                 // the computeds that it follows other than by reading
	components  []database.AnyComponent // those that it maps
	cachedLevel int
	leveledAt   uint64 // graph.topology when cachedLevel was worked out, plus one

	sources []string // for Describe: what it follows other than by reading
	retired bool     // for Describe: it has been closed
	peek    peeker   // for Peek; nil unless it has contents

	inputs  []input
	readers map[*node]struct{} // their order is lost in the agendas
	version uint64

	dirty       bool // it must run
	suspect     bool // an input may differ
	alerted     bool // its readers know that it may differ
	listed      bool // it is on an agenda
	busy        bool // it is running
	owesPush    bool // it panicked when it should have been pushed
	awaitsRetry bool // it is in graph.retries
	feedsBack   bool // it has an input that is newer, and so may be made from it
}

// An input is a node that was read, and its version at the time.
type input struct {
	*node
	seen uint64
}

func (g *graph) newNode(name string, upstream ...*node) *node {
	g.nodes++
	return &node{graph: g, name: name, id: g.nodes, upstream: upstream}
}

func (g *graph) newJob(name string, job func(), upstream ...*node) *node {
	n := g.newNode(name, upstream...)
	n.job = job
	return n
}

// invalidate says that a value must run again, or that a signal has fired.
func (n *node) invalidate() {
	n.dirty = true
	if !n.alerted || n.shadow != nil { // else it is one more change of a run
		n.alert()
		n.spoilShadow()
	}
	n.graph.noteChange()
}

func (n *node) spoilShadow() {
	if n.shadow != nil {
		n.shadow.dirty = true
		n.shadow.alert()
	}
}

func (n *node) alert() {
	if n.alerted {
		return
	}
	n.alerted = true
	n.spoilShadow()
	switch {
	case n.job != nil:
		n.graph.jobs.add(n, n.step())
	case n.value != nil:
		n.graph.pushes.add(n, 0)
	}
	for reader := range n.readers {
		reader.suspect = true
		reader.alert()
	}
}

// track makes a signal an input of the function that is running, if one is.
func (n *node) track() {
	if n.graph.reader != nil {
		n.read()
	}
}

// read brings n up to date, as an input of the function that is running.
func (n *node) read() {
	reader := n.graph.reader
	if _, known := n.readers[reader]; known || reader == nil {
		n.update()
		return
	}
	if n.readers == nil {
		n.readers = map[*node]struct{}{}
	}
	// Link first, so that a reader whose input panics still hears from it.
	n.readers[reader] = struct{}{}
	place := len(reader.inputs)
	reader.inputs = append(reader.inputs, input{node: n})
	n.update()
	reader.inputs[place].seen = n.version
	if reader.job != nil {
		n.graph.topology++
		reader.feedsBack = reader.feedsBack || n.id > reader.id
	}
}

func (n *node) update() {
	g := n.graph
	switch {
	case n.busy:
		g.reportCycle(n)
		return
	case !n.stale():
		return
	}
	outer := g.reader
	g.reader, g.stack = n, append(g.stack, n)
	n.busy, n.alerted = true, false
	defer func() {
		last := len(g.stack) - 1
		g.stack[last] = nil
		g.reader, g.stack, n.busy = outer, g.stack[:last], false
	}()
	if n.dirty || n.inputsDiffer() {
		n.dirty = true // in case it panics
		n.forgetInputs()
		if n.compute == nil || n.compute() {
			n.version++
			if n.compute != nil && !n.isShadow {
				n.traceUpdate()
			}
		}
	}
	n.dirty, n.suspect = false, false
	if n.owesPush {
		n.owesPush = false
		g.pushes.add(n, 0)
		g.report.Request()
	}
}

func (n *node) traceUpdate() { n.graph.db.Hub().Note(core.SpanUpdate, n.name, core.Key{}) }

func (n *node) stale() bool { return n.dirty || n.suspect }

// inputsDiffer goes in the order of reading, and stops at the first difference,
// since the function might no longer ask for the later inputs.
func (n *node) inputsDiffer() bool {
	for _, in := range n.inputs {
		if in.busy {
			return true
		}
		if in.update(); in.version != in.seen {
			return true
		}
	}
	return false
}

// inputsChanged reports whether a computed that a job's function has read now differs,
// or panics.
func (n *node) inputsChanged() bool {
	differ := n.suspect
	n.suspect, n.alerted = false, false
	if differ {
		n.graph.db.Protect(func() { differ = n.inputsDiffer() })
	}
	return differ
}

func (n *node) forgetInputs() {
	for _, in := range n.inputs {
		if delete(in.readers, n); in.partOf != nil && len(in.readers) == 0 {
			in.partOf.release(in.node)
		}
	}
	clear(n.inputs)
	n.inputs, n.feedsBack = n.inputs[:0], false
}

func (g *graph) reportCycle(n *node) {
	var path strings.Builder
	for _, step := range g.stack[slices.Index(g.stack, n):] {
		path.WriteString(step.name + " -> ")
	}
	g.db.Report(fmt.Errorf("%w: %s%s: make one of them a Property", ErrCycle, path.String(), n.name))
}
