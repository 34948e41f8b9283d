package inspector

import (
	"net/http"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

type identity struct {
	Key  core.Key `json:"key"`
	Kind string   `json:"kind"`
	Name core.Key `json:"name,omitzero"` // the forged key that is bound to it
}

type entityReport struct {
	identity
	Components []part        `json:"components"`
	Groups     []string      `json:"groups"`
	Links      []linksReport `json:"links,omitempty"`
}

func (p *probe) identify(key core.Key) identity {
	kind, _ := p.db.Kind(key.KindNumber())
	name, _ := p.db.NameOf(key)
	return identity{key, kind.String(), name}
}

// entityOf returns the living entity that a request names.
func (p *probe) entityOf(r request) (core.Key, error) {
	given, err := core.ParseKey(r.query.Get("key"))
	if err != nil {
		return given, refuse(http.StatusBadRequest, "%v", err)
	}
	key, alive := p.db.Resolve(given)
	if !alive {
		return key, refuse(http.StatusNotFound, "there is no entity %v", given)
	}
	return key, nil
}

func (p *probe) component(name string) (database.AnyComponent, error) {
	c, ok := p.db.Component(name)
	if !ok {
		return nil, refuse(http.StatusNotFound, "there is no component %.80q", name)
	}
	return c, nil
}

// target returns the entity and the component that a request names, and checks
// that the one has the other, or has not.
func (p *probe) target(r request, present bool) (core.Key, database.AnyComponent, error) {
	key, err := p.entityOf(r)
	if err != nil {
		return key, nil, err
	}
	c, err := p.component(r.query.Get("component"))
	switch {
	case err != nil || c.Has(key) == present:
		return key, c, err
	case present:
		return key, c, refuse(http.StatusNotFound, "entity %v has no %s", key, c.Name())
	default:
		return key, c, refuse(http.StatusConflict, "entity %v has %s already", key, c.Name())
	}
}

// valueOf returns a settable, shallow copy of a component's value.
func valueOf(c database.AnyComponent, key core.Key) reflect.Value {
	v := reflect.New(c.Type()).Elem()
	if value, _ := c.GetAny(key); value != nil {
		v.Set(reflect.ValueOf(value))
	}
	return v
}

func (p *probe) entity(r request) (any, error) {
	key, err := p.entityOf(r)
	if err != nil {
		return nil, err
	}
	report := entityReport{p.identify(key), []part{}, []string{}, p.linksOf(key)}
	for _, c := range p.db.ComponentsOf(key) {
		shown := (&viewer{budget: mostParts}).show(valueOf(c, key), access{fixed: p.db.Traits(c).Derived})
		shown.Name = c.Name()
		report.Components = append(report.Components, shown)
	}
	for _, g := range groups.List(p.db) {
		if g.Contains(key) {
			report.Groups = append(report.Groups, g.Name())
		}
	}
	return report, nil
}
