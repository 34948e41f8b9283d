package snapshots

import (
	"fmt"

	"github.com/shoal-ecs/shoal/database"
)

func tooLarge(size, limit int64) error {
	return fmt.Errorf("the snapshot has %d bytes, and the limit is %d", size, limit)
}

// A scale adds up bytes that a snapshot is sure to have, so that one that is too
// large is refused before the time and the memory to make it are spent.
type scale struct{ size, limit int64 }

func (s *scale) add(size int64, what string) error {
	if s.size += size; s.size > s.limit {
		return fmt.Errorf("the snapshot would have more than %d bytes, which is the limit: it passes that with %s", s.limit, what)
	}
	return nil
}

// weighWorld goes by counts alone, so that the loop need not copy the world.
func (c *capture) weighWorld(db *database.DB) error {
	s := scale{limit: c.limit}
	if err := s.add(keySize*int64(db.Count()), "its entities' keys"); err != nil {
		return err
	}
	for a := range db.Archetypes() {
		for component := range a.Components() {
			if e := c.entries[component.ID()]; e != nil {
				if err := s.add(e.least*int64(a.Rows().Count()), e.what); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// weighImage follows strings, slices, maps and pointers too.
func (c *capture) weighImage() error {
	s := scale{limit: c.limit}
	for _, t := range c.image.Tables {
		s.size += keySize * int64(len(t.Keys))
	}
	for _, state := range c.states {
		if err := s.add(int64(len(state.Data)), stateTitle(state.Name)); err != nil {
			return err
		}
	}
	for e, values := range c.columns {
		if values != nil {
			if err := s.add(e.codec.Size(values, s.limit-s.size), e.what); err != nil {
				return err
			}
		}
	}
	return nil
}
