package database

// While the world is held, structural changes wait in the queue. When the last hold ends,
// they are applied a generation at a time. What the subscribers of one generation queue is
// the next:
//
//	for key := range burning.All() { db.Destroy(key) }  // generation 1: three destructions
//	a teardown spawns ash for each                      // generation 2: three spawns
//
// A cascade that has too many generations, or grows too fast, is abandoned; see queue_cascade.go.

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// queue is the structural changes that wait.
type queue struct {
	active   bool // something has been queued since the queue was last applied to its end
	lists    [2]commandList
	incoming *commandList // of lists, the next generation
	running  *commandList // and the generation that is being applied
	command  int          // the index in running of the command that is being applied
	taken    int          // how many of that command's keys have had their turn

	size       int  // of incoming, in changes other than destructions
	hasDerived bool // derived code has queued some of incoming
	inTurn     bool // the function of a Deferred is running
	grouping   bool // within Together
	group      int  // then, the index of its command in incoming

	cascade
	merger merger
}

func (q *queue) init() { q.incoming, q.running = &q.lists[0], &q.lists[1] }

// A queueMark says what is queued for one value: twice the number of changes, plus one if the
// last is a removal.
type queueMark uint32

func (m queueMark) endsInRemoval() bool { return m&1 != 0 }

// markQueued notes that a change of this shape is queued for an entity.
func (s *shape) markQueued(key core.Key) {
	for i := range s.writes {
		mark := s.writes[i].component.queued.At(key.Slot())
		*mark = (*mark &^ 1) + 2
	}
	for _, c := range s.removes {
		mark := c.queued.At(key.Slot())
		*mark = (*mark | 1) + 2
	}
}

// unmarkQueued is the inverse of markQueued, for the oldest change.
func (s *shape) unmarkQueued(key core.Key) {
	for i := range s.writes {
		s.writes[i].component.unmarkQueued(key)
	}
	for _, c := range s.removes {
		c.unmarkQueued(key)
	}
}

func (c *component) unmarkQueued(key core.Key) {
	mark := c.queued.Find(key.Slot())
	if *mark -= 2; *mark == 1 {
		*mark = 0
	}
}

// note must follow the queueing of n changes.
func (q *queue) note(c *command, n int) {
	q.active, q.hasDerived = true, q.hasDerived || c.derived
	if !c.action.destroys() {
		q.size += n
	}
}

// enqueue queues a single spawn, edit or destruction.
func (db *DB) enqueue(action action, s *shape, key core.Key, values []Value) {
	q, h := &db.queue, header{shape: s, caller: db.caller(), action: action}
	list := q.incoming
	inColumn := action == edit && s.sole != nil && len(s.writes) != 0 && s.sole.store.Size != 0
	if !inColumn && s != nil && s.needsValues {
		h.arity = int32(len(values))
	}
	c := list.add(h, key)
	if inColumn {
		if c.column == nil {
			c.column = list.arena.List(&s.sole.store)
			c.firstValue = c.column.Len
		}
		c.column.Append(values[0].data)
	} else {
		list.keep(db, values[:h.arity])
	}
	if s != nil {
		s.markQueued(key)
	}
	q.note(c, 1)
}

// extend is the fast path for DB.edit, for a Set or a Remove of a living entity that has to wait. If
// the last command is a series of the same call, it adds this one. It then returns where the caller must
// store the value, which for a tag or a Remove is only a pointer that is not nil.
func (q *queue) extend(db *DB, s *shape, key core.Key, r *slots.Record) (cell storage.Address) {
	list := q.incoming
	c := list.open
	if c == nil || c.shape != s || c.action != edit || r.Flags&slots.Doomed != 0 || c.firstKey+c.keyCount != len(list.keys) ||
		c.origin != db.origin || c.derived != db.deriving || c.actor != db.hub.Running() || c.cause != db.hub.Cause() {
		return nil
	}
	mark := s.sole.queued.Find(key.Slot())
	if mark == nil {
		return nil
	}
	*mark = (*mark &^ 1) + 2 + uint32(len(s.removes))
	list.keys = append(list.keys, key)
	c.keyCount++
	q.size++
	if c.column != nil {
		return c.column.Grow()
	}
	return storage.Address(c)
}

// enqueueMany queues a bulk change to the keys that were listed last.
func (db *DB) enqueueMany(action action, s *shape, keys []core.Key, values []Value) {
	q := &db.queue
	list := q.incoming
	c := list.begin(header{shape: s, caller: db.caller(), action: action, arity: int32(len(values))}, len(list.keys)-len(keys))
	c.keyCount = len(keys)
	list.keep(db, values)
	for _, key := range keys {
		if s != nil && !key.IsZero() {
			s.markQueued(key)
		}
	}
	q.note(c, len(keys))
}

// waiting calls visit with each command that has not been applied, and with the index of its
// first key that has not.
func (q *queue) waiting(visit func(list *commandList, c *command, first int)) {
	for i, first := q.command, q.taken; i < len(q.running.commands); i, first = i+1, 0 {
		visit(q.running, &q.running.commands[i], first)
	}
	for i := range q.incoming.commands {
		visit(q.incoming, &q.incoming.commands[i], 0)
	}
}

