package combat

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// A Timer is the form of a component that is removed when its time is up.
type Timer struct{ Left time.Duration }

func countDown[T Reload | Fuse | Shield | Wreck](timer *database.Component[T]) app.Logic {
	return batches.New1(timer).System(func(pass *batches.Pass, key core.Key, t *T) {
		if left := Timer(*t).Left - pass.Delta; left > 0 {
			*t = T{left}
		} else {
			timer.Remove(key)
		}
	})
}
