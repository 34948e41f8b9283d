package snapshots

// This file decides what becomes of the components and states in a save that the program does not
// have. Say the plugins "retry" and "stats" are absent, and the options are Drop("stats") and
// Dormant(). What only "stats" owned is discarded, and what "retry" owned is kept. Anything else
// stops the load, since a component that has gone from a plugin which is present may have been renamed.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/app"
)

// mostListed is how many unclaimed items an error names, and how many owners of each.
const mostListed = 1000

type fate int

const (
	refused fate = iota
	discarded
	keptDormant
)

// fateOf goes by an item's own name first, and then by its owners'.
func (c *config) fateOf(name string, owners, absentOwners []string) fate {
	notDropped := func(plugin string) bool { return !c.drops(plugin) }
	switch {
	case c.keeps(name):
		return keptDormant
	case c.drops(name):
		return discarded
	case slices.ContainsFunc(owners, c.keeps):
		return keptDormant
	case len(owners) != 0 && !slices.ContainsFunc(owners, notDropped):
		return discarded
	case c.allDormant && len(absentOwners) != 0:
		return keptDormant
	}
	return refused
}

// sortUnclaimed takes the records of owners out of a document. It returns the items to keep dormant
// with their owners, or one error that lists every item that is neither kept nor discarded.
func (c *catalog) sortUnclaimed(d *document) (kept owners, err error) {
	stored, states, plugins := takeOwners(d), maps.Collect(c.db.States()), app.DescribePlugins(c.db)
	isPresent := func(name string) bool {
		return slices.ContainsFunc(plugins, func(p app.PluginInfo) bool { return p.Name == name })
	}
	kept = owners{}
	var list refusals
	decide := func(it item, hasData bool) {
		named := slices.DeleteFunc(slices.Clone(stored[it]), func(owner string) bool { return owner == expendable })
		absent := slices.DeleteFunc(slices.Clone(named), isPresent)
		switch fate := c.fateOf(it.name, named, absent); {
		case fate == keptDormant:
			kept[it] = stored[it]
		case fate == refused && hasData && !slices.Contains(stored[it], expendable):
			list.add(it, named, len(absent) == len(named))
		}
	}
	for _, s := range d.Components {
		if _, known := c.db.Component(s.Name); !known {
			decide(item{componentSort, s.Name}, true)
		}
	}
	for _, s := range d.States {
		if states[s.Name] == nil {
			decide(item{stateSort, s.Name}, len(s.Data) != 0)
		}
	}
	return kept, list.err("keep it with snapshots.Dormant(%[1]s), or discard it with snapshots.Drop(%[1]s)")
}

// checkParcel is sortUnclaimed for a parcel, which may know no owners and cannot be kept dormant.
func (c *catalog) checkParcel(d *document, stored owners) error {
	var list refusals
	for _, s := range d.Components {
		it := item{componentSort, s.Name}
		if _, known := c.db.Component(s.Name); !known && !c.drops(s.Name) && c.fateOf(s.Name, stored[it], nil) != discarded {
			list.add(it, stored[it], false)
		}
	}
	return list.err("or discard it with snapshots.Drop(%s)")
}

// refusals is the text of an error about unclaimed items.
type refusals struct {
	count int
	lines []string
	names []string // quoted, to give to Drop or Dormant
}

func (r *refusals) add(it item, owners []string, ownersAreAbsent bool) {
	if r.count++; r.count > mostListed {
		return
	}
	quote := func(name string) string { return fmt.Sprintf("%.200q", name) }
	line := "a component " + quote(it.name) + " that this program lacks"
	if it.sort == stateSort {
		line = "a state " + quote(it.name) + " that nothing in this program takes"
	}
	if it == (item{componentSort, "reactive.travelling"}) { // a program cannot register that one itself
		line += " (timers or set-up marks from a system with reactive.Travel: call reactive.AllowTravel on this world first)"
	}
	var plugins []string
	for _, plugin := range owners[:min(len(owners), mostListed)] {
		plugins = append(plugins, quote(plugin))
	}
	if plugins != nil {
		line += ", of plugin " + strings.Join(plugins, " and ")
	}
	if r.lines = append(r.lines, line); plugins != nil && ownersAreAbsent {
		r.names = append(r.names, plugins...)
	} else {
		r.names = append(r.names, quote(it.name))
	}
}

// err takes the end of the remedy, as a format for the list of names.
func (r *refusals) err(remedy string) error {
	if r.count == 0 {
		return nil
	}
	if r.count > mostListed {
		r.lines = append(r.lines, fmt.Sprintf("%d more", r.count-mostListed))
	}
	slices.Sort(r.names)
	return errors.New("it has " + strings.Join(r.lines, ",\n\tand ") +
		":\n\tadd what is missing before the load (a renamed component with database.Name), " +
		fmt.Sprintf(remedy, strings.Join(slices.Compact(r.names), ", ")))
}
