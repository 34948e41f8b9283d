package snapshots

// This file makes a component's version the world's, and not that of one call's options.
//
//	snapshots.Attach(room, store, toCents) // Gold is at version 2
//	backup, _ := snapshots.Marshal(db)     // so this says 2 as well
//
// Were the backup to say 1, a load with toCents would migrate values that are in cents already.

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// worldVersions is what a world knows of its components' versions.
type worldVersions struct {
	// savers has the migrations of all the savers that have been made for the world, each once.
	savers config
	// changes counts additions to savers, so that a catalog can tell that its entries are out of date.
	changes int
	// loaded is the version of the data that the last load brought, by the component's name.
	loaded map[string]int
}

func versionsOf(db *database.DB) *worldVersions {
	return database.Local(db, func(*database.DB) *worldVersions { return &worldVersions{loaded: map[string]int{}} })
}

// adopt takes in the migrations of a new saver.
func (w *worldVersions) adopt(c *config) {
	w.merge(&w.savers.migrations, c.migrations)
	for _, s := range c.scoped {
		at := slices.IndexFunc(w.savers.scoped, func(known scopedConfig) bool { return known.component == s.component })
		if at < 0 {
			at, w.savers.scoped = len(w.savers.scoped), append(w.savers.scoped, scopedConfig{component: s.component})
		}
		w.merge(&w.savers.scoped[at].migrations, s.migrations)
	}
}

func (w *worldVersions) merge(known *[]*migration, more []*migration) {
	for _, m := range more {
		if !slices.ContainsFunc(*known, func(k *migration) bool { return k.version == m.version && k.from == m.from && k.to == m.to }) {
			*known = append(*known, m)
			w.changes++
		}
	}
}

// routesTo is [config.routesTo], with the migrations of the world's savers if own has none for the component.
func (w *worldVersions) routesTo(own *config, component string, t reflect.Type) (int, routes, error) {
	version, ways, err := own.routesTo(t)
	if err != nil {
		return 0, nil, err
	}
	savers, _ := w.savers.configOf(component, t) // it fails only over Transient
	latest, theirs, err := savers.routesTo(t)
	switch {
	case version == 1:
		return latest, theirs, err
	case version < latest:
		return 0, nil, fmt.Errorf("component %s is at version %d in this world, but these migrations end at %d: give all of them, or none", component, latest, version)
	}
	return version, ways, nil
}

// noteLoad is called once the world has been replaced by a document with the stored components.
func (w *worldVersions) noteLoad(entries []*entry, stored []storedComponent) {
	inFile := map[string]int{}
	for _, s := range stored {
		inFile[s.Name] = s.Version
	}
	for _, e := range entries {
		if e != nil {
			name := e.component.Name()
			w.loaded[name] = max(e.version, cmp.Or(inFile[name], w.loaded[name]))
		}
	}
}

// stampAsLoaded raises the entries to the versions that their data was loaded as. It is not for
// a saver, whose program must be able to load what it saves with the saver's own options.
func (w *worldVersions) stampAsLoaded(entries []*entry) {
	for _, e := range entries {
		if e != nil {
			e.version = max(e.version, w.loaded[e.component.Name()])
		}
	}
}
