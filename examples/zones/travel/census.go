package travel

import "github.com/shoal-ecs/shoal/core"

// A Census counts the travellers and bags of many worlds. The zero value is empty.
type Census struct {
	// Crossings is the sum of what the travellers themselves have counted.
	Crossings int
	copies    map[item]int
}

// An item is a traveller, or one of its bags.
type item struct {
	name core.Key
	bag  int
}

const inPerson = -1

// Add counts a world, on its loop.
func (c *Census) Add(w *World) {
	if c.copies == nil {
		c.copies = map[item]int{}
	}
	for key := range w.db.All() {
		if t, ok := w.traveller.Get(key); ok {
			name, _ := w.db.NameOf(key)
			c.copies[item{name, inPerson}]++
			c.Crossings += t.Crossings
		}
		// A bag that is not with its owner is as good as lost.
		if bag, ok := w.bag.Get(key); ok {
			var name core.Key
			if parent, _ := w.tree.Parent(key); parent == bag.Owner {
				name, _ = w.db.NameOf(parent)
			}
			c.copies[item{name, bag.Number}]++
		}
	}
}

// Compare returns how many of a plan's travellers and bags were not found, and how
// many were found besides one of each.
func (c *Census) Compare(plan Plan) (lost, surplus int) {
	for _, copies := range c.copies {
		surplus += copies
	}
	for number := range plan.Travellers {
		name := nameOf(number%plan.Zones, number)
		for bag := inPerson; bag < bagsEach; bag++ {
			if c.copies[item{name, bag}] == 0 {
				lost++
			} else {
				surplus--
			}
		}
	}
	return lost, surplus
}
