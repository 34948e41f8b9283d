package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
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

// A directory is a node's copy of the records, and its sense of who is alive.
//
// No clocks are compared. A lease has run out when this node has seen no renewal for
// its length, counting only time in which renewals could have come. Every node writes
// a pulse to the same bucket, so a steady pulse shows that. Thus an outage of NATS, or
// a freeze of this process, takes nobody's rooms.
type directory struct {
	longestGap time.Duration // between pulses that are steady

	mu          sync.Mutex
	entries     map[string]*entry
	steadySince time.Time
	lastPulse   time.Time
	news        chan struct{} // closed, and replaced, at each pulse and vacancy
}

type entry struct {
	record
	err      error // if the record could not be read
	revision uint64
	seen     time.Time
	live     bool // it was written at that time, rather than found
}

func (d *directory) lapsed(e *entry) bool {
	return min(d.lastPulse.Sub(e.seen), d.lastPulse.Sub(d.steadySince)) >= e.Lease
}

func (d *directory) owned(e *entry) bool { return e.err == nil && e.Holder != "" && !d.lapsed(e) }

func (d *directory) announce() {
	close(d.news)
	d.news = make(chan struct{})
}

// note takes in a revision of a record, unless it knows a later one.
func (d *directory) note(key string, revision uint64, data []byte, live bool) {
	e := &entry{revision: revision, seen: time.Now(), live: live}
	e.record, e.err = decodeRecord(key, data)
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.entries[key]; known == nil || known.revision < revision {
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

// keepOnly is remove for every key but some.
func (d *directory) keepOnly(keys map[string]bool, revision uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.entries, func(key string, e *entry) bool { return e.revision <= revision && !keys[key] })
}

func (d *directory) knowsLater(key string, revision uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.entries[key] != nil && d.entries[key].revision > revision
}

func (d *directory) has(room string) bool { return d.knowsLater(roomKey(room), 0) }

func (d *directory) pulse() {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if now.Sub(d.lastPulse) > d.longestGap {
		d.steadySince = now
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
		heard := e == nil || e.revision > revision || e.live && time.Since(e.seen) < e.Lease/2
		lapsed := !heard && d.lapsed(e)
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
