package batches

import (
	"fmt"
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// A subset finds the rows of a batch that was given [Among].
type subset struct {
	group *groups.Group
	sets  []database.Members
	byKey bool            // each row must be a run of its own
	runs  []database.Rows // reused; nested loops fill it alike

	// These are made once, so that a loop allocates nothing.
	members iter.Seq[core.Key]
	visit   func(core.Key) bool
}

func newSubset(group *groups.Group, sets []database.Members, byKey bool) *subset {
	for _, set := range sets {
		if set.DB() != group.DB() {
			panic(fmt.Sprintf("batches: %s and %s belong to different worlds", group.Name(), set.Name()))
		}
	}
	s := &subset{group: group, sets: sets, byKey: byKey, members: sets[0].All()}
	s.visit = s.add
	return s
}

func (s *subset) rows() []database.Rows {
	s.runs = s.runs[:0]
	s.members(s.visit)
	return s.runs
}

// add adds an entity's row, if it is in the group and in every set. It returns true, to go on with the loop.
func (s *subset) add(key core.Key) bool {
	if !s.group.Contains(key) {
		return true
	}
	for _, set := range s.sets[1:] {
		if !set.Contains(key) {
			return true
		}
	}
	row := s.group.DB().RowOf(key)
	if last := len(s.runs) - 1; last >= 0 && !s.byKey && s.runs[last].Archetype == row.Archetype && s.runs[last].To == row.From {
		s.runs[last].To = row.To
	} else {
		s.runs = append(s.runs, row)
	}
	return true
}
