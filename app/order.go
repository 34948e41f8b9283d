package app

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// order sorts systems, which are in the order of declaration, by phase, then
// constraints, then position, then priority. A constraint that names no system is
// ignored.
func order(systems []*system, phases []Phase) ([]*system, error) {
	byName := make(map[string]*system, len(systems))
	for _, s := range systems {
		if !slices.Contains(phases, s.phase) {
			return nil, fmt.Errorf("app: system %q is in phase %q, which is not one of %q: add it with app.PhaseAfter", s.name, s.phase, phases)
		}
		byName[s.name] = s
	}
	rank := func(s *system) int { return slices.Index(phases, s.phase) }

	awaits, follows := map[*system][]*system{}, map[*system][]*system{} // by any constraint, and by its own
	for _, s := range systems {
		for _, name := range s.after {
			if first := byName[name]; first != nil {
				awaits[s], follows[s] = append(awaits[s], first), append(follows[s], first)
			}
		}
		for _, name := range s.before {
			if second := byName[name]; second != nil {
				awaits[second] = append(awaits[second], s)
			}
		}
	}
	for _, second := range systems {
		for _, first := range awaits[second] {
			if rank(first) > rank(second) {
				return nil, fmt.Errorf("app: system %q must run before %q, but its phase %q comes after %q: move one, or drop the constraint",
					first.name, second.name, first.phase, second.phase)
			}
		}
	}

	waiting := slices.Clone(systems)
	slices.SortStableFunc(waiting, func(a, b *system) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.position, b.position), cmp.Compare(b.priority, a.priority))
	})
	waiting, err := holdBack(waiting, follows)
	if err != nil {
		return nil, err
	}
	bringForward(waiting, byName, awaits)
	return holdBack(waiting, awaits)
}

// holdBack keeps the order of systems, except that each comes after those it awaits.
func holdBack(waiting []*system, awaits map[*system][]*system) ([]*system, error) {
	sorted, placed := make([]*system, 0, len(waiting)), map[*system]bool{}
	blocker := func(s *system) *system {
		for _, first := range awaits[s] {
			if !placed[first] {
				return first
			}
		}
		return nil
	}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(s *system) bool { return blocker(s) == nil })
		if next < 0 {
			return nil, cycleError(waiting[0], blocker)
		}
		sorted, placed[waiting[next]] = append(sorted, waiting[next]), true
		waiting = slices.Delete(waiting, next, next+1)
	}
	return sorted, nil
}

// bringForward moves a system that asks to run before another, and whatever it
// awaits, up to that other's place. Otherwise the other would be held back, and be
// passed by systems that count on its position or priority.
func bringForward(systems []*system, byName map[string]*system, awaits map[*system][]*system) {
	deadlines := map[*system]int{}
	var hasten func(s *system, place int)
	hasten = func(s *system, place int) {
		if deadline, has := deadlines[s]; !has || place < deadline {
			deadlines[s] = place
			for _, first := range awaits[s] {
				hasten(first, place)
			}
		}
	}
	places := make(map[*system]int, len(systems))
	for i, s := range systems {
		places[s] = i
	}
	for _, s := range systems {
		for _, name := range s.before {
			if second := byName[name]; second != nil {
				hasten(s, places[second])
			}
		}
	}
	for s, deadline := range deadlines {
		places[s] = min(places[s], deadline)
	}
	slices.SortStableFunc(systems, func(a, b *system) int { return cmp.Compare(places[a], places[b]) })
}

func cycleError(s *system, blocker func(*system) *system) error {
	var names []string
	for ; !slices.Contains(names, s.name); s = blocker(s) {
		names = append(names, s.name)
	}
	return fmt.Errorf("app: systems wait for each other: %s: drop one Before or After", cycle(names, s.name, " runs after "))
}

// cycle describes the loop that closes when repeated is added to path.
func cycle(path []string, repeated, link string) string {
	var quoted []string
	for _, name := range slices.Concat(path[slices.Index(path, repeated):], []string{repeated}) {
		quoted = append(quoted, strconv.Quote(name))
	}
	return strings.Join(quoted, link)
}
