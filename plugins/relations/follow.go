package relations

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// The component is the truth, and anything may bring it: a spawn, a clone, a
// restore, an import or a rewind. This file has the index follow it.
//
// The subscriptions are derived. So when a parcel of a ship and two turrets arrives,
// both turrets are reconciled before any logic hears of an entity or of a link.

func (r *relation) follow() {
	database.Presence(r.component).Subscribe(r.onEvent, core.Derived())
	r.component.ChangedKeys().Subscribe(r.onChanged, core.Derived())
	r.db.History().Subscribe(r.onHistory, core.Derived())

	// An import registers the components that a world lacks, so links may be older
	// than their relation.
	if r.needsResync = r.db.Held(); r.needsResync {
		r.upkeep.Call(task{kind: resyncIndex}) // the subscriptions miss the rest of the change under way
	}
	r.db.Hold()
	r.reconcileAll(false)
	r.db.Release()
}

func (r *relation) live() bool { return r.db.Origin() == database.Live }

func (r *relation) onEvent(e database.Event) {
	if e.Type == database.Removed && r.index.count(e.Key, asSource) == 0 {
		return // its links went with their targets
	}
	if r.config.acyclic && r.config.many && e.Type == database.Added && (e.Origin == database.Restored || e.Origin == database.Arrived || r.keepsOrder(e.Key)) {
		r.reconcileTargetsFirst(e.Key)
	}
	r.reconcile(e.Key, r.live())
	r.publish()
}

// onChanged may run between two of logic's callbacks, of which the first has queued a
// spawn and has linked to it with an edit. That target is not dead, so the source
// waits for it.
func (r *relation) onChanged(e database.Event) {
	count, _ := r.store.read(e.Key)
	for place := range count {
		if target, _ := r.store.at(place); !r.db.Alive(target) {
			if _, queued := r.db.Writable(target); queued {
				r.upkeep.Call(task{reconcileSource, e.Key})
				return
			}
		}
	}
	r.onEvent(e)
}

func (r *relation) onHistory(e database.HistoryEvent) {
	switch replaced := e.Step == database.HistoryReplaced; {
	case afterCascade(e) || replaced && r.needsResync:
		r.resync()
	case replaced && e.Reason == database.ByRewind:
		r.followRewind()
	}
}

// afterCascade reports whether a runaway cascade has dropped logic's calls. Nothing is
// queued for a doomed entity, so work is missing if its destruction was among them.
// More may be dropped until the world has settled, so there are two such events.
func afterCascade(e database.HistoryEvent) bool {
	return e.Reason == database.ByCascade && e.Step != database.HistoryChanging
}

// recordUndo must precede any change to a source's edges. A rewind tells of values
// written in place only after its "added" and "removed", and links must be right by then.
func (r *relation) recordUndo(source core.Key) { r.undo.Record(source) }

// followRewind reconciles the sources that a rewind has changed. All stale links go
// first, because an entity that comes back may have the slot of one that has gone.
func (r *relation) followRewind() {
	slices.SortFunc(r.rewound, core.Key.Compare)
	r.rewound = slices.Compact(r.rewound)
	for _, source := range r.rewound {
		if count, _ := r.store.read(source); !r.refresh(source, count) {
			r.loadDraft(count)
			r.dropStale(source, r.draft)
		}
	}
	for _, source := range r.rewound {
		r.reconcile(source, false)
	}
	r.rewound = r.rewound[:0]
	r.publish()
}

// resync compares the whole index with the world, when events cannot say what has
// changed. It costs a look at every entity.
func (r *relation) resync() {
	r.needsResync, r.rewound = false, r.rewound[:0]
	for _, key := range r.index.keys() {
		if !r.db.Alive(key) {
			r.reaper.onRemoved(database.Event{Key: key, Origin: r.db.Origin()})
		}
		if count, _ := r.store.read(key); !r.refresh(key, count) && count == 0 {
			r.reconcile(key, false)
		}
	}
	r.reconcileAll(r.live())
}

func (r *relation) reconcileAll(live bool) {
	if r.component.Count() != 0 {
		for key := range r.db.All() {
			r.reconcile(key, live)
		}
	}
	r.publish()
}
