package ships

import (
	"math"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

const (
	aimRange   = 600
	aimArc     = 0.4 // radians to either side of the ship's heading
	swivelRate = 3   // radians a second
)

// mounts are where a ship's turrets sit, in the ship's own coordinates.
var mounts = []space.Vec{{-6, -13}, {-6, 13}}

// A Turret is a child of a ship, and turns a little by itself.
type Turret struct {
	Ship core.Key // its parent
}

// aim swivels each turret towards the nearest rival, if that is ahead of its ship.
func aim(c Components, plane *transforms.Space2D, radar *Radar) app.Logic {
	turrets := batches.New2(c.Turret, c.Transform, batches.ReadOnly(c.Turret))
	return turrets.System(func(pass *batches.Pass, _ core.Key, turret *Turret, local *transforms.Transform2D) {
		ship, _ := plane.World().Get(turret.Ship)
		want := 0.0
		if rival, ok := radar.Nearest(ship.Position, turret.Ship); ok && rival.Distance < aimRange {
			target, _ := plane.World().Get(rival.Key)
			seen, _ := ship.ToLocal(target.Position)
			if bearing := local.LookAt(seen).Rotation; math.Abs(bearing) < aimArc {
				want = bearing
			}
		}
		local.Rotation = turnTowards(local.Rotation, want, swivelRate*pass.Delta.Seconds())
	})
}
