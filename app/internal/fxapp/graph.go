package fxapp

import "slices"

// A function is a constructor or an invoked function of an app.
type function struct {
	Signature
	owner
	private bool
}

// An owner is a function as fx's events name it. Closures of one literal share a name.
type owner struct {
	module module
	name   string
}

// A graph is all the functions of an app.
type graph []*function

func (s *Site) graph() (g graph) {
	for _, m := range s.module.root().tree() {
		g = append(append(g, m.functions("provides")...), m.functions("invokes")...)
	}
	return g
}

func (m module) within(ancestor module) bool {
	for m.exists() && m != ancestor {
		m = m.parent()
	}
	return m.exists()
}

// providers returns the constructors that asker would get v from.
func (g graph) providers(asker *function, v Value) (found []*function) {
	for _, f := range g {
		if slices.ContainsFunc(f.Gives, v.is) && (!f.private || asker.module.within(f.module)) {
			found = append(found, f)
		}
	}
	return found
}

// edges returns what each function asks for directly, and the reverse.
func (g graph) edges() (dependencies, dependents map[*function][]*function) {
	dependencies, dependents = map[*function][]*function{}, map[*function][]*function{}
	for _, f := range g {
		for _, v := range f.Needs {
			for _, provider := range g.providers(f, v) {
				dependencies[f] = append(dependencies[f], provider)
				dependents[provider] = append(dependents[provider], f)
			}
		}
	}
	return dependencies, dependents
}

// reach returns the functions that isStart accepts, and all that edges lead to from them.
func (g graph) reach(edges map[*function][]*function, isStart func(*function) bool) map[owner]bool {
	owners, seen := map[owner]bool{}, map[*function]bool{}
	var visit func(*function)
	visit = func(f *function) {
		if !seen[f] {
			seen[f], owners[f.owner] = true, true
			for _, next := range edges[f] {
				visit(next)
			}
		}
	}
	for _, f := range g {
		if isStart(f) {
			visit(f)
		}
	}
	return owners
}
