package snapshots

import (
	"errors"
	"fmt"
	"maps"
	"slices"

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

// history is what a world knows of its own past.
type history struct{ loaded bool }

func historyOf(db *database.DB) *history {
	return database.Local(db, func(*database.DB) *history { return new(history) })
}

// Fresh returns a run condition that holds unless the world was loaded from a
// snapshot. It is for the systems that populate a new world, and works whether or
// not the program saves:
//
//	return app.Task(plantForest).If(snapshots.Fresh(db))
func Fresh(db *database.DB) func(core.Step) bool {
	h := historyOf(db)
	return func(core.Step) bool { return !h.loaded }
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
	image, err := c.image(d)
	if err != nil {
		return err
	}
	if err := migrateStorage(image); err != nil {
		return err
	}
	var states []claim
	c.db.WithOrigin(database.Restored, func() { // so that no logic takes a rehearsal for a live change
		states, err = c.claimStates(d.States)
		c.db.Settle()
	})
	if err != nil {
		return err
	}
	// States are loaded before the entities come, so that subscribers find them in place,
	// and again after, so that what those do to them does not count twice.
	loadStates := func() {
		for _, s := range states {
			err = errors.Join(err, s.load())
		}
	}
	if err := c.db.Restore(image, database.WhenCleared(loadStates)); errors.Is(err, database.ErrCascade) {
		return err
	} else if err != nil {
		return corrupt("%w", err)
	}
	historyOf(c.db).loaded = true
	c.db.WithOrigin(database.Restored, func() {
		loadStates()
		c.db.Settle()
	})
	return err
}

// A claim is a stored state and its owner.
type claim struct {
	storedState
	owner database.State
}

func (c claim) load() error {
	if err := c.owner.UnmarshalBinary(slices.Clone(c.Data)); err != nil {
		return fmt.Errorf("state %q: %w", c.Name, err)
	}
	return nil
}

// claimStates finds each state's owner, and makes sure that it will accept it.
func (c *catalog) claimStates(stored []storedState) (claims []claim, err error) {
	owners := maps.Collect(c.db.States())
	for i, s := range stored {
		if i > 0 && s.Name <= stored[i-1].Name {
			return nil, corrupt("its states are out of order")
		}
		if owner := owners[s.Name]; owner != nil {
			claims = append(claims, claim{s, owner})
		} else if len(s.Data) > 0 && !c.drops(s.Name) {
			return nil, fmt.Errorf("it has a state %.100q that nothing in this program takes: "+
				"add its plugin or system before the load, or discard it with snapshots.Drop", s.Name)
		}
	}
	var accepted []claim
	for _, claim := range claims {
		switch refusal, err := claim.rehearse(); {
		case err != nil:
			return nil, err
		case refusal == nil:
			accepted = append(accepted, claim)
		case !c.drops(claim.Name):
			return nil, fmt.Errorf("%w (snapshots.Drop would discard it)", refusal)
		}
	}
	return accepted, nil
}

// rehearse loads a state and puts the present one back, which is the only way to
// ask its owner.
func (c claim) rehearse() (refusal, err error) {
	present := c
	if present.Data, err = c.owner.MarshalBinary(); err != nil {
		return nil, fmt.Errorf("state %q: %w", c.Name, err)
	}
	present.Data = slices.Clone(present.Data)
	refusal = c.load()
	return refusal, present.load()
}
