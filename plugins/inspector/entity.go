package inspector

import (
	"errors"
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
	Components []part   `json:"components"`
	Groups     []string `json:"groups"`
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
	report := entityReport{p.identify(key), []part{}, []string{}}
	for _, c := range p.db.ComponentsOf(key) {
		shown := view(valueOf(c, key), mostParts)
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

func (p *probe) editComponent(r request) (any, error) {
	var edit struct {
		Path []string `json:"path"`
		Text *string  `json:"text"`
	}
	if err := r.decode(&edit); err != nil {
		return nil, err
	}
	if edit.Text == nil {
		return nil, refuse(http.StatusBadRequest, `the body has no "text"`)
	}
	key, c, err := p.target(r, true)
	if err != nil {
		return nil, err
	}
	value := valueOf(c, key)
	if err := patch(value, edit.Path, *edit.Text); err != nil {
		return nil, refuse(http.StatusUnprocessableEntity, "cannot edit %s: %v", c.Name(), err)
	}
	return p.set(key, c, value)
}

func (p *probe) addComponent(r request) (any, error) {
	key, c, err := p.target(r, false)
	if err != nil {
		return nil, err
	}
	return p.set(key, c, reflect.Zero(c.Type()))
}

func (p *probe) removeComponent(r request) (any, error) {
	key, c, err := p.target(r, true)
	if err != nil {
		return nil, err
	}
	return p.change(func() { c.Remove(key) })
}

func (p *probe) destroy(r request) (any, error) {
	key, err := p.entityOf(r)
	if err != nil {
		return nil, err
	}
	return p.change(func() { p.db.Destroy(key) })
}

func (p *probe) set(key core.Key, c database.AnyComponent, v reflect.Value) (any, error) {
	value, err := c.OfAny(v.Interface())
	if err != nil {
		return nil, err
	}
	return p.change(func() { p.db.Edit(key, value) })
}

// change runs an edit, and all that reacts to it. A reaction that panics at a
// value which a person typed is reported, and does not stop the room.
func (p *probe) change(edit func()) (any, error) {
	err := p.db.Guard(func() {
		p.editor.Run(func() {
			edit()
			p.db.Settle()
		})
	})
	if panicked, ok := errors.AsType[*core.PanicError](err); ok {
		p.db.Report(err)
		return nil, refuse(http.StatusUnprocessableEntity, "the edit was made, but %s panicked: %v", panicked.In, panicked.Value)
	}
	return struct{}{}, err
}
