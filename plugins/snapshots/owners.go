package snapshots

// This file records which plugins own each component and state of a save. A record is a state with
// no data, whose name says it all:
//
//	snapshots.owner`retry`component`builds.Backoff
//
// Every release passes over an empty state that it does not know. So a program that is rolled back
// to one from before owners, or an older node of a cluster, still opens the save.

import (
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/app"
)

// An item is a component or a state.
type item struct{ sort, name string }

const (
	componentSort = "component"
	stateSort     = "state"

	ownerMark      = "snapshots.owner"
	ownerSeparator = "`" // no plugin's name has it

	// expendable stands among a state's owners if a program that lacks the state may discard it unasked.
	expendable = ""
)

// owners has the plugins that own each item.
type owners map[item][]string

func ownersAmong(plugins []app.PluginInfo) owners {
	o := owners{}
	for _, plugin := range plugins {
		for _, name := range plugin.Components {
			o.add(item{componentSort, name}, plugin.Name)
		}
		for _, name := range plugin.States {
			o.add(item{stateSort, name}, plugin.Name)
		}
	}
	return o
}

func (o owners) add(it item, plugin string) { o[it] = append(o[it], plugin) }

// takeOwners removes the records of owners from a document, and returns them.
func takeOwners(d *document) owners {
	o := owners{}
	d.States = slices.DeleteFunc(d.States, func(s storedState) bool {
		fields := strings.SplitN(s.Name, ownerSeparator, 4)
		isRecord := len(fields) == 4 && fields[0] == ownerMark && len(s.Data) == 0
		if isRecord {
			o.add(item{fields[2], fields[3]}, fields[1])
		}
		return isRecord
	})
	return o
}

// addTo records the owners of what a document has, and sorts its states.
func (o owners) addTo(d *document) {
	for _, it := range d.items() {
		for _, plugin := range o[it] {
			d.States = append(d.States, storedState{Name: strings.Join([]string{ownerMark, plugin, it.sort, it.name}, ownerSeparator)})
		}
	}
	slices.SortFunc(d.States, func(a, b storedState) int { return strings.Compare(a.Name, b.Name) })
}

// items returns a document's components, and then its states.
func (d *document) items() (items []item) {
	for _, c := range d.Components {
		items = append(items, item{componentSort, c.Name})
	}
	for _, s := range d.States {
		items = append(items, item{stateSort, s.Name})
	}
	return items
}
