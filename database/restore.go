package database

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A RestoreOption configures [DB.Restore].
type RestoreOption func(*restoreConfig)

type restoreConfig struct{ cleared []func() }

// WhenCleared has fn called once the old entities have gone, before the image's come.
// It is the moment to replace what the subscribers of each expect to find, such as a [State].
func WhenCleared(fn func()) RestoreOption {
	return func(c *restoreConfig) { c.cleared = append(c.cleared, fn) }
}

// Restore replaces the world's entities with those of an image, whose values it
// takes over, and begins a new history that no [Journal] goes back from. Tables
// with the same components are joined. It panics inside a loop or a callback.
//
// Subscribers hear of it as a [DB.Clear] and then a bulk spawn, both [Restored].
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
	db.beginHistory(Restored, func() {
		err = db.clearForGood()
		for i := 0; i < len(config.cleared) && err == nil; i++ {
			config.cleared[i]()
			err = db.clearForGood()
		}
		if err != nil {
			return
		}
		db.Hold()
		archetypes := db.adoptArchetypes(image)
		keys, edges := db.arrivals(image, archetypes)
		db.transact(keys, edges, func([]mover) { db.load(image, archetypes) })
		db.Release()
	})
	return err
}

func (db *DB) clearForGood() error {
	for attempts := db.cascadeLimit; db.count > 0; attempts-- {
		if attempts == 0 {
			return fmt.Errorf("%w: subscribers keep spawning while the world is cleared for a restore", ErrCascade)
		}
		db.Clear()
	}
	return nil
}

// adoptArchetypes gives the empty world the image's archetypes and no others, and
// returns them by table.
func (db *DB) adoptArchetypes(image *Image) []*Archetype {
	var byTable, distinct []*Archetype
	var seen bitset
	for _, t := range image.Tables {
		var mask bitset
		for _, column := range t.Columns {
			mask.add(column.Component.ID())
		}
		a := db.archetype(mask)
		if byTable = append(byTable, a); !seen.has(int(a.id)) {
			seen.add(int(a.id))
			distinct = append(distinct, a)
		}
	}
	db.renumber(distinct)
	return byTable
}

// arrivals returns the entities of an image that somebody must hear of, and the
// edges that would spawn them.
func (db *DB) arrivals(image *Image, archetypes []*Archetype) (keys []core.Key, edges []*edge) {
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
			if !db.quiet(e) {
				keys, edges = append(keys, key), append(edges, e)
			}
		}
	}
	return keys, edges
}

// load fills the empty world, silently.
func (db *DB) load(image *Image, archetypes []*Archetype) {
	for _, t := range image.Tables {
		db.count += len(t.Keys)
	}
	db.moveRecords(make([]record, db.count+len(image.Free)+len(image.Retired)))
	db.free = 0
	for _, free := range slices.Backward(image.Free) {
		db.records[free.Slot] = record{stamp: free.Generation, row: db.free}
		db.free = free.Slot + 1
	}
	for i, t := range image.Tables {
		if len(t.Keys) == 0 {
			continue
		}
		a := archetypes[i]
		first := a.extend(len(t.Keys))
		copy(a.keys[first:], t.Keys)
		for row, key := range t.Keys {
			db.records[key.Slot()] = record{stamp: stampOf(key), archetype: a.id, row: first + uint32(row)}
		}
		for _, column := range t.Columns {
			column.loadInto(a.column(column.Component.untyped()), first, len(t.Keys))
		}
	}
	for _, t := range image.Sparse {
		set := t.Columns[0].Component.untyped().sparse
		for _, key := range t.Keys {
			set.insert(key, &db.records[key.Slot()])
		}
		t.Columns[0].loadInto(&set.values, 0, len(t.Keys))
	}
	for _, b := range image.Names {
		db.link(b.Name, b.Key, &db.records[b.Key.Slot()])
	}
	db.forgetChanges()
	if db.journal != nil {
		db.journal.reset()
	}
}