// appendSpawns appends the keys of the spawns that wait.
func (q *queue) appendSpawns(keys []core.Key) []core.Key {
	q.waiting(func(list *commandList, c *command, first int) {
		if c.action.spawns() {
			keys = append(keys, list.keysOf(c)[first:]...)
		}
	})
	return keys
}

// applyQueue applies the queue as a cascade of its own. The world must not be held.
func (db *DB) applyQueue() {
	db.queue.begin(db.store.Count)
	db.drain(0)
	db.queue.dropping = dropNothing
}

// drain applies the queue, a generation at a time. It takes and returns the number of
// generations that the cascade has had. If the cascade passes a limit, it leaves
// queue.dropping set.
func (db *DB) drain(generations int) int {
	q := &db.queue
	outer, cause := db.frame, db.hub.Cause()
	db.held++
	for more := true; more; {
		for q.command < len(q.running.commands) {
			db.applyCommand(&q.running.commands[q.command])
			q.command, q.taken = q.command+1, 0
		}
		db.origin, db.deriving = outer.origin, false
		if more = len(q.incoming.commands) != 0 || db.finishAbandoning(); more {
			generations = db.admitGeneration(generations)
			q.running.reset()
			q.running, q.incoming = q.incoming, q.running
			q.command, q.size, q.hasDerived = 0, 0, false
		}
	}
	q.running.reset()
	q.incoming.reset()
	q.init() // the same work then finds each list as large as it needs
	q.command, q.active = 0, false
	db.frame = outer
	db.hub.SetCause(cause)
	if err := q.failure; err != nil {
		db.reportCascade(err)
	}
	return generations
}

func (db *DB) applyCommand(c *command) {
	q := &db.queue
	list := q.running
	keys := list.keysOf(c)
	var one [1]Value
	db.origin, db.deriving = c.origin, false
	db.hub.SetCause(c.cause)
	switch {
	case q.drops(c):
	case c.action == together:
		db.applyTogether(c, list.commands[q.command+1:][:c.parts])
	case c.action.isBulk():
		for _, key := range keys {
			if c.shape != nil && !key.IsZero() {
				c.shape.unmarkQueued(key)
			}
		}
		q.taken = len(keys)
		db.changeMany(c.action, c.shape, keys, list.valuesOf(c, 0, &one))
	default:
		for q.taken < len(keys) && !q.drops(c) {
			if c.action == edit && c.shape.sole != nil {
				db.applyQuietEdits(c, keys)
			}
			if i := q.taken; i < len(keys) {
				q.taken++
				db.applyOne(c, keys[i], list.valuesOf(c, i, &one))
				db.checkGrowth()
			}
		}
	}
	for ; q.taken < len(keys); q.taken++ {
		db.cancel(list, c, q.taken)
	}
	db.checkGrowth()
}

func (db *DB) applyOne(c *command, key core.Key, values []Value) {
	if c.shape != nil && !key.IsZero() {
		c.shape.unmarkQueued(key)
	}
	if c.action == call {
		db.runDeferred(c.deferral, c.derived)
	} else if e := db.edgeFor(c.action, c.shape, key); e != nil {
		if c.action == spawn {
			db.bindClaimed(c.shape.nameIn(values), key)
		}
		db.change(e, key, values)
	}
}

// applyQuietEdits is the fast path for applyOne, for a series of Set or Remove. It goes on for
// as long as each key is a living entity that moves along a quiet edge.
func (db *DB) applyQuietEdits(c *command, keys []core.Key) {
	store, component := &db.store, c.shape.sole
	i := db.queue.taken
	for i < len(keys) {
		r := store.Match(keys[i])
		if r == nil || r.Table == nowhere {
			break
		}
		e := c.shape.known(r.Table)
		if !db.knownQuiet(e) || e.to == e.from {
			break
		}
		n := store.MoveSeries(&e.route, keys[i:])
		for _, key := range keys[i : i+n] {
			component.unmarkQueued(key)
		}
		if c.column != nil {
			first := uint32(len(e.route.To.Keys) - n)
			component.store.Copy(e.writes[0].column.At(first), c.column.At(uint32(c.firstValue+i)), n)
		}
		i += n
	}
	db.queue.taken = i
}

// cancel undoes the queueing of a command's key i, which is then skipped.
func (db *DB) cancel(list *commandList, c *command, i int) {
	key := list.keys[c.firstKey+i]
	list.keys[c.firstKey+i] = core.Key{}
	if c.shape != nil && !key.IsZero() {
		c.shape.unmarkQueued(key)
	}
	switch r := db.store.Match(key); {
	case c.action == call:
		c.deferral.dropping = true
		db.protect(c.deferral.take)
	case r == nil || key.IsZero():
	case c.action.spawns():
		db.unreserveKey(key, c.shape.nameIn(list.valuesOf(c, i, new([1]Value))))
	case c.action.destroys():
		r.Flags &^= slots.Doomed
	}
}
