package database

// A cascade that passes a limit is abandoned. Logic's part of it is dropped: its queued changes
// and its undelivered "changed" events. Derived state's part is not, so that derived state can
// catch up with the world as the cascade left it. Only if that runs away too is everything dropped.

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// ErrCascade goes to the world's error handler when reactions keep causing reactions for more
// generations than the [CascadeLimit], or grow past the [CascadeSize]. Generations that only
// destroy are not counted.
//
// What logic had queued, or had yet to hear of as "changed", is dropped. The world stays
// consistent, and derived state is true again once it has settled.
var ErrCascade = errors.New("database: runaway cascade")

// smallGeneration is the size up to which a generation does not count as growth.
const smallGeneration = 1024

// cascade is the state of the cascade under way.
type cascade struct {
	entities int // in the world when it began
	largest  int // the size of its largest generation
	growths  int // how many of its generations were larger than all before
	allowed  int // the size that the next generation may have

	dropping  dropping
	failure   error // why it was abandoned, until that has been reported
	abandoned bool  // HistoryReplaced has yet to be published
}

// dropping says which commands are cancelled rather than applied.
type dropping uint8

const (
	dropNothing dropping = iota
	dropLogic
	dropEverything
)

func (c *cascade) begin(entities int) { *c = cascade{entities: entities, allowed: math.MaxInt} }

func (c *cascade) drops(command *command) bool {
	return c.dropping == dropEverything || c.dropping == dropLogic && !command.derived
}

// grow notes the size of a generation that was allowed; see CascadeSize.
func (c *cascade) grow(size, limit int) {
	if size > max(c.largest, smallGeneration) {
		c.largest = size
		c.growths++
	}
	if c.growths != 0 { // a division is slow
		limit /= c.growths + 1
	}
	c.allowed = max(c.largest, smallGeneration, c.entities+min(limit, math.MaxInt-c.entities))
}

// admitGeneration counts the incoming generation, and abandons the cascade if that is one too
// many or too large. It returns the new count.
func (db *DB) admitGeneration(generations int) int {
	q := &db.queue
	if q.size == 0 || q.dropping == dropEverything { // it only destroys, or will not be applied
		return generations
	}
	db.checkGrowth()
	q.grow(q.size, db.cascadeSize)
	if generations++; generations <= db.cascadeLimit {
		return generations
	}
	db.abandonLong()
	return 0 // derived state has as many generations again
}

// checkGrowth abandons the cascade as soon as its next generation is too large.
func (db *DB) checkGrowth() {
	if q := &db.queue; q.size > q.allowed {
		db.abandonLarge(q.size)
	}
}

func (db *DB) abandonLong() {
	db.abandon(fmt.Sprintf("after %d generations", db.cascadeLimit), "CascadeLimit")
}

func (db *DB) abandonLarge(size int) {
	db.abandon(fmt.Sprintf("after it had grown to %d changes in one generation", size), "CascadeSize")
	db.queue.size = min(db.queue.size, 1) // most of those will be dropped, so count afresh
}

// abandon ends a cascade. The world must be held, and the queue must then be drained.
func (db *DB) abandon(when, option string) {
	q := &db.queue
	if q.dropping != dropNothing {
		q.dropping = dropEverything
		return
	}
	q.failure = fmt.Errorf("%w: %s, these were still firing: %s; break the loop or, if the chain is long but ends, spread it over ticks or raise %s",
		ErrCascade, when, strings.Join(db.culprits(), ", "), option)
	q.dropping, q.abandoned = dropLogic, true
	db.publishHistory(HistoryChanging, ByCascade)
	db.tracker.forget(logicAudience)
}

// finishAbandoning is called when the queue has run dry. It reports whether it has filled again.
func (db *DB) finishAbandoning() bool {
	q := &db.queue
	if q.abandoned {
		q.abandoned = false
		db.publishHistory(HistoryReplaced, ByCascade)
	}
	return len(q.incoming.commands) != 0
}

// reportCascade lets the error handler use the world as any caller may.
func (db *DB) reportCascade(err error) {
	q := &db.queue
	q.failure = nil
	abandoned, postponing := q.cascade, db.postponing
	q.dropping, db.postponing = dropNothing, false
	db.protect(func() { db.Report(err) })
	q.cascade, db.postponing = abandoned, postponing
}

// culprits describes what the last generations of a cascade were doing.
func (db *DB) culprits() (culprits []string) {
	const enough = 6
	blame := func(what string) {
		if len(culprits) < enough && !slices.Contains(culprits, what) {
			culprits = append(culprits, what)
		}
	}
	for _, list := range []*commandList{db.queue.running, db.queue.incoming} {
		for i := 0; i < len(list.commands) && len(culprits) < enough; i++ {
			blame(list.commands[i].String())
		}
	}
	for _, c := range slices.Concat(db.tracker.dirty[logicAudience], db.tracker.dirty[derivedAudience]) {
		blame(c.name + " changed" + by(c.writer))
	}
	for _, task := range db.agenda.tasks {
		blame(task.name)
	}
	for _, job := range slices.Concat(db.agenda.derived, db.agenda.reports) {
		blame(job.name)
	}
	if db.notifier.postponed.len() != 0 {
		blame("the subscribers of derived state")
	}
	return culprits
}
