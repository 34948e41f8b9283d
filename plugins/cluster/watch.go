package cluster

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// beat writes the pulse until the node closes.
func (n *Node) beat() {
	for {
		_ = n.attempt(n.ctx, n.patience(), func(ctx context.Context) error { // a missing pulse is its own report
			return errOf(n.records.Put(ctx, pulseKey, nil))
		})
		if !sleep(n.ctx, n.lease/10) {
			return
		}
	}
}

// follow keeps the copy true until the node closes, and calls loaded whenever it has
// read all of the bucket. A server that is too slow for a short lease gets longer at each try, or the node could never join.
func (n *Node) follow(loaded func()) {
	shortest := min(n.lease, setUpPatience)
	for limit := shortest; ; {
		if n.conn.IsConnected() {
			this := limit
			limit = min(2*limit, setUpPatience)
			n.watch(this, func() { limit = shortest; loaded() })
		}
		if !sleep(n.ctx, n.lease/20) {
			return
		}
	}
}

// watch returns when the bucket falls silent. A watcher that has lost its server
// would take ten seconds to find that out. limit is for each step of the loading.
func (n *Node) watch(limit time.Duration, loaded func()) {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	silence := time.AfterFunc(limit, cancel)
	defer silence.Stop()
	watcher, err := n.records.WatchAll(ctx)
	if err != nil {
		return
	}
	defer n.tasks.Go(func() { drain(watcher) })
	found := map[string]bool{} // nil once all is loaded
	for {
		if found == nil {
			limit = 0
		}
		silence.Reset(max(n.lease/2, limit))
		var update jetstream.KeyValueEntry
		open := false
		select {
		case update, open = <-watcher.Updates():
		case <-ctx.Done():
		}
		switch {
		case !open:
			return
		case update == nil:
			n.directory.update(func() {
				maps.DeleteFunc(n.directory.entries, func(key string, _ *entry) bool { return !found[key] })
			})
			found = nil
			loaded()
		case found != nil:
			found[update.Key()] = true
			n.apply(update, wasLoaded)
		default:
			n.apply(update, wasWritten)
		}
	}
}

func (n *Node) apply(update jetstream.KeyValueEntry, how sighting) {
	d, revision := &n.directory, update.Revision()
	switch key := update.Key(); {
	case key == pulseKey && how == wasWritten:
		d.pulse()
	case !strings.HasPrefix(key, roomKeys):
	case update.Operation() == jetstream.KeyValuePut:
		d.note(key, revision, update.Value(), how)
	default:
		d.remove(key, revision)
		d.update(func() { d.deleted[key] = revision })
	}
	d.update(func() { d.watched = revision })
}

// drain frees the goroutine of a watcher whose context has ended, which may be stuck
// on its channel. That is never closed if the context ended as it was being made.
func drain(watcher jetstream.KeyWatcher) {
	for open := true; open; {
		select {
		case _, open = <-watcher.Updates():
		case <-time.After(time.Second):
			return
		}
	}
}
