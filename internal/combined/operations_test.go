package combined

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// An operation makes one call to the world, does the same to the model, and
// reports whether that changed anything. Its keys are mostly alive.
type operation struct {
	name   string
	weight int
	traits traits
	do     func(tr *trial, key, other core.Key) (changed bool)
}

type traits uint8

const (
	// queues marks what reads nothing, and so ends alike whether or not it is queued.
	queues traits = 1 << iota
	// merges marks what a Together makes part of its one change.
	merges
	// grows marks what adds entities, and so is left out while the world is crowded.
	grows
	// bulk marks what changes several entities at once.
	bulk
	// compound marks what makes several calls, and so may be left half done by a panic.
	compound
)

var operations = []operation{
	{"spawn", 30, queues | merges | grows, (*trial).spawn},
	{"spawn-many", 6, queues | merges | grows | bulk, (*trial).spawnMany},
	{"clone", 6, grows, (*trial).clone},
	{"clone-tree", 3, grows | bulk | compound, (*trial).cloneTree},
	{"destroy", 10, queues | merges, (*trial).destroy},
	{"destroy-many", 2, queues | merges | bulk, (*trial).destroyMany},
	{"destroy-group", 1, bulk, (*trial).destroyGroup},
	{"set", 80, queues | merges, (*trial).set},
	{"remove", 40, queues | merges, (*trial).remove},
	{"edit", 30, queues | merges, (*trial).edit},
	{"edit-many", 6, queues | merges | bulk, (*trial).editMany},
	{"edit-group", 1, bulk, (*trial).editGroup},
	{"write", 40, 0, (*trial).write},
	{"loop", 4, bulk | compound, (*trial).loop},
	{"link", 30, queues, (*trial).link},
	{"unlink", 10, queues, (*trial).unlink},
	{"unlink-all", 4, queues, (*trial).unlinkAll},
	{"set-parent", 16, queues, (*trial).setParent},
	{"remove-parent", 12, queues, (*trial).removeParent},
	{"reparent", 6, 0, (*trial).reparent},
	{"move", 20, 0, (*trial).move},
	{"travel", 2, bulk | compound, (*trial).travel},
	{"import", 2, grows | bulk | compound, (*trial).importCopies},
	{"count", 2, 0, (*trial).count},
}

// answers checks what a call reported, unless it was queued and could not know.
func (tr *trial) answers(key core.Key, got, want bool) bool {
	if !tr.Held() {
		expect("the answer", key, got, want)
	}
	return want
}

func (tr *trial) nextSerial() Serial {
	tr.serials++
	return tr.serials
}

func (tr *trial) spawn(parent, target core.Key) bool {
	m, c, serial := tr.model, tr.newborn(), tr.nextSerial()
	list := tr.valuesOf(c, tr.serial.Of(serial), tr.scars.Of(0))
	under, aiming := tr.dice.IntN(4) == 0 && m.find(parent) != nil, tr.dice.IntN(4) == 0
	if under {
		list = append(list, tr.tree.Under(parent))
	}
	if aiming {
		list = append(list, tr.aims.To(target, Aims{}))
	}
	key := tr.Spawn(list...)
	if m.spawn(key, serial, 0, c); under {
		m.adopt(key, parent)
	}
	if aiming && m.find(target) != nil {
		m.aims = append(m.aims, link{key, target})
	}
	return true
}

func (tr *trial) spawnMany(parent, _ core.Key) bool {
	c, keys := tr.newborn(), make([]core.Key, 2+tr.dice.IntN(4))
	var serials []Serial
	for range keys {
		serials = append(serials, tr.nextSerial())
	}
	list := tr.valuesOf(c, tr.serial.OfEach(serials), tr.scars.Of(0))
	under := tr.dice.IntN(4) == 0 && tr.model.find(parent) != nil
	if under {
		list = append(list, tr.tree.Under(parent))
	}
	tr.SpawnInto(keys, list...)
	for i, key := range keys {
		if tr.model.spawn(key, serials[i], 0, c); under {
			tr.model.adopt(key, parent)
		}
	}
	return true
}

func (tr *trial) clone(key, _ core.Key) bool {
	m, serial := tr.model, tr.nextSerial()
	clone := tr.Clone(key, tr.serial.Of(serial))
	if !tr.answers(key, !clone.IsZero(), m.find(key) != nil) {
		return false
	}
	m.duplicate(key, clone, serial)
	m.adopt(clone, m.parent(key))
	return true
}

