package database

// A transaction holds the world, as a callback does, and keeps an undo log meanwhile. So nobody has
// heard of its changes by the time that it fails:
//
//	gold.Update(buyer, pay)     written at once, and noted for the next Settle
//	sword.Remove(seller)        queued
//	return ErrBagIsFull         the queue is dropped, the write is undone, and its note is forgotten

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/undo"
)

// Transact calls fn and returns its error. If there is one, or fn panics, all that fn did to the world
// is undone: writes, structural changes, published events and changes to a [State]. No subscriber hears
// of the changes to entities, and the keys of its spawns stay dead.
//
// It settles the world first. fn runs as a callback does: its writes are made at once, and its structural
// changes and events wait until it has succeeded. What subscribers then do is no part of the transaction.
//
// If fn has changed a State, that is undone by a [Journal.Rewind], which plugins hear of. A component with
// no Clone method gets its own fields back, but not the memory that they point to.
//
// It marshals states as [Journal.FullCheckpoint] does, and panics inside a loop or a callback.
func (db *DB) Transact(fn func() error) (err error) {
	db.mustBeAtRest("Transact")
	db.Settle()
	j, _ := db.NewJournal()
	for _, c := range db.registry.components {
		j.included.Add(c.store.ID)
	}
	db.updateIncluded()
	start, err := j.FullCheckpoint()
	if err != nil {
		j.Close()
		return err
	}
	saved, succeeded := db.save(), false
	defer func() {
		db.closeLoops(saved.held) // also ends the hold below, and applies nothing
		db.frame = saved.frame
		if !succeeded {
			if failure := j.rollBack(start); failure != nil {
				err = errors.Join(err, fmt.Errorf("database: cannot undo the transaction: %w", failure))
			}
		}
		j.Close()
		db.Hold()
		db.Release()
	}()
	db.Hold()
	err = fn()
	succeeded = err == nil
	return err
}

// rollBack undoes a transaction, whose structural changes are all still in the queue.
func (j *Journal) rollBack(start Checkpoint) (err error) {
	db, q := j.db, &j.db.queue
	if q.active {
		q.begin(db.store.Count)
		q.dropping = dropEverything
		db.drain(0)
		q.dropping = dropNothing
	}
	states, _ := db.history.states.save() // a state that fails is missing, and so counts as changed
	spawns, statesChanged := 0, states != start.states
	for _, e := range db.undo.After(start.serial) {
		if statesChanged = statesChanged || e.Kind == undo.Custom; e.Kind == undo.Allocated {
			spawns++
		}
	}
	if !statesChanged && j.Reaches(start) && !j.Sealed(start) {
		db.undoStorage(start.serial)
		db.undo.Truncate(start.serial)
	} else if err = j.Rewind(start); errors.Is(err, ErrUnreachable) {
		return err
	}
	for a := range audiences {
		db.tracker.forget(a)
	}
	db.skipKeys(spawns)
	return err
}

// skipKeys uses up the next n keys. A failed transaction may have shown them to its caller.
func (db *DB) skipKeys(n int) {
	keys := make([]core.Key, n)
	for i := range keys {
		keys[i] = db.reserveKey(core.Entity().Number(), core.Key{})
	}
	for _, key := range keys {
		db.unreserveKey(key, core.Key{})
	}
}
