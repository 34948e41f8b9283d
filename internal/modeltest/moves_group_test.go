package modeltest

import (
	"github.com/shoal-ecs/shoal/core"
)

func groupMoves() []move {
	return []move{
		{name: "NewGroup", weight: 5, draw: func(d *dealer) func(*player) {
			t := d.terms()
			return func(p *player) { p.addGroup(t, true) }
		}},
		{name: "Release", weight: 2, draw: func(d *dealer) func(*player) {
			n := d.number(6)
			return func(p *player) {
				if g := pick(p.groups, n); g.releasable {
					g.releasable = false
					g.release()
				}
			}
		}},
		{name: "Group.EditMembers", weight: 7, draw: func(d *dealer) func(*player) {
			n, parts := d.number(6), d.editParts()
			return func(p *player) {
				g := pick(p.groups, n)
				g.edit(p.order(g.all()), parts)
			}
		}},
		{name: "Group.DestroyMembers", weight: 1, draw: func(d *dealer) func(*player) {
			n := d.number(6)
			return func(p *player) {
				g := pick(p.groups, n)
				g.destroy(p.order(g.all()))
			}
		}},
		{name: "Group.All", weight: 3, draw: func(d *dealer) func(*player) {
			n, visitor := d.number(6), d.visitor()
			return func(p *player) {
				g := pick(p.groups, n)
				g.each(p.order(g.all()), visitor(p))
			}
		}},
		{name: "Scan", weight: 3, draw: func(d *dealer) func(*player) {
			b, value, writes, visitor := d.batch(), d.value(), d.number(2) == 1, d.visitor()
			return func(p *player) {
				visit := visitor(p)
				p.scan(b, p.batchOrder(b), func(key core.Key, old int, write func(int)) bool {
					if p.log.note("value", old); writes {
						write(value)
						p.mark(key, b.Component)
					}
					return visit(key)
				})
			}
		}},
		{name: "Sweep", weight: 2, draw: func(d *dealer) func(*player) {
			b, value := d.batch(), d.value()
			return func(p *player) { p.sweep(b, p.batchOrder(b), value) }
		}},
	}
}

func (d *dealer) batch() batch {
	c, t := d.component(), terms{}
	if d.below(2) == 0 {
		t = d.terms()
	}
	return batch{c, t.with(c), said(d, oneOf(d, "All", "Each", "Chunks"))}
}

// batchOrder keeps the batch's group for good, as the batch does.
func (p *player) batchOrder(b batch) []core.Key {
	return p.order(p.addGroup(b.Terms, false).all())
}

// visitor draws the body of a loop, and when it breaks.
func (d *dealer) visitor() func(*player) func(core.Key) bool {
	most, body := said(d, oneOf(d, 1, 2, 3, crowd)), d.body()
	return func(p *player) func(core.Key) bool {
		visits := 0
		return func(key core.Key) bool {
			p.log.note("visit", key, p.doomed(key))
			p.run(body, key)
			visits++
			return visits < most
		}
	}
}
