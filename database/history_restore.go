package database

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A RestoreOption configures [DB.Restore].
type RestoreOption func(*restoreConfig)

type restoreConfig struct {
	cleared []func()
	states  []DecodedState
}

// WhenCleared has fn called once the old entities have gone, before the image's come.
// To replace a [State], use [WithStates].
func WhenCleared(fn func()) RestoreOption {
	return func(c *restoreConfig) { c.cleared = append(c.cleared, fn) }
}

// WithStates has states replaced together with the entities, as [StagedState] describes. Get
// each from [DB.DecodeState].
func WithStates(states ...DecodedState) RestoreOption {
	if slices.ContainsFunc(states, func(s DecodedState) bool { return s.commit == nil }) {
		panic("database: WithStates of a zero DecodedState: check the error of DecodeState")
	}
	states = slices.Clone(states)
	return func(c *restoreConfig) { c.states = append(c.states, states...) }
}

// Restore replaces the world's entities with those of an image, whose values it
// takes over, and begins a new history that no [Journal] goes back from. Tables
// with the same components are joined. It panics inside a loop or a callback.
//
// Subscribers hear of it as a [DB.Clear] and then a bulk spawn, both [Restored]. What they spawn
// before the image is in place is cleared too. Plugins also hear of it through [DB.History].
// An image that is not consistent is refused, and the world is left as it was.
func (db *DB) Restore(image *Image, options ...RestoreOption) (err error) {
	db.mustBeAtRest("Restore")
	if err := image.check(db); err != nil {
		return fmt.Errorf("database: cannot restore: %w", err)
	}
	var config restoreConfig
	for _, option := range options {
		option(&config)
	}
	db.WithOrigin(Restored, func() {
		db.announceHistory(HistoryChanging, ByRestore)
		db.history.epoch.Add(1)
		if err = db.clearForRestore(config.cleared); err != nil {
			db.announceHistory(HistoryReplaced, ByRestore)
		} else if err = db.restore(image, config.states); err != nil {
			err = fmt.Errorf("database: the entities were restored, but not %w", err)
		}
	})
	db.catchUpWithHistory()
	return err
}

// clearForRestore leaves the world empty, whatever subscribers and the WhenCleared functions spawn.
func (db *DB) clearForRestore(cleared []func()) error {
	for i := 0; i <= len(cleared); i++ {
		if i > 0 {
			db.Protect(cleared[i-1])
		}
		before := db.store.Count
		for attempts := 0; db.store.Count > 0; attempts++ {
			if attempts == db.cascadeLimit || db.store.Count-before > max(db.cascadeSize/(attempts+1), smallGeneration) {
				return fmt.Errorf("%w: subscribers keep spawning while the world is cleared for a restore", ErrCascade)
			}
			db.Clear()
		}
	}
	return nil
}

func (db *DB) restore(image *Image, states []DecodedState) (err error) {
	db.Hold()
	archetypes := db.adoptArchetypes(image)
	db.transact(db.arrivals(image, archetypes), func() {
		db.load(image, archetypes)
		err = db.commitStates(states)
		db.publishHistory(HistoryReplaced, ByRestore)
	})
	db.Release()
	db.Hold()
	err = cmp.Or(err, db.commitStates(states))
	db.Release()
	return err
}

// adoptArchetypes gives the empty world the image's archetypes and no others, and
// returns them by table.
func (db *DB) adoptArchetypes(image *Image) []*Archetype {
	var byTable, distinct []*Archetype
	var seen storage.Bitset
	for _, t := range image.Tables {
		var mask storage.Bitset
		for _, column := range t.Columns {
			mask.Add(column.Component.ID())
		}
		a := db.archetype(mask)
		if byTable = append(byTable, a); !seen.Has(int(a.table.ID)) {
			seen.Add(int(a.table.ID))
			distinct = append(distinct, a)
		}
	}
	db.keepArchetypes(distinct)
	return byTable
}

// arrivals returns the moves that would spawn those of an image's entities that somebody must hear of.
func (db *DB) arrivals(image *Image, archetypes []*Archetype) (moves []move) {
	sparse := map[core.Key][]Value{}
	for _, t := range image.Sparse {
		for _, key := range t.Keys {
			sparse[key] = append(sparse[key], Value{term: t.Columns[0].Component.untyped().set})
		}
	}
	for i, t := range image.Tables {
		var values []Value
		for _, c := range archetypes[i].components {
			values = append(values, Value{term: c.set})
		}
		plain := db.edge(db.shape(values), nowhere)
		for _, key := range t.Keys {
			e := plain
			if more := sparse[key]; more != nil {
				e = db.edge(db.shape(slices.Concat(values, more)), nowhere)
			}
			if db.planOf(e) != nil {
				moves = append(moves, move{key: key, edge: e, origin: Restored})
			}
		}
	}
	return moves
}

// load fills the empty world, silently.
func (db *DB) load(image *Image, archetypes []*Archetype) {
	store := &db.store
	for _, t := range image.Tables {
		store.Count += len(t.Keys)
	}
	store.Replace(make([]slots.Record, store.Count+len(image.Free)+len(image.Retired)))
	store.Free = 0
	for _, free := range slices.Backward(image.Free) {
		store.Records[free.Slot] = slots.Record{Stamp: free.Generation, Row: store.Free}
		store.Free = free.Slot + 1
	}
	for i, t := range image.Tables {
		if len(t.Keys) == 0 {
			continue
		}
		table := &archetypes[i].table
		first := table.Extend(len(t.Keys))
		copy(table.Keys[first:], t.Keys)
		for row, key := range t.Keys {
			store.Records[key.Slot()] = slots.Record{Stamp: slots.StampOf(key), Table: table.ID, Row: first + uint32(row)}
		}
		t.loadValues()
	}
	for _, t := range image.Sparse {
		for _, key := range t.Keys {
			t.Columns[0].Component.untyped().store.Sparse.Insert(key, &store.Records[key.Slot()])
		}
		t.loadValues()
	}
	for _, b := range image.Names {
		store.Bind(b.Name, b.Key)
	}
	// Whatever refers to the old entities by key would now reach the new ones.
	for a := range audiences {
		db.tracker.forget(a)
	}
	db.agenda.restamp(func(s *stamp) { s.origin = Restored })
	db.history.jumps.add(0, Restored)
	db.history.forgetAll()
}

// loadValues gives a table's entities their values. They must lie in consecutive rows.
func (t Table) loadValues() {
	for _, column := range t.Columns {
		c := column.Component.untyped()
		if len(t.Keys) == 0 || c.store.Size == 0 {
			continue
		}
		if from, _, ok := c.store.Unwrap(column.Values); ok {
			c.store.Copy(c.find(t.Keys[0]), from, len(t.Keys))
		} else {
			c.store.Clear(c.find(t.Keys[0]), len(t.Keys))
		}
	}
}
