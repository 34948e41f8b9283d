package computeds

// This file lets a function depend on one part of a computed, such as one element.
//
//	mine := New(db, func() int { points, _ := scores.Get(me); return points })
//
// That Get makes a signal for the element, and the signal is mine's input. It fires only when
// that element comes, changes or goes. It is put aside for reuse when nothing reads it any more.

// maxJobInputs is how many inputs the function of a Map may have before its further reads
// count for the whole computed. It reads for every element, so there could be a signal for each.
const maxJobInputs = 256

// parts has the signals of those parts of a computed that are inputs.
type parts struct {
	whole   *node
	signals map[uint64]*node
	unused  []*node
}

// track makes a part an input of the function that is running, if one is.
func (p *parts) track(id uint64) {
	if p.whole.graph.reader != nil {
		p.read(id)
	}
}

func (p *parts) read(id uint64) {
	n := p.signals[id]
	if n == nil {
		if reader := p.whole.graph.reader; reader.job != nil && len(reader.inputs) >= maxJobInputs {
			n = p.whole
		} else {
			n = p.add(id)
		}
	}
	n.read()
}

func (p *parts) add(id uint64) (n *node) {
	if last := len(p.unused) - 1; last >= 0 {
		n, p.unused = p.unused[last], p.unused[:last]
	} else {
		// It has the whole's age, and so the whole's place in the order of jobs.
		n = &node{graph: p.whole.graph, name: p.whole.name, id: p.whole.id, upstream: p.whole.upstream, partOf: p}
	}
	if p.signals == nil {
		p.signals = map[uint64]*node{}
	}
	n.part, p.signals[id] = id, n
	return n
}

// release takes a signal that has lost its last reader.
func (p *parts) release(n *node) {
	delete(p.signals, n.part)
	n.dirty, n.alerted = false, false
	p.unused = append(p.unused, n)
}

func (p *parts) areRead() bool { return len(p.signals) != 0 }

// invalidate says that a part has changed, and with it the whole.
func (p *parts) invalidate(id uint64) {
	p.whole.invalidate()
	if n := p.signals[id]; n != nil {
		n.invalidate()
	}
}

func (p *parts) invalidateAll() {
	p.whole.invalidate()
	for _, n := range p.signals { // their order is lost in the agendas
		n.invalidate()
	}
}
