package timeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func TestAMemberThatLeavesBetweenARewindAndItsSettlingEndsItsCase(t *testing.T) {
	db := database.New()
	line, tag := timeline.Of(db), database.Register[Tag](db)
	key := db.Spawn(tag.Of(Tag{}))
	var left []bool
	_, err := line.Add(timeline.Rule{
		Name:    "tagged",
		For:     timeline.Cases(groups.New(db, groups.With(tag))),
		Predict: func(*timeline.Case) timeline.Prediction { return timeline.Always() },
		End:     func(e timeline.Event) { left = append(left, e.Left) },
	})
	require.NoError(t, err)
	require.NoError(t, line.AdvanceTo(second))
	journal, err := db.NewJournal()
	require.NoError(t, err)

	require.NoError(t, journal.Rewind(journal.Checkpoint()))
	tag.Remove(key)
	tag.Set(key, Tag{})
	require.NoError(t, line.AdvanceTo(2*second))
	assert.Equal(t, []bool{true}, left)
}
