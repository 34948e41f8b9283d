package computeds

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// This file works out the elements of a Map, a Convert or a Filter.
//
// Say that a loop has written 1,000 scores. The mapping hears of them as one run, copies the
// scores, and notes an update for each element, with the place of its copy. When its job runs, it calls the
// user's function for 128 elements, stores the results, tells each sink of those that differ,
// and goes on with the next 128. So guards, origins and sinks cost little for each element.

// batchSize is how many elements are worked out before they are stored.
const batchSize = 128

// A computeFunc works out an entity's element, from the input of an update.
type computeFunc func(key core.Key, input int32, element address)

// A formula is how a mapping works out its elements.
type formula struct {
	typ     *valueType
	compute computeFunc
	// computeCopies, if there is one, does the same for all of a batch's next updates that have copies.
	computeCopies func(*batch)
}

// A batch is updates that are being worked out.
type batch struct {
	updates []update
	cells   []cell  // for the result of each; they are kept from batch to batch
	first   address // of the pool that has the cells
	begun   int     // how many updates have been, in case one panics
}

// A mapping is a collection whose elements a function works out.
type mapping struct {
	*collection
	formula
	job      *node // its inputs are the computeds that compute has read
	stale    backlog[update]
	reusable int // how many updates in stale's memory are sure to point at their keys' elements
	batch    batch
	failed   failures // these keep their last element, if they had one

	copies         reflect.Value // the slice of written values that compute reads, if it has one
	copiesArePlain bool
}

// newMapping takes the names of its sources for Describe, and their nodes.
func newMapping(g *graph, name string, sources []string, f formula, upstream ...*node) *mapping {
	m := &mapping{formula: f}
	m.job = g.newJob(name, m.catchUp, upstream...)
	m.collection = newCollection(name, f.typ, m.job)
	g.catalog.add(m.job, sources...)
	m.stops = append(m.stops, m.job.forgetInputs, m.job.retire, m.failed.Clear, func() {
		m.stale, m.reusable, m.batch = backlog[update]{}, 0, batch{}
	})
	return m
}

// admit works an element out now.
func (m *mapping) admit(key core.Key) {
	if m.refresh(key, firstTry); m.failed.Len() != 0 {
		m.job.request()
	}
}

func (m *mapping) drop(key core.Key) {
	m.cancelUpdateOf(key)
	m.failed.Delete(key)
	m.reusable = 0
	m.remove(key)
}

func (m *mapping) cancelUpdateOf(key core.Key) {
	if len(m.stale.items) == 0 {
		return
	}
	if e := m.elements.Get(key); e != nil && e.place != 0 {
		m.stale.items[e.place-1].cancel()
	}
}

func (u *update) cancel() {
	if u.element != nil {
		u.element.place = 0
	}
	u.element, u.input = nil, cancelled
}

// wantsCopies reports whether a run of n written values is worth copying. It is not if
// most of them must belong to entities that have no element.
func (m *mapping) wantsCopies(n int) bool { return n > 1 && n <= 2*m.elements.Len() }

// written has elements worked out again when the world settles. It takes the input of the
// first, which the others follow unless it is fromWorld.
func (m *mapping) written(keys []core.Key, input int32) {
	step := int32(1)
	if input == fromWorld {
		step = 0
	}
	repeated := m.repeatUpdates(keys, input, step)
	keys, input = keys[repeated:], input+step*int32(repeated)
	stale := m.stale.items
	for _, key := range keys {
		switch e := m.elements.Get(key); {
		case e == nil:
			if m.failed.Get(key) != nil {
				stale = append(stale, update{key, nil, fromWorld})
			}
		case e.place == 0:
			stale = append(stale, update{key, e, input})
			e.place = int32(len(stale))
		default:
			stale[e.place-1].input = input
		}
		input += step
	}
	if m.stale.items = stale; m.stale.endRun(m.graph) {
		m.job.request()
	} else if len(stale) == 0 {
		m.dropCopies()
	}
}

