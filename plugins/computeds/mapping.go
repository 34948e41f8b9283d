package computeds

import "github.com/shoal-ecs/shoal/core"

// A mapping is a collection whose elements a function works out.
type mapping[V any] struct {
	*Collection[V]
	compute func(core.Key) V
	job     *node // its inputs are the computeds that compute has read
	stale   backlog[core.Key]
	failed  failures // these keep their last element, if they had one
}

// newMapping takes the names of its sources for Describe, and their nodes.
func newMapping[V any](g *graph, name string, sources []string, compute func(core.Key) V, upstream ...*node) *mapping[V] {
	m := &mapping[V]{compute: compute}
	m.job = g.newJob(name, m.catchUp, upstream...)
	m.Collection = newCollection[V](name, m.job)
	g.catalog.add(m.job, sources...)
	m.stops = append(m.stops, m.job.forgetInputs, m.job.retire, m.failed.Clear)
	return m
}

// admit works an element out now.
func (m *mapping[V]) admit(key core.Key) {
	if m.refresh(key, firstTry); m.failed.Len() != 0 {
		m.job.request()
	}
}

func (m *mapping[V]) drop(key core.Key) {
	m.failed.Delete(key)
	m.remove(key)
}

// written has elements worked out again when the world settles.
func (m *mapping[V]) written(keys ...core.Key) {
	before := len(m.stale.items)
	for _, key := range keys {
		m.markStale(key)
	}
	if len(m.stale.items) != before {
		m.job.request()
	}
}

func (m *mapping[V]) markStale(key core.Key) {
	switch e := m.elements.Get(key); {
	case e != nil && !e.stale:
		e.stale = true
		m.stale.add(m.graph, key)
	case e == nil && m.failed.Get(key) != nil:
		m.stale.add(m.graph, key)
	}
}

func (m *mapping[V]) refresh(key core.Key, a attempt) {
	var value V
	g := m.graph
	outer := g.reader
	g.reader = m.job
	ok := g.try(a, func() { value = m.compute(key) })
	g.reader = outer
	if m.failed.note(g, key, a, ok); ok {
		m.put(key, value)
	}
}

func (m *mapping[V]) catchUp() {
	if m.inputsChanged() {
		m.job.forgetInputs()
		for key := range m.elements.All() {
			m.markStale(key)
		}
		for key := range m.failed.All() {
			m.markStale(key)
		}
	}
	m.stale.drain(m.graph, func(key core.Key) {
		switch e := m.elements.Get(key); {
		case e != nil && e.stale:
			e.stale = false
			m.refresh(key, firstTry)
		case e == nil && m.failed.Get(key) != nil:
			m.refresh(key, firstTry)
		}
	})
	m.failed.retryAll(m.graph, m.refresh)
}

// inputsChanged reports whether a computed that the function has read now differs,
// or panics.
func (m *mapping[V]) inputsChanged() bool {
	job := m.job
	differ := job.suspect
	job.suspect, job.alerted = false, false
	if differ {
		m.graph.db.Protect(func() { differ = job.inputsDiffer() })
	}
	return differ
}
