package snapshots

import (
	"errors"
	"fmt"
	"maps"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Unmarshal replaces the world with a snapshot, whose components must all have been
// registered, and settles it. Subscribers hear of it as [database.Restored]. If
// the snapshot is refused, the world is as it was. It panics inside a loop or a
// callback.
func Unmarshal(db *database.DB, data []byte, options ...Option) error {
	if err := newCatalog(db, options).restore(data); err != nil {
		return fmt.Errorf("snapshots: cannot load: %w", err)
	}
	return nil
}

// provenance is what a world has from the snapshot that it came from.
type provenance struct {
	loaded  bool
	dormant *dormant // nil if there is no dormant data
}

func provenanceOf(db *database.DB) *provenance {
	return database.Local(db, func(*database.DB) *provenance { return new(provenance) })
}

// Fresh returns a run condition that holds unless the world was loaded from a
// snapshot. It is for the systems that populate a new world, and works whether or
// not the program saves:
//
//	return app.Task(plantForest).If(snapshots.Fresh(db))
func Fresh(db *database.DB) func(core.Step) bool {
	p := provenanceOf(db)
	return func(core.Step) bool { return !p.loaded }
}

// restore does all that can fail before it touches the entities.
func (c *catalog) restore(file []byte) error {
	c.db.Settle()
	if err := c.update(); err != nil {
		return err
	}
	d, err := unseal(file, worldMagic)
	if err != nil {
		return err
	}
	// One attempt shows all that a new release needs.
	kept, unclaimedErr := c.sortUnclaimed(d)
	image, imageErr := c.image(d)
	states, statesErr := c.decodeStates(d.States)
	if err := errors.Join(unclaimedErr, imageErr, statesErr); err != nil {
		return err
	}
	if err := migrateStorage(image); err != nil {
		return err
	}
	dormant, err := newDormant(d, kept)
	if err != nil {
		return err
	}
	accepted := false // after that, an error is a state's and not the image's
	err = c.db.Restore(image, database.WithStates(states...), database.WhenCleared(func() { accepted = true }))
	if errors.Is(err, database.ErrCascade) {
		return err
	} else if !accepted {
		return corrupt("%w", err)
	}
	provenanceOf(c.db).loaded = true
	c.world.noteLoad(c.entries, d.Components)
	c.keepDormant(dormant)
	c.db.WithOrigin(database.Restored, c.db.Settle)
	return err
}

// decodeStates returns the stored states that are to be loaded, ready to commit.
func (c *catalog) decodeStates(stored []storedState) (states []database.DecodedState, err error) {
	owners := maps.Collect(c.db.States())
	for i, s := range stored {
		if i > 0 && s.Name <= stored[i-1].Name {
			return nil, corrupt("its states are out of order")
		}
	}
	var errs []error
	for _, s := range stored {
		if owners[s.Name] == nil {
			continue
		}
		if state, err := c.db.DecodeState(s.Name, c.knownPart(owners[s.Name], s)); err == nil {
			states = append(states, state)
		} else if !c.drops(s.Name) {
			errs = append(errs, fmt.Errorf("%w (snapshots.Drop would discard it)", err))
		}
	}
	return states, errors.Join(errs...)
}
