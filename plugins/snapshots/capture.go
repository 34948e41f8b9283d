package snapshots

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Marshal settles the world, and returns it as a snapshot. Equal worlds give equal
// bytes, so unlike a [Saver] it does not say which plugins own the world's components and
// states. It panics inside a loop or a callback.
//
// It needs no [Migrate] options if a saver of the world has them, or if the world was loaded with them.
func Marshal(db *database.DB, options ...Option) (data []byte, err error) {
	var c capture
	if err = c.take(newCatalog(db, options)); err == nil {
		c.plugins = nil
		versionsOf(db).stampAsLoaded(c.entries)
		data, err = c.encode(worldMagic)
	}
	if err != nil {
		return nil, fmt.Errorf("snapshots: cannot save: %w", err)
	}
	return data, nil
}

// Components returns the components that a snapshot of the world holds, in the order of registration. It fails
// if one can be neither saved nor left out.
func Components(db *database.DB, options ...Option) (saved []database.AnyComponent, err error) {
	c := newCatalog(db, options)
	if err := c.update(); err != nil {
		return nil, fmt.Errorf("snapshots: cannot save: %w", err)
	}
	return slices.DeleteFunc(slices.Collect(db.Components()), c.skips), nil
}

// A capture is a copy of a world, which any goroutine may encode. Taking another
// into it reuses its memory.
type capture struct {
	image      database.Image
	states     []storedState
	entries    []*entry
	limit      int64
	plugins    []app.PluginInfo
	expendable []string // the names of such states
	dormant    *dormant // nil if there is no dormant data
	isBase     bool     // see baseHead
}

// take is all of a save that the loop must wait for.
func (c *capture) take(from *catalog) error {
	from.db.Settle() // a "changed" that is yet to be delivered would be lost
	if err := from.update(); err != nil {
		return err
	}
	c.entries, c.limit, c.states = from.entries, from.limit, c.states[:0]
	if err := c.weighWorld(from.db); err != nil {
		return err
	}
	c.expendable = c.expendable[:0]
	unsaved, transient := from.db.UnsavedKeys(), from.transientInUse()
	if from.withUnsaved {
		unsaved = nil
	}
	for name, state := range from.db.States() {
		data, err := marshalState(state, unsaved, transient)
		if err != nil {
			return fmt.Errorf("state %q: %w", name, err)
		}
		c.states = append(c.states, storedState{Name: name, Data: slices.Clone(data)})
		if isExpendable(state, data) {
			c.expendable = append(c.expendable, name)
		}
	}
	c.plugins = app.DescribePlugins(from.db)
	if c.takeDormant(from); c.isBase || from.withUnsaved {
		return from.db.Capture(&c.image, database.Skip(from.skips))
	}
	return from.db.Capture(&c.image, database.Skip(from.skips), database.SkipUnsaved())
}

func isExpendable(state database.State, data []byte) bool {
	s, ok := state.(interface{ Expendable() bool })
	return ok && len(data) != 0 && s.Expendable()
}

// A savingState writes more into a save than into a checkpoint, or has to know what the save leaves out.
type savingState interface {
	MarshalForSave(unsaved []core.Key, transient []database.AnyComponent) ([]byte, error)
}

func marshalState(state database.State, unsaved []core.Key, transient []database.AnyComponent) ([]byte, error) {
	if saving, ok := state.(savingState); ok {
		return saving.MarshalForSave(unsaved, transient)
	}
	if partial, ok := state.(database.PartialState); ok && len(unsaved) != 0 {
		return partial.MarshalWithout(unsaved)
	}
	return state.MarshalBinary()
}

// storedSparse returns the tables of the sparse components that a file will list.
func (c *capture) storedSparse() []database.Table {
	return slices.DeleteFunc(slices.Clone(c.image.Sparse), func(t database.Table) bool {
		return len(t.Keys) == 0 || c.entries[t.Columns[0].Component.ID()] == nil
	})
}

// columns yields each column that a file will have. Its values may be nil.
func (c *capture) columns(yield func(e *entry, values any) bool) {
	for _, t := range slices.Concat(c.image.Tables, c.storedSparse()) {
		for _, column := range t.Columns {
			if e := c.entries[column.Component.ID()]; e != nil && !yield(e, column.Values) {
				return
			}
		}
	}
}

func (c *capture) encode(magic string) ([]byte, error) {
	if err := c.weighImage(); err != nil {
		return nil, err
	}
	e := encoder{entries: c.entries, places: map[*entry]int{}, scale: scale{limit: c.limit}}
	e.States = slices.Clone(c.states)
	for _, entry := range c.entries {
		if c.isBase && entry != nil {
			e.place(entry)
		}
	}
	for _, t := range c.image.Tables {
		e.Tables = append(e.Tables, e.table(t))
	}
	for _, t := range c.storedSparse() {
		e.Sparse = append(e.Sparse, e.table(t))
	}
	if e.err != nil {
		return nil, e.err
	}
	owners := ownersAmong(c.plugins)
	for _, name := range c.expendable {
		owners.add(item{stateSort, name}, expendable)
	}
	if err := c.dormant.addTo(&e.document, &c.image, owners); err != nil {
		return nil, err
	}
	owners.addTo(&e.document)
	for _, free := range c.image.Free {
		e.Free = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(e.Free, free.Slot), free.Generation)
	}
	for _, slot := range c.image.Retired {
		e.Retired = binary.LittleEndian.AppendUint32(e.Retired, slot)
	}
	for _, b := range c.image.Names {
		e.Names = appendKeys(e.Names, b.Name, b.Key)
	}
	file, err := e.seal(magic)
	if err == nil && int64(len(file)) > c.limit {
		return nil, tooLarge(int64(len(file)), c.limit)
	}
	return file, err
}

// An encoder builds a document, and stops packing values at its first error.
type encoder struct {
	document
	entries []*entry
	places  map[*entry]int // in the document's list of components
	scale   scale
	err     error
}

func (e *encoder) table(t database.Table) storedTable {
	stored := storedTable{Keys: appendKeys(nil, t.Keys...)}
	for _, column := range t.Columns {
		entry := e.entries[column.Component.ID()]
		if entry == nil {
			continue
		}
		packed := storedColumn{Component: e.place(entry)}
		if column.Values != nil && e.err == nil {
			packed.Values, e.err = entry.codec.Append(nil, column.Values)
			e.err = cmp.Or(e.err, e.scale.add(int64(len(packed.Values)), entry.what))
		}
		stored.Columns = append(stored.Columns, packed)
	}
	return stored
}

func (e *encoder) place(entry *entry) int {
	place, ok := e.places[entry]
	if !ok {
		place, e.places[entry] = len(e.Components), len(e.Components)
		e.Components = append(e.Components, storedComponent{Name: entry.component.Name(), Version: entry.version, Layout: entry.codec.Layout()})
	}
	return place
}

const keySize = 8

func appendKeys(data []byte, keys ...core.Key) []byte {
	data = slices.Grow(data, keySize*len(keys))
	for _, key := range keys {
		data = binary.LittleEndian.AppendUint64(data, key.Bits())
	}
	return data
}
