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
	begun := false
	for _, key := range keys {
		if !m.markStale(key) {
			continue
		}
		if !begun && m.stale.beginRun(m.graph) {
			m.job.request()
		}
		begun = true
		m.stale.addToRun(key)
	}
}

// markStale reports whether key must be added to the backlog.
func (m *mapping[V]) markStale(key core.Key) bool {
	e := m.elements.Get(key)
	if e == nil {
		return m.failed.Get(key) != nil
	}
	wasStale := e.stale
	e.stale = true
	return !wasStale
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
		m.stale.beginRun(m.graph)
		for key := range m.elements.All() {
			if m.markStale(key) {
				m.stale.addToRun(key)
			}
		}
		for key := range m.failed.All() {
			if m.elements.Get(key) == nil {
				m.stale.addToRun(key)
			}
		}
	}
	// This is refresh for each stale element, without the cost of protecting each.
	g := m.graph
	outer := g.reader
	m.stale.drainOr(g, func(key core.Key) {
		if e := m.elements.Get(key); e != nil && e.stale {
			e.stale = false
		} else if e != nil || m.failed.Get(key) == nil {
			return
		}
		g.reader = m.job
		value := m.compute(key)
		g.reader = outer
		m.failed.note(g, key, firstTry, true)
		m.put(key, value)
	}, func(key core.Key) {
		g.reader = outer
		m.failed.note(g, key, firstTry, false)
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
