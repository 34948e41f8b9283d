package scenes

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

// A vocabulary is the names that may stand in some place. Several may mean the same thing.
type vocabulary struct {
	sort     string // "field"
	within   string // " of game.Health"
	names    []string
	meanings []int
	// Indexes in names, by name and by its case-folded form. Each list has one for each meaning.
	exact, folded map[string][]int
	// advise may say what to do about an unknown name, in place of a suggestion.
	advise func(name string) string
}

func newVocabulary(sort, within string, names ...string) *vocabulary {
	v := &vocabulary{sort: sort, within: within, exact: map[string][]int{}, folded: map[string][]int{}}
	for i, name := range names {
		v.add(name, i)
	}
	return v
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func (v *vocabulary) add(name string, meaning int) {
	with := func(known []int) []int {
		if slices.ContainsFunc(known, func(i int) bool { return v.meanings[i] == meaning }) {
			return known
		}
		return append(known, len(v.names))
	}
	v.exact[name], v.folded[fold(name)] = with(v.exact[name]), with(v.folded[fold(name)])
	v.names, v.meanings = append(v.names, name), append(v.meanings, meaning)
}

// matches ignores case, unless only case tells two names apart.
func (v *vocabulary) matches(name string) []int {
	if found := v.exact[name]; found != nil {
		return found
	}
	return v.folded[fold(name)]
}

func (v *vocabulary) has(name string) bool { return v.matches(name) != nil }

func (v *vocabulary) find(name string) (meaning int, err error) {
	found := v.matches(name)
	switch {
	case len(found) == 1:
		return v.meanings[found[0]], nil
	case len(found) > 1:
		return 0, fmt.Errorf("%s %.64q%s may be %q or %q: write one of those", v.sort, name, v.within, v.fullName(found[0]), v.fullName(found[1]))
	}
	e := unknownName{sort: v.sort, name: name, within: v.within, valid: slices.Values(v.names)}
	if v.advise != nil {
		e.advice = v.advise(name)
	}
	return 0, e
}

// fullName returns the first name that means what name number i does.
func (v *vocabulary) fullName(i int) string { return v.names[slices.Index(v.meanings, v.meanings[i])] }

// members calls fn with each member of an object, and what its name means. It reports
// and skips those that are unknown or repeated.
func (v *vocabulary) members(object *jsonc.Node, mistakes *jsonc.Mistakes, fn func(meaning int, member *jsonc.Node)) {
	given := map[int]*jsonc.Node{}
	for _, member := range object.Parts {
		if meaning, err := v.find(member.Name.Text); err != nil {
			mistakes.Add(member.Name, "%w", err)
		} else if first := given[meaning]; first != nil {
			mistakes.Add(member.Name, "%s %q%s was given on %v already", v.sort, member.Name.Text, v.within, first.Line())
		} else {
			given[meaning] = member.Name
			fn(meaning, member)
		}
	}
}

// An unknownName is an error. It looks for a suggestion only when it is printed, which is
// costly if there are many valid names.
type unknownName struct {
	sort, name, within string
	valid              iter.Seq[string]
	advice             string
	explain            func() string // may give advice that is costly to work out
}

func (e unknownName) Error() string {
	const mostListed = 8
	text := fmt.Sprintf("unknown %s %.64q%s", e.sort, e.name, e.within)
	if e.explain != nil {
		e.advice = cmp.Or(e.explain(), e.advice)
	}
	if e.advice != "" {
		return text + ": " + e.advice
	}
	valid := slices.Compact(slices.Sorted(e.valid))
	switch nearest, ok := nearest(e.name, valid); {
	case ok:
		return fmt.Sprintf("%s: the nearest is %.64q", text, nearest)
	case len(valid) == 0:
		return text + ": there are none"
	case len(valid) > mostListed:
		return text
	}
	for i, name := range valid {
		valid[i] = fmt.Sprintf("%.64q", name)
	}
	return text + ": the choices are " + strings.Join(valid, ", ")
}

// nearest returns the valid name that name is most likely a slip for. That is one in which at most a third
// of the letters differ, or two are swapped, or which begins with name.
func nearest(name string, valid []string) (best string, found bool) {
	clip := func(s string) string { return strings.ToLower(fmt.Sprintf("%.64s", s)) }
	letters := func(s string) []rune { return slices.Sorted(slices.Values([]rune(s))) }
	name = clip(name)
	length, least := len([]rune(name)), 0
	for _, candidate := range valid {
		clipped := clip(candidate)
		distance := levenshtein.ComputeDistance(name, clipped)
		near := distance <= length/3 || length >= 3 && strings.HasPrefix(clipped, name) ||
			distance == 2 && slices.Equal(letters(name), letters(clipped))
		if near && (!found || distance < least) {
			best, found, least = candidate, true, distance
		}
	}
	return best, found
}
