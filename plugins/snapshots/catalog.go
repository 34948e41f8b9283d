package snapshots

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// A catalog knows how each of a world's components is saved.
type catalog struct {
	config
	db *database.DB
	// By component id. It is only ever appended to, so a save that is under way can
	// keep reading its part.
	entries []*entry

	world   *worldVersions
	changes int             // of world, when the entries were made
	warned  map[string]bool // the components and states whose unknown fields have been logged
}

// An entry is a component that is saved. A transient one has a nil entry.
type entry struct {
	component database.AnyComponent
	what      string // for errors
	codec     *codec.Codec
	least     int64 // bytes that a value takes
	wrapping  wrapping
	version   int
	routes    routes
}

func newCatalog(db *database.DB, options []Option) *catalog {
	return &catalog{config: configure(options), db: db, world: versionsOf(db)}
}

// update takes in the components that have been registered since the last time, or
// else says what is wrong with every one of them that cannot be saved.
func (c *catalog) update() error {
	if c.err != nil {
		return c.err
	}
	if c.changes != c.world.changes {
		c.entries, c.changes = nil, c.world.changes
	}
	entries := c.entries
	var errs []error
	for component := range c.db.Components() {
		if component.ID() >= len(c.entries) {
			e, err := c.newEntry(component)
			entries, errs = append(entries, e), append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	mayBeDormant := c.allDormant || len(c.dormant) != 0 // then a migration may be for a component that is absent
	for _, m := range c.allMigrations() {
		if !mayBeDormant && !slices.ContainsFunc(entries, func(e *entry) bool { return e != nil && slices.Contains(e.routes[m.version], m) }) {
			return fmt.Errorf("the migration of version %d to %v leads to no component that is saved: register it first", m.version, m.to)
		}
	}
	c.entries = entries
	return nil
}

func (c *catalog) newEntry(component database.AnyComponent) (e *entry, err error) {
	t := component.Type()
	way, payload := unwrap(t)
	own, err := c.configOf(component.Name(), payload)
	if err != nil || own.isTransient(t) || own.isTransient(payload) {
		return nil, err
	}
	if strings.HasPrefix(component.Name(), t.String()+"#") {
		// Which of them has the number depends on the order of registration.
		return nil, fmt.Errorf("two components are named %v, and their values could be swapped: give the one of package %s a database.Name", t, t.PkgPath())
	}
	e = &entry{component: component, wrapping: way, what: "component " + component.Name()}
	if e.codec, err = codec.New(t); err != nil {
		return nil, fmt.Errorf("%s: %w, or leave it out with the option snapshots.Transient[%v]()", e.what, err, payload)
	}
	e.least = e.codec.Size(reflect.MakeSlice(reflect.SliceOf(t), 1, 1).Interface(), maxFileSize)
	if e.version, e.routes, err = c.world.routesTo(own, component.Name(), payload); err != nil {
		return nil, err
	}
	for _, m := range own.migrations {
		if slices.Contains(e.routes[m.version], m) {
			if _, err := codec.New(m.from); err != nil {
				return nil, fmt.Errorf("version %d of component %s: %w", m.version, component.Name(), err)
			}
		}
	}
	return e, nil
}

func (c *catalog) skips(component database.AnyComponent) bool {
	return c.entries[component.ID()] == nil
}

// transientInUse returns the components that some entity has, and that are not saved.
func (c *catalog) transientInUse() (transient []database.AnyComponent) {
	for component := range c.db.Components() {
		if c.skips(component) && component.Count() != 0 {
			transient = append(transient, component)
		}
	}
	return transient
}
