package computeds

import (
	"slices"
	"weak"

	"github.com/shoal-ecs/shoal/database"
)

// An Info says what a computed is made from.
type Info struct {
	Name string
	// Inputs has the sorted names of components, sets, streams and other computeds.
	// Those of a function are what it read in its last run.
	Inputs []string
}

// Describe lists a world's open computeds, oldest first, and runs none of them.
// Those that share a name are one entry. A derived component goes by the
// component's name, and an index counts as its collection.
func Describe(db *database.DB) []Info {
	var infos []Info
	places := map[string]int{}
	for _, p := range catalogOf(db).nodes {
		n := p.Value()
		if n == nil || n.retired {
			continue
		}
		place, known := places[n.name]
		if !known {
			place, places[n.name] = len(infos), len(infos)
			infos = append(infos, Info{Name: n.name})
		}
		infos[place].Inputs = n.appendInputs(infos[place].Inputs)
	}
	for i := range infos {
		slices.Sort(infos[i].Inputs)
		infos[i].Inputs = slices.Compact(infos[i].Inputs)
	}
	return infos
}

func (n *node) appendInputs(names []string) []string {
	names = append(names, n.sources...)
	inputs := n.inputs
	if len(inputs) == 0 && n.shadow != nil { // only observers have needed it
		inputs = n.shadow.inputs
	}
	for _, in := range inputs {
		if in.name != n.name {
			names = append(names, in.name)
		}
	}
	return names
}

func (n *node) retire() { n.retired = true }

// A catalog has a node for each computed, and keeps none alive.
type catalog struct {
	nodes []weak.Pointer[node]
	swept int // len(nodes) when it was last rid of the dead
}

// catalogOf is apart from graphOf so that Describe makes no jobs, whose order would
// then depend on when somebody had looked.
func catalogOf(db *database.DB) *catalog {
	return database.Local(db, func(*database.DB) *catalog { return new(catalog) })
}

// add takes O(1) on average.
func (c *catalog) add(n *node, sources ...string) {
	if len(c.nodes) > 2*c.swept {
		c.nodes = slices.DeleteFunc(c.nodes, func(p weak.Pointer[node]) bool { return p.Value() == nil })
		c.swept = len(c.nodes)
	}
	n.sources, c.nodes = sources, append(c.nodes, weak.Make(n))
}
