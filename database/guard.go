package database

// The user's code may panic at any point of a change. The database therefore calls it only
// where its own structures are whole, and under a guard it recovers around each call:
//
//	err := db.Guard(func() {
//		db.Spawn(health.Of(0)) // the first subscriber panics, and the second still runs
//	})                         // err is that panic
//
// Recovering puts back the frame, which is all that an unfinished callback can leave wrong.

import "github.com/shoal-ecs/shoal/core"

// A frame says what kind of code is running.
type frame struct {
	held       int32  // the depth of loops and callbacks
	origin     Origin // of the changes that are made now
	deriving   bool   // the code keeps derived state; see core.Derived
	postponing bool   // derived state is catching up, so its events wait for logic; see Emitter
	announcing bool   // "removing" is being delivered, and the move is yet to come
}

type guard struct {
	depth   int
	failure error // the first panic under the innermost guard
}

// Guard calls fn and returns, as a *[core.PanicError], the first panic in it or
// in a callback that it causes. The world stays usable: the loops that fn was in
// are closed and what they queued is applied, also if fn recovers a panic itself. A callback
// that panics is cut short, but the other subscribers still run, and so does the rest of fn.
//
// An app guards every system. Without a guard, a panic that leaves a loop or a
// callback leaves the world held for good.
func (db *DB) Guard(fn func()) error {
	g := &db.guard
	outer := g.failure
	g.failure = nil
	g.depth++
	if db.protectUnmarked(fn); db.queue.active { // this is Protect, with one call less
		db.applyLeftOver()
	}
	g.depth--
	failure := g.failure
	g.failure = outer
	return failure
}

// Protect calls fn as the world calls a subscriber. Under a [DB.Guard], a panic ends only
// fn, and becomes that guard's error. Without a guard, the panic goes on.
//
// A plugin calls its users' functions through it, so that one failure spoils nothing else.
func (db *DB) Protect(fn func()) {
	if db.protectUnmarked(fn); db.queue.active {
		db.applyLeftOver()
	}
}

// applyLeftOver applies what was queued in a loop that a callback left open.
func (db *DB) applyLeftOver() {
	for db.held == 0 && db.queue.active {
		db.protectUnmarked(func() { db.Hold(); db.Release() })
	}
}

// protect is Protect for the database's own use, while the world is held.
func (db *DB) protect(fn func()) {
	if db.pause() {
		defer db.debugger.claim()
	}
	db.protectUnmarked(fn)
}

func (db *DB) protectUnmarked(fn func()) {
	if db.guard.depth == 0 {
		held := db.held
		fn()
		db.closeLoops(held)
		return
	}
	saved, finished := db.save(), false
	defer func() {
		if !finished { // asking first saves a call of recover
			db.recover(saved, recover())
		}
	}()
	fn()
	finished = true
	db.closeLoops(saved.held)
}

// savedState is what must be put back after a panic.
type savedState struct {
	frame
	running *core.Actor
}

// save copies the fields one by one. Some have just been written, and loading them all at once
// would make the processor wait for those stores.
func (db *DB) save() savedState {
	return savedState{frame{db.held, db.origin, db.deriving, db.postponing, db.announcing}, db.hub.Running()}
}

// recover takes what a deferred function has recovered.
func (db *DB) recover(saved savedState, value any) {
	if value == nil { // the goroutine is exiting
		return
	}
	if db.guard.failure == nil {
		in := ""
		if actor := db.hub.Running(); actor != nil {
			in = actor.Name()
		}
		db.guard.failure = core.NewPanicError(in, value)
	}
	db.closeLoops(saved.held)
	db.frame = saved.frame
	db.hub.Unwind(saved.running)
}

// closeLoops ends the loops that a callback has left open, by panicking or by recovering
// a panic of its own.
func (db *DB) closeLoops(held int32) {
	if db.held > held {
		db.held = held
		db.debugger.endLoops(held, false)
	}
}

// protectSubscriber is the hub's protector. The database publishes with the world held, but
// a plugin's own source need not.
func (db *DB) protectSubscriber(fn func()) {
	if db.held == 0 {
		db.Protect(fn)
	} else {
		db.protect(fn)
	}
}
