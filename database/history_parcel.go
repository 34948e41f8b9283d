package database

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A Parcel is copies of some entities on their way to another world, as plain data.
// It shares nothing with the world that it came from, so any goroutine may hold it.
type Parcel struct {
	// Tables has the entities in order, under the keys that they had. Sparse
	// components are columns like any other.
	Tables []Table
	// Names lists the forged keys that are bound to them.
	Names []Binding

	home *parcelHome // nil without SameWorld
}

// Export copies entities into a parcel, and leaves them as they are.
//
// Keys within their components are remapped, as [core.Remapper] describes. One
// that points within the parcel will point at the arrival. One that points
// elsewhere becomes its entity's name or, if there is none, zero. To keep such
// keys, for a parcel that returns to this world, use [SameWorld].
func (db *DB) Export(keys []core.Key, options ...CopyOption) (*Parcel, error) {
	parcel, inside, config := new(Parcel), map[core.Key]bool{}, newCopyConfig(options)
	if config.sameWorld {
		db.mustOwn()
		parcel.home = db.newParcelHome()
	}
	extras := map[valueID]storage.Address{}
	for _, given := range keys {
		key, r := db.store.Living(given)
		if r == nil {
			return nil, fmt.Errorf("database: cannot export %v: there is no such entity", given)
		}
		if !inside[key] {
			inside[key] = true
			parcel.list(db, key, db.exportedComponents(key, extras), config.skip)
		}
	}
	replace := func(key core.Key) core.Key {
		if key.IsForged() || inside[key] || config.sameWorld {
			return key
		}
		return db.store.NameOf(key)
	}
	for _, t := range parcel.Tables {
		for i, column := range t.Columns {
			c := column.Component.untyped()
			translate, err := c.translator()
			if err != nil {
				return nil, fmt.Errorf("database: cannot export %v: %w", t.Keys[0], err)
			}
			values := c.store.Allocate(len(t.Keys))
			for row, key := range t.Keys {
				value, isExtra := extras[valueID{c, key}]
				if !isExtra {
					value = c.find(key)
				}
				c.store.Copy(c.store.Offset(values, row), translate(value, replace), 1)
			}
			t.Columns[i].Values = c.store.Wrap(values, len(t.Keys))
		}
	}
	return parcel, nil
}

// OnExport lets a plugin send along what it keeps about an entity outside components. From now on,
// [DB.Export] calls pack for each entity, and gives the copy the value that it returns, unless that
// is the zero Value. The value must come from [Component.Of], and pack must not change the world.
// Use the component for nothing else: [DB.Import] leaves it out if the other world has not registered it.
func (db *DB) OnExport(pack func(core.Key) Value) (remove func()) {
	h := &db.history
	h.packers = append(h.packers, &pack)
	return func() {
		h.packers = slices.DeleteFunc(slices.Clone(h.packers), func(other *func(core.Key) Value) bool { return other == &pack })
	}
}

// exportedComponents returns the components of an entity's copy, and notes the values from [DB.OnExport].
func (db *DB) exportedComponents(key core.Key, extras map[valueID]storage.Address) []AnyComponent {
	components := slices.Clip(db.ComponentsOf(key))
	for _, pack := range db.history.packers {
		value := (*pack)(key)
		if value.term == nil {
			continue
		}
		c := value.term.component
		if c == nil || c.db != db || value.term != c.set {
			panic("database: a function given to OnExport must return the Of of one of this world's components, or the zero Value")
		}
		if extras[valueID{c, key}] = value.data; !slices.Contains(components, c.handle) {
			components = append(components, c.handle)
			c.packed.Store(true)
		}
	}
	return components
}

