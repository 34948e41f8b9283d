package database

import "github.com/shoal-ecs/shoal/core"

// notifier is the state of telling subscribers about structural changes.
type notifier struct {
	entities   eventSources[Event]
	events     *core.Source[AnyEvent]
	watchers   []*func(*Move)
	announcing bool // "removing" is being delivered, and the move is yet to come
	guards     int
	failure    error // the first panic under the innermost guard
	scratch
}

// scratch is reused by every structural change. Those never nest, because the
// world is held while subscribers run.
type scratch struct {
	verdicts []bool    // of each entity's conditions, in turn
	departed []address // each entity's kept values, in turn
	kept     stash
	movers   []mover
	edges    []*edge
	runs     []Rows
}

// A mover is an entity of a bulk change.
type mover struct {
	plan     *plan
	index    int32
	verdicts int32 // where its own start
	cause    core.SpanID
}

// change takes one entity along e and tells whoever listens.
func (db *DB) change(e *edge, key core.Key, values []Value) {
	if e.revision != db.hub.Revision() {
		db.replan(e)
	}
	p := e.plan
	if p == nil {
		db.move(e, key, values, alone)
		return
	}
	db.held++
	if p.simple {
		db.move(e, key, values, alone)
		db.notifyAll(p.after, key)
		db.Release()
		return
	}
	cause := db.hub.Cause()
	db.hub.Record(core.SpanChange, p.description, key)
	db.verdicts = p.judge(db.verdicts[:0], key)
	db.announce(p, key, db.verdicts)
	db.prepare(p, key, db.verdicts)
	db.move(e, key, values, alone)
	db.conclude(p, key, db.verdicts, db.departed)
	db.forgetDeparted()
	db.hub.SetCause(cause)
	db.Release()
}

// changeMany does the same for a bulk change. The world must be held.
func (db *DB) changeMany(c *change, values []Value) {
	db.edges = db.edges[:0]
	for _, key := range c.keys {
		db.edges = append(db.edges, db.edgeOf(c, key))
	}
	db.transact(c.keys, db.edges, func(movers []mover) {
		for _, m := range movers {
			db.hub.SetCause(m.cause)
			db.move(db.edges[m.index], c.keys[m.index], values, int(m.index))
		}
	})
}

// transact sends every "removing" of the keys that take edges, has apply change
// them all, and sends the rest. A nil edge is skipped. The world must be held.
func (db *DB) transact(keys []core.Key, edges []*edge, apply func([]mover)) {
	cause := db.hub.Cause()
	movers, verdicts := db.movers[:0], db.verdicts[:0]
	for i, e := range edges {
		if e == nil {
			continue
		}
		m := mover{index: int32(i), verdicts: int32(len(verdicts)), cause: cause}
		if !db.quiet(e) {
			m.plan, verdicts = e.plan, e.plan.judge(verdicts, keys[i])
			db.hub.Record(core.SpanChange, m.plan.description, keys[i])
			m.cause = db.hub.Cause()
			db.hub.SetCause(cause)
		}
		movers = append(movers, m)
	}
	db.movers, db.verdicts = movers, verdicts
	for _, m := range movers {
		if m.plan != nil {
			db.hub.SetCause(m.cause)
			db.announce(m.plan, keys[m.index], verdicts[m.verdicts:])
		}
	}
	for _, m := range movers {
		if m.plan != nil {
			db.prepare(m.plan, keys[m.index], verdicts[m.verdicts:])
		}
	}
	apply(movers)
	departed := db.departed
	for _, m := range movers {
		if m.plan != nil {
			db.hub.SetCause(m.cause)
			departed = db.conclude(m.plan, keys[m.index], verdicts[m.verdicts:], departed)
		}
	}
	db.forgetDeparted()
	db.hub.SetCause(cause)
}

func (p *plan) judge(verdicts []bool, key core.Key) []bool {
	for _, test := range p.conditions {
		verdicts = append(verdicts, test(key))
	}
	return verdicts
}

func (db *DB) announce(p *plan, key core.Key, verdicts []bool) {
	if len(p.before) != 0 {
		db.announcing = true
		db.notify(p.before, key, verdicts)
		db.announcing = false
	}
}

// prepare does what must happen with the move itself, when no subscriber runs.
func (db *DB) prepare(p *plan, key core.Key, verdicts []bool) {
	for _, k := range p.keeps {
		if k.when.holds(verdicts) {
			value := k.component.addressAt(key, &db.records[key.Slot()])
			db.departed = append(db.departed, db.kept.keep(k.component, value))
		}
	}
	for _, t := range p.tallies {
		if t.when.holds(verdicts) {
			*t.count += t.delta
		}
	}
}

// conclude delivers what follows a move. It takes the entity's kept values from
// the front of departed, and returns the rest.
func (db *DB) conclude(p *plan, key core.Key, verdicts []bool, departed []address) []address {
	for _, k := range p.keeps {
		if k.when.holds(verdicts) {
			k.component.departed, departed = departed[0], departed[1:]
		}
	}
	db.notify(p.after, key, verdicts)
	for _, k := range p.keeps {
		k.component.departed = nil
	}
	return departed
}

func (db *DB) forgetDeparted() {
	if len(db.departed) != 0 {
		db.departed = emptied(db.departed)
		db.kept.reset()
	}
}

func (db *DB) notify(hooks []hook, key core.Key, verdicts []bool) {
	if len(verdicts) == 0 && db.guards == 0 {
		db.notifyAll(hooks, key)
		return
	}
	for next := 0; next < len(hooks); {
		db.notifyFrom(hooks, &next, key, verdicts)
	}
}

// notifyAll is notify for hooks that have no conditions.
func (db *DB) notifyAll(hooks []hook, key core.Key) {
	inline(func() {
		if db.guards != 0 {
			for next := 0; next < len(hooks); {
				db.notifyFrom(hooks, &next, key, nil)
			}
			return
		}
		for i := range hooks {
			if h := &hooks[i]; h.plain != nil {
				h.plain.Deliver(Event{key, h.what, db.origin})
			} else {
				h.deliver(Event{key, h.what, db.origin})
			}
		}
	})
}

// notifyFrom runs hooks from *next on. If one panics under a guard, it returns
// early, with *next past that one.
func (db *DB) notifyFrom(hooks []hook, next *int, key core.Key, verdicts []bool) {
	f, safe := db.foothold(), db.guards == 0
	defer func() {
		if !safe { // asking first saves a call of recover for each change
			db.rescue(f, recover())
		}
	}()
	for i := *next; i < len(hooks); i++ {
		*next = i + 1
		switch h := &hooks[i]; {
		case !h.when.holds(verdicts):
		case h.plain != nil:
			h.plain.Deliver(Event{key, h.what, db.origin})
		default:
			h.deliver(Event{key, h.what, db.origin})
		}
	}
	safe = true
}
