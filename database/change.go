package database

// Every structural change takes entities along edges, and there is one general way to do it.
// For db.Edit(key, vel.Of(v), frozen.Without()), transact does this:
//
//  1. It gets the edge's plan, and evaluates the plan's conditions for the entity.
//  2. It delivers "removing" for frozen: to derived state, and then to logic.
//  3. It keeps the removed values that somebody wants, and has move change the storage.
//  4. It delivers "removed" and "added": to derived state, and then to logic.
//
// A bulk change does each step for all its entities before the next. DB.Together, a restore
// and a rewind are bulk changes too, each with a step 3 of its own.
//
// There are three shortcuts, and the edge's plan alone decides whether they may be taken:
//
//   - An edge with no plan is quiet: nobody listens, no journal is open, and Debug is off. Then
//     the move is all there is to do. Spawn, Destroy, Set and Remove make it themselves, and
//     change_table.go makes it for whole tables.
//   - A simple plan has only logic's subscribers, with no conditions and no values to keep. Then
//     those are called before and after the move, with none of the bookkeeping of a bulk change.
//     If it has just one, Set and Remove make the move and call notifySole themselves.
//   - An unconditional plan is the same, but has derived subscribers too. One entity then takes it
//     in changeAlone.

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A move is one entity's share of a change.
type move struct {
	key    core.Key
	edge   *edge
	index  int32 // the entity's place in a bulk change
	origin Origin

	// transact sets the rest.
	plan        *plan
	firstResult int32 // the index in scratch.results of the entity's first condition
	firstKept   int32 // the index in scratch.kept of its first removed value
	cause       core.SpanID
}

// change takes one entity along e and tells whoever listens.
func (db *DB) change(e *edge, key core.Key, values []Value) {
	p := db.planOf(e)
	if p == nil {
		db.move(e, key, values, 0)
		return
	}
	db.held++
	switch {
	case p.simple:
		if p.steps&(1<<logicBefore) != 0 {
			db.announceSimple(p, e, key)
		}
		if r := &db.store.Records[key.Slot()]; !p.changesTable {
			db.move(e, key, values, 0)
		} else if db.store.Move(&e.route, key, r); len(e.direct) != 0 { // all that move would do
			writeDirect(e.direct, r.Row, values)
		}
		if p.steps&(1<<logicAfter) != 0 {
			db.notifySimple(p.hooks[logicAfter], key)
		}
	case p.unconditional:
		db.changeAlone(p, e, key, values)
	default:
		db.notifier.moves = append(db.notifier.moves[:0], move{key: key, edge: e, origin: db.origin})
		db.transactAlike(values)
	}
	db.release()
}

// changeAlone is the fast path for transact, for one entity and an unconditional plan.
func (db *DB) changeAlone(p *plan, e *edge, key core.Key, values []Value) {
	if n := &db.notifier; p.steps&(1<<derivedBefore|1<<logicBefore) != 0 {
		n.moves = append(n.moves[:0], move{key: key, edge: e}) // for edgeUnderWay
		db.announcing = true
		db.notifyAlone(p.hooks[derivedBefore], p.hooks[logicBefore], key)
		db.announcing, n.indexed = false, false
	}
	db.move(e, key, values, 0)
	db.notifyAlone(p.hooks[derivedAfter], p.hooks[logicAfter], key)
}

// notifyAlone is notifyBoth for changeAlone.
func (db *DB) notifyAlone(derived, logic []hook, key core.Key) {
	deriving, postponing := db.deriving, db.postponing
	if len(derived) != 0 {
		db.deriving, db.postponing = true, true
		db.notify(derived, key, nil)
	}
	db.deriving, db.postponing = false, postponing
	if db.notifier.postponed.len() != 0 && (len(logic) != 0 || !postponing && !deriving) {
		db.deliverPostponed()
	}
	if len(logic) != 0 {
		db.notify(logic, key, nil)
	}
	db.deriving = deriving
}

