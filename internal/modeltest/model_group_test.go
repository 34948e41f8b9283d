package modeltest

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

type modelGroup struct {
	model *model
	terms terms
	users int
}

func (m *model) newGroup(t terms) group {
	for _, g := range m.groups {
		if g.users > 0 && g.terms.equals(t) {
			g.users++
			return g
		}
	}
	g := &modelGroup{m, t, 1}
	m.groups = append(m.groups, g)
	// A new group with a sparse term takes a turn in the queue, which a cascade
	// counts.
	if slices.ContainsFunc(slices.Concat(t.All, t.None, t.Any), func(c component) bool { return palette[c].sparse }) {
		m.later(deferredCall{stage: derived, run: func() {}})
	}
	return g
}

// equals ignores order and repeats, and takes any of one component as all of it.
func (t terms) equals(other terms) bool {
	canonical := func(t terms) [][]component {
		set := func(list []component) []component { return slices.Compact(slices.Sorted(slices.Values(list))) }
		if len(set(t.Any)) == 1 {
			t.All, t.Any = slices.Concat(t.All, t.Any), nil
		}
		return [][]component{set(t.All), set(t.None), set(t.Any)}
	}
	return slices.EqualFunc(canonical(t), canonical(other), slices.Equal)
}

func (g *modelGroup) admits(v values) bool {
	lacks := func(c component) bool { return !v.has(c) }
	return v != nil && g.users > 0 &&
		!slices.ContainsFunc(g.terms.All, lacks) &&
		!slices.ContainsFunc(g.terms.None, v.has) &&
		(len(g.terms.Any) == 0 || slices.ContainsFunc(g.terms.Any, v.has))
}

func (g *modelGroup) all() []core.Key {
	return slices.DeleteFunc(g.model.all(), func(key core.Key) bool { return !g.contains(key) })
}

func (g *modelGroup) count() int                                       { return len(g.all()) }
func (g *modelGroup) contains(key core.Key) bool                       { return g.admits(g.model.valuesOf(key)) }
func (g *modelGroup) each(order []core.Key, visit func(core.Key) bool) { g.model.each(order, visit) }
func (g *modelGroup) edit(order []core.Key, parts []part)              { g.model.editMany(order, parts) }
func (g *modelGroup) destroy(order []core.Key)                         { g.model.destroyMany(order) }
func (g *modelGroup) release()                                         { g.users-- }

func (m *model) each(order []core.Key, visit func(core.Key) bool) {
	m.hold()
	slices.Values(order)(visit)
	m.release()
}

func (m *model) scan(b batch, order []core.Key, visit func(core.Key, int, func(int)) bool) {
	c := b.Component
	m.each(order, func(key core.Key) bool {
		return visit(key, m.entities[key][c], func(value int) { m.entities[key][c] = c.stored(value) })
	})
}

func (m *model) sweep(b batch, order []core.Key, value int) {
	m.each(order, func(key core.Key) bool { return m.ref(key, b.Component, value) })
}
