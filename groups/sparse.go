package groups

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// sparseTerms is the part of a group that must be decided entity by entity.
type sparseTerms struct {
	clauses   definition // those with a sparse component
	selection *database.Selection
	count     int
	counted   bool            // count is kept up by the database
	runs      []database.Rows // scratch
}

func (g *Group) trackSparseTerms() {
	clauses := slices.DeleteFunc(slices.Clone(g.definition), func(c clause) bool { return !c.sparse() })
	if len(clauses) == 0 {
		return
	}
	s := &sparseTerms{clauses: clauses, selection: g.selection}
	g.sparse = s
	g.DB().Hub().Revise()
	// A change that is under way was planned without this group, so start to
	// count only after it.
	database.NewDeferred(g.DB(), "count of "+g.Name(), func(s *sparseTerms) {
		s.count, s.counted = s.size(), true
	}).Derived().Call(s)
}

func (s *sparseTerms) size() int {
	if s.counted {
		return s.count
	}
	count := 0
	for _, rows := range s.selection.AppendRows(nil) {
		for _, key := range rows.Keys() {
			if s.admits(key) {
				count++
			}
		}
	}
	return count
}

func (s *sparseTerms) admits(key core.Key) bool {
	return s.clauses.holds(func(c database.AnyComponent) bool { return c.Has(key) })
}

// plan routes a move between archetypes that may (from, to) hold members.
func (s *sparseTerms) plan(move *database.Move, feed *database.Feed, from, to bool) {
	affected := from != to || from && slices.ContainsFunc(s.clauses, func(c clause) bool {
		return slices.ContainsFunc(c.components, move.MayChange)
	})
	if !affected {
		return
	}
	outcomes := make([][]func(core.Key) bool, len(s.clauses))
	for i, c := range s.clauses {
		for _, component := range c.components {
			outcomes[i] = append(outcomes[i], move.Outcome(component))
		}
	}
	is := func(key core.Key) bool { return from && s.admits(key) }
	willBe := func(key core.Key) bool {
		for i, c := range s.clauses {
			if slices.ContainsFunc(outcomes[i], func(has func(core.Key) bool) bool { return has(key) }) == c.negated {
				return false
			}
		}
		return to
	}
	if to {
		move.Enter(database.Route{Feed: feed, Count: &s.count, When: func(key core.Key) bool { return willBe(key) && !is(key) }})
	}
	if from {
		move.Leave(database.Route{Feed: feed, Count: &s.count, When: func(key core.Key) bool { return !willBe(key) && is(key) }})
	}
}

// appendRows starts from whichever is smaller: the archetypes, or the rarest
// sparse component that is required.
func (s *sparseTerms) appendRows(runs []database.Rows) []database.Rows {
	var rarest database.AnyComponent
	least := s.selection.Count()
	for _, c := range s.clauses {
		if only := c.components[0]; len(c.components) == 1 && !c.negated && only.Count() <= least {
			rarest, least = only, only.Count()
		}
	}
	switch {
	case rarest == nil:
		s.runs = s.selection.AppendRows(s.runs[:0])
	case len(s.clauses) == 1:
		return s.selection.AppendRowsWith(runs, rarest)
	default:
		s.runs = s.selection.AppendRowsWith(s.runs[:0], rarest)
	}
	for _, rows := range s.runs {
		run := database.Rows{Archetype: rows.Archetype, From: rows.From, To: rows.From}
		for _, key := range rows.Keys() {
			if s.admits(key) {
				run.To++
				continue
			}
			if run.Count() > 0 {
				runs = append(runs, run)
			}
			run.From, run.To = run.To+1, run.To+1
		}
		if run.Count() > 0 {
			runs = append(runs, run)
		}
	}
	return runs
}
