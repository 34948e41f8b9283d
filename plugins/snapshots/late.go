package snapshots

import (
	"slices"
	"strconv"
)

// A roll is the components and states that a load could take. A save that has others
// is sound, but the same program could not load it, which would otherwise show only at
// its next start. It is nil until there has been a load.
type roll map[string]bool

func stateTitle(name string) string { return "state " + strconv.Quote(name) }

func rollOf(c *capture) roll {
	r := roll{}
	for _, e := range c.entries {
		if e != nil {
			r[e.what] = true
		}
	}
	for _, s := range c.states {
		r[stateTitle(s.Name)] = true
	}
	return r
}

// warnOfLatecomers logs each once.
func (s *Saver) warnOfLatecomers(c *capture) {
	if s.roll == nil {
		return
	}
	call := func(name, title string) {
		if !s.roll[title] && !s.catalog.drops(name) && !s.catalog.keeps(name) {
			s.roll[title] = true
			s.catalog.log.Warn("the save has something that was added after the load, so the next load will refuse it: "+
				"add it before the load, or keep it out of saves", "world", s.catalog.name, "what", title)
		}
	}
	for e := range c.columns {
		call(e.component.Name(), e.what)
	}
	for _, state := range c.states {
		if len(state.Data) > 0 && !slices.Contains(c.expendable, state.Name) {
			call(state.Name, stateTitle(state.Name))
		}
	}
}
