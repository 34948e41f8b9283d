package modeltest

import (
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// dropping says which changes of a cascade are dropped when their turn comes.
type dropping int

const (
	dropNothing dropping = iota
	dropLogic
	dropEverything
)

// A cascade is what the model knows of the one under way.
type cascade struct {
	dropping  dropping
	abandoned bool // and the queue has not run dry since
}

// applyQueue applies the queue as a cascade of its own.
func (m *model) applyQueue() {
	m.drain(0)
	m.dropping = dropNothing
}

// drain goes on with a cascade that has had some generations, and returns how many it
// has had in the end.
func (m *model) drain(generations int) int {
	counts := func(c change) bool { return c.verb != destroying && c.verb != grouping }
	m.depth++
	for len(m.queue) != 0 {
		if slices.ContainsFunc(m.queue, counts) {
			if generations++; generations > m.cascadeLimit {
				m.abandon()
				generations = 0
			}
		}
		for range len(m.queue) {
			c := m.queue[0]
			m.queue = m.queue[1:]
			if m.dropping == dropNothing || m.dropping == dropLogic && c.derived {
				m.withOrigin(c.origin, func() { m.apply(c) })
			} else if c.dropped != nil {
				c.dropped()
			}
		}
	}
	m.depth--
	if m.abandoned {
		m.abandoned, m.unsettled = false, true
		m.log.note("history", database.HistoryReplaced, database.ByCascade)
		m.log.note("error, cascade:", true)
	}
	return generations
}

// abandon drops logic's part of a cascade or, the second time, all of it.
func (m *model) abandon() {
	if m.dropping != dropNothing {
		m.dropping = dropEverything
		return
	}
	m.cascade, m.written[logic] = cascade{dropLogic, true}, nil
	m.log.note("history", database.HistoryChanging, database.ByCascade)
}
