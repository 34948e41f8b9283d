package cluster

import (
	"context"
	"time"
)

// TransferLimit shortens the five minutes that a save or a load may take, and with them
// the time between sweeps.
func TransferLimit(d time.Duration) Option { return func(c *config) { c.transferLimit = d } }

// Sweep runs a sweep now, rather than every ten minutes.
func (n *Node) Sweep(ctx context.Context, last map[string]uint64) (map[string]uint64, error) {
	return n.sweep(ctx, last)
}

// Retriers returns each way in which a node repeats a small request.
func (n *Node) Retriers() map[string]func(context.Context, func(context.Context) error) error {
	transfer := func(ctx context.Context, try func(context.Context) error) error { return n.transfer(ctx, 1000, try) }
	return map[string]func(context.Context, func(context.Context) error) error{"persist": n.persist, "transfer": transfer, "setUp": n.setUp}
}

// IsTooOld reports whether Join refuses a server of this version.
var IsTooOld = isTooOld
