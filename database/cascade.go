package database

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
)

// ErrCascade goes to the world's error handler when reactions keep causing
// reactions for more generations than the [CascadeLimit]. Generations that only
// destroy are not counted. Whatever was queued or yet to be delivered as
// "changed" is dropped; the world stays consistent.
var ErrCascade = errors.New("database: runaway cascade")

// abandon ends a cascade, and blames the changes of its last generations.
func (db *DB) abandon(recent []change) error {
	const enough = 6
	var culprits []string
	blame := func(what string) {
		if len(culprits) < enough && !slices.Contains(culprits, what) {
			culprits = append(culprits, what)
		}
	}
	for i := range recent {
		blame(recent[i].String())
	}
	for _, c := range db.dirty[subscribers] {
		blame(c.name + " changed" + c.lastWriter())
	}
	for _, task := range db.atSettle {
		blame(task.name)
	}

	for q := &db.queue; q.next < len(q.changes); {
		db.cancel(q.take())
	}
	clear(db.claims)
	db.forgetChanges()
	return fmt.Errorf("%w: after %d generations, these were still firing: %s; break the loop or, if the chain is long but ends, spread it over ticks or raise CascadeLimit",
		ErrCascade, db.cascadeLimit, strings.Join(culprits, ", "))
}

// cancel undoes what queueing c did.
func (db *DB) cancel(c *change) {
	if c.action == call {
		c.callee.skip()
	}
	for _, key := range append(slices.Clip(c.keys), c.key) {
		switch r := db.match(key); {
		case r == nil || key.IsZero():
		case c.action == spawn || c.action == spawnMany:
			if db.recycle(key.Slot(), r); db.journal != nil {
				db.journal.add(entry{what: entryRecycled, key: key})
			}
		case c.shape == nil:
			r.flags &^= doomed
		}
	}
}

func (c *change) String() string {
	what := "destroy"
	switch c.action {
	case spawn, spawnMany:
		what = "spawn " + c.shape.String()
	case edit, editMany:
		what = "edit " + c.shape.String()
	case call:
		what = c.callee.title()
	case destroy, destroyMany:
	}
	return what + by(c.by)
}

func by(actor *core.Actor) string {
	if actor == nil {
		return ""
	}
	return " (by " + actor.Name() + ")"
}