func (tr *trial) cloneTree(root, _ core.Key) bool {
	m := tr.model
	top := tr.tree.Clone(root)
	if !tr.answers(root, !top.IsZero(), m.find(root) != nil) {
		return false
	}
	originals, clones := m.subtree(nil, root), slices.Collect(tr.tree.Subtree(top))
	expect("the size of a cloned tree", root, len(clones), len(originals))
	for i, original := range originals {
		serial, parent := tr.nextSerial(), m.parent(original)
		tr.serial.Set(clones[i], serial)
		m.duplicate(original, clones[i], serial)
		if i > 0 {
			parent = clones[slices.Index(originals, parent)]
		}
		m.adopt(clones[i], parent)
	}
	return true
}

func (tr *trial) destroy(key, _ core.Key) bool {
	return tr.answers(key, tr.Destroy(key), tr.model.destroy(key))
}

// each reports whether any call changed the model.
func each(keys []core.Key, do func(core.Key) bool) (changed bool) {
	for _, key := range keys {
		changed = do(key) || changed
	}
	return changed
}

func (tr *trial) destroyMany(_, _ core.Key) bool {
	given, distinct := tr.several()
	tr.DestroyMany(given)
	return each(distinct, tr.model.destroy)
}

func isRousable(e *entity) bool { return e.is(withHealth|withAsleep) && !e.is(withCargo) }

func (tr *trial) destroyGroup(_, _ core.Key) bool {
	if tr.dice.IntN(16) == 0 {
		tr.Clear()
		return each(tr.model.keys(nil, func(*entity) bool { return true }), tr.model.destroy)
	}
	tr.rousable.Group().DestroyMembers()
	return each(tr.model.keys(nil, isRousable), tr.model.destroy)
}

func (tr *trial) set(key, _ core.Key) bool {
	var done bool
	c := tr.changeOf(tr.onePart(), 0)
	switch c.set {
	case withAsleep:
		done = tr.asleep.Set(key, Asleep{})
	case withLocal:
		done = tr.space.Local().Set(key, c.local.transform())
	case withCargo:
		done = tr.cargo.Set(key, Cargo{[]int{c.item}, c.friend})
	case withFuse:
		done = tr.body.Set(key, fuse(c.fuse))
	default:
		c.set = withHealth
		done = tr.health.Set(key, c.health)
	}
	return tr.answers(key, done, tr.model.edit(key, c))
}

func (tr *trial) remove(key, _ core.Key) bool {
	p := tr.onePart()
	return tr.answers(key, tr.component(p).Remove(key), tr.model.edit(key, change{unset: p}))
}

func (tr *trial) edit(key, _ core.Key) bool {
	c := tr.someChange()
	tr.answers(key, tr.Edit(key, tr.valuesOf(c)...), tr.model.find(key) != nil)
	return tr.model.edit(key, c)
}

func (tr *trial) editMany(_, _ core.Key) bool {
	c := tr.someChange()
	given, distinct := tr.several()
	tr.EditMany(given, tr.valuesOf(c)...)
	return each(distinct, func(key core.Key) bool { return tr.model.edit(key, c) })
}

func (tr *trial) editGroup(_, _ core.Key) bool {
	c := tr.someChange()
	tr.awake.EditMembers(tr.valuesOf(c)...)
	return each(tr.model.keys(nil, (*entity).awake), func(key core.Key) bool { return tr.model.edit(key, c) })
}

// write goes through a pointer, into the component or into what that points to.
func (tr *trial) write(key, _ core.Key) bool {
	e := tr.model.find(key)
	if e != nil && e.is(withCargo) && tr.dice.IntN(2) == 0 {
		cargo, _ := tr.cargo.Ref(key)
		cargo.Items[0]++
		e.item++
		return true
	}
	h, ok := tr.health.Ref(key)
	if !tr.answers(key, ok, e != nil && e.is(withHealth)) {
		return false
	}
	*h = max(0, *h-1)
	e.write(max(0, e.health-1))
	return true
}

