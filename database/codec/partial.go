package codec

import "slices"

// PartialDecoder is [Codec.Decoder], but passes over the fields that the codec's type lacks, and
// returns their paths. A field in the key of a map is still an error, since keys would collide.
func (c *Codec) PartialDecoder(layout string) (d *Decoder, skipped []string, err error) {
	root, err := parse(layout)
	if err != nil {
		return nil, nil, failure(err)
	}
	m := matcher{plans: map[pairing]*plan{}, partial: true, empty: map[*node]bool{}}
	p, err := m.match(root, c.plan.goType, c.plan.goType.String())
	if err != nil {
		return nil, nil, failure(err)
	}
	prune(root, map[*node]bool{}) // only now, since matching needs the nodes as they were
	return &Decoder{p}, m.skipped, nil
}

// skipField has the struct's plan p pass over a stored field.
func (m *matcher) skipField(p *plan, name string, field *node) {
	m.skipped = append(m.skipped, p.path+"."+name)
	if !m.isEmpty(field) {
		p.fields, p.least = append(p.fields, fieldPlan{skipped: field}), max(p.least, 1)
	}
}

// isEmpty reports whether a value takes no bytes.
func (m *matcher) isEmpty(n *node) bool {
	if _, seen := m.empty[n]; !seen {
		m.empty[n] = false // for a malformed layout that holds itself
		m.empty[n] = n.form == arrayForm && (n.length == 0 || m.isEmpty(n.elem)) ||
			n.form == structForm && !slices.ContainsFunc(n.fields, func(field *node) bool { return !m.isEmpty(field) })
	}
	return m.empty[n]
}
