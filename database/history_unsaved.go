package database

// An entity with the tag Unsaved is left out of saves. Say a world has a ship, and a spark with
// the tag and a child. The image then holds the ship alone, and lists the two other slots as free
// under their next generation. So after a load the spark's key is dead, wherever it is kept, and
// never reaches another entity.

import (
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// Unsaved is the tag that leaves an entity out of saves, along with its children and whoever
// else would die with it. Register it like any other component:
//
//	unsaved := database.Register[database.Unsaved](db)
//	db.Spawn(spark.Value(), unsaved.Of(database.Unsaved{}))
//
// In the loaded world their keys are dead, their names are free, and links to them are gone.
// The tag makes no difference to a rewind, and travels in a parcel.
type Unsaved struct{}

// A PartialState can leave out of a save what it knows about [Unsaved] entities. Any other
// state is saved whole, and must expect the keys that it holds to be dead after a load.
type PartialState interface {
	State
	// MarshalWithout is MarshalBinary without the given entities, which are in the order of their keys.
	MarshalWithout(keys []core.Key) ([]byte, error)
}

// SkipUnsaved leaves the entities of [DB.UnsavedKeys] out of an image. [DB.Export] ignores it.
func SkipUnsaved() CopyOption { return func(c *copyConfig) { c.skipsUnsaved = true } }

// OnUnsaved is for a plugin that has entities die with others. From now on, [DB.UnsavedKeys] calls
// dependents for each entity that is left out of saves, and also leaves out those that it passes
// to add. dependents must not change the world.
func (db *DB) OnUnsaved(dependents func(key core.Key, add func(core.Key))) (remove func()) {
	h, added := &db.history, &dependentsFunc{dependents}
	h.dependents = append(h.dependents, added)
	return func() {
		h.dependents = slices.DeleteFunc(slices.Clone(h.dependents), func(other *dependentsFunc) bool { return other == added })
	}
}

type dependentsFunc struct {
	list func(key core.Key, add func(core.Key))
}

// UnsavedKeys returns the entities that a save leaves out, in the order of their keys: those
// with the tag [Unsaved], and those that depend on one of them. Settle the world first.
func (db *DB) UnsavedKeys() (keys []core.Key) {
	tag := db.unsavedTag()
	if tag == nil {
		return nil
	}
	seen := map[core.Key]bool{}
	add := func(key core.Key) {
		if key, alive := db.Resolve(key); alive && !seen[key] {
			seen[key], keys = true, append(keys, key)
		}
	}
	for _, key := range tag.holders() {
		add(key)
	}
	for i := 0; i != len(keys); i++ { // it grows meanwhile
		for _, dependents := range db.history.dependents {
			dependents.list(keys[i], add)
		}
	}
	slices.SortFunc(keys, core.Key.Compare)
	return keys
}

// unsavedTag returns nil if the world has not registered the tag.
func (db *DB) unsavedTag() *component {
	if tag := db.registry.byType[reflect.TypeFor[Unsaved]()]; tag != nil {
		return tag.untyped()
	}
	return nil
}

// holders returns the entities that have the component. The slice must not be modified.
func (c *component) holders() (keys []core.Key) {
	if c.store.Sparse != nil {
		return c.store.Sparse.Keys
	}
	for a := range c.db.occupied {
		if a.has(c) {
			keys = append(keys, a.table.Keys...)
		}
	}
	return keys
}

// savedArchetypes leaves out those with the tag, so that a program which loads the save needs
// neither the tag nor the components that only come with it.
func (db *DB) savedArchetypes() []*Archetype {
	archetypes, tag := db.archetypes.all[1:], db.unsavedTag()
	if tag == nil {
		return archetypes
	}
	return slices.DeleteFunc(slices.Clone(archetypes), func(a *Archetype) bool { return a.has(tag) })
}

// omit takes entities out of an image, and frees their slots.
func (image *Image) omit(keys []core.Key) {
	if len(keys) == 0 {
		return
	}
	var omitted slots.Map
	for _, key := range keys {
		*omitted.At(key.Slot()) = 1
		if generation := slots.StampOf(key) & slots.GenerationMask; generation == slots.GenerationMask {
			image.Retired = append(image.Retired, key.Slot())
		} else {
			image.Free = append(image.Free, FreeSlot{key.Slot(), generation + 1})
		}
	}
	isOmitted := func(key core.Key) bool { return omitted.Get(key.Slot()) != 0 }
	for _, tables := range [][]Table{image.Tables, image.Sparse} {
		for i := range tables {
			tables[i].omit(isOmitted)
		}
	}
	image.Names = slices.DeleteFunc(image.Names, func(b Binding) bool { return isOmitted(b.Key) })
}

// omit removes rows, and keeps the order of the others.
func (t *Table) omit(isOmitted func(core.Key) bool) {
	if !slices.ContainsFunc(t.Keys, isOmitted) {
		return
	}
	for i, column := range t.Columns {
		store := &column.Component.untyped().store
		first, _, ok := store.Unwrap(column.Values)
		if !ok {
			continue
		}
		kept := 0
		for row, key := range t.Keys {
			if !isOmitted(key) {
				store.Copy(store.Offset(first, kept), store.Offset(first, row), 1)
				kept++
			}
		}
		t.Columns[i].Values = reflect.ValueOf(column.Values).Slice(0, kept).Interface()
	}
	t.Keys = slices.DeleteFunc(t.Keys, isOmitted)
}
