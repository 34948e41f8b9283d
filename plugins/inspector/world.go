package inspector

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

const mostArchetypes = 200

type worldReport struct {
	Entities       int               `json:"entities"`
	Bytes          int               `json:"bytes"`
	Components     []componentReport `json:"components"`
	Archetypes     []archetypeReport `json:"archetypes"` // the most populous
	ArchetypeCount int               `json:"archetypeCount"`
	Groups         []groupReport     `json:"groups"`
}

type componentReport struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Size     int    `json:"size"`
	Sparse   bool   `json:"sparse"`
	Count    int    `json:"count"`
	Bytes    int    `json:"bytes"`
	Derived  bool   `json:"derived,omitempty"`
	Relation bool   `json:"relation,omitempty"`
}

type archetypeReport struct {
	ID         int      `json:"id"`
	Components []string `json:"components"`
	Count      int      `json:"count"`
	Bytes      int      `json:"bytes"`
}

type groupReport struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	Bytes int    `json:"bytes"` // of its members' rows; a group keeps nothing per entity
}

func (p *probe) world(request) (any, error) {
	report := worldReport{Entities: p.db.Count(), Components: p.describeComponents(), Archetypes: []archetypeReport{}, Groups: []groupReport{}}
	for _, c := range report.Components {
		if c.Sparse {
			report.Bytes += c.Bytes
		}
	}
	archetypes := slices.Collect(p.db.Archetypes())
	for id, a := range archetypes {
		report.Archetypes = append(report.Archetypes, archetypeReport{id, []string{}, a.Rows().Count(), a.Bytes()})
		report.Bytes += a.Bytes()
	}
	slices.SortStableFunc(report.Archetypes, func(a, b archetypeReport) int { return cmp.Compare(b.Count, a.Count) })
	report.ArchetypeCount, report.Archetypes = len(archetypes), report.Archetypes[:min(len(archetypes), mostArchetypes)]
	for i, a := range report.Archetypes {
		for c := range archetypes[a.ID].Components() {
			report.Archetypes[i].Components = append(report.Archetypes[i].Components, c.Name())
		}
	}
	var runs []database.Rows
	for _, g := range groups.List(p.db) {
		runs = g.AppendRows(runs[:0])
		report.Groups = append(report.Groups, groupReport{g.Name(), g.Count(), bytesOf(runs)})
	}
	return report, nil
}

func (p *probe) components(request) (any, error) {
	return map[string][]componentReport{"components": p.describeComponents()}, nil
}

func (p *probe) describeComponents() []componentReport {
	reports := []componentReport{}
	for c := range p.db.Components() {
		traits := p.db.Traits(c)
		reports = append(reports, componentReport{
			c.Name(), c.Type().String(), int(c.Type().Size()), c.IsSparse(), c.Count(), c.Bytes(), traits.Derived, traits.Relation != nil,
		})
	}
	return reports
}

// bytesOf returns the rows' share of their archetypes' memory.
func bytesOf(runs []database.Rows) int {
	total := 0.0
	for _, rows := range runs {
		total += float64(rows.Archetype.Bytes()) * float64(rows.Count()) / float64(max(rows.Archetype.Rows().Count(), 1))
	}
	return int(total)
}
