package computeds

import "github.com/shoal-ecs/shoal/core"

// A mapping is a collection whose elements a function works out.
type mapping[V any] struct {
	*Collection[V]
	compute func(core.Key) V
	job     *node // its inputs are the computeds that compute has read
	written backlog[core.Key]
}

func newMapping[V any](g *graph, name string, from lineage, sources []string, compute func(core.Key) V) *mapping[V] {
	m := &mapping[V]{Collection: newCollection[V](g, name, from), compute: compute}
	m.job = g.newJob(name, from.level, m.catchUp)
	g.catalog.add(m.job, sources...)
	m.stops = append(m.stops, m.job.forgetInputs, m.job.retire)
	return m
}

// refresh works an element out now.
func (m *mapping[V]) refresh(key core.Key) { m.put(key, m.evaluate(key)) }

// markStale has an element worked out when the world settles.
func (m *mapping[V]) markStale(key core.Key) {
	if e := m.elements.find(key); e != nil && !e.stale {
		e.stale = true
		m.written.add(m.job, key)
	}
}

func (m *mapping[V]) evaluate(key core.Key) V {
	g := m.graph
	outer := g.reader
	g.reader = m.job
	defer func() { g.reader = outer }()
	return m.compute(key)
}

func (m *mapping[V]) catchUp() {
	g, job := m.graph, m.job
	suspect := job.suspect
	job.suspect, job.alerted = false, false
	if suspect && job.inputsDiffer() {
		job.forgetInputs()
		g.db.WithOrigin(g.origin, func() {
			for key := range m.elements.all() {
				m.markStale(key)
			}
		})
	}
	m.written.drain(g.db, func(key core.Key) {
		if e := m.elements.find(key); e != nil && e.stale {
			e.stale = false
			m.refresh(key)
		}
	})
}
