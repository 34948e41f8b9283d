package modeltest

import "github.com/shoal-ecs/shoal/database"

// flowMoves decide when and how their bodies run.
func flowMoves() []move {
	return []move{
		{name: "All", weight: 2, draw: func(d *dealer) func(*player) {
			visitor := d.visitor()
			return func(p *player) { p.each(p.order(p.all()), visitor(p)) }
		}},
		{name: "Hold", weight: 4, draw: func(d *dealer) func(*player) {
			key, first, second := d.key(), d.body(), d.body()
			return func(p *player) {
				p.hold()
				p.run(first, key.in(p))
				p.run(second, key.in(p))
				p.release()
			}
		}},
		{name: "Together", weight: 6, draw: func(d *dealer) func(*player) {
			key, first, second := d.key(), d.body(), d.body()
			return func(p *player) {
				p.together(func() {
					p.run(first, key.in(p))
					p.run(second, key.in(p))
				})
			}
		}},
		// A second call along one edge takes the cached paths.
		{name: "Repeat", weight: 8, staple: true, draw: func(d *dealer) func(*player) {
			body := d.body()
			return func(p *player) {
				keys := sorted(p.all())
				for n := range 4 {
					p.run(body, pick(keys, n))
				}
			}
		}},
		{name: "Deferred", weight: 2, draw: func(d *dealer) func(*player) {
			stage, id, body := d.stage(), d.value(), d.body()
			return func(p *player) {
				p.later(deferredCall{stage, p.task("deferred", body), func() { p.log.note("dropped", id) }})
			}
		}},
		{name: "AtSettle", weight: 1, draw: func(d *dealer) func(*player) {
			body := d.body()
			return func(p *player) { p.atSettle(p.task("at settle", body)) }
		}},
		{name: "Settle", weight: 6, draw: func(*dealer) func(*player) {
			return func(p *player) {
				if !p.held() {
					p.settleAndCompare()
				}
			}
		}},
		{name: "WithOrigin", weight: 2, draw: func(d *dealer) func(*player) {
			origin := said(d, oneOf(d, database.Live, database.Restored, database.Rewound, database.Arrived))
			body := d.body()
			return func(p *player) { p.withOrigin(origin, p.task("with origin", body)) }
		}},
		{name: "Guard", weight: 6, draw: func(d *dealer) func(*player) {
			body := d.body()
			return func(p *player) {
				p.guards++
				p.log.note("Guard", p.guard(p.task("guarded", body)))
				p.guards--
			}
		}},
		{name: "Panic", weight: 6, draw: func(d *dealer) func(*player) {
			value := d.value()
			return func(p *player) {
				if p.guards > 0 {
					panic(value)
				}
			}
		}},
	}
}

// task returns a function that runs body about the present subject.
func (p *player) task(name string, body []op) func() {
	subject := p.subject
	return func() {
		p.log.note(name, "held", p.held())
		p.run(body, subject)
	}
}
