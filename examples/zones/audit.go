package main

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/zones/travel"
	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// A count is what an audit found. Travellers and bags count alike.
type count struct{ handOffs, lost, duplicated int }

func (c count) verdict(handOffs int) error {
	switch {
	case c.lost > 0 || c.duplicated > 0:
		return errors.New("the check failed: travellers or bags were lost or duplicated")
	case c.handOffs < handOffs:
		return fmt.Errorf("the check failed: the zones reported at least %d hand-offs, and the travellers remember %d", handOffs, c.handOffs)
	}
	return nil
}

// A zone is one that an audit has opened.
type zone struct {
	room  *app.Room
	gate  *cluster.Gate
	world *travel.World
}

// audit resumes every zone in this process, with nobody leaving, and counts what is in
// them once all that was on its way has landed. No zone process may be running.
func (r *realm) audit(ctx context.Context) (count, error) {
	node, err := r.join(ctx)
	if err != nil {
		return count{}, err
	}
	defer node.Close()
	zones := make([]zone, r.Zones)
	for i := range zones {
		z := &zones[i]
		// A process that has just died is taken for alive until it has been silent a while.
		if waitErr := r.await(ctx, func() bool {
			z.room, err = r.open(ctx, node, i, fx.Populate(&z.gate, &z.world))
			return !errors.Is(err, cluster.ErrOwned)
		}); waitErr != nil || err != nil {
			return count{}, errors.Join(waitErr, err)
		}
	}
	if err := r.land(ctx, zones); err != nil {
		return count{}, err
	}

	var census travel.Census
	refused := 0 // a second copy of a traveller cannot enter a zone that has the first
	for _, z := range zones {
		if _, err := app.Call(ctx, z.room, func() (struct{}, error) {
			census.Add(z.world)
			refused += len(z.gate.Refused())
			return struct{}{}, nil
		}); err != nil {
			return count{}, err
		}
	}
	lost, surplus := census.Compare(r.Plan)
	return count{census.Crossings, lost, surplus + refused}, nil
}

// land waits until no hand-off is on its way, without counting on how many there are.
// A zone receives in the order that NATS did. So once NATS has them all, a marker that
// is sent after them is the last to arrive.
func (r *realm) land(ctx context.Context, zones []zone) error {
	for _, z := range zones {
		if err := r.await(ctx, func() bool { return z.gate.PendingCount() == 0 }); err != nil {
			return err
		}
	}
	for i, to := range zones {
		from, marker := zones[(i+1)%len(zones)], core.Entity().Forge("marker for "+to.room.Name())
		arrived, err := app.Call(ctx, from.room, func() (bool, error) {
			return false, from.gate.Send(from.room.DB().Spawn(database.Named(marker)), to.room.Name())
		})
		for err == nil && !arrived { // each call waits for a tick
			arrived, err = app.Call(ctx, to.room, func() (bool, error) { return to.room.DB().Alive(marker), nil })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
