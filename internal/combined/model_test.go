package combined

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A model says what a world should hold. It is plain slices, searched from end to
// end, and takes nothing from the product but the keys of new entities. Going back
// in time is going back to a copy.
type model struct {
	tick     uint64
	entities []entity
	parents  links
	aims     links
	dead     [4]core.Key // the latest
	counter  uint64
}

// parts is a set of the components that operations give and take.
type parts uint8

const (
	withHealth parts = 1 << iota
	withAsleep
	withLocal
	withCargo
	withFuse
	withOwner
	allParts = 1<<iota - 1
)

type values struct {
	health Health
	local  pose
	item   int
	friend core.Key
	fuse   uint64 // the tick in which it burns down
	owner  uint64
}

type entity struct {
	key    core.Key
	serial Serial
	has    parts
	values
	scars Scars

	written        bool   // its health, since the world last settled
	healthSets     int    // how often an edit has set it
	wakeAt, restAt uint64 // ticks
}

// A change sets some parts to its values, and removes others.
type change struct {
	set, unset parts
	values
}

// Each handler adds to its own digits of Scars, which so count its calls.
const (
	scarWritten Scars = 1 << (16 * iota)
	scarSetUp
	scarTornDown
	scarRested
)

// The rules' times, in ticks.
const (
	napTicks  = 3
	restTicks = 2
	mendTicks = 3
)

func (e *entity) is(p parts) bool { return e.has&p == p }
func (e *entity) living() bool    { return e.is(withHealth) }
func (e *entity) awake() bool     { return e.has&(withHealth|withAsleep) == withHealth }
func (e *entity) worn() bool      { return e.awake() && isWorn(wearOf(e.health)) }

func (e *entity) write(h Health) { e.health, e.written = h, true }

func (m *model) clone() *model {
	return &model{m.tick, slices.Clone(m.entities), slices.Clone(m.parents), slices.Clone(m.aims), m.dead, m.counter}
}

// find returns nil for a key that is not alive. The entity is good until the next
// comes or goes.
func (m *model) find(key core.Key) *entity {
	for i := range m.entities {
		if m.entities[i].key == key {
			return &m.entities[i]
		}
	}
	return nil
}

// keys appends those of the entities that pass a test.
func (m *model) keys(keys []core.Key, test func(*entity) bool) []core.Key {
	for i := range m.entities {
		if test(&m.entities[i]) {
			keys = append(keys, m.entities[i].key)
		}
	}
	return keys
}

func (m *model) spawn(key core.Key, serial Serial, scars Scars, c change) {
	m.entities = append(m.entities, entity{key: key, serial: serial, scars: scars})
	m.edit(key, c)
}

// edit, like every method that returns a bool, reports whether it changed anything.
func (m *model) edit(key core.Key, c change) bool {
	e := m.find(key)
	if e == nil {
		return false
	}
	before := *e
	e.has = e.has&^c.unset | c.set
	if e.take(c); c.set&withHealth != 0 {
		e.healthSets++
	}
	m.react(e, &before)
	return c.set != 0 || e.has != before.has
}

// react gives an entity what the systems make of one move from before. All the edits
// of a Together are one move, so it overwrites what it made of each of those.
func (m *model) react(e, before *entity) {
	e.scars, e.written, e.wakeAt, e.restAt = before.scars, before.written, before.wakeAt, before.restAt
	switch {
	case !e.living():
		e.restAt = 0
	case before.living() && e.healthSets != before.healthSets:
		e.written = true
	}
	if e.is(withAsleep) && !before.is(withAsleep) {
		e.wakeAt = m.tick + napTicks
	}
	switch {
	case e.awake() && !before.awake():
		e.scars += scarSetUp
	case !e.awake() && before.awake():
		e.scars += scarTornDown
	}
}

func (v *values) take(c change) {
	if c.set&withHealth != 0 {
		v.health = c.health
	}
	if c.set&withLocal != 0 {
		v.local = c.local
	}
	if c.set&withCargo != 0 {
		v.item, v.friend = c.item, c.friend
	}
	if c.set&withFuse != 0 {
		v.fuse = c.fuse
	}
	if c.set&withOwner != 0 {
		v.owner = c.owner
	}
}

func (m *model) destroy(key core.Key) bool {
	if m.find(key) == nil {
		return false
	}
	for _, victim := range m.subtree(nil, key) {
		m.entities = slices.DeleteFunc(m.entities, func(e entity) bool { return e.key == victim })
		touches := func(l link) bool { return l.source == victim || l.target == victim }
		m.parents.cut(touches)
		m.aims.cut(touches)
		m.dead = [...]core.Key{victim, m.dead[0], m.dead[1], m.dead[2]}
	}
	return true
}

// duplicate makes a clone that has no parent.
func (m *model) duplicate(original, clone core.Key, serial Serial) {
	e := *m.find(original)
	m.spawn(clone, serial, e.scars, change{set: e.has, values: e.values})
	for _, target := range m.aims.targets(nil, original) {
		m.aims = append(m.aims, link{clone, target})
	}
}

