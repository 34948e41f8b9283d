package database

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// A Deferred is a function whose calls take their turn among structural changes.
// It runs as a callback, with the world held, and counts towards the
// [CascadeLimit]. It is how a plugin keeps its own events in order.
type Deferred[T any] struct {
	deferral  deferral
	arguments []T // of the queued calls, from next on
	next      int
	onDrop    func(T)
}

// A deferral is the part of a Deferred that does not depend on its type. Each queued call
// is either run or dropped, in order.
type deferral struct {
	db       *DB
	name     string
	take     func() // takes the next argument, and calls the function or, if dropping is set, onDrop
	dropping bool
	derived  bool
}

// NewDeferred wraps fn. The name is for [ErrCascade].
//
//go:noinline
func NewDeferred[T any](db *DB, name string, fn func(T)) *Deferred[T] {
	d := new(Deferred[T])
	d.deferral = deferral{db: db, name: name, take: func() {
		var argument T
		argument, d.arguments[d.next] = d.arguments[d.next], argument
		if d.next++; d.next == len(d.arguments) {
			d.arguments, d.next = d.arguments[:0], 0
		}
		if !d.deferral.dropping {
			fn(argument)
		} else if d.onDrop != nil {
			d.onDrop(argument)
		}
	}}
	return d
}

// OnDrop has fn told of each queued call that [ErrCascade] drops, in its turn. fn must not
// change the world. It returns d.
func (d *Deferred[T]) OnDrop(fn func(T)) *Deferred[T] {
	d.onDrop = fn
	return d
}

// Derived says that the function keeps derived state, as [core.Derived] does for a subscriber.
// A runaway cascade then does not drop its calls. It returns d.
func (d *Deferred[T]) Derived() *Deferred[T] {
	d.deferral.derived = true
	return d
}

// Call runs the function before it returns or, inside a loop or a callback,
// queues it. It does not allocate. A cascade that passes its limit drops the
// calls that logic has queued; see [Deferred.OnDrop].
func (d *Deferred[T]) Call(argument T) { d.CallOn(core.Key{}, nil, argument) }

// CallOn is [Deferred.Call] for a function that may change one component of an
// entity. Until its turn that is [Component.Queued], so a later write waits too.
func (d *Deferred[T]) CallOn(key core.Key, component AnyComponent, argument T) {
	queued := d.deferral.enqueue(key, component)
	d.arguments = append(d.arguments, argument)
	d.deferral.release(queued)
}

// enqueue holds the world, unless the call has nothing to wait for: then it only reports false.
// component may be nil.
func (d *deferral) enqueue(key core.Key, component AnyComponent) (queued bool) {
	db := d.db
	if db.mode != 0 {
		defer db.enter().leave()
	}
	if component != nil && component.DB() != db {
		panic("database: " + d.name + " is called on " + component.Name() + " of another world: register it in this one")
	}
	if db.mode == 0 && db.held == 0 && !db.queue.active {
		return false
	}
	h := header{deferral: d, caller: db.caller(), action: call}
	h.derived = h.derived || d.derived
	if component != nil {
		h.shape = component.untyped().adder
		if key, _ = db.Writable(key); !key.IsZero() {
			h.shape.markQueued(key)
		}
	}
	db.held++
	db.queue.note(db.queue.incoming.add(h, key), 1)
	return true
}

// release ends a call. One that was not queued takes the fast path for applyQueue, as a first
// generation that has only this call.
func (d *deferral) release(queued bool) {
	db, q := d.db, &d.db.queue
	if queued {
		db.Release()
		return
	}
	q.begin(db.store.Count)
	q.grow(1, db.cascadeSize)
	outer, cause := db.frame, db.hub.Cause()
	db.held++
	q.active = true
	db.runDeferred(d, db.deriving || d.derived)
	db.checkGrowth()
	db.frame = outer
	db.hub.SetCause(cause)
	if q.active = len(q.incoming.commands)+len(q.incoming.keys) != 0 || q.abandoned; q.active {
		db.drain(1)
		q.dropping = dropNothing
	}
}

func (db *DB) runDeferred(d *deferral, derived bool) {
	db.queue.inTurn, db.deriving = true, derived
	d.dropping = false
	db.protect(d.take)
	db.queue.inTurn, db.deriving = false, false
	if !db.postponing {
		db.deliverPostponed()
	}
}

// EditInTurn is [DB.Edit] for the function of a [Deferred], whose turn it is: the
// edit is applied, and its subscribers have run, before the call returns, ahead
// of all that is queued. So a plugin can decide on a change from the world as the
// earlier changes left it, and still keep call order.
//
// It reports false if the entity is not alive. It panics anywhere else, and
// inside a loop or a callback within that function.
func (db *DB) EditInTurn(key core.Key, values ...Value) bool {
	db.mustBeInTurn("EditInTurn", "Edit")
	return db.editValues(key, values, true)
}

// DestroyInTurn is to [DB.DestroyMany] as [DB.EditInTurn] is to an edit. It passes over
// keys that are not alive.
func (db *DB) DestroyInTurn(keys []core.Key) {
	db.mustBeInTurn("DestroyInTurn", "DestroyMany")
	if db.mode != 0 {
		defer db.enter().leave()
	}
	keys = db.listKeys(keys, nil)
	for _, key := range keys {
		if _, r := db.store.Living(key); r != nil {
			r.Flags |= slots.Doomed
		}
	}
	db.held++
	db.changeMany(destroyMany, nil, keys, nil)
	db.held--
}

func (db *DB) mustBeInTurn(method, instead string) {
	if db.held != 1 || !db.queue.inTurn {
		panic("database: " + method + " outside the function of a Deferred, or inside a loop or a callback: use " + instead)
	}
}
