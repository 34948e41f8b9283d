package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
)

// A Location says who owns a room.
type Location struct {
	Room string
	// Address is the owner's [Address].
	Address string
	// Term goes up each time the room gets an owner. See [Gate.Term].
	Term uint64
}

// Locate returns a room's owner, or false if it has none. It reads the node's copy of
// the directory, and so never waits. An owner that has died is still given until its
// lease has run out.
func (n *Node) Locate(room string) (Location, bool) {
	d := &n.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[roomKey(room)]; e != nil && d.owned(e) {
		return Location{e.Room, e.Address, e.Term}, true
	}
	return Location{}, false
}

// Locations is [Node.Locate] for every room that has an owner, in order of name.
func (n *Node) Locations() (all []Location) {
	d := &n.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		if d.owned(e) {
			all = append(all, Location{e.Room, e.Address, e.Term})
		}
	}
	slices.SortFunc(all, func(a, b Location) int { return cmp.Compare(a.Room, b.Room) })
	return all
}

// Retired returns the names of the rooms that have been retired and not deleted, in order.
func (n *Node) Retired() (rooms []string) {
	d := &n.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		if e.err == nil && e.Retired {
			rooms = append(rooms, e.Room)
		}
	}
	slices.Sort(rooms)
	return rooms
}

// Recipe returns the sort and settings that a room was last opened with, whether or not it is running. It is zero for a
// room that has no sort or is unknown. Like [Node.Locate], it never waits.
func (n *Node) Recipe(room string) app.Recipe {
	r, _ := n.directory.record(room)
	return r.recipe()
}

// A directory is a node's copy of the records, and its sense of who is alive.
//
// No clocks are compared. A lease has run out when this node has seen no renewal for
// its length, counting only time in which renewals could have come. Every node writes
// a pulse to the same bucket, so a steady pulse shows that. Thus an outage of NATS, or
// a freeze of this process, takes nobody's rooms.
type directory struct {
	longestGap time.Duration // between pulses that are steady

	mu        sync.Mutex
	entries   map[string]*entry
	deleted   map[string]uint64 // the revisions of the markers that deletions leave
	watched   uint64            // the last revision that the watcher has given
	steady    time.Duration     // the sum of the gaps that were not too long
	lastPulse time.Time
	news      chan struct{} // closed, and replaced, at each pulse and vacancy
}

type entry struct {
	record
	err      error // if the record could not be read
	revision uint64
	seen     time.Duration // in steady time
	heard    time.Time     // zero if it was found, and so may be old
}

// A sighting is how a node has learned of a revision.
type sighting int

const (
	wasWritten sighting = iota // just now, by this node or another
	wasRead                    // from a replica that may be behind
	wasLoaded                  // by a new watcher, which goes on from there even if that is back
)

func (d *directory) lapsed(e *entry) bool { return d.steady-e.seen >= e.Lease }

func (d *directory) owned(e *entry) bool { return e.err == nil && e.Holder != "" && !d.lapsed(e) }

func (d *directory) announce() {
	close(d.news)
	d.news = make(chan struct{})
}

// note takes in a revision of a record, unless it knows better.
func (d *directory) note(key string, revision uint64, data []byte, how sighting) {
	e := &entry{revision: revision}
	if e.record, e.err = decodeRecord(key, data); how == wasWritten {
		e.heard = time.Now()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch known := d.entries[key]; {
	case how == wasRead && revision <= d.watched: // or it could bring back one that was deleted
	case known == nil || known.revision < revision || known.revision > revision && how == wasLoaded:
		e.seen = d.steady + min(time.Since(d.lastPulse), d.longestGap)
		if d.entries[key] = e; e.Holder == "" {
			d.announce()
		}
	}
}

// remove drops an entry, unless it knows a later revision.
func (d *directory) remove(key string, revision uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[key]; e != nil && e.revision <= revision {
		delete(d.entries, key)
	}
}

// update calls fn with the directory locked.
func (d *directory) update(fn func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fn()
}

func (d *directory) knowsLater(key string, revision uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.entries[key] != nil && d.entries[key].revision > revision
}

// record returns a room's record, if it has one that can be read.
func (d *directory) record(room string) (record, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[roomKey(room)]; e != nil && e.err == nil {
		return e.record, true
	}
	return record{}, false
}

func (d *directory) has(room string) bool { return d.knowsLater(roomKey(room), 0) }

func (d *directory) pulse() {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if gap := now.Sub(d.lastPulse); gap <= d.longestGap {
		d.steady += gap
	}
	d.lastPulse = now
	d.announce()
}

// orphans returns the rooms that should have an owner and have none, in no order, and
// a channel that is closed when there may be others.
func (d *directory) orphans() (rooms []Location, news <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		if e.err == nil && !e.Retired && !d.owned(e) {
			rooms = append(rooms, Location{Room: e.Room, Term: e.Term})
		}
	}
	return rooms, d.news
}

// outlast waits until the lease in one revision of a record has run out, or its
// holder has been heard from, and reports whether it was the first.
func (d *directory) outlast(ctx context.Context, key string, revision uint64) (bool, error) {
	for {
		d.mu.Lock()
		e, news := d.entries[key], d.news
		heard := e == nil && d.watched >= revision || e != nil && (e.revision > revision || time.Since(e.heard) < e.Lease/2)
		lapsed := !heard && e != nil && e.revision == revision && d.lapsed(e)
		d.mu.Unlock()
		if heard || lapsed {
			return lapsed, nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}
