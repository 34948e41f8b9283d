// Package travel is the game: travellers who stay a while in a zone, and then leave
// for another with their bags. It knows nothing of processes or of failure.
package travel

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// Plugin is a zone that travellers come to and leave.
var Plugin = app.NewPlugin("travel", Arrivals, app.System("depart", newDepart))

// Arrivals is a zone that nobody leaves.
var Arrivals = app.NewPlugin("arrivals",
	app.Needs("cluster"), app.Kinds(travellers.Kind), app.Provide(newWorld), app.System("welcome", newWelcome))

func newDepart(w *World, gate *cluster.Gate) app.Logic {
	residents := batches.New1(w.traveller)
	var scope *app.Scope
	return app.Logic{
		Start: func(s *app.Scope) error { scope = s; return nil },
		Run: func(step core.Step) {
			zone := w.Zone()
			residents.Each(func(key core.Key, t *Traveller) {
				if t.Wait -= step.Delta; t.Wait > 0 {
					return
				}
				next := (zone.Number + 1 + t.dice().IntN(zone.Of-1)) % zone.Of
				// One who finds the gate full stays, and tries again in the next tick.
				if err := gate.Send(key, ZoneName(next)); err != nil && !errors.Is(err, cluster.ErrFull) {
					scope.Report(err)
				}
			})
		},
	}
}

func newWelcome(w *World, arrivals *app.Bus[cluster.Arrived]) app.Logic {
	welcome := func(arrived cluster.Arrived) {
		t, ok := w.traveller.Ref(arrived.Key)
		if !ok {
			return
		}
		t.Crossings++
		t.rest()
		if zone, ok := w.zone.Ref(here); ok {
			zone.Arrivals++
		}
	}
	return app.Logic{Start: func(s *app.Scope) error {
		app.Subscribe(s, arrivals.Stream(), welcome)
		return nil
	}}
}

// dice depend only on the traveller, so its route is the same whatever crashes.
func (t *Traveller) dice() *rand.Rand { return rand.New(rand.NewPCG(t.Seed, uint64(t.Crossings))) }

func (t *Traveller) rest() { t.Wait = time.Duration(2 * t.dice().Float64() * float64(t.Stay)) }
