package modeltest

import (
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A model is the contract with no thought for speed: it keeps no index and no
// flag, and answers each question by searching.
type model struct {
	log      *transcript
	entities map[core.Key]values
	names    map[core.Key]core.Key // forged to allocated
	issued   map[core.Key]bool
	prefabs  [][]part
	groups   []*modelGroup

	depth    int // of loops and callbacks
	queue    []change
	underWay []change // single ones, while their "removing" is delivered
	grouping bool     // within a Together
	deriving bool     // derived code is running
	cascade
	cascadeLimit int
	origin       database.Origin
	guards       int
	panicked     any

	subscribers []*subscriber
	readers     []*modelReader
	written     [stages][]write
	tasks       []func()
	unsettled   bool // a cascade has been abandoned, and the world has not settled since
}

// values are an entity's components. They are nil if there is no entity.
type values map[component]int

func (v values) has(c component) bool {
	_, ok := v[c]
	return ok
}

func newModel(cascadeLimit int, log *transcript) *model {
	return &model{
		log: log, cascadeLimit: cascadeLimit,
		entities: map[core.Key]values{}, names: map[core.Key]core.Key{}, issued: map[core.Key]bool{},
	}
}

func (m *model) count() int      { return len(m.entities) }
func (m *model) all() []core.Key { return slices.Collect(maps.Keys(m.entities)) }

func (m *model) holders(c component) (n int) {
	for _, v := range m.entities {
		if v.has(c) {
			n++
		}
	}
	return n
}

func (m *model) resolve(key core.Key) (core.Key, bool) {
	if key.IsForged() {
		key = m.names[key]
	}
	if m.entities[key] == nil {
		return core.Key{}, false
	}
	return key, true
}

func (m *model) valuesOf(key core.Key) values {
	key, _ = m.resolve(key)
	return m.entities[key]
}

func (m *model) get(key core.Key, c component) (int, bool) {
	value, ok := m.valuesOf(key)[c]
	return value, ok
}

func (m *model) componentsOf(key core.Key) []component { return listed(m.valuesOf(key).has) }

// listed returns the components that pass test, sparse ones last.
func listed(test func(component) bool) (all []component) {
	for _, sparse := range []bool{false, true} {
		for c := range component(len(palette)) {
			if palette[c].sparse == sparse && test(c) {
				all = append(all, c)
			}
		}
	}
	return all
}

func (m *model) nameOf(key core.Key) (core.Key, bool) {
	key, _ = m.resolve(key)
	for name, holder := range m.names {
		if holder == key {
			return name, true
		}
	}
	return core.Key{}, false
}

// pending returns the changes that have not been made, oldest first.
func (m *model) pending() []change { return slices.Concat(m.underWay, m.queue) }

// target is resolve for a write, which also sees the spawns that are queued.
func (m *model) target(key core.Key) (core.Key, bool) {
	for _, c := range slices.Backward(m.pending()) {
		if c.verb == spawning && key.IsForged() && c.name == key && !c.keys[0].IsZero() {
			return c.keys[0], true
		}
		if c.verb == spawning && !key.IsZero() && slices.Contains(c.keys, key) {
			return key, true
		}
	}
	return m.resolve(key)
}

func (m *model) doomed(key core.Key) bool {
	key, ok := m.target(key)
	dooms := func(c change) bool { return c.verb == destroying && slices.Contains(c.keys, key) }
	return ok && slices.ContainsFunc(m.pending(), dooms)
}

// queued reports whether a change to one value waits.
func (m *model) queued(key core.Key, c component) bool {
	return slices.ContainsFunc(m.queue, func(waiting change) bool {
		_, mentioned := waiting.parts[c]
		return mentioned && slices.Contains(waiting.keys, key)
	})
}

// willHave reports whether an entity has a component after all that is pending.
func (m *model) willHave(key core.Key, c component) bool {
	for _, waiting := range slices.Backward(m.pending()) {
		if p, mentioned := waiting.parts[c]; mentioned && slices.Contains(waiting.keys, key) {
			return p.role != without
		}
	}
	return m.entities[key].has(c)
}
