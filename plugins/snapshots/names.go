package snapshots

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A vocabulary is the names that may stand in some place. Several may mean the same
// thing.
type vocabulary struct {
	sort     string // "field"
	within   string // " of game.Health"
	names    []string
	meanings []int
}

func newVocabulary(sort, within string, names ...string) *vocabulary {
	v := &vocabulary{sort: sort, within: within}
	for i, name := range names {
		v.add(name, i)
	}
	return v
}

func (v *vocabulary) add(name string, meaning int) {
	v.names, v.meanings = append(v.names, name), append(v.meanings, meaning)
}

// find ignores case, unless only case tells two names apart.
func (v *vocabulary) find(name string) (meaning int, err error) {
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		found := -1
		for i, known := range v.names {
			switch {
			case !equal(known, name):
			case found < 0:
				found = i
			case v.meanings[found] != v.meanings[i]:
				return 0, fmt.Errorf("%s %.64q%s may be %q or %q: write one of those", v.sort, name, v.within, v.fullName(found), v.fullName(i))
			}
		}
		if found >= 0 {
			return v.meanings[found], nil
		}
	}
	return 0, unknown(v.sort, name, v.within, v.names)
}

// fullName returns the first name that means what name number i does.
func (v *vocabulary) fullName(i int) string { return v.names[slices.Index(v.meanings, v.meanings[i])] }

// members calls fn with each member of an object, and what its name means.
func (v *vocabulary) members(object *jsonNode, fn func(meaning int, member *jsonNode) error) error {
	lines := make(map[int]int, min(len(object.parts), len(v.names)))
	for _, member := range object.parts {
		meaning, err := v.find(member.name)
		if err != nil {
			return member.errorf("%w", err)
		}
		if line, twice := lines[meaning]; twice {
			return member.errorf("%s %q%s was given on line %d already", v.sort, member.name, v.within, line)
		}
		lines[meaning] = member.line
		if err := fn(meaning, member); err != nil {
			return err
		}
	}
	return nil
}

// unknown returns the error for a name, with the nearest of those that are valid.
func unknown(sort, name, within string, valid []string) error {
	clip := func(s string) string { return strings.ToLower(fmt.Sprintf("%.64s", s)) }
	nearest, least := "", -1
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(clip(name), clip(candidate)); least < 0 || distance < least {
			nearest, least = candidate, distance
		}
	}
	if least < 0 {
		return fmt.Errorf("unknown %s %.64q%s: there are none", sort, name, within)
	}
	return fmt.Errorf("unknown %s %.64q%s: the nearest is %.64q", sort, name, within, nearest)
}
