package computeds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
)

// ErrCycle goes to the world's error handler, with the names along the cycle,
// when a value needs itself. The read that closes the cycle gets the value's
// last result.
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
	level int // of a job; see lineage

	compute func() (differs bool)
	push    func()
	job     func()

	shadow   *node // of a value that an observer has needed
	isShadow bool

	sources []string // for Describe: what it follows other than by reading
	retired bool     // for Describe: it has been closed

	inputs  []input
	readers map[*node]struct{} // their order is lost in the agendas
	version uint64
	cause   core.SpanID // of its place on an agenda

	dirty   bool // it must run
	suspect bool // an input may differ
	alerted bool // its readers know that it may differ
	listed  bool // it is on an agenda
	busy    bool // it is running
}

// An input is a node that was read, and its version at the time.
type input struct {
	*node
	seen uint64
}

func (g *graph) newNode(name string) *node {
	g.nodes++
	return &node{graph: g, name: name, id: g.nodes}
}

func (g *graph) newJob(name string, level int, job func()) *node {
	n := g.newNode(name)
	n.level, n.job = level, job
	return n
}

// request has a job run when the world settles.
func (n *node) request() {
	if !n.busy { // else it is adding to a backlog that it has yet to drain
		n.graph.jobs.add(n)
	}
	n.graph.noteChange()
}

func (n *node) runJob() {
	finished := false
	n.busy = true
	defer func() {
		n.busy = false
		if !finished { // a function panicked, and the rest of the backlog waits
			n.graph.jobs.add(n)
		}
	}()
	n.job()
	finished = true
}

// invalidate says that a value must run again, or that a signal has fired.
func (n *node) invalidate() {
	n.dirty = true
	n.alert()
	n.spoilShadow()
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
		n.graph.jobs.add(n)
	case n.push != nil:
		n.graph.pushes.add(n)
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
		}
	}
	n.dirty, n.suspect = false, false
}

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

func (n *node) forgetInputs() {
	for _, in := range n.inputs {
		delete(in.readers, n)
	}
	clear(n.inputs)
	n.inputs = n.inputs[:0]
}

func (g *graph) reportCycle(n *node) {
	var path strings.Builder
	for _, step := range g.stack[slices.Index(g.stack, n):] {
		path.WriteString(step.name + " -> ")
	}
	g.db.Report(fmt.Errorf("%w: %s%s: make one of them a Property", ErrCycle, path.String(), n.name))
}
