package inspector

import (
	"errors"
	"net/http"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

const (
	usualPage   = 50
	largestPage = 200
)

type searchReport struct {
	Total    int   `json:"total"`
	Entities []hit `json:"entities"`
}

type hit struct {
	identity
	Components []glimpse `json:"components"`
}

type glimpse struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// search finds a page by counting whole runs of rows, so that its cost does not
// grow with the number of entities. Only sparse terms need a look at each.
func (p *probe) search(r request) (any, error) {
	offset, offsetErr := r.number("offset", 0, 0, unlimited)
	limit, limitErr := r.number("limit", usualPage, 1, largestPage)
	if err := errors.Join(offsetErr, limitErr); err != nil {
		return nil, err
	}
	f, err := p.filterOf(r)
	if err != nil {
		return nil, err
	}
	runs, err := p.candidates(r, f)
	if err != nil {
		return nil, err
	}
	report := searchReport{Entities: []hit{}}
	count := func(keys []core.Key) {
		skip := min(max(offset-report.Total, 0), len(keys))
		report.Total += len(keys)
		for _, key := range keys[skip:min(len(keys), skip+limit-len(report.Entities))] {
			report.Entities = append(report.Entities, p.hit(key))
		}
	}
	sparse := f.only(true)
	dense := f.only(false)
	for _, rows := range runs {
		switch keys := rows.Keys(); {
		case !dense.admits(rows.Archetype.Has):
		case len(sparse) == 0:
			count(keys)
		default:
			for i, key := range keys {
				if sparse.admits(func(c database.AnyComponent) bool { return c.Has(key) }) {
					count(keys[i : i+1])
				}
			}
		}
	}
	return report, nil
}

func (p *probe) hit(key core.Key) hit {
	h := hit{p.identify(key), []glimpse{}}
	for _, c := range p.db.ComponentsOf(key) {
		h.Components = append(h.Components, glimpse{c.Name(), view(valueOf(c, key), briefParts).brief()})
	}
	return h
}

// A filter is the components that a search requires or excludes.
type filter []term

type term struct {
	database.AnyComponent
	wanted bool
}

func (p *probe) filterOf(r request) (filter, error) {
	var f filter
	for _, parameter := range []string{"with", "without"} {
		for _, name := range r.query[parameter] {
			c, err := p.component(name)
			if err != nil {
				return nil, err
			}
			if t := (term{c, parameter == "with"}); !slices.Contains(f, t) {
				f = append(f, t)
			}
		}
	}
	return f, nil
}

func (f filter) only(sparse bool) filter {
	return slices.DeleteFunc(slices.Clone(f), func(t term) bool { return t.IsSparse() != sparse })
}

func (f filter) admits(has func(database.AnyComponent) bool) bool {
	for _, t := range f {
		if has(t.AnyComponent) != t.wanted {
			return false
		}
	}
	return true
}

// candidates returns rows that include all that a search will find.
func (p *probe) candidates(r request, f filter) ([]database.Rows, error) {
	switch {
	case r.query.Has("group") && r.query.Has("archetype"):
		return nil, refuse(http.StatusBadRequest, "give a group or an archetype, not both")
	case r.query.Has("group"):
		for _, g := range groups.List(p.db) {
			if g.Name() == r.query.Get("group") {
				return g.AppendRows(nil), nil
			}
		}
		return nil, refuse(http.StatusNotFound, "there is no group %.80q", r.query.Get("group"))
	case r.query.Has("archetype"):
		archetypes := slices.Collect(p.db.Archetypes())
		id, err := r.number("archetype", 0, 0, len(archetypes)-1)
		if err != nil {
			return nil, err
		}
		return []database.Rows{archetypes[id].Rows()}, nil
	}
	all := p.db.NewSelection(func(*database.Archetype) bool { return true })
	defer all.Close()
	for _, t := range f.only(true) {
		if t.wanted {
			return all.AppendRowsWith(nil, t.AnyComponent), nil
		}
	}
	return all.AppendRows(nil), nil
}
