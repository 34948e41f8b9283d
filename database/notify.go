package database

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// notifier tells subscribers of structural changes.
type notifier struct {
	entities   [Removed + 1]lazySource // by EventType
	events     lazySource
	ofEntities topic // of entities
	ofAll      topic // of events
	watchers   []*func(*Move)
	postponed  notices // what derived state has published, and logic has yet to hear
	scratch
}

// scratch is reused by every structural change. Those never nest, because the
// world is held while subscribers run.
type scratch struct {
	moves      []move
	results    []bool            // of each entity's conditions, in turn
	kept       []storage.Address // each entity's removed values, in turn
	keptValues storage.Arena
	// places has each slot's index in moves, once edgeUnderWay has set indexed.
	places  slots.Map
	indexed bool
	runs    []Rows // for Clear
	// While a simple plan delivers "removing", moves is empty and these are the move.
	soleKey  core.Key
	soleEdge *edge
}

// evaluate gives each move its plan, the results of the plan's conditions, and its span.
// It returns the steps that any of the plans has.
func (db *DB) evaluate(moves []move) (all steps) {
	n, cause := &db.notifier, db.hub.Cause()
	n.results = n.results[:0]
	for i := range moves {
		m := &moves[i]
		p := db.planOf(m.edge)
		if m.plan, m.cause = p, cause; p == nil {
			continue
		}
		all |= p.steps
		m.firstResult = int32(len(n.results))
		for _, holds := range p.conditions {
			n.results = append(n.results, holds(m.key))
		}
		if p.description != "" {
			db.hub.Record(core.SpanChange, p.description, m.key)
			m.cause = db.hub.Cause()
			db.hub.SetCause(cause)
		}
	}
	return all
}

// keepAndCount does what must happen with the moves themselves, when no subscriber runs.
func (db *DB) keepAndCount(moves []move) {
	n := &db.notifier
	for i := range moves {
		m := &moves[i]
		if m.plan == nil {
			continue
		}
		results := n.results[m.firstResult:]
		m.firstKept = int32(len(n.kept))
		for _, k := range m.plan.keeps {
			if k.when.holds(results) {
				n.kept = append(n.kept, n.keptValues.Keep(&k.component.store, k.component.find(m.key)))
			}
		}
		for _, c := range m.plan.counters {
			if c.when.holds(results) {
				*c.count += c.delta
			}
		}
	}
}

// notifyBoth runs the hooks of derived state for all the moves, and then those of logic.
// Between them, logic hears what derived state has published. If the change is itself part of a
// catching up (outerPostponing), that waits, unless it would be overtaken.
func (db *DB) notifyBoth(moves []move, steps steps, derived, logic step, outerPostponing bool) {
	outerDeriving := db.deriving
	if steps&(1<<derived) != 0 {
		db.deriving, db.postponing = true, true
		db.notifyMoves(moves, derived)
	}
	if db.queue.merger.moved {
		db.deliverWritesOfTogether()
	}
	db.deriving, db.postponing = false, outerPostponing
	if db.notifier.postponed.len() != 0 && (steps&(1<<logic) != 0 || !outerPostponing && !outerDeriving) {
		db.deliverPostponed()
	}
	if steps&(1<<logic) != 0 {
		db.notifyMoves(moves, logic)
	}
	db.deriving = outerDeriving
}

func (db *DB) notifyMoves(moves []move, step step) {
	n := &db.notifier
	for i := range moves {
		m := &moves[i]
		if m.plan == nil || len(m.plan.hooks[step]) == 0 {
			continue
		}
		db.origin = m.origin
		db.hub.SetCause(m.cause)
		results, keeps := n.results[m.firstResult:], m.plan.keeps
		if step < derivedAfter {
			keeps = nil
		}
		next := m.firstKept
		for _, k := range keeps {
			if k.when.holds(results) {
				k.component.streams.removed, next = n.kept[next], next+1
			}
		}
		db.notify(m.plan.hooks[step], m.key, results)
		for _, k := range keeps {
			k.component.streams.removed = nil
		}
	}
}

// announceSimple is all that transact would do before a move with a simple plan.
func (db *DB) announceSimple(p *plan, e *edge, key core.Key) {
	db.beginAnnouncing(e, key)
	db.notifySimple(p.hooks[logicBefore], key)
	db.announcing = false
}

// beginAnnouncing precedes the "removing" of a single move with a simple plan.
func (db *DB) beginAnnouncing(e *edge, key core.Key) {
	n := &db.notifier
	n.moves, n.soleKey, n.soleEdge = n.moves[:0], key, e
	db.announcing = true
}

