package database

// Settling goes in stages, so that logic finds derived state true. Suppose that a system
// watches the health of the entities in a computed group "health below 10", and that a loop has
// set one entity's health from 100 to 5:
//
//  1. Derived subscribers hear of the write. The group's asks for its job.
//  2. The job adds the entity to the group, and publishes that.
//  3. Derived state has nothing left to do, so logic hears that the entity has joined.
//  4. Logic hears of the write. The system finds the entity in the group, and runs.
//
// The queue is applied after each step, and whatever a step writes starts again from 1.

import "github.com/shoal-ecs/shoal/core"

// stepsPerGeneration is how many steps derived state may take to catch up, for each generation
// of the CascadeLimit. A step is much smaller than a generation: it is one job, or one delivery.
const stepsPerGeneration = 16

// Settle brings derived state up to date, delivers "changed" once for each value
// written since the last time, and applies what that causes, until nothing is left. It
// then sends observers their batches. An app settles after every system; without one, only a
// program that wants "changed", derived state or observers needs to. Other ECSs call this flushing.
//
// It panics inside a loop or a callback.
func (db *DB) Settle() {
	if db.mode != 0 {
		db.enter().leave() // another goroutine may be the one that holds the world
	}
	db.mustBeAtRest("Settle")
	db.hub.Admit()
	if len(db.agenda.later) != 0 {
		db.agenda.requestLater()
	}
	if db.hasUnsettledWork() || len(db.tracker.dirty[observerAudience]) != 0 {
		db.settle()
	}
	if db.mode != 0 {
		db.debugger.endLoops(-1, false)
	}
	db.hub.Flush()
}

// hasUnsettledWork reports whether derived state or logic waits for the world to settle.
func (db *DB) hasUnsettledWork() bool { return db.derivedIsBehind() || db.nextRound() != nil }

func (db *DB) settle() {
	if db.mode != 0 {
		defer db.enter().leave()
	}
	q := &db.queue
	q.begin(db.store.Count)
	for generations := 0; db.catchUp() && q.dropping == dropNothing; {
		round := db.nextRound()
		if round == nil {
			break
		}
		generations = db.runRound(round, generations+1)
	}
	if q.dropping != dropNothing {
		db.settleAbandoned()
	}
	if len(db.tracker.dirty[observerAudience]) != 0 {
		db.deliverChanges(observerAudience)
	}
}

// nextRound returns the first of logic's stages that has work, or nil.
func (db *DB) nextRound() func(*DB) {
	switch {
	case db.notifier.postponed.len() != 0:
		return (*DB).deliverPostponed
	case len(db.tracker.dirty[logicAudience]) != 0:
		return func(db *DB) { db.deliverChanges(logicAudience) }
	case len(db.agenda.tasks) != 0:
		return (*DB).runTasks
	case len(db.agenda.reports) != 0:
		return (*DB).runReports
	case len(db.history.unsettled) != 0:
		return (*DB).publishSettled
	default:
		return nil
	}
}

// logicHasWork reports whether the next round is more than HistorySettled. That may follow
// the last generation that the limit allows.
func (db *DB) logicHasWork() bool {
	return db.notifier.postponed.len()+len(db.tracker.dirty[logicAudience])+len(db.agenda.tasks)+len(db.agenda.reports) != 0
}

// runRound runs one round of logic and applies what it queues, which together are one generation.
// It returns the number of generations that the cascade has then had.
func (db *DB) runRound(round func(*DB), generation int) int {
	q, tasks := &db.queue, len(db.agenda.tasks)
	db.held++
	switch {
	case generation > db.cascadeLimit && (db.logicHasWork() || generation-1 > db.cascadeLimit):
		db.abandonLong()
	case tasks > q.allowed:
		db.abandonLarge(tasks)
		db.agenda.tasks = nil
	default:
		if tasks > smallGeneration {
			q.grow(tasks, db.cascadeSize)
		}
		round(db)
	}
	db.held--
	if q.active || q.abandoned {
		return max(generation, db.drain(generation-1))
	}
	return generation
}

// settleAbandoned ends a settling whose cascade was abandoned. Derived state catches up, and
// plugins hear that the world has settled. The rest of logic's work waits for the next settling,
// because running it could start the cascade again.
func (db *DB) settleAbandoned() {
	q := &db.queue
	if db.catchUp() {
		q.begin(db.store.Count)
		db.runRound((*DB).publishSettled, 1)
		db.catchUp()
	}
	q.dropping = dropNothing
}

// catchUpWithHistory ends a restore, a rewind or an import. If derived state waited for the next settling,
// it would merge the values that came with any live writes made meanwhile. Then a member that was
// brought back and at once written out of a computed group would never be seen to leave.
func (db *DB) catchUpWithHistory() {
	if !db.derivedIsBehind() {
		return
	}
	if db.mode != 0 {
		defer db.enter().leave()
	}
	q := &db.queue
	q.begin(db.store.Count)
	if db.catchUp() && q.dropping == dropNothing && db.notifier.postponed.len() != 0 {
		db.runRound((*DB).deliverPostponed, 1)
	}
	if q.dropping != dropNothing {
		db.settleAbandoned()
	}
}

func (db *DB) derivedIsBehind() bool {
	return len(db.tracker.dirty[derivedAudience])+len(db.agenda.derived) != 0
}

func (db *DB) maxSteps() int {
	const enough = 1 << 24 // and no overflow
	return stepsPerGeneration * min(max(db.cascadeLimit, defaultCascadeLimit), enough)
}

// catchUp brings derived state up to date, and applies what it queues. It reports false if derived
// state itself runs away.
func (db *DB) catchUp() bool {
	q := &db.queue
	if !db.derivedIsBehind() {
		return q.dropping != dropEverything
	}
	db.postponing = true
	for steps := 0; db.derivedIsBehind() && q.dropping != dropEverything; steps++ {
		db.held++
		if steps == db.maxSteps() {
			db.abandonLong()
			steps = 0
		} else {
			db.deriveStep()
		}
		if db.held--; q.active || q.abandoned {
			db.drain(0)
		}
	}
	db.postponing = false
	return q.dropping != dropEverything
}

// catchUpHeld is catchUp in the middle of a round of logic, where the queue cannot be applied. It
// stops once derived state has queued a change, because later jobs may depend on that.
func (db *DB) catchUpHeld() {
	db.postponing = true
	for steps := 0; db.canCatchUpHeld() && steps < db.maxSteps(); steps++ {
		db.deriveStep()
	}
	db.postponing = false
	db.deliverPostponed()
}

func (db *DB) canCatchUpHeld() bool { return db.derivedIsBehind() && !db.queue.hasDerived }

// deriveStep delivers the new writes to derived state or, if there are none, runs its first job.
func (db *DB) deriveStep() {
	db.deriving = true
	if len(db.tracker.dirty[derivedAudience]) != 0 {
		db.deliverChanges(derivedAudience)
	} else {
		db.agenda.takeFirst().perform()
	}
	db.deriving = false
}

// withCause sets the origin and the cause of the changes that fn makes, and protects it.
func (db *DB) withCause(origin Origin, cause core.SpanID, fn func()) {
	outerOrigin, outerCause := db.origin, db.hub.Cause()
	db.origin = origin
	db.hub.SetCause(cause)
	db.protect(fn)
	db.origin = outerOrigin
	db.hub.SetCause(outerCause)
}
