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
	if err := rehouse(image); err != nil {
		return err
	}
	// States are loaded before the entities, so that subscribers find them in place, and
	// again after, so that what those do to them does not count twice.
	var states []claim
	c.db.WithOrigin(database.Restored, func() { // so that no logic takes any of this for a live change
		if states, err = c.claimStates(d.States); err == nil {
			err = c.replace(image)
		}
		finish := claim.load
		if err != nil {
			finish = claim.undo
		}
		for _, s := range states {
			err = errors.Join(err, finish(s))
		}
		c.db.Settle()
	})
	return err
}

func (c *catalog) replace(image *database.Image) error {
	err := c.db.Restore(image)
	if err == nil {
		historyOf(c.db).loaded = true
	} else if !errors.Is(err, database.ErrCascade) {
		return corrupt("%w", err)
	}
	return err
}

// A claim is a stored state and its owner.
type claim struct {
	storedState
	owner  database.State
	former []byte // what the owner had
}

func (c claim) load() error {
	if err := c.owner.UnmarshalBinary(slices.Clone(c.Data)); err != nil {
		return fmt.Errorf("state %q: %w", c.Name, err)
	}
	return nil
}

func (c claim) undo() error {
	c.Data = c.former
	return c.load()
}

// claimStates gives each state to its owner, which is the only way to ask whether that
// will have it. It returns those that were accepted, even if it fails.
func (c *catalog) claimStates(stored []storedState) (claims []claim, err error) {
	owners := maps.Collect(c.db.States())
	for i, s := range stored {
		if i > 0 && s.Name <= stored[i-1].Name {
			return nil, corrupt("its states are out of order")
		}
		if owner := owners[s.Name]; owner != nil {
			former, err := owner.MarshalBinary()
			if err != nil {
				return nil, fmt.Errorf("state %q: %w", s.Name, err)
			}
			claims = append(claims, claim{s, owner, slices.Clone(former)})
		} else if len(s.Data) > 0 && !c.drops(s.Name) {
			return nil, fmt.Errorf("it has a state %.100q that nothing in this program takes: "+
				"add its plugin or system before the load, or discard it with snapshots.Drop", s.Name)
		}
	}
	var accepted []claim
	for _, claim := range claims {
		refusal := claim.load()
		if refusal == nil {
			accepted = append(accepted, claim)
		} else if err := claim.undo(); err != nil {
			return accepted, err
		} else if !c.drops(claim.Name) {
			return accepted, fmt.Errorf("%w (snapshots.Drop would discard it)", refusal)
		}
	}
	return accepted, nil
}
