package database

import "github.com/shoal-ecs/shoal/core"

type action uint8

const (
	spawn action = iota
	edit
	destroy
	spawnMany
	editMany
	destroyMany
	call
)

// A change is a call that waits in the queue.
type change struct {
	action    action
	origin    Origin
	cause     core.SpanID
	key, name core.Key
	keys      []core.Key // of a bulk change; zero keys are skipped
	shape     *shape
	values    []Value
	callee    callee
	by        *core.Actor
}

// A queue holds changes while the world is held. Applied ones stay in it until
// it has run dry, so a place in it is a stable reference.
type queue struct {
	changes []change
	next    int
	keys    []core.Key
	stash   stash
}

func (db *DB) enqueue(c change, values []Value) {
	q := &db.queue
	c.origin, c.cause, c.by = db.origin, db.hub.Cause(), db.hub.Running()
	c.values = q.stash.keepValues(db, values)
	q.changes = append(q.changes, c)
	place := uint32(len(q.changes))
	c.touches(func(last *uint32) { *last = place })
}

// touches visits the entry in component.queued of each value that c changes.
func (c *change) touches(visit func(last *uint32)) {
	if c.shape == nil {
		return
	}
	keys := c.keys
	if c.action == spawn || c.action == edit || c.action == call {
		keys = []core.Key{c.key}
	}
	for _, key := range keys {
		if key.IsZero() {
			continue
		}
		for i := range c.shape.writes {
			visit(c.shape.writes[i].component.queued.at(key.Slot()))
		}
		for _, removed := range c.shape.removes {
			visit(removed.queued.at(key.Slot()))
		}
	}
}

func (c *component) isQueued(key core.Key) bool { return c.queued.get(key.Slot()) != 0 }

// take returns the next change, which no longer counts as queued.
func (q *queue) take() *change {
	c := &q.changes[q.next]
	q.next++
	place := uint32(q.next)
	c.touches(func(last *uint32) {
		if *last == place {
			*last = 0
		}
	})
	return c
}

// appendSpawns appends the keys of the spawns that wait.
func (q *queue) appendSpawns(keys []core.Key) []core.Key {
	for i := q.next; i < len(q.changes); i++ {
		if c := &q.changes[i]; c.action == spawn {
			keys = append(keys, c.key)
		} else if c.action == spawnMany {
			keys = append(keys, c.keys...)
		}
	}
	return keys
}

// drain applies the queue, a generation at a time. It takes and returns the
// number of generations that the cascade has had, and reports whether the
// cascade stayed within the limit.
func (db *DB) drain(generations int) (int, bool) {
	if db.held < 0 {
		db.held = 0
		panic("database: Release without Hold")
	}
	q := &db.queue
	var err error
	origin, cause := db.origin, db.hub.Cause()
	db.held++
	for previous := q.next; q.next < len(q.changes); {
		first, end := q.next, len(q.changes)
		if !onlyDestroys(q.changes[first:]) {
			if generations++; generations > db.cascadeLimit {
				err = db.abandon(q.changes[previous:])
				break
			}
		}
		for q.next < end {
			db.perform(q.take())
		}
		previous = first
	}
	db.held--
	db.origin = origin
	db.hub.SetCause(cause)
	q.changes, q.next, q.keys = emptied(q.changes), 0, q.keys[:0]
	q.stash.reset()
	if err != nil {
		db.Report(err)
	}
	return generations, err == nil
}

func onlyDestroys(changes []change) bool {
	for i := range changes {
		if action := changes[i].action; action != destroy && action != destroyMany {
			return false
		}
	}
	return true
}

func (db *DB) perform(c *change) {
	db.origin = c.origin
	db.hub.SetCause(c.cause)
	switch c.action {
	case spawn:
		db.spawnReserved(c.shape, c.key, c.name, c.values)
	case edit, destroy:
		if e := db.edgeOf(c, c.key); e != nil {
			db.change(e, c.key, c.values)
		}
	case spawnMany, editMany, destroyMany:
		db.changeMany(c, c.values)
	case call:
		db.protect(c.callee.run)
	}
}

// edgeOf returns the edge that c takes key along, or nil if the entity has died.
func (db *DB) edgeOf(c *change, key core.Key) *edge {
	switch r := db.match(key); {
	case r == nil || r.archetype == nowhere && c.action != spawnMany:
		return nil
	case c.shape == nil:
		return db.archetypes[r.archetype].exit
	default:
		return db.edge(c.shape, r.archetype)
	}
}
