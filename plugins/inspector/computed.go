package inspector

import (
	"net/http"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/plugins/computeds"
)

const mostNamesakes = 10 // computeds that are shown for one name

type contentsReport struct {
	Kind  string       `json:"kind"`
	Count int          `json:"count"`
	Items []itemReport `json:"items"`
}

type itemReport struct {
	Label *part `json:"label,omitempty"`
	Value *part `json:"value,omitempty"`
}

func (p *probe) computed(r request) (any, error) {
	name := r.query.Get("name")
	if !slices.ContainsFunc(computeds.Describe(p.db), func(c computeds.Info) bool { return c.Name == name }) {
		return nil, refuse(http.StatusNotFound, "there is no computed %.80q", name)
	}
	var all []computeds.Contents
	if err := p.db.Guard(func() { all = computeds.Peek(p.db, name, mostElements) }); err != nil {
		return nil, refuse(http.StatusUnprocessableEntity, "cannot work out %s: %v", name, panicValue(err))
	}
	report := struct {
		Count    int              `json:"count"`
		Contents []contentsReport `json:"contents"`
	}{len(all), []contentsReport{}}
	for _, c := range all[:min(len(all), mostNamesakes)] {
		shown := contentsReport{c.Kind, c.Count, []itemReport{}}
		for _, item := range c.Items {
			shown.Items = append(shown.Items, itemReport{viewAny(item.Label, briefParts), viewAny(item.Value, mostParts/len(c.Items))})
		}
		report.Contents = append(report.Contents, shown)
	}
	return report, nil
}

func viewAny(value any, budget int) *part {
	if value == nil {
		return nil
	}
	return new((&viewer{budget: budget}).show(reflect.ValueOf(value), access{fixed: true}))
}