// arrive adds a copy of some entities. What led out of them is lost, and no setup runs.
func (m *model) arrive(originals, arrivals []core.Key) {
	renamed := func(key core.Key) core.Key {
		if i := slices.Index(originals, key); i >= 0 {
			return arrivals[i]
		}
		return core.Key{}
	}
	for i, key := range originals {
		e := *m.find(key)
		e.key, e.friend, e.written, e.wakeAt, e.restAt = arrivals[i], renamed(e.friend), false, m.tick+napTicks, 0
		m.entities = append(m.entities, e)
	}
	for _, ls := range []*links{&m.parents, &m.aims} {
		for _, l := range *ls {
			if l = (link{renamed(l.source), renamed(l.target)}); !l.source.IsZero() && !l.target.IsZero() {
				*ls = append(*ls, l)
			}
		}
	}
}

type link struct{ source, target core.Key }

// links is a relation, oldest link first.
type links []link

func (ls *links) cut(test func(link) bool) bool {
	before := len(*ls)
	*ls = slices.DeleteFunc(*ls, test)
	return len(*ls) != before
}

func (ls *links) cutFrom(source core.Key) bool {
	return ls.cut(func(l link) bool { return l.source == source })
}

func (ls *links) targets(keys []core.Key, source core.Key) []core.Key {
	for _, l := range *ls {
		if l.source == source {
			keys = append(keys, l.target)
		}
	}
	return keys
}

func (ls *links) sources(keys []core.Key, target core.Key) []core.Key {
	for _, l := range *ls {
		if l.target == target {
			keys = append(keys, l.source)
		}
	}
	return keys
}

// parent returns the zero key for a root.
func (m *model) parent(child core.Key) core.Key {
	for _, l := range m.parents {
		if l.source == child {
			return l.target
		}
	}
	return core.Key{}
}

func (m *model) subtree(keys []core.Key, root core.Key) []core.Key {
	keys = append(keys, root)
	for _, l := range m.parents {
		if l.target == root {
			keys = m.subtree(keys, l.source)
		}
	}
	return keys
}

func (m *model) mayAdopt(child, parent core.Key) bool {
	for above := parent; !above.IsZero(); above = m.parent(above) {
		if above == child {
			return false
		}
	}
	return m.find(child) != nil && m.find(parent) != nil
}

func (m *model) adopt(child, parent core.Key) bool {
	if !m.mayAdopt(child, parent) || m.parent(child) == parent {
		return false
	}
	m.parents.cutFrom(child)
	m.parents = append(m.parents, link{child, parent})
	return true
}

// A pose is a place on a grid, perhaps mirrored along x. Whole numbers keep the
// product's floats exact, and mirroring makes the order of ancestors matter.
type pose struct {
	x, y     int
	mirrored bool
}

func (p pose) times(q pose) pose {
	if p.mirrored {
		q.x = -q.x
	}
	return pose{p.x + q.x, p.y + q.y, p.mirrored != q.mirrored}
}

func (p pose) inverse() pose {
	if !p.mirrored {
		p.x = -p.x
	}
	return pose{p.x, -p.y, p.mirrored}
}

// placed returns an entity's pose in the world, or the origin if it has none.
func (m *model) placed(key core.Key) pose {
	if key.IsZero() {
		return pose{}
	}
	if e := m.find(key); e.is(withLocal) {
		return m.placed(m.parent(key)).times(e.local)
	}
	return pose{}
}

// moveTo places an entity in the world, if it has a place.
func (m *model) moveTo(e *entity, at pose) {
	if e.is(withLocal) {
		e.local = m.placed(m.parent(e.key)).inverse().times(at)
	}
}

// leaders returns the northernmost of the living in the east, in order.
func (m *model) leaders() (keys []core.Key) {
	type runner struct {
		key core.Key
		y   int
	}
	runners := make([]runner, 0, 64)
	for i := range m.entities {
		if e := &m.entities[i]; e.is(withHealth | withLocal) {
			if at := m.placed(e.key); at.x > 0 {
				runners = append(runners, runner{e.key, at.y})
			}
		}
	}
	slices.SortFunc(runners, func(a, b runner) int { return cmp.Or(b.y-a.y, a.key.Compare(b.key)) })
	for _, r := range runners[:min(podium, len(runners))] {
		keys = append(keys, r.key)
	}
	return keys
}

// settle reacts to the health that was written.
func (m *model) settle() {
	var dying []core.Key
	for i := range m.entities {
		e := &m.entities[i]
		if e.written && e.is(withHealth) {
			e.scars, e.restAt = e.scars+scarWritten, m.tick+restTicks
			if e.health == 0 {
				dying = append(dying, e.key)
			}
		}
		e.written = false
	}
	for _, key := range dying {
		m.destroy(key)
	}
}

// burn is the timeline's turn, at each end of a tick.
func (m *model) burn() {
	for i := range m.entities {
		if e := &m.entities[i]; e.awake() && e.is(withFuse) && e.fuse <= m.tick {
			e.has &^= withFuse
			e.write(e.health / 2)
		}
	}
	m.settle()
}

// update is the turn of the systems that follow the input.
func (m *model) update() {
	m.settle()
	for i := range m.entities {
		if e := &m.entities[i]; e.is(withLocal|withFuse) && !e.is(withAsleep) {
			e.local.x++
		}
	}
	if m.tick%mendTicks == 0 {
		for _, key := range m.leaders() {
			if e := m.find(key); e.health < fullHealth {
				e.write(e.health + 1)
			}
		}
		m.settle()
	}
	for i := range m.entities {
		e := &m.entities[i]
		if e.is(withAsleep) && e.wakeAt == m.tick {
			m.edit(e.key, change{unset: withAsleep})
		}
		if e.restAt == m.tick {
			e.scars += scarRested
		}
	}
}
