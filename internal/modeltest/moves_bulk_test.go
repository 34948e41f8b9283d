package modeltest

import "github.com/shoal-ecs/shoal/core"

func bulkMoves() []move {
	return []move{
		{name: "SpawnMany", weight: 5, draw: func(d *dealer) func(*player) {
			n, parts := said(d, oneOf(d, 0, 1, 2, 3, 4, 9, 17)), d.spawnParts(ofKind)
			return func(p *player) {
				p.create(func(hint []core.Key) []core.Key { return p.spawnMany(hint, n, parts) })
			}
		}},
		{name: "EditMany", weight: 4, draw: func(d *dealer) func(*player) {
			keys, parts := upTo(d, 5, d.key), d.editParts()
			return func(p *player) { p.editMany(keysIn(p, keys), parts) }
		}},
		{name: "DestroyMany", weight: 2, draw: func(d *dealer) func(*player) {
			keys := upTo(d, 5, d.key)
			return func(p *player) { p.destroyMany(keysIn(p, keys)) }
		}},
		{name: "Clear", weight: 2, draw: func(*dealer) func(*player) {
			return func(p *player) { p.clear(p.order(p.all())) }
		}},
		{name: "Reserve", weight: 1, draw: func(d *dealer) func(*player) {
			n, components := d.number(20), upTo(d, 3, d.component)
			return func(p *player) {
				if p.real != nil && !p.held() {
					p.real.db.Reserve(n, p.real.untyped(components)...)
				}
			}
		}},
		{name: "Shrink", weight: 2, draw: func(*dealer) func(*player) {
			return func(p *player) {
				if p.real != nil && !p.held() {
					p.real.db.Shrink()
				}
			}
		}},
		{name: "Buffer", weight: 3, draw: drawBuffer},
	}
}

// drawBuffer holds a buffer to its promise: it is the same calls, made in a loop.
func drawBuffer(d *dealer) func(*player) {
	var keys []keyChoice
	calls := upTo(d, 5, func() bufferedCall {
		keys = append(keys, d.key())
		return bufferedCall{said(d, oneOf(d, "Spawn", "Edit", "Edit", "Destroy", "Mark")), d.component(), d.editParts()}
	})
	return func(p *player) {
		targets := keysIn(p, keys)
		if p.real != nil && p.real.keyless {
			for i, call := range calls {
				call.record(p, targets[i])
			}
			p.real.buffer.Apply()
			return
		}
		p.hold()
		for i, call := range calls {
			call.make(p, targets[i])
		}
		p.release()
	}
}

type bufferedCall struct {
	method    string
	component component
	parts     []part
}

func (c bufferedCall) make(p *player, key core.Key) {
	switch c.method {
	case "Spawn":
		p.createOne(func(hint core.Key) core.Key { return p.spawn(hint, c.parts) })
	case "Edit":
		p.edit(key, c.parts)
	case "Destroy":
		p.destroy(key)
	default:
		p.mark(key, c.component)
	}
}

func (c bufferedCall) record(p *player, key core.Key) {
	switch w := p.real; c.method {
	case "Spawn":
		p.createOne(func(hint core.Key) core.Key {
			w.buffer.Spawn(w.values(c.parts, 1)...)
			return hint
		})
	case "Edit":
		w.buffer.Edit(key, w.values(c.parts, 1)...)
	case "Destroy":
		w.buffer.Destroy(key)
	default:
		w.buffer.Mark(key, w.handle(c.component).untyped())
	}
}
