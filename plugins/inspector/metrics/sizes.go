package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// groupSizes has a gauge for each of a world's groups, and takes no share in them.
type groupSizes struct {
	db     *database.DB
	vector *prometheus.GaugeVec
	groups []*groups.Group
	gauges []prometheus.Gauge // by place in groups
}

func newGroupSizes(db *database.DB) groupSizes {
	return groupSizes{db: db, vector: prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "shoal_group_entities", Help: "Members of a group.",
	}, []string{"group"})}
}

func (s *groupSizes) sample() {
	if present := groups.List(s.db); !slices.Equal(present, s.groups) {
		s.follow(present)
	}
	for i, group := range s.groups {
		s.gauges[i].Set(float64(group.Count()))
	}
}

// follow goes by names, so that a group which is made again keeps its series.
func (s *groupSizes) follow(present []*groups.Group) {
	named := map[string]bool{}
	s.gauges = nil
	for _, group := range present {
		name := label(group.Name())
		named[name], s.gauges = true, append(s.gauges, s.vector.WithLabelValues(name))
	}
	for _, group := range s.groups {
		if name := label(group.Name()); !named[name] {
			s.vector.DeleteLabelValues(name)
		}
	}
	s.groups = present
}
