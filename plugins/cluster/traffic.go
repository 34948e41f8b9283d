package cluster

import (
	"context"
	"fmt"
	"sync"

	"github.com/shoal-ecs/shoal/core"
)

// open sets hand-offs moving, once the world is loaded and populated.
func (g *Gate) open(core.Step) {
	ctx, cancel := context.WithCancel(g.store.lease.ctx)
	var work sync.WaitGroup
	g.opened, g.stopWork = true, func() { cancel(); work.Wait() }
	work.Go(func() { g.courier.dispatch(ctx, g.report) })
	work.Go(func() {
		g.courier.collect(ctx, func(d delivery) {
			select {
			case g.deliveries <- d:
				g.room.Wake()
			case <-ctx.Done():
			}
		}, g.report)
	})
	work.Go(func() {
		for sleep(ctx, g.node.lease) {
			if g.ledger.hurry() {
				g.room.Wake()
			}
		}
	})
	g.Retry()
}

// report may be called on any goroutine.
func (g *Gate) report(err error) {
	if g.room.Post(func() { g.scope.Report(err) }) != nil && g.room.Err() == nil {
		g.room.Logger().Error("system error", "error", err)
	}
}

// commit begins a save if a hand-off waits for one.
func (g *Gate) commit(core.Step) { g.saveIfDue(g.saver.Begin, g.report) }

func (g *Gate) saveIfDue(begin func() <-chan error, report func(error)) {
	at, due := g.ledger.due()
	if !due || g.saving.Swap(true) {
		return
	}
	result := begin()
	g.saves.Go(func() {
		if err := <-result; err != nil {
			report(err)
			sleep(g.store.lease.ctx, g.node.patience())
		} else {
			g.ledger.saved(at)
			g.courier.cleared.ring()
		}
		g.saving.Store(false)
		g.room.Wake()
	})
}

// flush sees the last hand-offs out. Any that it cannot are in the snapshot, for the
// next owner to send.
func (g *Gate) flush(core.Step) {
	if !g.stopTraffic() {
		return
	}
	g.saves.Wait()
	for at, due := g.ledger.due(); due; at, due = g.ledger.due() {
		if err := <-g.saver.Begin(); err != nil {
			g.room.Fail(err)
			return
		}
		g.ledger.saved(at)
	}
	err := g.sendLast()
	if err == nil && g.ledger.published > 0 { // or the next owner would send them again, perhaps to a room that is gone
		err = <-g.saver.Begin()
	}
	g.flushed = err == nil
	g.room.Fail(err)
}

// stopTraffic ends sending and receiving, and reports whether the room may still be saved.
func (g *Gate) stopTraffic() bool {
	if g.closed = true; !g.opened || g.room.Err() != nil {
		return false
	}
	g.stopWork()
	g.ledger.hurry()
	return true
}

// sendLast publishes and purges what the ledger has cleared.
func (g *Gate) sendLast() error {
	ctx, cancel := context.WithTimeout(g.store.lease.ctx, g.node.grace())
	defer cancel()
	return leftToSend(g.node.retry(ctx, g.node.grace(), g.node.grace(), g.courier.flush))
}

func leftToSend(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cluster: hand-offs are left for the next owner to send: %w", err)
}
