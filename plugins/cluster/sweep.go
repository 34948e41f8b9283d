package cluster

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// tidy removes, until the node closes, what crashes leave in the object store and among the logs, and
// what deleted rooms leave in the directory.
func (n *Node) tidy() {
	var strays map[string]uint64
	for sleep(n.ctx, 2*n.transferLimit) {
		ctx, cancel := context.WithTimeout(n.ctx, time.Minute)
		var err error
		if strays, err = n.sweep(ctx, strays); err != nil && n.ctx.Err() == nil {
			n.log.Warn("cluster: cannot remove unused snapshots and logs", "error", err)
		}
		cancel()
	}
}

// sweep finds the subjects of the object store, and of rooms' logs, that no record lists. It purges those
// that the last sweep found too, and returns the rest.
func (n *Node) sweep(ctx context.Context, last map[string]uint64) (strays map[string]uint64, err error) {
	if err := n.purgeMarkers(ctx); err != nil {
		return nil, err
	}
	if strays, err = n.count(ctx, n.chunks, ">"); err != nil {
		return nil, err
	}
	if strays == nil {
		strays = map[string]uint64{}
	}
	var logs jetstream.Stream
	if err := n.ifStream(ctx, n.logStreamName(), func(stream jetstream.Stream) error {
		counts, err := n.count(ctx, stream, n.roomLogs()+"*")
		logs = stream
		maps.Copy(strays, counts)
		return err
	}); err != nil {
		return nil, err
	}
	records, err := n.directory.records()
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		delete(strays, n.roomLog(r.ID))
		for _, o := range r.Snapshots {
			chunks, meta := n.subjectsOf(o)
			delete(strays, chunks)
			delete(strays, meta)
		}
	}
	maps.DeleteFunc(strays, func(subject string, _ uint64) bool {
		if _, old := last[subject]; !old || err != nil {
			return false
		}
		stream := n.chunks
		if strings.HasPrefix(subject, n.roomLogs()) {
			stream = logs
		}
		err = stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
		return err == nil
	})
	return strays, err
}

// purgeMarkers names each marker's revision. The client's own PurgeDeletes does not, and
// so could take the record of a room that has just been opened under the same name.
func (n *Node) purgeMarkers(ctx context.Context) error {
	var deleted map[string]uint64
	d := &n.directory
	d.update(func() { deleted, d.deleted = d.deleted, map[string]uint64{} })
	for key, revision := range deleted {
		subject := "$KV." + n.records.Bucket() + "." + key
		if err := n.revisions.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(revision+1)); err != nil {
			return err // the next watcher finds the rest again
		}
	}
	return nil
}

// records returns every room's record, or an error if it cannot be sure.
func (d *directory) records() (all []record, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.lastPulse) > d.longestGap {
		return nil, errors.New("the directory is out of reach")
	}
	for _, e := range d.entries {
		if e.err != nil {
			return nil, e.err
		}
		all = append(all, e.record)
	}
	return all, nil
}
