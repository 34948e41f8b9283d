package database

import "github.com/shoal-ecs/shoal/core"

// Hold queues structural changes until the matching [DB.Release], so that rows
// and columns stay where they are. Loops and callbacks hold the world; holds
// nest.
func (db *DB) Hold() {
	db.mustOwn()
	db.held++
}

// Release undoes one [DB.Hold]. The last applies what was queued.
func (db *DB) Release() {
	if db.held--; db.held < 0 || len(db.queue.changes) != 0 {
		db.released()
	}
}

func (db *DB) released() {
	if db.held <= 0 {
		db.drain(0)
	}
}

// Held reports whether structural changes are being queued.
func (db *DB) Held() bool { return db.held != 0 }

// Share holds the world and calls fn, during which any number of goroutines may
// read it and write to columns that they were given. Anything else that writes
// or loops panics: record it in a [Buffer] instead.
func (db *DB) Share(fn func()) {
	db.Hold()
	db.shared = 1
	fn()
	db.shared = 0
	db.Release()
}

func (db *DB) mustOwn() {
	if db.shared != 0 {
		panic("database: a write or a loop inside a parallel pass: record changes in the pass's Buffer, and gather what it reads beforehand")
	}
}

func (db *DB) mustBeAtRest(call string) {
	if db.held != 0 {
		panic("database: " + call + " inside a loop or a callback: call it after that ends (if a panic left one, use DB.Guard; and only the goroutine that owns the world may use it)")
	}
}

// Guard calls fn and returns, as a *[core.PanicError], the first panic in it or
// in a callback that it causes. The world stays usable: the loops that fn was in
// are closed and what they queued is applied. A callback that panics is cut
// short, but the other subscribers still run, and so does the rest of fn.
//
// An app guards every system. Without a guard, a panic that leaves a loop or a
// callback leaves the world held for good.
func (db *DB) Guard(fn func()) error {
	outer := db.failure
	db.failure = nil
	db.guards++
	db.protect(fn)
	for db.held == 0 && len(db.queue.changes) != 0 {
		db.protect(func() { db.drain(0) })
	}
	db.guards--
	failure := db.failure
	db.failure = outer
	return failure
}

// A foothold is what must be put back after a panic.
type foothold struct {
	held       int
	announcing bool
	origin     Origin
	running    *core.Actor
}

func (db *DB) foothold() foothold {
	return foothold{db.held, db.announcing, db.origin, db.hub.Running()}
}

// protect calls fn and, under a guard, survives its panic.
func (db *DB) protect(fn func()) {
	if db.guards != 0 {
		defer func(f foothold) { db.rescue(f, recover()) }(db.foothold())
	}
	fn()
}

// rescue takes what a deferred function has recovered.
func (db *DB) rescue(f foothold, value any) {
	if value == nil {
		return
	}
	if db.failure == nil {
		in := ""
		if actor := db.hub.Running(); actor != nil {
			in = actor.Name()
		}
		db.failure = core.NewPanicError(in, value)
	}
	db.held, db.announcing, db.origin, db.shared = f.held, f.announcing, f.origin, 0
	db.hub.Unwind(f.running)
}
