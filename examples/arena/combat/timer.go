package combat

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

// A Timer is the form of a component that is removed when its time is up.
type Timer struct{ Until time.Duration }

func expire[T Reload | Fuse | Wreck](db *database.DB, timer *database.Component[T]) app.Logic {
	return timeline.System(timeline.Rule{
		Name: "expire " + timer.Name(),
		For:  timeline.Cases(groups.New(db, groups.With(timer))),
		Predict: func(c *timeline.Case) timeline.Prediction {
			t, _ := timeline.Read(c, 0, timer)
			return timeline.During(Timer(t).Until, timeline.Forever)
		},
		Begin: func(e timeline.Event) { timer.Remove(e.Key(0)) },
	})
}
