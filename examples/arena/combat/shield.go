package combat

import (
	"time"

	"github.com/shoal-ecs/shoal/plugins/timeline"
)

// FullCharge is that of a shield at its best.
const FullCharge = 100

const (
	hitCost      = 30  // the charge that stops one shot
	rechargeRate = 0.3 // the share of what it lacks that a shield regains in a second
)

// A Shield stops shots for as long as it has the charge.
type Shield struct{ Charge timeline.Scalar }

// absorb reports whether the shield stops a shot. It leaves the charge on a curve
// back to full, so no system has to recharge it.
func (s *Shield) absorb(now time.Duration) bool {
	left := s.Charge.At(now) - hitCost
	s.Charge = timeline.Constant(max(left, 0)).Toward(now, FullCharge, rechargeRate)
	return left >= 0
}