// loop changes a batch's values, and queues the end of its members' sleep.
func (tr *trial) loop(_, _ core.Key) bool {
	if tr.dice.IntN(2) == 0 {
		tr.rousable.Each(func(key core.Key, h *Health) {
			*h = fullHealth - *h
			tr.asleep.Remove(key)
		})
	} else {
		tr.rousable.Parallel(func(chunk batches.Chunk1[Health], changes *database.Buffer) {
			for i, key := range chunk.Keys() {
				chunk.Columns()[i] = fullHealth - chunk.Columns()[i]
				changes.Edit(key, tr.asleep.Without())
			}
		})
	}
	return each(tr.model.keys(nil, isRousable), func(key core.Key) bool {
		return tr.model.edit(key, change{withHealth, withAsleep, values{health: fullHealth - tr.model.find(key).health}})
	})
}

func (tr *trial) link(source, target core.Key) bool {
	m := tr.model
	if !tr.answers(source, tr.aims.Link(source, target, Aims{}), m.find(source) != nil && m.find(target) != nil) ||
		slices.Contains(m.aims, link{source, target}) {
		return false
	}
	m.aims = append(m.aims, link{source, target})
	return true
}

func (tr *trial) unlink(source, target core.Key) bool {
	m, cut := tr.model, link{source, target}
	if len(m.aims) != 0 && tr.dice.IntN(8) != 0 {
		cut = m.aims[tr.dice.IntN(len(m.aims))]
	}
	return tr.answers(cut.source, tr.aims.Unlink(cut.source, cut.target), m.aims.cut(func(l link) bool { return l == cut }))
}

func (tr *trial) unlinkAll(source, _ core.Key) bool {
	return tr.answers(source, tr.aims.UnlinkAll(source), tr.model.aims.cutFrom(source))
}

func (tr *trial) setParent(child, parent core.Key) bool {
	tr.answers(child, tr.tree.SetParent(child, parent) == nil, tr.model.mayAdopt(child, parent))
	return tr.model.adopt(child, parent)
}

func (tr *trial) removeParent(child, _ core.Key) bool {
	return tr.answers(child, tr.tree.RemoveParent(child), tr.model.parents.cutFrom(child))
}

func (tr *trial) reparent(child, parent core.Key) bool {
	m := tr.model
	if parent.IsZero() || !tr.answers(child, tr.space.Reparent(child, parent) == nil, m.mayAdopt(child, parent)) {
		return false
	}
	at := m.placed(child)
	changed := m.adopt(child, parent)
	m.moveTo(m.find(child), at)
	return changed
}

func (tr *trial) move(key, _ core.Key) bool {
	e, to := tr.model.find(key), tr.somewhere()
	if !tr.answers(key, tr.space.Kine(key).SetTransform(to.transform()), e != nil && e.is(withLocal)) {
		return false
	}
	tr.model.moveTo(e, to)
	return true
}

// travel is two calls that change the world, and counts as one.
func (tr *trial) travel(root, _ core.Key) bool {
	if tr.model.find(root) == nil {
		return false
	}
	subtree := tr.model.subtree(nil, root)
	parcel, err := tr.Export(subtree)
	must(err)
	if tr.dice.IntN(2) == 0 {
		tr.Destroy(root)
	} else {
		tr.WithOrigin(database.Departed, func() { tr.DestroyMany(subtree) })
	}
	arrivals, err := tr.Import(parcel)
	must(err)
	tr.model.arrive(subtree, arrivals)
	return tr.model.destroy(root)
}

// importCopies also checks that the first subscriber to hear of a parcel finds all
// of it in place, with its links.
func (tr *trial) importCopies(root, _ core.Key) bool {
	m := tr.model
	if m.find(root) == nil {
		return false
	}
	originals := m.subtree(nil, root)
	if other := tr.anyone(); m.find(other) != nil && !slices.Contains(originals, other) {
		originals = append(originals, other)
	}
	parcel, err := tr.Export(originals)
	must(err)
	var first [3]int
	tr.onArrival = func() {
		first = [3]int{tr.Count()}
		for key := range tr.All() {
			first[1] += tr.tree.ChildCount(key)
			first[2] += tr.aims.SourceCount(key)
		}
	}
	arrivals, err := tr.Import(parcel)
	must(err)
	m.arrive(originals, arrivals)
	expect("the entities, children and links on arrival", root, first, [3]int{len(m.entities), len(m.parents), len(m.aims)})
	for _, key := range arrivals {
		e := m.find(key)
		e.serial = tr.nextSerial()
		tr.serial.Set(key, e.serial)
	}
	return true
}

// count changes the state that is kept outside components.
func (tr *trial) count(_, _ core.Key) bool {
	tr.counter.value++
	tr.model.counter++
	return true
}
