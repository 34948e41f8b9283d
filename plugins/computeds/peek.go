package computeds

import (
	"iter"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Contents is what a computed holds, without its type. Its values are shallow copies, so
// the caller must not modify what they point to.
type Contents struct {
	// Kind is "value", "collection", "group", "ranking", "totals" or "join".
	Kind string
	// Count is the number of items, including those that are left out.
	Count int
	Items []Item
}

// An Item is one piece of a computed's [Contents].
type Item struct {
	// Label is an entity's key, or a total's label. It is nil for a [Value].
	Label any
	// Value is a result, an element, a total, or the key of a join's right entity. It is nil for a [Group].
	Value any
}

// Peek returns the contents of each open computed that [Describe] lists under a name, with up to
// limit items of each. It is for tools. It sees a [Value] as an observer does, so it cannot alter the
// simulation, but it may call the value's function. Call it when the world has settled.
func Peek(db *database.DB, name string, limit int) (all []Contents) {
	for _, p := range catalogOf(db).nodes {
		if n := p.Value(); n != nil && !n.retired && n.name == name && n.peek != nil {
			all = append(all, n.peek(limit))
		}
	}
	return all
}

type peeker func(limit int) Contents

func firstOf(kind string, count, limit int, items iter.Seq2[any, any]) Contents {
	c := Contents{Kind: kind, Count: count}
	for label, value := range items {
		if len(c.Items) >= limit {
			break
		}
		c.Items = append(c.Items, Item{label, value})
	}
	return c
}

func (t *valueType) copyOf(value address) any {
	return reflect.NewAt(t.goType, value).Elem().Interface()
}

func (t *valueType) copiesOf(elements iter.Seq2[core.Key, address]) iter.Seq2[any, any] {
	return func(yield func(any, any) bool) {
		elements(func(key core.Key, element address) bool { return yield(key, t.copyOf(element)) })
	}
}

func (v *value) peek(limit int) Contents {
	result := v.result.address
	if g := v.node.graph; v.node.stale() {
		defer func(outer bool) { g.peeking = outer }(g.peeking)
		g.peeking = true
		result = v.get()
	}
	return firstOf("value", 1, limit, func(yield func(any, any) bool) { yield(nil, v.typ.copyOf(result)) })
}

func (c *collection) peek(limit int) Contents {
	return firstOf("collection", c.elements.Len(), limit, c.values.typ.copiesOf(c.present))
}

func (r *ranking) peek(limit int) Contents {
	return firstOf("ranking", r.members.Len(), limit, r.source.values.typ.copiesOf(r.entries))
}

func (m *membership) peek(limit int) Contents {
	return firstOf("group", m.members.Len(), limit, func(yield func(any, any) bool) {
		for key := range m.members.All() {
			if !yield(key, nil) {
				return
			}
		}
	})
}

func (j *join) peek(limit int) Contents {
	return firstOf("join", len(j.pairs), limit, func(yield func(any, any) bool) {
		for _, ends := range j.ends {
			if !ends[left].IsZero() && !yield(ends[left], ends[right]) {
				return
			}
		}
	})
}
