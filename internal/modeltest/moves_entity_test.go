package modeltest

import "github.com/shoal-ecs/shoal/core"

func entityMoves() []move {
	return []move{
		{name: "Spawn", weight: 9, staple: true, draw: func(d *dealer) func(*player) {
			parts := d.spawnParts(ofKind, named, named)
			return func(p *player) { p.createOne(func(hint core.Key) core.Key { return p.spawn(hint, parts) }) }
		}},
		{name: "Clone", weight: 3, draw: func(d *dealer) func(*player) {
			key, parts := d.key(), d.spawnParts(ofKind, named)
			return func(p *player) {
				p.createOne(func(hint core.Key) core.Key { return p.clone(hint, key.in(p), parts) })
			}
		}},
		{name: "GetOrSpawn", weight: 3, draw: func(d *dealer) func(*player) {
			name, parts := said(d, oneOf(d, names...)), d.spawnValues()
			return func(p *player) {
				p.createOne(func(hint core.Key) core.Key {
					key, spawned := p.getOrSpawn(hint, name, parts)
					p.log.note("GetOrSpawn", spawned)
					return key
				})
			}
		}},
		{name: "NewPrefab", weight: 2, draw: func(d *dealer) func(*player) {
			parts := d.parts(of, of, of, without, prefab)
			return func(p *player) { p.newPrefab(parts) }
		}},
		{name: "Bind", weight: 2, draw: func(d *dealer) func(*player) {
			name, key := said(d, oneOf(d, names...)), d.key()
			return func(p *player) { p.log.note("Bind", p.bind(name, key.in(p))) }
		}},
		{name: "Set", weight: 12, draw: func(d *dealer) func(*player) {
			key, c, value := d.key(), d.component(), d.value()
			return func(p *player) { p.log.note("Set", p.set(key.in(p), c, value)) }
		}},
		{name: "Ref", weight: 4, draw: func(d *dealer) func(*player) {
			key, c, value := d.key(), d.component(), d.value()
			return func(p *player) { p.log.note("Ref", p.ref(key.in(p), c, value)) }
		}},
		{name: "Remove", weight: 8, draw: func(d *dealer) func(*player) {
			key, c := d.key(), d.component()
			return func(p *player) { p.log.note("Remove", p.remove(key.in(p), c)) }
		}},
		{name: "RemoveOnce", weight: 5, draw: func(d *dealer) func(*player) {
			key, c := d.key(), d.component()
			return func(p *player) { p.log.note("RemoveOnce", p.removeOnce(key.in(p), c)) }
		}},
		{name: "Update", weight: 6, draw: func(d *dealer) func(*player) {
			choice, c, more, body := d.key(), d.component(), d.value(), d.body()
			return func(p *player) {
				key := choice.in(p)
				p.log.note("Update", p.update(key, c, func(old int, write func(int)) {
					p.log.note("updating", old, "held", p.held())
					write(old + more)
					p.run(body, key)
				}))
			}
		}},
		{name: "Edit", weight: 8, draw: func(d *dealer) func(*player) {
			key, parts := d.key(), d.editParts()
			return func(p *player) { p.log.note("Edit", p.edit(key.in(p), parts)) }
		}},
		{name: "Destroy", weight: 6, draw: func(d *dealer) func(*player) {
			key := d.key()
			return func(p *player) { p.log.note("Destroy", p.destroy(key.in(p))) }
		}},
		{name: "Read", weight: 3, draw: func(d *dealer) func(*player) {
			key := d.key()
			return func(p *player) { p.describe(key.in(p)) }
		}},
		{name: "Inspect", weight: 2, draw: func(*dealer) func(*player) { return (*player).inspect }},
	}
}