// notifySimple runs the hooks of one step of a simple plan.
func (db *DB) notifySimple(hooks []hook, key core.Key) {
	storage.Inline(func() {
		if db.deriving || db.notifier.postponed.waiting() {
			db.notifyLogic(hooks, key)
			return
		}
		if db.guard.depth != 0 {
			for next := 0; next < len(hooks); {
				db.notifyFrom(hooks, &next, key, nil)
			}
			return
		}
		held := db.held
		for i := range hooks {
			if h := &hooks[i]; !h.sub.Ended() {
				h.deliver(Event{key, h.what, db.origin})
			}
		}
		db.held = held
	})
}

// canNotifySole reports whether a change that is made now, outside any loop, may take e by
// notifySole. e may be nil.
func (db *DB) canNotifySole(e *edge) bool {
	return e != nil && e.sole != nil && e.revision == db.hub.Revision() &&
		!db.deriving && !db.postponing && !db.notifier.postponed.waiting()
}

// notifySole is the fast path for notifySimple, for an edge's only hook. canNotifySole has ruled out
// all but the origin and the actor of what a guard must put back, and a subscriber that has ended.
// It holds the world, and the caller must release it.
func (db *DB) notifySole(h *hook, key core.Key) {
	var call struct { // all that the deferred function needs, so that it captures one pointer
		db       *DB
		running  *core.Actor
		origin   Origin
		finished bool
	}
	call.db, call.running, call.origin = db, db.hub.Running(), db.origin
	defer func() {
		if !call.finished && call.db.guard.depth != 0 {
			call.db.recover(savedState{frame{held: 1, origin: call.origin}, call.running}, recover())
		}
	}()
	if db.held = 1; h.actor != nil {
		db.hub.Unwind(h.actor)
	}
	h.asIs(Event{key, h.what, db.origin})
	call.finished, call.db.held = true, 1
	call.db.hub.Unwind(call.running)
}

// notifyLogic runs some of logic's hooks now, after the events that were postponed.
func (db *DB) notifyLogic(hooks []hook, key core.Key) {
	outer := db.deriving
	db.deriving = false
	db.deliverPostponed()
	db.notify(hooks, key, nil)
	db.deriving = outer
}

// notify runs the hooks whose conditions hold, each as a callback of its own.
func (db *DB) notify(hooks []hook, key core.Key, results []bool) {
	if db.mode != 0 && db.pause() {
		defer db.debugger.claim()
	}
	if db.guard.depth != 0 {
		for next := 0; next < len(hooks); {
			db.notifyFrom(hooks, &next, key, results)
		}
		return
	}
	held := db.held
	for i := range hooks {
		if h := &hooks[i]; h.when.holds(results) && !h.sub.Ended() {
			h.deliver(Event{key, h.what, db.origin})
		}
	}
	db.closeLoops(held)
}

// notifyFrom runs hooks from *next on. If one panics under a guard, it returns early, with
// *next past that one. It is protect for many callbacks, at the cost of one.
func (db *DB) notifyFrom(hooks []hook, next *int, key core.Key, results []bool) {
	// This is db.save, field by field and behind a pointer. Copying a frame whole stalls the
	// processor when parts of it have only just been written.
	saved := new(savedState)
	saved.held, saved.origin, saved.running = db.held, db.origin, db.hub.Running()
	saved.deriving, saved.postponing, saved.announcing = db.deriving, db.postponing, db.announcing
	finished := db.guard.depth == 0
	defer func() {
		if !finished {
			db.recover(*saved, recover())
		}
	}()
	for i := *next; i < len(hooks); i++ {
		*next = i + 1
		if h := &hooks[i]; h.when.holds(results) && !h.sub.Ended() {
			h.deliver(Event{key, h.what, db.origin})
		}
	}
	finished = true
	db.closeLoops(saved.held)
}

// spawnsUnderWay returns the keys that a Together is about to spawn while its "removing" is
// being delivered. They have left the queue, and are not alive yet.
func (db *DB) spawnsUnderWay() (keys []core.Key) {
	for i := 0; db.announcing && i < len(db.notifier.moves); i++ {
		if m := &db.notifier.moves[i]; m.edge.from.table.ID == nowhere {
			keys = append(keys, m.key)
		}
	}
	return keys
}

// edgeUnderWay returns the edge that an entity is about to take while "removing" is being
// delivered, and otherwise nil.
func (db *DB) edgeUnderWay(key core.Key) *edge {
	n := &db.notifier
	if !db.announcing {
		return nil
	}
	if len(n.moves) == 0 && key == n.soleKey {
		return n.soleEdge
	}
	for i := 0; !n.indexed && i < len(n.moves); i++ {
		if key := n.moves[i].key; db.store.Match(key) != nil { // in a rewind, one that returns may have the slot of one that leaves
			*n.places.At(key.Slot()) = uint32(i)
		}
	}
	n.indexed = len(n.moves) != 0
	if place := int(n.places.Get(key.Slot())); place < len(n.moves) && n.moves[place].key == key {
		return n.moves[place].edge
	}
	return nil
}
