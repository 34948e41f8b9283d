package database

// Reads do not see the queue, so "read, decide, write" can go wrong inside a loop or a
// callback. The calls in this file decide by what the queue will make of the value.

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// Update calls fn with a pointer to an entity's value, as the earlier calls leave it. If the
// entity lacks the component, fn gets the zero value, and the result is added. So two
// increments always give 2, also inside a loop:
//
//	stacks.Update(key, func(s *Stacks) { s.Count++ })
//
// fn runs as a callback. Inside a loop or a callback, it runs at once if the component is
// present and no change to it is queued, and otherwise in its turn in the queue. Update
// reports false, and does not call fn, if there is no such entity or it is [DB.Doomed].
//
//go:noinline
func (c *Component[T]) Update(key core.Key, fn func(*T)) bool {
	return c.untyped().update(key, storage.UntypedFunc(storage.Address(&fn)))
}

func (c *component) update(key core.Key, fn func(storage.Address)) bool {
	p := c.beginUpdate(key)
	if p == nil {
		return c.queueUpdate(key, fn)
	}
	c.db.protect(func() { fn(p) })
	c.db.Release()
	return true
}

// beginUpdate holds the world and returns the value, if that can be written at once.
func (c *component) beginUpdate(key core.Key) storage.Address {
	key, ok := c.db.Writable(key)
	if !ok || c.isQueued(key) {
		return nil
	}
	p := c.ref(key)
	if p != nil {
		c.db.Hold()
	}
	return p
}

// An update is a call of Update that waits in the queue.
type update struct {
	key core.Key
	fn  func(storage.Address)
}

func (c *component) queueUpdate(key core.Key, fn func(storage.Address)) bool {
	key, ok := c.db.Writable(key)
	if !ok {
		return false
	}
	if c.queueCall == nil {
		c.db.mustOwn()
		updates := NewDeferred(c.db, "update of "+c.name, c.applyUpdate)
		c.queueCall = func(u update) { updates.CallOn(u.key, c.handle, u) }
	}
	c.queueCall(update{key, fn})
	return true
}

func (c *component) applyUpdate(u update) {
	if p := c.ref(u.key); p != nil {
		u.fn(p)
	} else if c.db.Alive(u.key) {
		p = c.store.Allocate(1)
		u.fn(p)
		c.db.EditInTurn(u.key, Value{c.set, p})
	}
}

// RemoveOnce is like [Component.Remove], but reports true only if this call is the one that
// takes the component away. That is, the entity would still have it once the earlier calls
// have been applied. So this pays once, also inside a loop:
//
//	if bounty.RemoveOnce(victim) {
//		pay(killer)
//	}
func (c *face) RemoveOnce(key core.Key) bool {
	key, ok := c.db.Writable(key)
	return ok && c.untyped().willHave(key) && c.Remove(key)
}

// willHave reports whether an entity has the component after the changes that are under
// way and queued.
func (c *component) willHave(key core.Key) bool {
	if mark := queueMark(c.queued.Get(key.Slot())); mark != 0 {
		return !mark.endsInRemoval()
	}
	if e := c.db.edgeUnderWay(key); e != nil && e.shape != nil && e.shape.mentions(c) {
		return e.shape.sets(c)
	}
	return c.public().Has(key)
}

// Queued reports whether a change to an entity's component waits in the queue: a
// spawn with it, a write, a removal or a [Deferred.CallOn].
func (c *face) Queued(key core.Key) bool {
	if !c.db.queue.active {
		return false
	}
	key, r := c.db.store.Writable(key)
	return r != nil && c.untyped().isQueued(key)
}

func (c *component) isQueued(key core.Key) bool { return c.queued.Get(key.Slot()) != 0 }
