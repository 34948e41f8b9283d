package cluster

import "context"

// Sweep runs a sweep now, rather than every ten minutes.
func (n *Node) Sweep(ctx context.Context, last map[string]uint64) (map[string]uint64, error) {
	return n.sweep(ctx, last)
}