// list adds an entity without its values, to the last table if that has the same
// components.
func (p *Parcel) list(db *DB, key core.Key, components []AnyComponent, skip func(AnyComponent) bool) {
	var columns []Column
	for _, c := range components {
		if !skip(c) {
			columns = append(columns, Column{Component: c})
		}
	}
	if len(p.Tables) == 0 || !slices.Equal(p.Tables[len(p.Tables)-1].Columns, columns) {
		p.Tables = append(p.Tables, Table{Columns: columns})
	}
	last := &p.Tables[len(p.Tables)-1]
	last.Keys = append(last.Keys, key)
	if name, ok := db.NameOf(key); ok {
		p.Names = append(p.Names, Binding{name, key})
	}
}

// A translation returns a clone of a value, with its keys replaced.
type translation func(from storage.Address, replace func(core.Key) core.Key) storage.Address

func (c *component) translator() (translation, error) {
	remap, err := core.AnyRemapper(c.goType)
	return func(from storage.Address, replace func(core.Key) core.Key) storage.Address {
		to, _ := c.duplicate(from)
		if remap != nil {
			remap(reflect.NewAt(c.goType, to).Interface(), replace)
		}
		return to
	}, errors.Join(c.aliases, err)
}

// Import spawns a parcel's entities, with their kinds and names, and returns their
// new keys in the parcel's order. They arrive as one change (see [DB.Together]) whose events are
// [Arrived], and plugins also hear of it through [DB.History].
//
// It registers the components that the world lacks, with the options that they came with. If a
// name is taken, the worlds disagree about a component from [Define], or the parcel is not consistent, it fails and changes nothing.
func (db *DB) Import(parcel *Parcel) ([]core.Key, error) {
	db.mustOwn()
	names, err := parcel.check(db)
	if err != nil {
		return nil, fmt.Errorf("database: cannot import: %w", err)
	}
	var keys []core.Key
	arrivals := map[core.Key]core.Key{}
	for _, t := range parcel.Tables {
		for _, key := range t.Keys {
			arrivals[key] = db.reserveKey(key.KindNumber(), names[key])
			keys = append(keys, arrivals[key])
		}
	}
	var spawns [][]Value
	defer func() {
		if spawns == nil { // a Clone or a RemapKeys method has panicked
			for _, t := range parcel.Tables {
				for _, key := range t.Keys {
					db.unreserveKey(arrivals[key], names[key])
				}
			}
		}
	}()
	spawns = db.translateParcel(parcel, names, arrivals)
	if parcel.home != nil {
		parcel.home.noteArrivals(arrivals)
	}
	db.WithOrigin(Arrived, func() {
		db.Together(func() {
			db.queue.incoming.commands[db.queue.group].imports = true
			for i, values := range spawns {
				db.enqueue(spawn, db.shape(values), keys[i], values)
			}
		})
	})
	if db.held == 0 {
		db.catchUpWithHistory()
	}
	return keys, nil
}

// translateParcel returns the values to spawn each of a parcel's entities with. It is never nil.
func (db *DB) translateParcel(parcel *Parcel, names, arrivals map[core.Key]core.Key) [][]Value {
	replace := func(key core.Key) core.Key {
		if key.IsForged() {
			return key
		}
		arrival, inside := arrivals[key]
		if !inside && parcel.home != nil {
			return parcel.home.current(key)
		}
		return arrival
	}
	spawns := make([][]Value, 0, len(arrivals))
	for _, t := range parcel.Tables {
		first := len(spawns)
		for _, key := range t.Keys {
			values := make([]Value, 0, len(t.Columns)+1)
			if name, ok := names[key]; ok {
				values = append(values, Named(name))
			}
			spawns = append(spawns, values)
		}
		for _, column := range t.Columns {
			foreign := column.Component.untyped()
			if foreign.packed.Load() && db.registry.counterpart(foreign) == nil {
				continue // no plugin here would take it off again
			}
			c := db.adopt(foreign)
			translate, _ := c.translator() // the check has refused any that fails
			from, _, ok := c.store.Unwrap(column.Values)
			if !ok {
				from = c.store.Allocate(len(t.Keys))
			}
			for row := range t.Keys {
				spawns[first+row] = append(spawns[first+row], Value{c.set, translate(c.store.Offset(from, row), replace)})
			}
		}
	}
	return spawns
}