// repeatUpdates is the loop of written for as many keys as come in the order of the last settling,
// as those of a loop do. Their updates are still in the backlog's memory, which saves looking them up.
func (m *mapping) repeatUpdates(keys []core.Key, input, step int32) (n int) {
	start := len(m.stale.items)
	if start >= m.reusable {
		return 0
	}
	last := m.stale.items[start:m.reusable]
	for ; n < len(keys) && n < len(last); n++ {
		u := &last[n]
		if u.key != keys[n] || u.element == nil || u.element.place != 0 {
			break
		}
		u.input, u.element.place = input, int32(start+n+1)
		input += step
	}
	m.stale.items = m.stale.items[:start+n]
	return n
}

func (m *mapping) refresh(key core.Key, a attempt) {
	m.cancelUpdateOf(key)
	g, value := m.graph, m.values.allocate()
	outer := g.reader
	g.reader = m.job
	ok := g.try(a, func() { m.compute(key, fromWorld, m.values.at(value)) })
	g.reader = outer
	if m.failed.note(g, key, a, ok); ok {
		m.put(key, value)
	} else {
		m.values.release(value)
	}
}

func (m *mapping) catchUp() {
	if m.job.inputsChanged() {
		m.job.forgetInputs()
		m.markAll()
	}
	m.reusable = len(m.stale.items)
	m.stale.drainRuns(m.graph, m.refreshRun)
	m.dropCopies()
	m.failed.retryAll(m.job, m.refresh)
}

func (m *mapping) dropCopies() {
	if m.copies.IsValid() && m.copies.Len() != 0 {
		if !m.copiesArePlain {
			m.copies.Clear()
		}
		m.copies.SetLen(0)
	}
}

func (m *mapping) markAll() {
	for key, e := range m.elements.All() {
		if e.place == 0 {
			m.stale.items = append(m.stale.items, update{key, e, fromWorld})
			e.place = int32(len(m.stale.items))
		}
	}
	for key := range m.failed.All() {
		if m.elements.Get(key) == nil {
			m.stale.items = append(m.stale.items, update{key, nil, fromWorld})
		}
	}
	m.stale.endRun(m.graph)
}

// refreshRun is refresh for each update, a batch at a time.
func (m *mapping) refreshRun(updates []update) {
	b := &m.batch
	for len(updates) != 0 {
		n := min(len(updates), batchSize)
		if m.job.feedsBack { // each call must find the results of the earlier ones
			n = 1
		}
		for len(b.cells) < n {
			b.cells = append(b.cells, m.values.allocate())
		}
		b.updates, b.first, b.begun, updates = updates[:n], m.values.first, 0, updates[n:]
		m.computeBatch()
		count := m.elements.Len()
		m.store(b.updates, b.cells)
		if m.elements.Len() != count || !m.typ.isPlain {
			m.renew(b.cells[:n])
		}
	}
}

// computeBatch cancels the updates whose function panics.
func (m *mapping) computeBatch() {
	g, b := m.graph, &m.batch
	outer := g.reader
	for b.begun < len(b.updates) {
		g.reader = m.job
		if !g.try(firstTry, m.computeRest) {
			u := &b.updates[b.begun-1]
			u.cancel()
			m.failed.note(g, u.key, firstTry, false)
		}
	}
	g.reader = outer
	for i := 0; m.failed.Len() != 0 && i < len(b.updates); i++ {
		if u := &b.updates[i]; u.input != cancelled {
			m.failed.Delete(u.key)
		}
	}
}

func (m *mapping) computeRest() {
	for b := &m.batch; b.begun < len(b.updates); {
		u := &b.updates[b.begun]
		if u.input > 0 && m.computeCopies != nil {
			m.computeCopies(b)
			continue
		}
		if b.begun++; u.element == nil && m.failed.Get(u.key) == nil {
			u.cancel()
		} else if u.input != cancelled {
			m.compute(u.key, u.input, m.values.at(b.cells[b.begun-1]))
		}
	}
}

// renew makes cells empty and usable again after a store.
func (m *mapping) renew(cells []cell) {
	for i, c := range cells {
		if c == 0 {
			cells[i] = m.values.allocate()
		} else {
			m.values.wipe(c)
		}
	}
}
