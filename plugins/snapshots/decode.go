package snapshots

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// A source reads the columns of one stored component. It is nil for a component
// that is left out.
type source struct {
	*entry
	decoder *codec.Decoder
	route   route
}

// image returns the world that a document describes, in this program's components.
func (c *catalog) image(d *document) (*database.Image, error) {
	sources, err := c.sources(d.Components)
	if err != nil {
		return nil, err
	}
	if len(d.Free)%8 != 0 || len(d.Retired)%4 != 0 || len(d.Names)%(2*keySize) != 0 {
		return nil, corrupt("a list of slots or names has a wrong length")
	}
	image := new(database.Image)
	if image.Tables, err = readTables(d.Tables, sources); err != nil {
		return nil, err
	}
	if image.Sparse, err = readTables(d.Sparse, sources); err != nil {
		return nil, err
	}
	for free := range slices.Chunk(d.Free, 8) {
		image.Free = append(image.Free, database.FreeSlot{Slot: binary.LittleEndian.Uint32(free), Generation: binary.LittleEndian.Uint32(free[4:])})
	}
	for slot := range slices.Chunk(d.Retired, 4) {
		image.Retired = append(image.Retired, binary.LittleEndian.Uint32(slot))
	}
	for pair := range slices.Chunk(readKeys(d.Names), 2) {
		image.Names = append(image.Names, database.Binding{Name: pair[0], Key: pair[1]})
	}
	return image, nil
}

// sources reports several components at once, so that one attempt shows all that a
// new release needs.
func (c *catalog) sources(stored []storedComponent) ([]*source, error) {
	const mostErrors = 10
	sources, seen := make([]*source, len(stored)), map[string]bool{}
	var errs []error
	for i, s := range stored {
		if seen[s.Name] {
			return nil, corrupt("it lists component %.100q twice", s.Name)
		}
		seen[s.Name] = true
		var err error
		if sources[i], err = c.source(s); err != nil {
			if errs = append(errs, err); len(errs) == mostErrors {
				break
			}
		}
	}
	return sources, errors.Join(errs...)
}

func (c *catalog) source(stored storedComponent) (s *source, err error) {
	component, known := c.db.Component(stored.Name)
	if !known || c.skips(component) { // see catalog.sortUnclaimed
		return nil, nil
	}
	e := c.entries[component.ID()]
	s = &source{entry: e, route: e.routes[stored.Version]}
	reader := e.codec
	switch {
	case s.route != nil:
		if reader, err = codec.New(e.wrapping.around(component.Type(), s.route[0].from)); err != nil {
			return nil, err
		}
	case stored.Version > e.version && stored.Version == c.world.loaded[stored.Name]: // as Marshal wrote it
	case stored.Version > e.version:
		return nil, fmt.Errorf("it has version %d of component %s, and this program has only version %d", stored.Version, stored.Name, e.version)
	case stored.Version != e.version:
		return nil, fmt.Errorf("it has version %d of component %s: say how to read that with snapshots.Migrate", stored.Version, stored.Name)
	}
	if s.decoder, err = c.decoder(reader, stored); err != nil {
		return nil, e.unreadable(fmt.Errorf("%w: say how to read version %d with snapshots.Migrate", err, stored.Version))
	}
	return s, nil
}

func (e *entry) unreadable(err error) error {
	if errors.Is(err, codec.ErrMalformed) {
		return corrupt("%s: %w", e.what, codec.ErrMalformed)
	}
	return fmt.Errorf("%s: %w", e.what, err)
}

func readTables(stored []storedTable, sources []*source) ([]database.Table, error) {
	tables := make([]database.Table, len(stored))
	lastIn := make([]int, len(sources)) // the last table with each component, plus one
	for i, s := range stored {
		if len(s.Keys)%keySize != 0 {
			return nil, corrupt("a list of keys has a wrong length")
		}
		t := &tables[i]
		t.Keys = readKeys(s.Keys)
		for _, column := range s.Columns {
			if uint(column.Component) >= uint(len(sources)) || lastIn[column.Component] == i+1 {
				return nil, corrupt("a table has component number %d twice, or there is none", column.Component)
			}
			lastIn[column.Component] = i + 1
			if source := sources[column.Component]; source != nil {
				values, err := source.read(column.Values, len(t.Keys))
				if err != nil {
					return nil, err
				}
				t.Columns = append(t.Columns, database.Column{Component: source.component, Values: values})
			}
		}
	}
	return tables, nil
}

func (s *source) read(data []byte, n int) (any, error) {
	values, err := s.decoder.Decode(data, n)
	if err != nil {
		return nil, s.unreadable(err)
	}
	if s.route != nil {
		if values, err = s.wrapping.upgrade(values, s.component.Type(), s.route); err != nil {
			return nil, fmt.Errorf("%s: %w", s.what, err)
		}
	}
	return values, nil
}

func readKeys(data []byte) []core.Key {
	keys := make([]core.Key, len(data)/keySize)
	for i := range keys {
		keys[i] = core.KeyFromBits(binary.LittleEndian.Uint64(data[i*keySize:]))
	}
	return keys
}
