package computeds

// This file keeps the ranks of a roll-up's nodes, and finds its cycles.
//
// A new node gets a rank below all others, so a leaf that is added needs nothing more. If a link
// goes against the ranks, one depth-first search climbs from its near end to all that lie above,
// and gives those new ranks above all others. A link that leads back to the search's own path closes a
// cycle. It is then left out of the order, until a link goes and the cycle may be broken.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const (
	maxCyclesReported = 16 // in one run of the job
	maxKeysInCycle    = 32 // that a report names
)

// ordering is the part of a rollUp that keeps its ranks.
type ordering struct {
	lowest, highest    int64                   // of the ranks that have been given
	outOfOrder         []database.DirectedLink // the links that go against the ranks
	closers            []database.DirectedLink // the links that were found to close cycles
	mayHaveBrokenCycle bool

	searches uint32
	todo     []database.DirectedLink // whose near ends are to be entered; a zero link says to leave the end of the path
	path     []pathStep
	finished []core.Key // each comes after all that lie above it
	reported int
}

// A visit is what the last search that met a node knows of it.
type visit struct {
	search uint32
	depth  int32 // its place on the path, or -1 once the search has left it
}

type pathStep struct {
	key      core.Key
	newLinks int // how many of the path's links up to here are new
}

func (o *ordering) newLowestRank() int64 {
	o.lowest--
	return o.lowest
}

// restoreOrder makes the rank of each node higher than those of the nodes that it links to.
func (r *rollUp) restoreOrder() {
	if r.mayHaveBrokenCycle {
		r.mayHaveBrokenCycle = false
		r.reopenCycles()
	}
	if len(r.outOfOrder) == 0 {
		return
	}
	r.searches, r.reported = r.searches+1, 0
	found := len(r.closers)
	for _, l := range r.outOfOrder {
		r.climbFrom(l.From)
	}
	for _, key := range slices.Backward(r.finished) {
		r.highest++
		r.nodes.Get(key).rank = r.highest
	}
	for _, l := range r.outOfOrder {
		r.states.at(l.ID).isNew = false
	}
	r.outOfOrder, r.finished = r.outOfOrder[:0], r.finished[:0]
	for _, l := range r.closers[found:] {
		r.evaluate(l)
	}
}

// reopenCycles puts the links that closed cycles back, for the search to judge again.
func (r *rollUp) reopenCycles() {
	for _, l := range r.closers {
		if state := r.states.at(l.ID); state.closesCycle { // it has not been removed since
			state.closesCycle = false
			r.evaluate(l)
			state.isNew = false // so that a cycle is reported once
		}
	}
	r.closers = r.closers[:0]
}

func (r *rollUp) climbFrom(start core.Key) {
	for r.todo = append(r.todo, database.DirectedLink{From: start}); len(r.todo) != 0; {
		l := pop(&r.todo)
		if l.From.IsZero() {
			r.leavePath()
			continue
		}
		switch n := r.nodes.Get(l.From); {
		case n == nil: // it is below no member
		case n.visit.search != r.searches:
			r.enterPath(n, l)
		case n.visit.depth >= 0:
			r.closeCycle(l, int(n.visit.depth))
		}
	}
}

func (r *rollUp) enterPath(n *rollUpNode, by database.DirectedLink) {
	n.visit = visit{r.searches, int32(len(r.path))}
	r.path, r.todo = append(r.path, pathStep{by.From, r.newLinksWith(by)}), append(r.todo, database.DirectedLink{})
	for l := range linksFrom(r.back, by.From) {
		if !r.states.at(l.ID).closesCycle {
			r.todo = append(r.todo, reversed(l))
		}
	}
}

func (r *rollUp) leavePath() {
	key := pop(&r.path).key
	r.nodes.Get(key).visit.depth = -1
	r.finished = append(r.finished, key)
}

// newLinksWith returns how many new links the path would have with one more.
func (r *rollUp) newLinksWith(l database.DirectedLink) (count int) {
	if len(r.path) != 0 {
		count = r.path[len(r.path)-1].newLinks
	}
	if r.states.at(l.ID).isNew {
		count++
	}
	return count
}

// closeCycle takes a link from the node at some depth of the path to the path's end.
func (r *rollUp) closeCycle(l database.DirectedLink, depth int) {
	r.states.at(l.ID).closesCycle, r.closers = true, append(r.closers, l)
	if r.newLinksWith(l) == r.path[depth].newLinks || r.reported == maxCyclesReported {
		return
	}
	r.reported++
	var text strings.Builder
	text.WriteString(l.From.String())
	for i, step := range slices.Backward(r.path[depth+1:]) {
		if len(r.path)-depth-1-i == maxKeysInCycle {
			fmt.Fprintf(&text, " -> (%d more)", i+1)
			break
		}
		text.WriteString(" -> " + step.key.String())
	}
	r.graph.db.Report(fmt.Errorf("%w: %s: %s -> %v: remove one of those links, or declare the relation acyclic", ErrCycle, r.job.name, &text, l.From))
}
