package replay_test

import (
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/replay"
)

// A server whose rooms each leave a recording of their last minutes if they fail.
func ExampleRecord() {
	recorder := replay.Record("crash-{room}.rec", replay.Last(5*time.Minute))
	fx.New(app.Host(bank, recorder)).Run()
}
