package attributes

// This file publishes a table's events, and ends an entity's value with the entity. When a ship
// that has a value is destroyed:
//
//	the ship's "removing"   the value's "removing" is published, and teardowns can still read it
//	the ship's "removed"    the value goes before any logic runs, and its "removed" is published

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A table has a stream for each database.EventType, at that index, and one for them all.
const (
	allEvents   = 0
	streamCount = int(database.Changed) + 1
)

func (t *table) streamName(index int) string {
	if index == allEvents {
		return t.name + " events"
	}
	return t.name + " " + database.EventType(index).String()
}

// publish needs the world held, so that no change comes between an event's two streams.
func (t *table) publish(key core.Key, what database.EventType, cell any) {
	t.emit(database.Event{Key: key, Type: what, Origin: t.db.Origin()}, cell)
}

func (t *table) followEntities() {
	// This one is not derived. If it were, logic would hear of "removing" after the value has gone.
	t.db.Removing().Subscribe(func(e database.Event) {
		t.announceReplaced()
		t.announceRemoving(e.Key)
	})
	t.db.Removed().Subscribe(func(e database.Event) {
		t.announceReplaced()
		t.announceRemoving(e.Key)
		t.discard(e.Key)
	}, core.Derived())
}

// announceRemoving does nothing if the key has no entry, or its "removing" has been published.
func (t *table) announceRemoving(key core.Key) {
	if e, ok := t.entries[key]; ok && !e.leaving {
		e.leaving = true
		t.entries[key] = e
		t.publish(key, database.Removing, e.cell)
	}
}

// discard removes a key's entry, if it has one. It must follow announceRemoving.
func (t *table) discard(key core.Key) {
	if e, ok := t.entries[key]; ok {
		t.recordUndo(key, e.cell)
		t.delete(key)
		t.publish(key, database.Removed, e.cell)
		t.returnCell(e.cell)
	}
}

// A write is a value that has been written since the last delivery.
type write struct {
	key   core.Key
	stamp database.Stamp
}

// noteWrite costs nothing while nobody listens.
func (t *table) noteWrite(key core.Key) {
	if !isHeard(t.sources[database.Changed]) && !isHeard(t.sources[allEvents]) {
		return
	}
	e, stamp := t.entries[key], t.db.Stamp()
	if e.write == 0 {
		t.writes = append(t.writes, write{key, stamp})
		e.write = len(t.writes)
		t.entries[key] = e
	} else if earlier := &t.writes[e.write-1]; t.db.Overrules(stamp, earlier.stamp) {
		earlier.stamp = stamp
	}
	t.deliver.Request()
}

func isHeard(source *core.AnySource) bool { return source.Subscribed() || source.Observed() }

// deliverWrites passes over a write whose entry has gone since. What derived subscribers write
// meanwhile waits for the job's next run, so that the world can end a cycle.
func (t *table) deliverWrites() {
	t.announceReplaced()
	count := len(t.writes)
	for i := range count {
		w := t.writes[i]
		if e := t.entries[w.key]; e.write == i+1 {
			e.write = 0
			t.entries[w.key] = e
			t.db.WithStamp(w.stamp, func() { t.publish(w.key, database.Changed, e.cell) })
		}
	}
	t.writes = append(t.writes[:0], t.writes[count:]...)
	for i, w := range t.writes {
		if e := t.entries[w.key]; e.write == count+i+1 {
			e.write = i + 1
			t.entries[w.key] = e
		}
	}
}
