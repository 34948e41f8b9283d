package modeltest

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// expand replaces prefabs with their parts.
func (m *model) expand(parts []part) (all []part) {
	for _, p := range parts {
		if p.role == prefab {
			all = append(all, m.prefabs[p.value%len(m.prefabs)]...)
		} else {
			all = append(all, p)
		}
	}
	return all
}

func (m *model) newPrefab(parts []part) { m.prefabs = append(m.prefabs, m.expand(parts)) }

// lastWords returns the part that wins for each component.
func (m *model) lastWords(parts []part) map[component]part {
	last := map[component]part{}
	for _, p := range m.expand(parts) {
		if p.role != ofKind && p.role != named {
			last[p.component] = p
		}
	}
	return last
}

func (m *model) spawn(hint core.Key, parts []part) core.Key {
	return m.spawnMany([]core.Key{hint}, 1, parts)[0]
}

func (m *model) spawnMany(hint []core.Key, n int, parts []part) []core.Key {
	return m.create(hint, n, core.Entity().Number(), parts)
}

func (m *model) clone(hint, key core.Key, overrides []part) core.Key {
	key, ok := m.resolve(key)
	if !ok {
		return core.Key{}
	}
	var parts []part
	for c, value := range m.entities[key] {
		parts = append(parts, part{role: of, component: c, value: value})
	}
	return m.create([]core.Key{hint}, 1, key.KindNumber(), append(parts, overrides...))[0]
}

// create adopts the keys in hint, and complains of any that the contract forbids.
func (m *model) create(hint []core.Key, n int, kind uint8, parts []part) []core.Key {
	c := change{verb: spawning, keys: make([]core.Key, n), parts: m.lastWords(parts)}
	for _, p := range parts {
		if p.role == ofKind {
			kind = ships.Number()
		}
		if p.role == named {
			if _, taken := m.target(p.name); !isName(p.name) || taken && !m.doomed(p.name) {
				return c.keys
			}
			kind, c.name = p.name.KindNumber(), p.name
		}
	}
	copy(c.keys, hint)
	for _, key := range c.keys {
		if m.issued[key] || key.IsForged() || key.KindNumber() != kind {
			m.log.note("want a new key of kind", kind, "but got", key)
		}
		m.issued[key] = true
	}
	keys := slices.Clone(c.keys)
	m.submit(c)
	return keys
}

func (m *model) getOrSpawn(hint, name core.Key, parts []part) (core.Key, bool) {
	if !isName(name) {
		return core.Key{}, false
	}
	if key, ok := m.writable(name); ok {
		return key, false
	}
	return m.spawn(hint, append(slices.Clip(parts), part{role: named, name: name})), true
}

func (m *model) writable(key core.Key) (core.Key, bool) {
	key, ok := m.target(key)
	return key, ok && !m.doomed(key)
}

func isName(key core.Key) bool { return key.IsForged() && key.KindNumber() != 0 }

func (m *model) bind(name, key core.Key) bool {
	key, alive := m.resolve(key)
	_, hasName := m.nameOf(key)
	if _, taken := m.target(name); !alive || hasName || taken || !isName(name) || name.KindNumber() != key.KindNumber() {
		return false
	}
	m.names[name] = key
	return true
}

func (m *model) set(key core.Key, c component, value int) bool {
	return m.edit(key, []part{{role: of, component: c, value: value}})
}

func (m *model) ref(key core.Key, c component, value int) bool {
	v := m.valuesOf(key)
	if v.has(c) {
		m.mark(key, c)
		v[c] = c.stored(value)
	}
	return v.has(c)
}

func (m *model) remove(key core.Key, c component) bool {
	key, ok := m.target(key)
	mayHave := m.entities[key].has(c) || m.queued(key, c) || m.underWay != nil
	return ok && mayHave && m.edit(key, []part{{role: without, component: c}})
}

func (m *model) removeOnce(key core.Key, c component) bool {
	key, ok := m.writable(key)
	return ok && m.willHave(key, c) && m.remove(key, c)
}

func (m *model) update(key core.Key, c component, fn func(old int, write func(int))) bool {
	key, ok := m.writable(key)
	if !ok {
		return false
	}
	present := func() {
		m.mark(key, c)
		fn(m.entities[key][c], func(value int) { m.entities[key][c] = c.stored(value) })
	}
	if m.entities[key].has(c) && !m.queued(key, c) {
		m.hold()
		present()
		m.release()
		return true
	}
	giving := func(value int) change {
		return change{verb: editing, keys: []core.Key{key}, parts: map[component]part{c: {role: of, component: c, value: value}}, origin: m.origin}
	}
	inTurn := giving(0)
	inTurn.verb, inTurn.call = calling, func() {
		if m.entities[key].has(c) {
			present()
		} else if result := 0; m.entities[key] != nil {
			fn(0, func(value int) { result = value })
			m.apply(giving(result))
		}
	}
	m.hold()
	m.enqueue(inTurn)
	m.release()
	return true
}

func (m *model) edit(key core.Key, parts []part) bool { return m.editAll([]core.Key{key}, parts) }

func (m *model) editMany(keys []core.Key, parts []part) { m.editAll(keys, parts) }

func (m *model) editAll(keys []core.Key, parts []part) (accepted bool) {
	c := change{verb: editing, keys: m.targets(keys), parts: m.lastWords(parts)}
	for i, key := range c.keys {
		switch {
		case key.IsZero():
		case m.held() && m.onlyOverwrites(key, c.parts):
			m.commit(c.only(i))
			c.keys[i], accepted = core.Key{}, true
		case m.doomed(key):
			c.keys[i] = core.Key{}
		}
	}
	return m.submit(c) || accepted
}

func (m *model) onlyOverwrites(key core.Key, parts map[component]part) bool {
	for c, p := range parts {
		if p.role == without || !m.entities[key].has(c) || m.queued(key, c) {
			return false
		}
	}
	return m.entities[key] != nil
}

// targets returns the allocated keys, with zero for the absent and the repeated.
func (m *model) targets(given []core.Key) []core.Key {
	keys := make([]core.Key, len(given))
	for i := range given {
		if key, _ := m.target(given[i]); !slices.Contains(keys, key) {
			keys[i] = key
		}
	}
	return keys
}

func (m *model) destroy(key core.Key) bool { return m.destroyAll([]core.Key{key}) }

func (m *model) destroyMany(keys []core.Key) { m.destroyAll(keys) }

func (m *model) destroyAll(keys []core.Key) bool {
	return m.submit(change{verb: destroying, keys: slices.DeleteFunc(m.targets(keys), m.doomed)})
}

func (m *model) clear(order []core.Key) {
	keys := slices.Clone(order)
	for _, c := range m.pending() {
		if c.verb == spawning {
			keys = append(keys, c.keys...)
		}
	}
	m.destroyAll(keys)
}
