package codec

import (
	"fmt"
	"reflect"
	"slices"
)

// A plan is a layout matched to a Go type.
type plan struct {
	shape
	goType    reflect.Type
	path      string
	key, elem *plan
	fields    []fieldPlan // in the layout's order
	least     int         // bytes that a value takes
	spans     []span      // nil unless a value's bytes are simply some of its memory
}

type fieldPlan struct {
	*plan   // nil if the field is skipped
	index   int
	skipped *node
}

type pairing struct {
	*node
	goType  reflect.Type
	partial bool
}

// A matcher makes the plans for one layout.
type matcher struct {
	plans   map[pairing]*plan // of pointers, slices and maps, since every cycle has one
	partial bool              // fields that the type lacks are skipped
	skipped []string          // their paths
	empty   map[*node]bool    // see matcher.isEmpty
}

func newPlan(layout string, t reflect.Type) (*plan, error) {
	n, err := parse(layout)
	if err != nil {
		return nil, err
	}
	m := matcher{plans: map[pairing]*plan{}}
	return m.match(n, t, t.String())
}

func (m *matcher) match(n *node, t reflect.Type, path string) (p *plan, err error) {
	pair := pairing{n, t, m.partial}
	if p := m.plans[pair]; p != nil {
		return p, nil
	}
	if now, _ := shapeOf(t); !n.fits(now) || n.form == arrayForm && n.length != t.Len() {
		return nil, fmt.Errorf("%s was saved as %.60q, and is now %v", path, n.text, t)
	}
	p = &plan{shape: n.shape, goType: t, path: path, least: max(n.width, 1)}
	switch n.form {
	case structForm:
		err = m.matchFields(n, p)
	case arrayForm:
		if p.elem, err = m.match(n.elem, t.Elem(), path+"[i]"); err == nil {
			p.least, p.spans = n.length*p.elem.least, arraySpans(p.elem, n.length)
		}
	case pointerForm, sliceForm, mapForm:
		m.plans[pair] = p
		if n.form == mapForm {
			m.partial = false
			p.key, err = m.match(n.key, t.Key(), path+"[key]")
			if m.partial = pair.partial; err != nil {
				return nil, err
			}
		}
		if n.form != pointerForm {
			path += "[i]"
		}
		p.elem, err = m.match(n.elem, t.Elem(), path)
	default:
		p.spans = wordSpans(n.shape, t)
	}
	return p, err
}

// fits reports whether values of shape s can be read as the other. Integers are
// checked one by one.
func (s shape) fits(other shape) bool {
	if s.form == intForm || s.form == uintForm {
		return other.form == intForm || other.form == uintForm
	}
	return s.form == other.form && s.width <= other.width
}

func (m *matcher) matchFields(n *node, p *plan) error {
	unmatched, flat := fieldsOf(p.goType), true
	p.least = 0
	for i, name := range n.names {
		at := slices.IndexFunc(unmatched, func(field reflect.StructField) bool { return field.Name == name })
		if at < 0 && m.partial {
			m.skipField(p, name, n.fields[i])
			flat = false
			continue
		}
		if at < 0 {
			return fmt.Errorf("%s was saved with a field %.60q, which it no longer has", p.path, name)
		}
		field := unmatched[at]
		unmatched = slices.Delete(unmatched, at, at+1)
		part, err := m.match(n.fields[i], field.Type, p.path+"."+name)
		if err != nil {
			return err
		}
		p.fields, p.least = append(p.fields, fieldPlan{plan: part, index: field.Index[0]}), p.least+part.least
		if flat = flat && part.spans != nil; flat {
			p.spans = appendSpans(p.spans, part.spans, int(field.Offset))
		}
	}
	if !flat {
		p.spans = nil
	}
	return nil
}
