package combined

import (
	"math/rand/v2"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// habits are what sets one world apart from the next. Each keeps to some of the
// parts and to a few shapes of change, or it would spend its life on making
// archetypes, and never use one twice.
type habits struct {
	crowd, pace int  // the entities that it grows to, and the most calls in a tick
	calm        int  // the more, the less often it goes back in time
	probed      bool // its callbacks now and then panic or make things
	restless    bool // every tick is disturbed
	deck        []*operation
	parts       []parts
	births      [2]parts
	edits       [4]change
}

func oneOf[T any](dice *rand.Rand, options ...T) T { return options[dice.IntN(len(options))] }

func newHabits(dice *rand.Rand, restless bool) (h habits) {
	h.crowd, h.pace, h.calm = oneOf(dice, 6, 12, 24, 48), oneOf(dice, 6, 60, 400, 1000), oneOf(dice, 1, 2, 5)
	if h.probed, h.restless = dice.IntN(2) == 1, restless; restless {
		h.probed, h.calm, h.pace = true, 1, min(h.pace, 60)
	}
	for i := range operations {
		h.deck = append(h.deck, slices.Repeat([]*operation{&operations[i]}, operations[i].weight*oneOf(dice, 1, 2, 4))...)
	}
	used := withHealth | parts(dice.Uint64()|dice.Uint64())&(withAsleep|withLocal) | parts(dice.Uint64())&allParts
	for p := parts(1); p < allParts; p <<= 1 {
		if used&p != 0 {
			h.parts = append(h.parts, p)
		}
	}
	some := func() parts { return used & parts(dice.Uint64()) }
	h.births = [...]parts{some(), some() | used&(withHealth|withLocal)}
	for i := range h.edits {
		h.edits[i] = change{set: some(), unset: some()}
	}
	return h
}

func (tr *trial) somewhere() pose {
	return pose{tr.dice.IntN(21) - 10, tr.dice.IntN(21) - 10, tr.dice.IntN(4) == 0}
}

// anyone is now and then an entity that has died, unless it may only be about to.
func (tr *trial) anyone() core.Key {
	switch m := tr.model; {
	case len(m.entities) != 0 && (tr.Held() || tr.dice.IntN(50) != 0):
		return m.entities[tr.dice.IntN(len(m.entities))].key
	case tr.Held():
		return core.Key{}
	default:
		return m.dead[tr.dice.IntN(len(m.dead))]
	}
}

// several returns distinct keys and, perhaps, a repeat.
func (tr *trial) several() (given, distinct []core.Key) {
	for range 2 + tr.dice.IntN(4) {
		key := tr.anyone()
		if given = append(given, key); !slices.Contains(distinct, key) {
			distinct = append(distinct, key)
		}
	}
	return given, distinct
}

func (tr *trial) onePart() parts { return tr.parts[tr.dice.IntN(len(tr.parts))] }

func (tr *trial) changeOf(set, unset parts) change {
	return change{set, unset &^ set, values{
		health: Health(1 + tr.dice.IntN(fullHealth)), local: tr.somewhere(), item: tr.dice.IntN(1000), friend: tr.anyone(),
		fuse: tr.model.tick + 1 + tr.dice.Uint64N(4), owner: uint64(tr.client.ID()),
	}}
}

func (tr *trial) someChange() change {
	shape := tr.edits[tr.dice.IntN(len(tr.edits))]
	return tr.changeOf(shape.set, shape.unset)
}

func (tr *trial) newborn() change { return tr.changeOf(tr.births[tr.dice.IntN(len(tr.births))], 0) }

func (tr *trial) component(p parts) database.AnyComponent {
	switch p {
	case withHealth:
		return tr.health
	case withAsleep:
		return tr.asleep
	case withLocal:
		return tr.space.Local()
	case withCargo:
		return tr.cargo
	case withFuse:
		return tr.body
	default:
		return tr.owner
	}
}

// valuesOf returns a change as the world takes it, until the next call.
func (tr *trial) valuesOf(c change, more ...database.Value) []database.Value {
	list := tr.values[:0]
	list = append(list, more...)
	for p := parts(1); p < allParts; p <<= 1 {
		switch {
		case c.unset&p != 0:
			list = append(list, tr.component(p).Without())
		case c.set&p == 0:
		case p == withHealth:
			list = append(list, tr.health.Of(c.health))
		case p == withAsleep:
			list = append(list, tr.asleep.Of(Asleep{}))
		case p == withLocal:
			list = append(list, tr.space.Local().Of(c.local.transform()))
		case p == withCargo:
			list = append(list, tr.cargo.Of(Cargo{[]int{c.item}, c.friend}))
		case p == withFuse:
			list = append(list, tr.body.Of(fuse(c.fuse)))
		default:
			list = append(list, tr.owner.Of(replication.Owner{Client: replication.ID(c.owner)}))
		}
	}
	tr.values = list
	return list
}
