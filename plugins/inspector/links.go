package inspector

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const mostLinksCounted = 10_000

// A linksReport is an entity's links of one relation, in one direction.
type linksReport struct {
	Relation  string `json:"relation"`
	Hierarchy bool   `json:"hierarchy,omitempty"`
	Incoming  bool   `json:"incoming,omitempty"`
	Count     int    `json:"count"`
	More      bool   `json:"more,omitempty"` // than were counted
	Entities  []hit  `json:"entities"`       // at the other ends
}

func (p *probe) relations() iter.Seq2[database.AnyComponent, *database.RelationTraits] {
	return func(yield func(database.AnyComponent, *database.RelationTraits) bool) {
		for c := range p.db.Components() {
			if r := p.db.Traits(c).Relation; r != nil && r.Graph != nil && !yield(c, r) {
				return
			}
		}
	}
}

// linked yields where an entity's links lead. Unlike Neighbors, it leaves no cache behind.
func linked(graph database.LinkGraph, from core.Key) iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		for l := graph.First(from); l.ID != 0 && yield(l.To); {
			l = graph.Link(l.Next)
		}
	}
}

func (p *probe) linksOf(key core.Key) (reports []linksReport) {
	for c, r := range p.relations() {
		for i, graph := range []database.LinkGraph{r.Graph, r.Graph.Reverse()} {
			report := linksReport{Relation: c.Name(), Hierarchy: r.Hierarchy, Incoming: i == 1}
			for other := range linked(graph, key) {
				if report.More = report.Count == mostLinksCounted; report.More {
					break
				}
				if report.Count++; report.Count <= mostElements {
					report.Entities = append(report.Entities, p.hit(other))
				}
			}
			if report.Count > 0 {
				reports = append(reports, report)
			}
		}
	}
	return reports
}

// isTarget reports whether a path in a relation's component leads to the target of a link.
func isTarget(r *database.RelationTraits, path []string) bool {
	if r.Many {
		return len(path) == 3 && path[0] == "Links" && path[2] == "Target"
	}
	return slices.Equal(path, []string{"Target"})
}

// checkTarget refuses a new target that the relation would drop, or would destroy the source for.
func (p *probe) checkTarget(r *database.RelationTraits, source, old, given core.Key) error {
	target, alive := p.db.Resolve(given)
	switch {
	case given.IsZero():
		return errors.New("a link needs a target: to unlink, remove the component")
	case !alive:
		return fmt.Errorf("there is no entity %v", given)
	case target == old || r.Graph == nil:
		return nil
	case slices.Contains(slices.Collect(linked(r.Graph, source)), target):
		return fmt.Errorf("%v is linked to %v already", source, target)
	case r.Acyclic && leadsTo(r.Graph, target, source):
		return fmt.Errorf("a link from %v to %v would close a cycle", source, target)
	}
	return nil
}

func leadsTo(graph database.LinkGraph, from, to core.Key) bool {
	seen := map[core.Key]bool{from: true}
	for queue := []core.Key{from}; len(queue) > 0 && !seen[to]; queue = queue[1:] {
		for next := range linked(graph, queue[0]) {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	return seen[to]
}