func (c Column) loadInto(to *column, first uint32, n int) {
	if to == nil || to.size == 0 || n == 0 {
		return
	}
	if from, _, ok := to.component.store.open(c.Values); ok {
		to.component.store.copy(to.at(first), from, n)
	} else {
		to.component.store.clear(to.at(first), n)
	}
}

// check returns an error unless image describes a consistent world for db.
func (image *Image) check(db *DB) error {
	slots := len(image.Free) + len(image.Retired)
	for _, t := range image.Tables {
		slots += len(t.Keys)
	}
	living, used := make([]core.Key, slots), make(bitset, slots/64+1)
	claim := func(slot uint32) error {
		if uint(slot) >= uint(slots) || used.has(int(slot)) {
			return fmt.Errorf("slot %d is listed twice, or is beyond the %d that are listed", slot, slots)
		}
		used.add(int(slot))
		return nil
	}
	for _, t := range image.Tables {
		if err := t.check(db, false); err != nil {
			return err
		}
		for _, key := range t.Keys {
			if key.IsForged() || key.KindNumber() == 0 {
				return fmt.Errorf("%v is not the allocated key of an object", key)
			}
			if err := claim(key.Slot()); err != nil {
				return err
			}
			living[key.Slot()] = key
		}
	}
	for _, free := range image.Free {
		if free.Generation > generationMask {
			return fmt.Errorf("slot %d has generation %d, which no key can", free.Slot, free.Generation)
		}
		if err := claim(free.Slot); err != nil {
			return err
		}
	}
	for _, slot := range image.Retired {
		if err := claim(slot); err != nil {
			return err
		}
	}
	return image.checkAttachments(db, living)
}

// checkAttachments checks sparse components and names against the living keys,
// by slot.
func (image *Image) checkAttachments(db *DB, living []core.Key) error {
	seenIn := make([]int, 0) // by slot, the last list that had it
	if len(image.Sparse)+len(image.Names) > 0 {
		seenIn = make([]int, len(living))
	}
	attach := func(key core.Key, list int, what string) error {
		if slot := uint(key.Slot()); slot >= uint(len(living)) || living[slot] != key || key.IsZero() || seenIn[slot] == list {
			return fmt.Errorf("%s is given to %v twice, or there is no such entity", what, key)
		}
		seenIn[key.Slot()] = list
		return nil
	}
	var components bitset
	for i, t := range image.Sparse {
		if err := t.check(db, true); err != nil {
			return err
		}
		if len(t.Columns) != 1 || components.has(t.Columns[0].Component.ID()) {
			return errors.New("each sparse component must have one table, with one column")
		}
		components.add(t.Columns[0].Component.ID())
		for _, key := range t.Keys {
			if err := attach(key, i+1, t.Columns[0].Component.Name()); err != nil {
				return err
			}
		}
	}
	names := make(map[core.Key]bool, len(image.Names))
	for _, b := range image.Names {
		if !suits(b.Name, b.Key) || names[b.Name] {
			return fmt.Errorf("%v is not a forged key of its entity's kind, or is bound twice", b.Name)
		}
		if err := attach(b.Key, -1, "a name"); err != nil {
			return err
		}
		names[b.Name] = true
	}
	return nil
}

func (t Table) check(db *DB, sparse bool) error {
	var seen bitset
	for _, column := range t.Columns {
		if column.Component == nil || column.Component.DB() != db {
			return errors.New("a column's component is nil, or belongs to another world")
		}
		c := column.Component.untyped()
		if seen.has(c.id) || c.public().IsSparse() != sparse {
			return fmt.Errorf("%s is in a table twice, or in the wrong kind of table", c.name)
		}
		seen.add(c.id)
		if _, err := c.valuesIn(column, len(t.Keys)); err != nil {
			return err
		}
	}
	return nil
}

// valuesIn returns the first of a column's values, or nil if they are all zero.
func (c *component) valuesIn(column Column, rows int) (address, error) {
	first, n, ok := c.store.open(column.Values)
	if column.Values != nil && (!ok || n != rows) {
		return nil, fmt.Errorf("the column of %s must be a []%v of length %d", c.name, c.goType, rows)
	}
	return first, nil
}