// changeMany is change for a bulk change. It skips zero keys, and entities that have died.
// The world must be held.
func (db *DB) changeMany(action action, s *shape, keys []core.Key, values []Value) {
	moves := db.notifier.moves[:0]
	for i, key := range keys {
		if e := db.edgeFor(action, s, key); e != nil {
			moves = append(moves, move{key: key, edge: e, index: int32(i), origin: db.origin})
		}
	}
	db.notifier.moves = moves
	db.transactAlike(values)
}

// edgeFor returns the edge that a command takes an entity along, or nil if it has died.
func (db *DB) edgeFor(action action, s *shape, key core.Key) *edge {
	switch r := db.store.Match(key); {
	case r == nil || key.IsZero() || r.Table == nowhere && !action.spawns():
		return nil
	case s == nil:
		return db.archetypes.all[r.Table].exit
	default:
		return db.edge(s, r.Table)
	}
}

// transactAlike is transact for moves that all take their values from one list.
func (db *DB) transactAlike(values []Value) {
	moves := db.notifier.moves
	db.transact(moves, func() {
		for i := range moves {
			m := &moves[i]
			db.hub.SetCause(m.cause)
			db.move(m.edge, m.key, values, int(m.index))
		}
	})
}

// transact sends every "removing" of some moves, has apply make them all, and sends the rest.
// The world must be held.
func (db *DB) transact(moves []move, apply func()) {
	outer, cause := db.frame, db.hub.Cause()
	steps := db.evaluate(moves)
	if steps&(1<<derivedBefore|1<<logicBefore) != 0 {
		db.announcing = true
		db.notifyBoth(moves, steps, derivedBefore, logicBefore, outer.postponing)
		db.announcing, db.notifier.indexed = false, false
	}
	if steps&keepsOrCounts != 0 {
		db.keepAndCount(moves)
	}
	db.postponing, db.origin = true, outer.origin
	apply()
	db.notifyBoth(moves, steps, derivedAfter, logicAfter, outer.postponing)
	if n := &db.notifier; len(n.kept) != 0 {
		n.kept = emptied(n.kept)
		n.keptValues.Reset()
	}
	db.frame = outer
	db.hub.SetCause(cause)
}

// move takes one entity along e and tells nobody. index is its place in a bulk change.
func (db *DB) move(e *edge, key core.Key, values []Value, index int) {
	r := &db.store.Records[key.Slot()]
	if db.undo != nil {
		db.recordMove(e, key, r)
	}
	if len(db.slotReaders) != 0 {
		db.touchMove(e, key, r)
	}
	switch route := &e.route; {
	case e.shape == nil:
		db.store.Erase(route.From, key, r)
		return
	case r.Table == nowhere:
		if !route.To.Ready() {
			route.To.Prepare()
		}
		db.store.Place(route.To, key, r)
	case route.To != route.From:
		db.store.Move(route, key, r)
	}
	if !e.isDirect {
		db.write(e, key, r, values, index)
	} else if len(e.direct) != 0 {
		writeDirect(e.direct, r.Row, values)
	}
}

// writeDirect is write for an edge that isDirect.
//
//go:noinline
func writeDirect(columns []*storage.Column, row uint32, values []Value) {
	values = values[:len(columns)]
	for i, c := range columns {
		if c != nil {
			storage.CopySmall(c.At(row), values[i].data, c.Size)
		}
	}
}

// write gives its values to an entity that is in the archetype e.to.
func (db *DB) write(e *edge, key core.Key, r *slots.Record, values []Value, index int) {
	for i := range e.writes {
		w := &e.writes[i]
		c, column, row := w.component, w.column, r.Row
		sparse := c.store.Sparse
		if (w.present || sparse != nil && sparse.Has(key.Slot())) && !c.untracked() {
			c.noteWrite(c.tracked.Load(), key, r)
		}
		if sparse != nil {
			column, row = &sparse.Values, sparse.Insert(key, r)
		}
		if c.store.Size != 0 {
			column.Set(row, w.at(values, index))
		}
	}
	for _, c := range e.unsets {
		c.store.Sparse.Remove(key.Slot(), r)
	}
}
