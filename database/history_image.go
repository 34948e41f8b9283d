package database

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// An Image is a whole world as plain data, down to the order of its rows and of
// its free slots, so that a restored world goes on exactly as the captured one
// would have. It shares nothing with the world, and any goroutine may hold it.
type Image struct {
	// Tables has one entry per archetype, empty ones too, oldest first.
	Tables []Table
	// Sparse has one entry, with one column, per sparse component.
	Sparse []Table
	// Free lists the slots that will be used next, in that order.
	Free []FreeSlot
	// Retired lists the slots whose generations have run out.
	Retired []uint32
	// Names lists the forged keys that are bound, in their order.
	Names []Binding
}

// A Table is some entities and their values.
type Table struct {
	Keys    []core.Key
	Columns []Column
}

// A Column is the values of one component in a [Table].
type Column struct {
	Component AnyComponent
	// Values is a []T with a value for each key, or nil for zero values.
	Values any
}

// A FreeSlot is a slot, and the generation of the next key in it.
type FreeSlot struct{ Slot, Generation uint32 }

// A Binding is a forged key and the entity that it stands for.
type Binding struct{ Name, Key core.Key }

// A CopyOption configures [DB.Capture] or [DB.Export].
type CopyOption func(*copyConfig)

type copyConfig struct {
	skips        []func(AnyComponent) bool
	skipsUnsaved bool
	sameWorld    bool
}

// Skip leaves out the components that pass a test. A parcel then lacks them, and an
// image has their columns with no values.
func Skip(test func(AnyComponent) bool) CopyOption {
	return func(c *copyConfig) { c.skips = append(c.skips, test) }
}

func newCopyConfig(options []CopyOption) *copyConfig {
	config := new(copyConfig)
	for _, option := range options {
		option(config)
	}
	return config
}

func (c *copyConfig) skip(component AnyComponent) bool {
	return slices.ContainsFunc(c.skips, func(test func(AnyComponent) bool) bool { return test(component) })
}

// Capture copies the world into image, whose memory it reuses. It fails if a copy of
// a value would alias; see [core.Cloner] and [Skip]. It panics inside a loop or a
// callback.
func (db *DB) Capture(image *Image, options ...CopyOption) error {
	db.mustBeAtRest("Capture")
	config := newCopyConfig(options)
	var skipped storage.Bitset
	for id, c := range db.registry.components {
		if c.store.Size == 0 || config.skip(c.handle) {
			skipped.Add(id)
		} else if c.aliases != nil {
			return fmt.Errorf("database: cannot capture %s: %w", c.name, c.aliases)
		}
	}
	fill := func(t *Table, keys []core.Key, components []*component) {
		t.Keys, t.Columns = append(t.Keys[:0], keys...), resized(t.Columns, len(components))
		for i, c := range components {
			column := Column{Component: c.handle}
			if !skipped.Has(c.store.ID) && len(keys) > 0 {
				column.Values = c.store.Capture(t.Columns[i].Values, c.find(keys[0]), len(keys))
			}
			t.Columns[i] = column
		}
	}
	archetypes, sparse := db.archetypes.all[1:], db.store.Sparse
	if config.skipsUnsaved {
		archetypes = db.savedArchetypes()
	}
	image.Tables, image.Sparse = resized(image.Tables, len(archetypes)), resized(image.Sparse, len(sparse))
	for i, a := range archetypes {
		fill(&image.Tables[i], a.table.Keys, a.components)
	}
	for i, t := range sparse {
		fill(&image.Sparse[i], t.Sparse.Keys, db.registry.components[t.ID:][:1])
	}
	image.captureSlots(&db.store)
	image.Names = image.Names[:0]
	for name, key := range db.store.Names() {
		image.Names = append(image.Names, Binding{name, key})
	}
	slices.SortFunc(image.Names, func(a, b Binding) int { return a.Name.Compare(b.Name) })
	if config.skipsUnsaved {
		image.omit(db.UnsavedKeys())
	}
	return nil
}

func (image *Image) captureSlots(store *storage.Store) {
	image.Free, image.Retired = image.Free[:0], image.Retired[:0]
	for next := store.Free; next != 0; next = store.Records[next-1].Row {
		image.Free = append(image.Free, FreeSlot{next - 1, store.Records[next-1].Stamp})
	}
	if store.Count+len(image.Free) == len(store.Records) {
		return
	}
	var free storage.Bitset
	for _, slot := range image.Free {
		free.Add(int(slot.Slot))
	}
	for slot, r := range store.Records {
		if r.Table == nowhere && !free.Has(slot) {
			image.Retired = append(image.Retired, uint32(slot))
		}
	}
}

// resized returns s with n elements, keeping those that it has or had.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
