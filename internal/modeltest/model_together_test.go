package modeltest

import (
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// together queues fn's changes as usual, behind a marker that says how many they are.
func (m *model) together(fn func()) {
	m.hold()
	if m.grouping {
		fn()
	} else {
		func() {
			marker := len(m.queue)
			m.enqueue(change{verb: grouping})
			m.grouping = true
			defer func() { m.grouping, m.queue[marker].grouped = false, len(m.queue)-marker-1 }()
			fn()
		}()
	}
	m.release()
}

// merge takes out of some queued changes one change for each entity, in the order in
// which they are first mentioned. One that is spawned with nothing takes its turn when it gets
// a component. Calls stay, and so do the edits that follow an Update.
func (m *model) merge(queued []change) []change {
	var merged []change
	awaitsCall := map[core.Key]bool{}
	for _, c := range queued {
		for i, key := range c.keys {
			if key.IsZero() || m.entities[key] == nil && c.verb != spawning && !slices.ContainsFunc(merged, concerning(key)) {
				continue
			}
			if !slices.ContainsFunc(merged, concerning(key)) {
				merged = append(merged, change{verb: editing, keys: []core.Key{key}, parts: map[component]part{}, origin: c.origin})
			}
			at := slices.IndexFunc(merged, concerning(key))
			switch own := &merged[at]; {
			case c.verb == calling:
				awaitsCall[key] = true
			case c.verb == destroying:
				own.verb, own.origin, c.keys[i] = destroying, c.origin, core.Key{}
				clear(own.parts)
			case !awaitsCall[key]:
				if c.verb == spawning {
					own.verb, own.name = spawning, c.name
				}
				bare := own.verb == spawning && c.verb != spawning && len(own.parts) == 0
				maps.Copy(own.parts, c.only(i).parts)
				if c.keys[i] = (core.Key{}); bare && len(own.outcome(nil)) != 0 {
					moved := *own
					merged = append(slices.Delete(merged, at, at+1), moved)
				}
			}
		}
	}
	return slices.DeleteFunc(merged, func(c change) bool { return c.verb == destroying && m.entities[c.keys[0]] == nil })
}
