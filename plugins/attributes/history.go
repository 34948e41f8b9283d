package attributes

// A rewind or a load replaces entries silently, and notes what each key had before. Subscribers
// then hear only of the difference. Say a rewind takes {a: 1, b: 2} back to {b: 5, c: 3}:
//
//	at HistoryReplaced            "removing" for a, whose entry is put back for that moment
//	once the entities are told    "removed" for a, and "added" for c
//	as the world settles          "changed" for b

import (
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type history struct {
	replacing bool               // a restore or a rewind is between "changing" and "replaced"
	before    map[core.Key]entry // what the replaced keys had when subscribers were last told; a zero entry for nothing
	due       []difference       // to be published by announceReplaced
	announce  *database.Deferred[struct{}]
	changes   uint64 // counts the changes to entries, so that a load knows whether it must be repeated
}

type difference struct {
	event database.Event // Added or Removed
	cell  any
}

func (t *table) followHistory() {
	h := &t.history
	h.before = map[core.Key]entry{}
	h.announce = database.NewDeferred(t.db, "attribute "+t.name, func(struct{}) { t.announceReplaced() }).Derived()
	t.db.History().Subscribe(func(e database.HistoryEvent) { // not derived; see followEntities
		if e.Step == database.HistorySettled || e.Reason != database.ByRestore && e.Reason != database.ByRewind {
			return
		}
		if h.replacing = e.Step == database.HistoryChanging; !h.replacing {
			t.compare()
		}
	})
}

// recordUndo must precede every change to a key's entry. It takes the key's cell, or nil.
func (t *table) recordUndo(key core.Key, cell any) {
	if t.history.changes++; t.db.Journal() != nil {
		t.record(key, cell)
	}
}

// replace gives a key a new cell, which it returns or, unless present is set, takes its entry away.
// It touches nothing but the table, so an undo function may call it. compare must follow.
func (t *table) replace(key core.Key, present bool) (cell any) {
	t.history.changes++
	old, had := t.entries[key]
	if had {
		t.delete(key)
	}
	if _, noted := t.history.before[key]; !noted {
		t.history.before[key] = old
	} else if had {
		t.returnCell(old.cell)
	}
	if present {
		return t.insert(key)
	}
	return nil
}

// compare works out the events for the entries that have been replaced. It needs the world held.
func (t *table) compare() {
	h := &t.history
	if len(h.before) == 0 {
		return
	}
	var leaving, added []core.Key
	for _, key := range slices.SortedFunc(maps.Keys(h.before), core.Key.Compare) {
		switch old, now := h.before[key], t.entries[key]; {
		case old.cell == nil && now.cell != nil:
			added = append(added, key)
		case old.cell == nil:
		case now.cell == nil:
			leaving = append(leaving, key)
			t.putBack(key, old)
		default:
			now.leaving = old.leaving
			t.entries[key] = now
			t.returnCell(old.cell)
			t.noteWrite(key)
		}
	}
	clear(h.before)
	for _, key := range leaving {
		t.announceRemoving(key)
	}
	note := func(key core.Key, what database.EventType) {
		h.due = append(h.due, difference{database.Event{Key: key, Type: what, Origin: t.db.Origin()}, t.entries[key].cell})
	}
	for _, key := range leaving {
		note(key, database.Removed)
		t.delete(key)
	}
	for _, key := range added {
		note(key, database.Added)
	}
	h.announce.Call(struct{}{})
}

// putBack gives a key its replaced entry for as long as its "removing" takes.
func (t *table) putBack(key core.Key, old entry) {
	if t.db.Journal() != nil {
		t.record(key, nil) // or else undoing a subscriber's write would bring the entry back for good
	}
	t.returnCell(t.insert(key))
	t.entries[key] = old
}

// announceReplaced publishes the events that compare has left due. It must precede any other
// event, which would otherwise overtake them.
func (t *table) announceReplaced() {
	due := t.history.due
	t.history.due = nil
	for _, d := range due {
		t.db.WithOrigin(d.event.Origin, func() { t.emit(d.event, d.cell) })
		if d.event.Type == database.Removed {
			t.returnCell(d.cell)
		}
	}
}
