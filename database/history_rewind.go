package database

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
	"github.com/shoal-ecs/shoal/database/internal/undo"
)

// ErrUnreachable says that a journal cannot go back to a checkpoint; see
// [Journal.Reaches] and [Journal.Seal].
var ErrUnreachable = errors.New("database: the checkpoint has been forgotten, undone or sealed")

// Rewind undoes all that was recorded after a checkpoint, and begins a new
// history. It panics inside a loop or a callback.
//
// Subscribers hear only of the difference between now and then, as one bulk
// change that is [Rewound]; derived state catches up at once, and logic hears of the
// values that come back as "changed" when the world next settles. A spawn that a subscriber
// makes before the entities are replaced, as during "removing", is dropped. Plugins
// also hear of it through [DB.History].
func (j *Journal) Rewind(to Checkpoint) (err error) {
	db := j.db
	db.mustBeAtRest("Journal.Rewind")
	if !j.Reaches(to) || j.Sealed(to) {
		return ErrUnreachable
	}
	states, err := db.history.states.decodeSaved(to.states)
	if err != nil {
		return fmt.Errorf("database: cannot rewind: %w", err)
	}
	db.WithOrigin(Rewound, func() {
		db.announceHistory(HistoryChanging, ByRewind)
		if !j.Reaches(to) || j.Sealed(to) { // a subscriber has seen to that
			db.announceHistory(HistoryReplaced, ByRewind)
			err = ErrUnreachable
		} else if err = db.rewind(to, states); err != nil {
			err = fmt.Errorf("database: the entities were rewound, but not %w", err)
		}
	})
	db.catchUpWithHistory()
	return err
}

func (db *DB) rewind(checkpoint Checkpoint, states []DecodedState) (err error) {
	s, to := &db.history.states, checkpoint.serial
	withEntries := func() []DecodedState {
		if checkpoint.states == nil {
			db.keepEntries(to)
			return nil
		}
		return slices.Concat(states, s.takeEntries(to))
	}
	db.history.epoch.Add(1)
	db.Hold()
	moves, returning := db.difference(to)
	db.transact(moves, func() {
		db.cancelQueuedSpawns()
		db.undoAfter(to, returning)
		err = db.commitStates(withEntries())
		db.publishHistory(HistoryReplaced, ByRewind)
	})
	db.Release()
	if again := withEntries(); len(again) != 0 {
		db.Hold()
		err = cmp.Or(err, db.commitStates(again))
		db.Release()
	}
	return err
}

// A past is what an entity was at a checkpoint.
type past struct {
	key       core.Key
	archetype *Archetype   // nil if it has not moved
	sparse    []*component // those that have come or gone since
	had       []bool       // by sparse
}

type valueID struct {
	component *component
	key       core.Key
}

// difference returns the one move for each entity that would take the world back to a checkpoint,
// and the values that would be "added" by that rather than "changed".
func (db *DB) difference(to uint64) (moves []move, returning map[valueID]bool) {
	pasts := db.pastsAt(to)
	moves = db.notifier.moves[:0]
	// Those that leave go first, so a slot is never seen to hold two entities.
	for _, p := range pasts {
		if _, r := db.store.Living(p.key); r != nil && p.isUnborn() {
			r.Flags |= slots.Doomed
			moves = append(moves, move{key: p.key, edge: db.archetypes.all[r.Table].exit, origin: Rewound})
		}
	}
	for _, p := range pasts {
		if p.isUnborn() {
			continue
		}
		now := cmp.Or(db.ArchetypeOf(p.key), db.archetypes.all[nowhere])
		values := p.changesFrom(now)
		for _, v := range values {
			if v.term.role == sets {
				put(&returning, valueID{v.term.component, p.key}, true)
			}
		}
		if len(values) > 0 || now.table.ID == nowhere {
			moves = append(moves, move{key: p.key, edge: db.edge(db.shape(values), now.table.ID), origin: Rewound})
		}
	}
	db.notifier.moves = moves
	return moves, returning
}

// pastsAt returns the entities that have had a structural change since a checkpoint.
func (db *DB) pastsAt(to uint64) (pasts []past) {
	var places map[core.Key]int
	for _, e := range db.undo.After(to) {
		if e.Kind != undo.Moved && e.Kind != undo.Inserted && e.Kind != undo.Evicted {
			continue
		}
		place, known := places[e.Key]
		if !known {
			place, pasts = len(pasts), append(pasts, past{key: e.Key})
			put(&places, e.Key, place)
		}
		if p := &pasts[place]; e.Kind == undo.Moved {
			p.archetype = cmp.Or(p.archetype, db.archetypes.all[e.Table])
		} else if c := db.registry.components[e.Type.ID]; !slices.Contains(p.sparse, c) {
			p.sparse, p.had = append(p.sparse, c), append(p.had, e.Kind == undo.Evicted)
		}
	}
	return pasts
}

func (p *past) isUnborn() bool { return p.archetype != nil && p.archetype.table.ID == nowhere }

// changesFrom returns the edit, without its data, that gives the entity the components that it had.
func (p *past) changesFrom(now *Archetype) (values []Value) {
	compare := func(c *component, had, has bool) {
		if had && !has {
			values = append(values, Value{term: c.set})
		} else if has && !had {
			values = append(values, c.public().Without())
		}
	}
	then := cmp.Or(p.archetype, now)
	for _, c := range then.components {
		compare(c, true, now.has(c))
	}
	for _, c := range now.components {
		compare(c, then.has(c), true)
	}
	for i, c := range p.sparse {
		compare(c, p.had[i], c.public().Has(p.key))
	}
	return values
}

// cancelQueuedSpawns cancels the spawns whose keys are about to be unallocated.
func (db *DB) cancelQueuedSpawns() {
	db.queue.waiting(func(list *commandList, c *command, first int) {
		for i := first; c.action.spawns() && i < c.keyCount; i++ {
			db.cancel(list, c, i)
		}
	})
}

// undoAfter takes the storage back to a checkpoint, and notes the values that come back as written.
func (db *DB) undoAfter(to uint64, returning map[valueID]bool) {
	db.undoStorage(to)
	db.tracker.rewound(&db.store, to)
	db.agenda.restamp(func(s *stamp) { s.rewound(to) })
	db.history.jumps.add(to, Rewound)
	db.undo.Restored(to, func(t *storage.Type, keys []core.Key) {
		c := db.registry.components[t.ID]
		tracked := c.tracked.Load() &^ trackedByJournal
		if len(returning) == 0 {
			c.noteKeys(tracked, keys)
			return
		}
		for i := 0; tracked != 0 && i < len(keys); i++ {
			if !returning[valueID{c, keys[i]}] {
				c.noteKeys(tracked, keys[i:i+1])
			}
		}
	})
	db.undo.Truncate(to)
}

// undoStorage takes the storage back to a checkpoint, and tells only the slot readers.
func (db *DB) undoStorage(to uint64) {
	if len(db.slotReaders) != 0 {
		db.undo.Displaced(to, db.touchSlot)
	}
	if tables := db.undo.Undo(to); tables < len(db.archetypes.all) {
		db.keepArchetypes(db.archetypes.all[1:tables])
	}
}
