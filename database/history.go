package database

// Four things change a world other than call by call: a restore, a rewind, an import, and the
// abandoning of a cascade. Each tells plugins the same three things in the same order, so that no
// plugin has to work out for itself that one has happened. For a rewind:
//
//	HistoryChanging   nothing has changed yet
//	                  "removing" for what will go
//	                  the undo log is played back, and the states are committed
//	HistoryReplaced   storage and states are as they were at the checkpoint
//	                  "removed" and "added", to derived state and then to logic
//	                  the states are committed again
//	                  derived state catches up
//	                  (the next Settle) logic hears "changed"
//	HistorySettled    nothing is left to do

import (
	"slices"
	"sync/atomic"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/undo"
)

// history is what a world keeps for going back, and for telling plugins that it has.
type history struct {
	epoch     atomic.Uint64
	events    lazySource
	event     HistoryEvent    // the one that is being published
	unsettled []HistoryReason // those whose HistorySettled is due, oldest first
	jumps     jumps

	journals []*Journal // the open ones, oldest first
	log      *undo.Log  // made for the first journal, and kept so that serials are never reused
	sealed   uint64     // no rewind goes back to before this serial
	states   states
	packers  []*func(core.Key) Value // see OnExport

	replacements *replacements // the last node; see SameWorld

	dependents []*dependentsFunc // see OnUnsaved
}

// A HistoryEvent is one step of a restore, a rewind, an import or an abandoned cascade.
type HistoryEvent struct {
	Step   HistoryStep
	Reason HistoryReason
}

// A HistoryStep says how far a [HistoryEvent] has got.
type HistoryStep uint8

// The steps, in the order that they are published.
const (
	// HistoryChanging comes before anything has changed.
	HistoryChanging HistoryStep = iota + 1
	// HistoryReplaced comes when the entities and the states are in place, before anybody hears
	// of those that were added. After an abandoned cascade, it comes when the queue has been dropped.
	HistoryReplaced
	// HistorySettled comes at the end of the next [DB.Settle], when nothing is left to do.
	// It comes once for each reason, however many times that has happened since the last Settle.
	HistorySettled
)

func (s HistoryStep) String() string { return enumName(s, "", "changing", "replaced", "settled") }

// A HistoryReason says what a [HistoryEvent] is a step of.
type HistoryReason uint8

// The reasons.
const (
	ByRestore HistoryReason = iota + 1 // see [DB.Restore]
	ByRewind                           // see [Journal.Rewind]
	ByImport                           // see [DB.Import]
	ByCascade                          // see [ErrCascade]
)

func (r HistoryReason) String() string {
	return enumName(r, "", "restore", "rewind", "import", "cascade")
}

func (r HistoryReason) origin() Origin {
	return [...]Origin{ByRestore: Restored, ByRewind: Rewound, ByImport: Arrived, ByCascade: Live}[r]
}

// History returns the stream that tells of restores, rewinds, imports and abandoned cascades. A
// plugin that keeps something beside the world subscribes to it, to rebuild or drop that.
// Subscribers are callbacks, and run under the origin [Restored], [Rewound], [Arrived] or [Live].
func (db *DB) History() *core.Stream[HistoryEvent] {
	return core.StreamOf[HistoryEvent](db.history.events.get(db.hub, "history", nil))
}

// publishHistory needs the world held.
func (db *DB) publishHistory(step HistoryStep, reason HistoryReason) {
	h, outer := &db.history, db.frame
	db.origin = reason.origin()
	source := h.events.Load()
	for _, sub := range subscribersOf(source) {
		db.deriving = sub.IsDerived()
		h.event = HistoryEvent{step, reason}
		source.PublishTo(sub, &h.event)
	}
	if db.frame = outer; !db.postponing && reason != ByCascade {
		db.deliverPostponed()
	}
	if step == HistoryReplaced && !slices.Contains(h.unsettled, reason) {
		h.unsettled = append(h.unsettled, reason)
	}
}

// announceHistory is publishHistory outside a change.
func (db *DB) announceHistory(step HistoryStep, reason HistoryReason) {
	db.Hold()
	db.publishHistory(step, reason)
	db.Release()
}

func (db *DB) publishSettled() {
	var reasons [ByCascade]HistoryReason
	n := copy(reasons[:], db.history.unsettled)
	db.history.unsettled = db.history.unsettled[:0]
	db.history.jumps.settled()
	for _, reason := range reasons[:n] {
		db.publishHistory(HistorySettled, reason)
	}
}

// Origin returns the origin that a change made now would have: that of the event
// being handled, or the one given to [DB.WithOrigin], or else [Live].
func (db *DB) Origin() Origin { return db.origin }

// WithOrigin calls fn, and gives origin to the events of the changes that it
// makes and of all that those cause. Work that an event caused and that was put
// off, as by [DB.AtSettle], uses it to keep that event's origin.
func (db *DB) WithOrigin(origin Origin, fn func()) {
	db.mustOwn()
	outer := db.origin
	defer func() { db.origin = outer }()
	db.origin = origin
	fn()
}

// Epoch counts the restores and rewinds, each of which begins a new history. Within
// one, an allocated key never reaches a second entity; whoever keeps keys outside
// the world should drop them when the epoch changes. Any goroutine may call it. Code on the
// world's own goroutine can subscribe to [DB.History] instead.
func (db *DB) Epoch() uint64 { return db.history.epoch.Load() }
