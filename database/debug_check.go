package database

import (
	"cmp"
	"errors"
	"fmt"
)

// Check returns an error if the world's internal structures disagree with each other. That
// is always a fault in Shoal, or a use of the world from two goroutines. It is for tests: it
// visits every entity. It may be called inside a loop or a callback, where it checks less.
func (db *DB) Check() error {
	atRest := db.held == 0
	err := cmp.Or(db.store.Check(atRest), db.archetypes.check(db), db.tracker.check(db), db.history.check(db))
	if err == nil && atRest {
		err = db.checkAtRest()
	}
	if err != nil {
		return fmt.Errorf("database: an invariant is broken: %w", err)
	}
	return nil
}

func (db *DB) checkAtRest() error {
	q := &db.queue
	switch {
	case q.active || len(q.incoming.commands)+len(q.running.commands) != 0 || q.dropping != dropNothing || q.grouping:
		return errors.New("the world is not held, but its queue is in use")
	case db.deriving || db.announcing || db.postponing || db.mode&sharing != 0 || len(db.notifier.kept) != 0:
		return errors.New("the world is not held, but a change is under way")
	}
	for _, c := range db.registry.components {
		if n := c.queued.Count(); n != 0 {
			return fmt.Errorf("nothing is queued, but %d values of %s are marked as queued", n, c.name)
		}
	}
	return nil
}

func (as *archetypes) check(db *DB) error {
	if len(as.all) != len(db.store.Tables) || len(as.byMask) != len(as.all)-1 {
		return errors.New("the archetypes, their index and the tables differ in number")
	}
	for id, a := range as.all {
		if &a.table != db.store.Tables[id] || id != 0 && as.byMask[a.mask.String()] != a {
			return fmt.Errorf("archetype %d is not where its id or its components say", id)
		}
		for _, c := range db.registry.components {
			if len(a.table.Keys) != 0 && a.mask.Has(c.store.ID) != (c.store.Base(uint32(id)) != nil) {
				return fmt.Errorf("archetype %d and %s disagree on whether it has a column", id, c.name)
			}
		}
	}
	for _, s := range db.shapes.plain.byCodes {
		for from, e := range s.edges {
			if e != nil && (from >= len(as.all) || e.from != as.all[from] || int(e.to.table.ID) >= len(as.all) || e.to != as.all[e.to.table.ID]) {
				return fmt.Errorf("the edge %q leads from or to an archetype that has gone", e)
			}
		}
	}
	return nil
}

func (t *tracker) check(db *DB) error {
	for _, c := range db.registry.components {
		for a := range audiences {
			set, listed := &c.written[a], 0
			for _, other := range t.dirty[a] {
				if other == c {
					listed++
				}
			}
			if listed > 1 || set.dirty != (listed == 1) || !set.dirty && set.len() != 0 {
				return fmt.Errorf("writes to %s would be delivered twice, or never", c.name)
			}
			if err := set.check(&db.store); err != nil {
				return fmt.Errorf("the writes to %s: %w", c.name, err)
			}
		}
		for _, set := range c.readers {
			if err := set.check(&db.store); err != nil {
				return fmt.Errorf("a reader's writes to %s: %w", c.name, err)
			}
		}
	}
	return nil
}

func (h *history) check(db *DB) error {
	if (db.undo != nil) != (len(h.journals) != 0) {
		return errors.New("changes are recorded without a journal, or a journal records nothing")
	}
	for _, c := range db.registry.components {
		if c.journaled() != h.includes(c) {
			return fmt.Errorf("%s and the journals disagree on whether it is included", c.name)
		}
	}
	return nil
}
