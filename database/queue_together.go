package database

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// Together calls fn, and makes one bulk change of the spawns, edits and destructions that it
// asks for. Every "removing" is sent first. Then all entities are put in place, with their names
// and their links, and only then does anybody hear "added" or "removed":
//
//	db.Together(func() {
//		sword := db.Spawn(item.Of(Item{}))
//		hero := db.Spawn(wields.Of(Wields{sword}))
//		owner.Set(sword, Owner{hero})
//	})
//
// Each entity moves once, and subscribers hear only of the difference. So the sword is
// announced with both its components, and an entity that fn spawns and destroys is never announced.
// Entities are taken in the order that fn first mentions them, except that one which is spawned
// with no components, only for its key, takes its turn when it gets its first.
//
// fn runs as a loop does: reads do not see its changes, and setting a component that is present
// is immediate. [core.Derived] subscribers hear of such writes with the change, so a link that fn
// replaces is in place too. The change is applied when Together returns or, inside a loop or a
// callback, in its turn. The calls of a [Deferred] that fn makes run after it, and so do later
// edits of the entity that such a call is on.
func (db *DB) Together(fn func()) {
	db.Hold()
	if db.queue.grouping {
		fn()
	} else {
		db.group(fn)
	}
	db.Release()
}

func (db *DB) group(fn func()) {
	q := &db.queue
	list := q.incoming
	q.group, q.grouping, q.active = len(list.commands), true, true
	list.begin(header{caller: db.caller(), action: together}, len(list.keys))
	defer func() {
		list.commands[q.group].parts = len(list.commands) - q.group - 1
		list.open, q.grouping = nil, false
	}()
	fn()
}

// merger turns the commands of a Together into one change for each entity.
type merger struct {
	places   slots.Map      // each slot's index in entities, if the entity there has that key
	entities []mergedEntity // in the order of their turns
	values   []Value
	moved    bool // the entities are in place, and derived state has yet to hear of the writes
}

type mergedEntity struct {
	key, name    core.Key
	origin       Origin
	spawns       bool
	destroys     bool
	awaitsCall   bool // a Deferred is called on it, so later edits must wait for that
	first, count int  // of its values, each a plain Of or Without
}

// applyTogether applies what it can of parts. It zeroes their keys, and leaves the rest to the queue.
func (db *DB) applyTogether(c *command, parts []command) {
	g := &db.queue.merger
	for i := range parts {
		g.takeCommand(db, &parts[i])
	}
	if c.imports {
		db.publishHistory(HistoryChanging, ByImport)
	}
	moves := db.notifier.moves[:0]
	for i := range g.entities {
		if e := g.edgeOf(db, &g.entities[i]); e != nil {
			moves = append(moves, move{key: g.entities[i].key, edge: e, index: int32(i), origin: g.entities[i].origin})
		}
	}
	db.notifier.moves = moves
	db.transact(moves, func() {
		for _, m := range moves {
			entity := &g.entities[m.index]
			db.origin = m.origin
			db.hub.SetCause(m.cause)
			db.bindClaimed(entity.name, m.key)
			db.move(m.edge, m.key, g.values[entity.first:][:entity.count], 0)
		}
		if c.imports {
			db.publishHistory(HistoryReplaced, ByImport)
		}
		g.moved = !c.imports
	})
	g.entities, g.values = g.entities[:0], emptied(g.values)
}

// deliverWritesOfTogether tells derived state of the values that were written in place, after it
// has heard of the moves and before logic does.
func (db *DB) deliverWritesOfTogether() {
	db.queue.merger.moved = false
	if len(db.tracker.dirty[derivedAudience]) != 0 {
		db.deriving, db.postponing = true, true
		db.deliverChanges(derivedAudience)
	}
}

func (g *merger) takeCommand(db *DB, c *command) {
	list := db.queue.running
	keys := list.keysOf(c)
	var one [1]Value
	for i, key := range keys {
		if _, r := db.store.Writable(key); r == nil {
			continue
		}
		place := g.places.At(key.Slot())
		added := int(*place) >= len(g.entities) || g.entities[*place].key != key
		if added {
			*place, g.entities = uint32(len(g.entities)), append(g.entities, mergedEntity{key: key, origin: c.origin})
		}
		switch entity := &g.entities[*place]; {
		case c.action == call:
			entity.awaitsCall = true
		case c.action.destroys():
			entity.destroys, entity.origin, keys[i] = true, c.origin, core.Key{}
		case !entity.awaitsCall:
			values, index := list.valuesOf(c, i, &one), 0
			if c.action.isBulk() {
				index = i
			}
			if c.action.spawns() {
				entity.spawns, entity.name = true, c.shape.nameIn(values)
			}
			if entity.spawns && entity.count == 0 && !added && len(c.shape.writes) != 0 {
				entity = g.moveToEnd(place)
			}
			g.addValues(entity, c.shape, values, index)
			c.shape.unmarkQueued(key)
			keys[i] = core.Key{}
		}
	}
}

// moveToEnd leaves a zero mergedEntity behind, which takes no edge.
func (g *merger) moveToEnd(place *uint32) *mergedEntity {
	g.entities = append(g.entities, g.entities[*place])
	g.entities[*place], *place = mergedEntity{}, uint32(len(g.entities)-1)
	return &g.entities[*place]
}

// addValues makes an entity's values those of its earlier calls and then of this one.
func (g *merger) addValues(entity *mergedEntity, s *shape, values []Value, index int) {
	earlier, first := g.values[entity.first:][:entity.count], len(g.values)
	g.values = slices.Grow(g.values, len(earlier)+len(s.writes)+len(s.removes))
	for _, v := range earlier {
		if !s.mentions(v.term.component) {
			g.values = append(g.values, v)
		}
	}
	for i := range s.writes {
		w := &s.writes[i]
		g.values = append(g.values, Value{w.component.set, w.at(values, index)})
	}
	for _, c := range s.removes {
		g.values = append(g.values, c.public().Without())
	}
	entity.first, entity.count = first, len(g.values)-first
}

// edgeOf returns the one edge that an entity takes, or nil if it takes none.
func (g *merger) edgeOf(db *DB, entity *mergedEntity) *edge {
	values := g.values[entity.first:][:entity.count]
	switch {
	case entity.spawns && entity.destroys:
		db.unreserveKey(entity.key, entity.name)
		return nil
	case entity.destroys:
		return db.edgeFor(destroy, nil, entity.key)
	case entity.spawns:
		return db.edgeFor(spawn, db.shape(values), entity.key)
	case len(values) != 0:
		return db.edgeFor(edit, db.shape(values), entity.key)
	default:
		return nil
	}
}
