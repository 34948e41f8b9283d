package scenes

import (
	"slices"

	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

// A layer is one of the texts that make a value. A later one goes over an earlier, field by field.
type layer struct {
	node    *jsonc.Node
	scope   *scope
	setting *setting // nil for the data of a link
}

// A part is a component that an instance has, with what its prefabs and then it say of the value.
type part struct {
	component *component
	layers    []layer
}

// A merger works out the parts of one instance after another, in the same memory.
type merger struct {
	chain  []scoped
	parts  []part
	places map[*component]int // in parts
}

// merge returns the instance's parts, which last until the next call. One with no layers
// has been taken away by a null.
func (m *merger) merge(in *instance) []part {
	if m.places == nil {
		m.places = map[*component]int{}
	}
	clear(m.places)
	m.chain, m.parts = in.chain(m.chain), m.parts[:0]
	for _, t := range m.chain {
		for _, s := range t.template.settings {
			place, seen := m.places[s.component]
			if !seen {
				place, m.places[s.component] = len(m.parts), len(m.parts)
				m.parts = slices.Grow(m.parts, 1)[:place+1]
				m.parts[place].component = s.component
			}
			p := &m.parts[place]
			if !seen || s.value.Kind == jsonc.Null {
				p.layers = p.layers[:0]
			}
			if s.value.Kind != jsonc.Null {
				p.layers = append(p.layers, layer{s.value, t.scope, s})
			}
		}
	}
	return m.parts
}
